"""One row for each parent product."""

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark.blocks import sum_up, to_blocks, to_frame
from prefspark.sources.layouts import CATALOGUE_LAYOUT
from prefspark.step import Step
from prefspark.tables import CATALOGUE, PRODUCTS, REVIEWS, SOURCES, Table

_NAMES = {"category": "category", "title": "product_title", "brand": "brand", "line": "line"}
_LISTED = ("title", "brand", "line", "launch_date")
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
        F.create_map().cast(PRODUCTS.types["attributes"]).alias("attributes"),
    )


def with_catalogue(products: DataFrame, reviews: DataFrame, catalogue: DataFrame) -> DataFrame:
    """Complete products from a catalogue, whose ids may be of parents or of their variants."""
    ids = F.explode(F.array("parent_id", "product_id")).alias("product_id")
    entries = reviews.select("parent_id", ids).distinct().join(catalogue, "product_id", "inner")
    order = F.struct(F.col("product_id") != F.col("parent_id"), "product_id", "source")
    entry = F.struct(*_LISTED, "attributes")
    listed = entries.groupBy("parent_id").agg(F.min_by(entry, order).alias("entry"))
    completed = {name: F.coalesce(f"entry.{name}", name) for name in (*_LISTED, "attributes")}
    return products.join(listed, "parent_id", "left").withColumns(completed).drop("entry")


def store_products(step: Step) -> int:
    """Write `products` for the reviews and catalogues that the running stage has stored."""
    reviews = step.read(REVIEWS)
    products = describe_products(reviews)
    if any(row["layout"] == CATALOGUE_LAYOUT for row in step.rows(SOURCES)):
        products = with_catalogue(products, reviews, step.read(CATALOGUE))
    return step.write({PRODUCTS: products})[0]


def _commonest(column: str) -> Column:
    return F.max(F.when(F.col(column).isNotNull(), F.struct("reviews", column)))[column]
