"""Averages opinions by product, feature and period. A review counts once for a feature."""

from typing import NamedTuple

from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark.blocks import (
    collect,
    gather_by,
    partition_count,
    to_frame,
)
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.categories import describe_categories
from prefspark.stages.cells import Calendar, pool_cells, sum_cells, with_intervals
from prefspark.stages.opinions import read_scored, without_strays
from prefspark.stages.sampling import stored_state
from prefspark.step import Step
from prefspark.tables import (
    ASPECTS,
    CATEGORIES,
    CATEGORY_SENTIMENT,
    FEATURE_SENTIMENT,
    PRODUCT_SENTIMENT,
    PRODUCTS,
    REVIEW_SCORES,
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
) -> Sentiment:
    """Return mean scores with 95% intervals. Strays in `products` count only for themselves."""
    features = aspects_by_category(aspects)
    calendars = {
        row["category"]: Calendar.of(row["period"], row["first_review"], row["last_review"])
        for row in collect(categories)
    }
    partitions = partition_count(review_scores.sparkSession)

    scored = read_scored(review_scores, ["parent_id", "counts_for_category", "review_date"])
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
    sentiment = aggregate(scores, *map(step.read, (ASPECTS, CATEGORIES, PRODUCTS)))
    cells, _, all_time, _ = step.write(dict(zip(_TABLES, sentiment, strict=True)))
    rows = step.rows(CATEGORIES)
    used = [periods.NOUNS[name] for name in periods.DAYS if name in {row["period"] for row in rows}]
    trend = f"{cells:,} scores by {' or '.join(used)}" if used else "no dates, so no periods"
    unread = sum(row["unread"] for row in rows) / max(sum(row["reviews"] for row in rows), 1)
    return f"{trend}; {all_time:,} all-time scores; {unread:.1%} of reviews not readable as English"
