"""Averages opinions by product, feature and period. A review counts once for a feature."""

from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark import periods
from prefspark.config import AggregateSettings
from prefspark.models.gain import Z_95
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.blocks import partition_count
from prefspark.stages.cells import CELLS, SUMS, Calendar, sum_cells
from prefspark.step import Step
from prefspark.tables import (
    ASPECTS,
    CATEGORIES,
    CATEGORY_SENTIMENT,
    PRODUCT_SENTIMENT,
    REVIEW_SCORES,
    SCORE_UNIT,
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
    by_product = scored.repartition(partition_count(scored.sparkSession), "parent_id")
    cells = by_product.mapInArrow(
        lambda batches: sum_cells(batches, features, calendars), CELLS.ddl
    )
    cells = cells.cache()
    of_category, is_dated = F.isnull("parent_id"), F.col("period").isNotNull()
    pooled = cells.where(of_category).groupBy("category", "aspect", "period", "partial")
    return Sentiment(
        _with_intervals(cells.where(~of_category & is_dated)),
        _with_intervals(pooled.agg(*(F.sum(name).alias(name) for name in SUMS))),
        _with_intervals(cells.where(~of_category & ~is_dated)),
    )


def run(step: Step) -> str:
    step.doing("choosing the period")
    scores = step.read(REVIEW_SCORES)
    rows = describe_categories(scores, step.settings.aggregate).toArrow().to_pylist()
    categories = step.frame(CATEGORIES, rows)
    step.write(CATEGORIES, categories)
    sentiment = aggregate(scores, step.local(ASPECTS), categories)
    cells = step.write(SENTIMENT, sentiment.by_period)
    step.write(CATEGORY_SENTIMENT, sentiment.by_category)
    all_time = step.write(PRODUCT_SENTIMENT, sentiment.by_product)
    used = [periods.NOUNS[name] for name in periods.DAYS if name in {row["period"] for row in rows}]
    trend = f"{cells:,} scores by {' or '.join(used)}" if used else "no dates, so no periods"
    unread = sum(row["unread"] for row in rows) / max(sum(row["reviews"] for row in rows), 1)
    return f"{trend}; {all_time:,} all-time scores; {unread:.1%} of reviews not readable as English"


def _with_intervals(sums: DataFrame) -> DataFrame:
    """Add the mean, and Agresti and Coull's interval: as if two more reviews gave -1 and two 1.

    Without those, a few reviews that happen to agree would claim certainty.
    """
    total, padded = F.col("total") / SCORE_UNIT, F.col("reviews") + 4
    score, centre = total / F.col("reviews"), total / padded
    variance = (F.col("squares") / SCORE_UNIT**2 + 4) / padded - centre * centre
    margin = Z_95 * F.sqrt(variance / padded)
    return sums.withColumns({
        "score": score,
        "low": F.greatest(F.least(centre - margin, score), F.lit(-1.0)),
        "high": F.least(F.greatest(centre + margin, score), F.lit(1.0)),
    }).drop("total", "squares")  # fmt: skip
