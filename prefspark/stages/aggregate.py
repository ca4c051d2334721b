"""Averages opinions by product, feature and period. A review counts once for a feature."""

from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark import periods
from prefspark.arrays import groups
from prefspark.blocks import collect, gather, partition_count, sum_up, to_blocks, to_frame
from prefspark.config import AggregateSettings
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.cells import Calendar, pool_cells, sum_cells, with_intervals
from prefspark.stages.opinions import read_scored
from prefspark.step import Step
from prefspark.tables import (
    ASPECTS,
    CATEGORIES,
    CATEGORY_SENTIMENT,
    FEATURE_SENTIMENT,
    PRODUCT_SENTIMENT,
    REVIEW_SCORES,
    SENTIMENT,
    Table,
)
from prefspark.text.buffers import hash_rows

# The default period is the shortest in which this share of reviews has this much company in its
# product's period. A feature that one review in five mentions then has cells of five.
COVERED_SHARE, REVIEWS_A_PERIOD = 2 / 3, 25
MIN_PERIODS = 4

_TABLES = SENTIMENT, CATEGORY_SENTIMENT, PRODUCT_SENTIMENT, FEATURE_SENTIMENT
_DESCRIBED = ["category", "parent_id", "counts_for_category", "review_date", "rating", "score"]
_PARTS = Table(
    "parts",
    """category string, parent_id string, first date, last date, dated bigint, reviews bigint,
    unread bigint, undated bigint, rated bigint, stars double""",
)


class Sentiment(NamedTuple):
    """The tables `sentiment`, `category_sentiment`, `product_sentiment`, `feature_sentiment`."""

    by_period: DataFrame
    by_category: DataFrame
    by_product: DataFrame
    by_feature: DataFrame


def describe_categories(
    review_scores: DataFrame, settings: AggregateSettings | None = None
) -> DataFrame:
    """Return the `categories` table, with each category's period."""
    blocks = sum_up(to_blocks(review_scores, _DESCRIBED), _sum_products)
    products = (
        to_frame(blocks, _PARTS)
        .groupBy("category", "parent_id")
        .agg(
            F.min("first").alias("first"),
            F.max("last").alias("last"),
            *(F.sum(name).alias(name) for name in _PARTS.columns[4:]),
        )
    )

    def covered(days: float) -> Column:
        life = F.greatest(F.datediff("last", "first") + 1, F.lit(days))
        is_full = F.col("dated") * days / life >= REVIEWS_A_PERIOD
        return F.sum(F.when(is_full, F.col("dated"))) >= COVERED_SHARE * F.sum("dated")

    span, longer = F.datediff(F.max("last"), F.min("first")), list(periods.DAYS.values())[1:]
    fitting = (
        F.when(covered(days) | (span < MIN_PERIODS * next_days), name)
        for (name, days), next_days in zip(periods.DAYS.items(), [*longer, 1e9], strict=True)
    )
    asked = (settings or AggregateSettings()).period
    period = F.coalesce(*fitting) if asked == "auto" else F.lit(asked)
    return products.groupBy("category").agg(
        F.when(span.isNotNull(), period).alias("period"),
        F.min("first").alias("first_review"),
        F.max("last").alias("last_review"),
        F.count("*").alias("products"),
        *(F.sum(name).alias(name) for name in ("reviews", "unread", "undated")),
        F.try_divide(F.sum("stars"), F.sum("rated")).alias("rating"),
    )


def aggregate(review_scores: DataFrame, aspects: DataFrame, categories: DataFrame) -> Sentiment:
    """Return mean scores with their 95% intervals."""
    features = aspects_by_category(aspects)
    calendars = {
        row["category"]: Calendar.of(row["period"], row["first_review"], row["last_review"])
        for row in collect(categories)
    }
    partitions = partition_count(review_scores.sparkSession)

    def by_product(batch: pa.RecordBatch) -> Iterator[tuple[int, pa.RecordBatch]]:
        targets = groups(hash_rows(batch["parent_id"]) % partitions)
        return ((partition, batch.take(rows)) for partition, rows in targets)

    scored = read_scored(review_scores, ["parent_id", "counts_for_category", "review_date"])
    gathered = gather(scored.flatMap(by_product), partitions)
    blocks = gathered.flatMap(lambda batches: sum_cells(batches, features, calendars))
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
    step.write({CATEGORIES: describe_categories(scores, step.settings.aggregate)})
    sentiment = aggregate(scores, step.read(ASPECTS), step.read(CATEGORIES))
    cells, _, all_time, _ = step.write(dict(zip(_TABLES, sentiment, strict=True)))
    rows = step.rows(CATEGORIES)
    used = [periods.NOUNS[name] for name in periods.DAYS if name in {row["period"] for row in rows}]
    trend = f"{cells:,} scores by {' or '.join(used)}" if used else "no dates, so no periods"
    unread = sum(row["unread"] for row in rows) / max(sum(row["reviews"] for row in rows), 1)
    return f"{trend}; {all_time:,} all-time scores; {unread:.1%} of reviews not readable as English"


def _sum_products(reviews: pa.Table) -> pa.Table:
    once, dates = reviews["counts_for_category"], reviews["review_date"]
    stars = pc.if_else(once, reviews["rating"], None)
    parts = [
        (dates, "min"),
        (dates, "max"),
        (dates, "count"),
        (once, "sum"),
        (pc.and_(once, reviews["score"].is_null()), "sum"),
        (pc.and_(once, dates.is_null()), "sum"),
        (stars, "count"),
        (stars, "sum"),
    ]
    keys, names = _PARTS.columns[:2], _PARTS.columns[2:]
    table = pa.table([*reviews.select(keys).columns, *(part for part, _ in parts)], _PARTS.columns)
    sums = [(name, function) for name, (_, function) in zip(names, parts, strict=True)]
    return table.group_by(keys, use_threads=False).aggregate(sums).rename_columns(_PARTS.columns)
