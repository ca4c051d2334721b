"""The market and its customers: who leads, what changes, what goes wrong, and who is writing."""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark import tables as t
from prefspark.blocks import from_rows, group_by, sum_up, to_blocks
from prefspark.config import Settings
from prefspark.stages import mix, standings
from prefspark.stages.alerts import find_alerts, quote_alerts
from prefspark.stages.cells import Calendar, read_calendars
from prefspark.stages.counted import CountedReviews, read_counted
from prefspark.stages.customers import describe_customers
from prefspark.stages.fanout import Findings, as_frames, by_categories, fan_out, run_each, whole
from prefspark.stages.flags import find_flags, flagged_keys
from prefspark.stages.incidents import list_incidents
from prefspark.stages.opinions import stray_parents
from prefspark.stages.quotes import Quotes
from prefspark.stages.sampling import read_sample, seed_for
from prefspark.stages.words import study_words
from prefspark.step import Step
from prefspark.text.buffers import hash_rows

FOUND_TABLES = (
    t.STANDINGS,
    t.POPULARITY,
    t.RATING_TRENDS,
    t.SEASONS,
    t.STAR_WORDS,
    t.DISAGREEMENTS,
    t.EVALUATIONS,
    t.NOTES,
)


def study_market(
    counted: CountedReviews,
    samples: RDD,
    categories: DataFrame,
    products: DataFrame,
    flags: DataFrame,
    incidents: DataFrame,
    settings: Settings | None = None,
) -> dict[t.Table, DataFrame]:
    """Return the tables of `FOUND_TABLES`. Strays are left out."""
    chosen, calendars = settings or Settings(), read_calendars(categories)
    marks = counted.spark.sparkContext.broadcast((stray_parents(products), flagged_keys(flags)))

    def summarise(reviews: pa.Table) -> pa.Table:
        return standings.sum_reviews(reviews, calendars, marks.value[1])

    def in_scope(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(~marks.value[0].holds(hash_rows(batch["parent_id"])))

    reviews = counted.blocks(standings.COLUMNS).map(in_scope)
    dated = counted.blocks(["category", "parent_id", "review_date"]).map(in_scope)
    tables = by_categories(
        whole(categories, t.CATEGORIES),
        sum_up(reviews, summarise).flatMap(lambda rows: rows.combine_chunks().to_batches()),
        dated.flatMap(_count_months),
        to_blocks(incidents, ["category", "parent_id", "kind", "months"]),
    )
    words = fan_out(
        samples, lambda name, own: study_words(name, own, seed_for(name, chosen.sample))
    )
    findings = run_each(tables, lambda name, own: _describe(name, own, calendars)) + words
    return dict(zip(FOUND_TABLES, as_frames(findings, FOUND_TABLES), strict=True))


def run(step: Step) -> str:
    counted, reviews, products = read_counted(step), step.read(t.REVIEWS), step.read(t.PRODUCTS)
    step.doing("looking for unnatural reviewing")
    flags = find_flags(reviews, step.read(t.DUPLICATES))
    flagged, incidents = step.write({t.FLAGS: flags, t.INCIDENTS: list_incidents(counted)})
    step.doing("looking for changes")
    categories, strays = step.read(t.CATEGORIES), stray_parents(products)
    calendars = read_calendars(categories)
    quotes = Quotes(reviews, step.read(t.REVIEW_SCORES), step.read(t.ASPECTS), products)
    alerts = quote_alerts(find_alerts(step.read(t.SENTIMENT), calendars, strays), calendars, quotes)
    profile, voices = describe_customers(counted, strays, quotes)
    small = {t.ALERTS: alerts, t.CUSTOMER_PROFILE: profile, t.VOICES: voices}
    written = step.read(t.FLAGS), step.read(t.INCIDENTS)
    found = study_market(counted, read_sample(step), categories, products, *written, step.settings)
    step.write(found | {table: from_rows(step.spark, rows, table) for table, rows in small.items()})
    return f"{len(alerts):,} alerts; {incidents:,} faults and wishes; {flagged:,} reviews flagged"


def _count_months(reviews: pa.RecordBatch) -> list[pa.RecordBatch]:
    dated = reviews.filter(
        pc.and_(reviews["review_date"].is_valid(), reviews["counts_for_category"])
    )
    months = periods.period_number(dated["review_date"].to_numpy(False), "month")
    rows = pa.table({"category": dated["category"], "month": months})
    return list(
        filter(len, group_by(rows, rows.column_names, reviews=("month", "count")).to_batches())
    )


def _describe(
    category: str, tables: Sequence[pa.Table | None], calendars: Mapping[str, Calendar]
) -> Findings:
    (facts, sums, months, incidents), findings = tables, Findings("market", category)
    if facts is None or sums is None:
        return findings
    calendar, [row] = calendars[category], facts.to_pylist()
    cells = sums.drop_columns("category").to_pandas(strings_to_categorical=True)
    found = (t.INCIDENTS.arrow.empty_table() if incidents is None else incidents).to_pandas()
    mix.note_ranking(findings, standings.add_standings(findings, cells, found, calendar))
    standings.add_popularity(findings, cells, calendar)
    mix.add_rating_trend(findings, cells, calendar)
    counts = pd.Series() if months is None else months.to_pandas().groupby("month")["reviews"].sum()
    mix.add_season(findings, counts, row["first_review"], row["last_review"])
    return findings
