"""The summaries that the report shows, from the warehouse's tables."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Window
from pyspark.sql import functions as F

from prefspark import tables as t
from prefspark.blocks import count_rows, rows_where
from prefspark.report.quotes import Quote, find_quotes
from prefspark.stages.sampling import read_sample
from prefspark.step import Step
from prefspark.taxonomy import OVERALL

Row = dict[str, Any]
MAX_CATEGORIES, MAX_PRODUCTS, EXAMPLE_COPIES = 12, 15, 5


@dataclass
class Category:
    """Everything shown of one category. Scores are rows of the sentiment tables."""

    facts: Row
    features: list[Row]  # the costliest first, or without ratings the most complained of
    scores: dict[str, Row]
    trends: dict[str, list[Row]]
    products: list[Row]  # each with its `scores`
    quotes: dict[str, list[Quote]]


@dataclass
class Removed:
    """What was set aside, and why."""

    sources: list[Row]
    reasons: list[Row]
    duplicates: dict[str, int]
    examples: list[Row]
    shared: int


def query_categories(step: Step) -> tuple[list[Category], int]:
    """Return the largest categories, and the number of those left out."""
    every = sorted(step.rows(t.CATEGORIES), key=lambda row: (-row["reviews"], row["category"]))
    names = [row["category"] for row in every[:MAX_CATEGORIES]]
    features, scores, trends = (
        _grouped(rows_where(step.read(table), table.columns, "category", names), "category")
        for table in (t.FEATURE_GAIN, t.FEATURE_SENTIMENT, t.CATEGORY_SENTIMENT)
    )
    products = _grouped(_leading_products(step, names), "category")
    quotes = find_quotes(read_sample(step), step.read(t.MENTIONS), names)
    categories = [
        Category(
            facts,
            sorted((row for row in features[name] if row["reviews"]), key=_by_cost),
            {row["aspect"]: row for row in scores[name]},
            _grouped(sorted(trends[name], key=lambda row: row["period"]), "aspect"),
            products[name],
            quotes.get(name, {}),
        )
        for name, facts in zip(names, every, strict=False)
    ]
    return categories, len(every) - len(names)


def query_removed(step: Step) -> Removed:
    """Return the counts of rejects, repeats and duplicates, and a few of the copied texts."""
    reasons = step.read(t.REJECTS).groupBy("reason").count().orderBy(F.desc("count"), "reason")
    duplicates = step.read(t.DUPLICATES)
    kinds = {row["kind"]: row["count"] for row in duplicates.groupBy("kind").count().collect()}
    copied = duplicates.groupBy("duplicate_of").agg(
        F.count("*").alias("copies"), F.min("similarity").alias("similarity")
    )
    top = copied.orderBy(F.desc("copies"), "duplicate_of").limit(EXAMPLE_COPIES)
    examples = [row.asDict() for row in top.collect()]
    ids = [row["duplicate_of"] for row in examples]
    originals = rows_where(step.read(t.REVIEWS), ["review_id", "title", "body"], "review_id", ids)
    texts = sorted((row["review_id"], row["body"] or row["title"]) for row in originals)
    return Removed(
        sorted(step.rows(t.SOURCES), key=lambda row: (-row["read"], row["source"])),
        [row.asDict() for row in reasons.collect()],
        kinds,
        [row | {"text": dict(texts)[row["duplicate_of"]]} for row in examples],
        count_rows(step.read(t.SHARED_REVIEWS)),
    )


def _leading_products(step: Step, categories: list[str]) -> list[Row]:
    """Return the most reviewed products. Variants that show the same reviews make one row."""
    sentiment = step.read(t.PRODUCT_SENTIMENT)
    overall = sentiment.where((F.col("aspect") == OVERALL) & F.col("category").isin(categories))
    alike = overall.groupBy("category", "reviews", "score", "low", "positive", "negative").agg(
        F.min("parent_id").alias("parent_id"), (F.count("*") - 1).alias("variants")
    )
    place = F.row_number().over(
        Window.partitionBy("category").orderBy(F.desc("reviews"), "parent_id")
    )
    leading = alike.withColumn("place", place).where(F.col("place") <= MAX_PRODUCTS)
    rows = [row.asDict() for row in leading.orderBy("category", "place").collect()]
    ids = [row["parent_id"] for row in rows]
    titles = rows_where(step.read(t.PRODUCTS), ["parent_id", "title"], "parent_id", ids)
    title = {row["parent_id"]: row["title"] for row in titles}
    scores = _grouped(
        rows_where(sentiment, t.PRODUCT_SENTIMENT.columns, "parent_id", ids), "parent_id"
    )
    for row in rows:
        own = (score for score in scores[row["parent_id"]] if score["category"] == row["category"])
        row.update(title=title[row["parent_id"]], scores={score["aspect"]: score for score in own})
    return rows


def _grouped(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row[column]].append(row)
    return grouped


def _by_cost(row: Row) -> tuple[float, float, str]:
    return row["star_impact"] or 0, -row["complaint_share"], row["aspect"]
