"""Learns how much of a product's success can be told from what is known before its launch.

A fold trains on the outcomes that were known on its first day, and predicts the launches from then
until the next. The inputs relate text to stars, so they use `base_score`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark import tables as t
from prefspark.blocks import by_category, collect, to_blocks
from prefspark.config import Settings
from prefspark.models.success import BRAND_HISTORY, CLASSIFIERS
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.families import REVIEW_COLUMNS
from prefspark.stages.fanout import as_frames, by_categories, fan_in, fan_out, run_each, whole
from prefspark.stages.launch_folds import conclude, make_folds, run_fold
from prefspark.stages.review_level import compare_on_reviews
from prefspark.stages.sampling import read_sample
from prefspark.step import Step
from prefspark.text.buffers import hash_rows

# A larger category is modelled on a sample of its products, but never on fewer than the last.
MAX_PRODUCTS, MAX_REVIEWS, ENOUGH_PRODUCTS = 4000, 400_000, 500
_TABLES = (t.LAUNCHES, *t.SHARED)


class Prelaunch(NamedTuple):
    """The tables of these names."""

    launches: DataFrame
    evaluations: DataFrame
    models: DataFrame
    notes: DataFrame


def prelaunch(
    review_scores: DataFrame,
    product_sentiment: DataFrame,
    categories: DataFrame,
    products: DataFrame,
    settings: Settings | None = None,
    more_findings: Sequence[RDD] = (),
) -> Prelaunch:
    """Return each launch with its outcome and held-out chances, and the model for `predict`."""
    chosen, shares = settings or Settings(), {}
    for row in collect(categories):
        share = min(MAX_PRODUCTS / row["products"], MAX_REVIEWS / max(row["reviews"], 1))
        shares[row["category"]] = max(share, ENOUGH_PRODUCTS / row["products"])

    def sampled(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        for category, rows in by_category(batch):
            kept = rows.filter(hash_rows(rows["parent_id"]) / 2.0**64 <= shares.get(category, 1))
            yield from filter(len, [kept])

    inputs = (
        whole(products, t.PRODUCTS),
        to_blocks(review_scores, [*REVIEW_COLUMNS, "category", "opinions"]),
        to_blocks(product_sentiment, ["category", "parent_id", "aspect", "score", "reviews"]),
    )
    tables = by_categories(*(blocks.flatMap(sampled) for blocks in inputs))
    folds = run_each(tables, lambda category, own: make_folds(category, own, chosen))
    findings = fan_in(fan_out(folds, run_fold), lambda name, own: conclude(name, own, chosen))
    return Prelaunch(*as_frames(findings.context.union([findings, *more_findings]), _TABLES))


def run(step: Step) -> str:
    step.doing("predicting past launches")
    settings, compared = step.settings, []
    if settings.prelaunch.compare:
        features = aspects_by_category(step.read(t.ASPECTS))
        compared.append(compare_on_reviews(read_sample(step), features, settings))
    scores, sentiment = step.read(t.REVIEW_SCORES), step.read(t.PRODUCT_SENTIMENT)
    categories, products = step.read(t.CATEGORIES), step.read(t.PRODUCTS)
    found = prelaunch(scores, sentiment, categories, products, settings, compared)
    count, *_ = step.write(dict(zip(_TABLES, found, strict=True)))
    rows = [r for r in step.rows(t.EVALUATIONS) if (r["task"], r["metric"]) == ("prelaunch", "auc")]
    tested = {row["category"] for row in rows}
    if len(tested) != 1:
        return f"{count:,} products; " + (
            f"chances of success tested in {len(tested):,} categories"
            if tested
            else "too few dated launches to test a chance of success"
        )
    auc = {row["model"]: row["value"] for row in rows}
    best = max(CLASSIFIERS, key=auc.__getitem__)
    return (
        f"AUC {auc[best]:.2f} ({best}) on {rows[0]['n']:,} later launches, "
        f"against {auc[BRAND_HISTORY]:.2f} for the brand's history"
    )
