"""Averages opinions by product, feature and period. A review counts once for a feature."""

from typing import NamedTuple

from pyspark import RDD, StorageLevel
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark import periods
from prefspark.config import AggregateSettings
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.blocks import partition_blocks, partition_count, to_frame
from prefspark.stages.cells import Calendar, pool_cells, sum_cells, with_intervals
from prefspark.step import Step
from prefspark.tables import (
    ASPECTS,
    CATEGORIES,
    CATEGORY_SENTIMENT,
    PRODUCT_SENTIMENT,
    REVIEW_SCORES,
    SENTIMENT,
)

# The default period is the shortest in which this share of reviews has this much company in its
# product's period. A feature that one review in five mentions then has cells of five.
COVERED_SHARE, REVIEWS_A_PERIOD = 2 / 3, 25
MIN_PERIODS = 4


class Sentiment(NamedTuple):
    """The tables `sentiment`, `category_sentiment` and `product_sentiment`."""

    by_period: DataFrame
    by_category: DataFrame
    by_product: DataFrame


def describe_categories(
    review_scores: DataFrame, settings: AggregateSettings | None = None
) -> DataFrame:
    """Return the `categories` table, with each category's period."""
    once = F.col("counts_for_category")
    products = review_scores.groupBy("category", "parent_id").agg(
        F.min("review_date").alias("first"),
        F.max("review_date").alias("last"),
        F.count("review_date").alias("dated"),
        F.count_if(once).alias("reviews"),
        F.count_if(once & F.isnull("score")).alias("unread"),
        F.count_if(once & F.isnull("review_date")).alias("undated"),
        F.count(F.when(once, F.col("rating"))).alias("rated"),
        F.sum(F.when(once, F.col("rating"))).alias("stars"),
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
        for row in categories.collect()
    }
    columns = "category", "parent_id", "counts_for_category", "review_date", "score", "opinions"
    scored = review_scores.where("score IS NOT NULL").select(*columns)
    spark = scored.sparkSession
    by_product = scored.repartition(partition_count(spark), "parent_id")
    blocks = partition_blocks(by_product, lambda batches: sum_cells(batches, features, calendars))
    blocks.persist(StorageLevel.MEMORY_AND_DISK)

    def level(name: str) -> RDD:
        return blocks.filter(lambda block: block[0] == name).values()

    pooled = level("category").keyBy(lambda block: block["category"][0].as_py())
    return Sentiment(
        to_frame(spark, level("period").map(with_intervals), SENTIMENT),
        to_frame(
            spark, pooled.reduceByKey(pool_cells).values().map(with_intervals), CATEGORY_SENTIMENT
        ),
        to_frame(spark, level("product").map(with_intervals), PRODUCT_SENTIMENT),
    )


def run(step: Step) -> str:
    step.doing("choosing the period")
    scores = step.read(REVIEW_SCORES)
    rows = describe_categories(scores, step.settings.aggregate).toArrow().to_pylist()
    categories = step.frame(CATEGORIES, rows)
    sentiment = aggregate(scores, step.local(ASPECTS), categories)
    tables = SENTIMENT, CATEGORY_SENTIMENT, PRODUCT_SENTIMENT, CATEGORIES
    cells, _, all_time, _ = step.write(dict(zip(tables, (*sentiment, categories), strict=True)))
    used = [periods.NOUNS[name] for name in periods.DAYS if name in {row["period"] for row in rows}]
    trend = f"{cells:,} scores by {' or '.join(used)}" if used else "no dates, so no periods"
    unread = sum(row["unread"] for row in rows) / max(sum(row["reviews"] for row in rows), 1)
    return f"{trend}; {all_time:,} all-time scores; {unread:.1%} of reviews not readable as English"
