"""Each category's counts, and the period that its trends use."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark.blocks import (
    by_category,
    gather_by,
    group_by,
    partition_count,
    sum_up,
    to_blocks,
    to_frame,
)
from prefspark.config import AggregateSettings
from prefspark.tables import CATEGORIES

# The default period is the shortest in which this share of reviews has this much company in its
# product's period. A feature that one review in five mentions then has cells of five.
COVERED_SHARE, REVIEWS_A_PERIOD = 2 / 3, 25
MIN_PERIODS = 4

_READ = ["category", "parent_id", "counts_for_category", "review_date", "rating", "score"]
_SUMS = ("dated", "reviews", "unread", "undated", "rated", "stars")
_TOTALS = {"first": ("first", "min"), "last": ("last", "max"), **{n: (n, "sum") for n in _SUMS}}


def describe_categories(
    review_scores: DataFrame,
    settings: AggregateSettings | None = None,
    stored: Mapping[str, str] | None = None,
    full: Container[str] = (),
) -> DataFrame:
    """Return the `categories` table. A `stored` period stays, and so will that of a `full` one."""
    asked, kept = (settings or AggregateSettings()).period, stored or {}

    def describe(parts: pa.Table) -> pa.Table:
        [products] = group_by(parts, _READ[:2], **_TOTALS).combine_chunks().to_batches()
        rows = [_describe(name, own, kept.get(name, asked)) for name, own in by_category(products)]
        rows = [row | {"fixed": row["category"] in full and "period" in row} for row in rows]
        return pa.Table.from_pylist(rows, CATEGORIES.arrow)

    parts = sum_up(to_blocks(review_scores, _READ), _sum_products)
    partitions = partition_count(review_scores.sparkSession)
    return to_frame(gather_by(parts, "category", partitions).map(describe), CATEGORIES)


def choose_period(reviews: np.ndarray, lives: np.ndarray, span: int) -> str:
    """Choose from each product's dated reviews and days of reviewing, and the category's days."""
    longer = [*list(periods.DAYS.values())[1:], np.inf]
    return next(
        name
        for (name, days), next_days in zip(periods.DAYS.items(), longer, strict=True)
        if span < MIN_PERIODS * next_days
        or reviews[reviews * days / np.maximum(lives, days) >= REVIEWS_A_PERIOD].sum()
        >= COVERED_SHARE * reviews.sum()
    )


def _sum_products(reviews: pa.Table) -> pa.Table:
    once, dates = reviews["counts_for_category"], reviews["review_date"]
    stars = pc.if_else(once, reviews["rating"], None)
    columns = {
        **{name: reviews[name] for name in _READ[:2]},
        "first": dates,
        "last": dates,
        "dated": dates.is_valid(),
        "reviews": once,
        "unread": pc.and_(once, reviews["score"].is_null()),
        "undated": pc.and_(once, dates.is_null()),
        "rated": stars.is_valid(),
        "stars": stars,
    }
    return group_by(pa.table(columns), _READ[:2], **_TOTALS)


def _describe(category: str, products: pa.RecordBatch, asked: str) -> dict[str, Any]:
    row = {name: pc.sum(products[name]).as_py() for name in _SUMS}
    first, last = pc.min(products["first"]).as_py(), pc.max(products["last"]).as_py()
    row.update(category=category, products=len(products), first_review=first, last_review=last)
    if row["rated"]:
        row["rating"] = row["stars"] / row["rated"]
    if row["dated"]:
        dated = products.filter(products["first"].is_valid())
        lives = pc.days_between(dated["first"], dated["last"]).to_numpy() + 1
        chosen = choose_period(dated["dated"].to_numpy(), lives, (last - first).days)
        row["period"] = chosen if asked == "auto" else asked
    return row
