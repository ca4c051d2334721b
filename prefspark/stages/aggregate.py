"""Averages opinions by product, feature and period. A review counts once for a feature."""

from typing import NamedTuple

from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark.arrays import HashIndex
from prefspark.blocks import (
    gather_by,
    partition_count,
    to_frame,
)
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.categories import describe_categories
from prefspark.stages.cells import pool_cells, read_calendars, sum_cells, with_intervals
from prefspark.stages.flags import find_flags, flagged_keys
from prefspark.stages.opinions import read_scored, without_strays
from prefspark.stages.sampling import stored_state
from prefspark.step import Step
from prefspark.tables import (
    ASPECTS,
    CATEGORIES,
    CATEGORY_SENTIMENT,
    DUPLICATES,
    FEATURE_SENTIMENT,
    PRODUCT_SENTIMENT,
    PRODUCTS,
    REVIEW_SCORES,
    REVIEWS,
    SENTIMENT,
)

_TABLES = SENTIMENT, CATEGORY_SENTIMENT, PRODUCT_SENTIMENT, FEATURE_SENTIMENT


class Sentiment(NamedTuple):
    """The tables `sentiment`, `category_sentiment`, `product_sentiment`, `feature_sentiment`."""

    by_period: DataFrame
    by_category: DataFrame
    by_product: DataFrame
    by_feature: DataFrame


def aggregate(
    review_scores: DataFrame,
    aspects: DataFrame,
    categories: DataFrame,
    products: DataFrame | None = None,
    left_out: HashIndex | None = None,
) -> Sentiment:
    """Return mean scores with 95% intervals. Strays in `products` count only for themselves.

    `left_out` holds the keys of reviews that count for nothing.
    """
    features = aspects_by_category(aspects)
    calendars = read_calendars(categories)
    partitions = partition_count(review_scores.sparkSession)

    scored = read_scored(
        review_scores,
        ["parent_id", "counts_for_category", "review_date", *["key"] * bool(left_out)],
    )
    if left_out:
        keys = scored.context.broadcast(left_out)
        scored = scored.map(lambda rows: rows.filter(~keys.value.holds(rows["key"].to_numpy())))
    gathered = gather_by(without_strays(scored, products), "parent_id", partitions)
    blocks = gathered.flatMap(lambda rows: sum_cells(rows.to_batches(), features, calendars))
    blocks.persist(StorageLevel.MEMORY_AND_DISK)

    def level(name: str) -> RDD:
        return blocks.filter(lambda block: block[0] == name).values()

    def pooled(name: str) -> RDD:
        keyed = level(name).keyBy(lambda block: block["category"][0].as_py())
        return keyed.reduceByKey(pool_cells, 1).values()

    levels = level("period"), pooled("category"), level("product"), pooled("feature")
    frames = (
        to_frame(sums.map(with_intervals), t) for sums, t in zip(levels, _TABLES, strict=True)
    )
    return Sentiment(*frames)


def run(step: Step) -> str:
    step.doing("choosing the period")
    scores = step.read(REVIEW_SCORES)
    stored = {row["category"]: row["period"] for row in stored_state(step, CATEGORIES)}
    full = {row["category"] for row in step.rows(ASPECTS) if row["fixed"]}
    step.write({CATEGORIES: describe_categories(scores, step.settings.aggregate, stored, full)})
    flagged = None
    if step.settings.aggregate.without_flagged:
        flagged = flagged_keys(find_flags(step.read(REVIEWS), step.read(DUPLICATES)))
    aspects, categories, products = map(step.read, (ASPECTS, CATEGORIES, PRODUCTS))
    sentiment = aggregate(scores, aspects, categories, products, flagged)
    cells, _, all_time, _ = step.write(dict(zip(_TABLES, sentiment, strict=True)))
    rows = step.rows(CATEGORIES)
    used = [periods.NOUNS[name] for name in periods.DAYS if name in {row["period"] for row in rows}]
    trend = f"{cells:,} scores by {' or '.join(used)}" if used else "no dates, so no periods"
    unread = sum(row["unread"] for row in rows) / max(sum(row["reviews"] for row in rows), 1)
    return f"{trend}; {all_time:,} all-time scores; {unread:.1%} of reviews not readable as English"
