"""One row for each parent product."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from prefspark.step import Step
from prefspark.tables import PRODUCTS, REVIEWS

_NAMES = {"category": "category", "title": "product_title", "brand": "brand", "line": "line"}


def describe_products(reviews: DataFrame) -> DataFrame:
    """Return each parent with its dates and rating, under the names that most reviews give it."""
    variants = reviews.groupBy("parent_id", *_NAMES.values()).agg(
        F.count("*").alias("reviews"),
        F.count("rating").alias("rated"),
        F.sum("rating").alias("stars"),
        F.min("review_date").alias("first_review"),
        F.max("review_date").alias("last_review"),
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
