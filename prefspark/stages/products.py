"""One row for each parent product."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark.blocks import sum_up, to_blocks, to_frame
from prefspark.step import Step
from prefspark.tables import PRODUCTS, REVIEWS, Table

_NAMES = {"category": "category", "title": "product_title", "brand": "brand", "line": "line"}
_PARTS = Table(
    "parts",
    """parent_id string, category string, product_title string, brand string, line string,
    reviews bigint, rated bigint, stars double, first_review date, last_review date""",
)


def describe_products(reviews: DataFrame) -> DataFrame:
    """Return each parent with its dates and rating, under the names that most reviews give it."""
    keys = ["parent_id", *_NAMES.values()]
    sums = [([], "count_all"), ("rating", "count"), ("rating", "sum")]
    sums += [("review_date", "min"), ("review_date", "max")]

    def summarise(rows: pa.Table) -> pa.Table:
        return rows.group_by(keys, use_threads=False).aggregate(sums).rename_columns(_PARTS.columns)

    blocks = sum_up(to_blocks(reviews, [*keys, "rating", "review_date"]), summarise)
    variants = (
        to_frame(blocks, _PARTS)
        .groupBy(*keys)
        .agg(
            *(F.sum(name).alias(name) for name in ("reviews", "rated", "stars")),
            F.min("first_review").alias("first_review"),
            F.max("last_review").alias("last_review"),
        )
    )
    return variants.groupBy("parent_id").agg(
        *(_commonest(column).alias(name) for name, column in _NAMES.items()),
        F.min("first_review").alias("launch_date"),
        F.min("first_review").alias("first_review"),
        F.max("last_review").alias("last_review"),
        F.sum("reviews").alias("reviews"),
        F.try_divide(F.sum("stars"), F.sum("rated")).alias("rating"),
    )


def store(step: Step) -> int:
    """Write `products` for the reviews that the running stage has stored."""
    return step.write({PRODUCTS: describe_products(step.read(REVIEWS))})[0]


def _commonest(column: str) -> Column:
    return F.max(F.when(F.col(column).isNotNull(), F.struct("reviews", column)))[column]
