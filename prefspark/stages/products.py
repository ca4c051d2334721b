"""One row for each parent product."""

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from prefspark.blocks import gather_by, group_by, partition_count, sum_up, to_blocks, to_frame
from prefspark.sources.layouts import CATALOGUE_LAYOUT
from prefspark.step import Step
from prefspark.tables import CATALOGUE, PRODUCTS, REVIEWS, SOURCES

_NAMES = ["category", "product_title", "brand", "line"]
_LISTED = ("title", "brand", "line", "launch_date")
_TOTALS = {
    **{name: (name, "sum") for name in ("reviews", "rated", "stars")},
    "first_review": ("first_review", "min"),
    "last_review": ("last_review", "max"),
}


def describe_products(reviews: DataFrame) -> DataFrame:
    """Return each parent with its dates and rating, under the names that most reviews give it."""
    blocks = to_blocks(reviews, ["parent_id", *_NAMES, "rating", "review_date"])
    parts = gather_by(sum_up(blocks, _variants), "parent_id", partition_count(reviews.sparkSession))
    return to_frame(parts.map(_parents), PRODUCTS)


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


def _variants(reviews: pa.Table) -> pa.Table:
    return group_by(
        reviews,
        ["parent_id", *_NAMES],
        reviews=("parent_id", "count"),
        rated=("rating", "count"),
        stars=("rating", "sum"),
        first_review=("review_date", "min"),
        last_review=("review_date", "max"),
    )


def _parents(parts: pa.Table) -> pa.Table:
    variants = group_by(parts, ["parent_id", *_NAMES], **_TOTALS)
    commonest = variants.sort_by([(name, "descending") for name in ("reviews", *_NAMES)])
    rows = group_by(commonest, ["parent_id"], **{n: (n, "first") for n in _NAMES}, **_TOTALS)
    added = {
        "title": rows["product_title"],
        "launch_date": rows["first_review"],
        "rating": pc.divide(rows["stars"], rows["rated"]),
        "attributes": pa.array([[]] * len(rows), PRODUCTS.arrow.field("attributes").type),
    }
    return pa.table([*rows.columns, *added.values()], [*rows.column_names, *added])
