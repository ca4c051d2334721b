"""FIG: which features go with the rating, and what complaints about each cost in stars.

It relates text to stars, so it uses `base_score`, from the model that never saw those stars.
"""

import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.blocks import by_category, collect, from_rows, partition_count, to_blocks, to_frame
from prefspark.config import RankSettings
from prefspark.models import gain
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.opinions import read_scored, verdicts, without_strays
from prefspark.step import Step
from prefspark.tables import ASPECTS, FEATURE_GAIN, PRODUCTS, REVIEW_GAIN, REVIEW_SCORES
from prefspark.text.aspects import Aspect
from prefspark.text.sentiment import polarity


def rank_features(
    review_scores: DataFrame,
    aspects: DataFrame,
    settings: RankSettings | None = None,
    products: DataFrame | None = None,
) -> DataFrame:
    """Return the `feature_gain` table. Given `products`, it leaves their strays out."""
    spark, features = review_scores.sparkSession, aspects_by_category(aspects)
    sizes = {category: len(listed) for category, listed in features.items()}

    def count(batch: pa.RecordBatch) -> Iterator[tuple[str, gain.Evidence]]:
        for category, reviews in by_category(batch.filter(batch["counts_for_category"])):
            found = verdicts(reviews, "base_score")
            ratings = reviews["rating"].to_numpy(zero_copy_only=False)
            signs = found.review, found.aspect, polarity(found.score), found.mentions
            yield category, gain.gather_evidence(ratings, *signs, sizes.get(category, 0))

    scored = read_scored(review_scores, ["parent_id", "rating", "counts_for_category"])
    blocks = without_strays(scored, products).flatMap(count)
    totals = blocks.reduceByKey(operator.add, partition_count(spark)).collectAsMap()
    rows = [
        row
        for category in sorted(totals.keys() & features.keys())
        for row in _rank(category, features[category], totals[category], settings or RankSettings())
    ]
    return from_rows(spark, rows, FEATURE_GAIN)


def weigh_reviews(
    review_scores: DataFrame, aspects: DataFrame, feature_gain: DataFrame
) -> DataFrame:
    """Return the `review_gain` table: each review's δ."""
    fig = {(row["category"], row["aspect"]): row["fig"] for row in collect(feature_gain)}
    figs = {
        category: np.array([fig.get((category, aspect.name)) or 0 for aspect in listed], float)
        for category, listed in aspects_by_category(aspects).items()
    }

    def weigh(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
        for category, reviews in by_category(batch):
            found, weights = verdicts(reviews, "base_score"), figs.get(category, np.zeros(0))
            delta = gain.review_delta(weights, found.review, found.aspect, len(reviews))
            yield reviews.append_column("delta", pa.array(delta, pa.float64()))

    blocks = to_blocks(review_scores, ["review_id", "product_id", "category", "opinions"])
    return to_frame(blocks.flatMap(weigh), REVIEW_GAIN)


def run(step: Step) -> str:
    step.doing("counting opinions against stars")
    scores, aspects = step.read(REVIEW_SCORES), step.read(ASPECTS)
    feature_gain = rank_features(scores, aspects, step.settings.rank, step.read(PRODUCTS))
    step.write(
        {FEATURE_GAIN: feature_gain, REVIEW_GAIN: weigh_reviews(scores, aspects, feature_gain)}
    )
    rows = collect(feature_gain)
    costed = [row for row in rows if (row["star_impact_high"] or 0) < 0]
    if not costed:
        return "no feature's cost in stars stands out: that needs ratings, and enough reviews"
    worst = min(costed, key=lambda row: row["star_impact"])
    return (
        f"{sum(row['significant'] for row in rows)} of {len(rows)} features significant; "
        f"{worst['aspect']} costs most, {-worst['star_impact']:.2f} stars"
    )


def _rank(
    category: str, aspects: list[Aspect], evidence: gain.Evidence, settings: RankSettings
) -> list[dict[str, Any]]:
    rated = evidence.moments[-2, -2]
    complaints, _, praise = evidence.polarities.T / evidence.reviews
    effect = error = np.full(len(aspects), np.nan)
    if rated >= settings.min_reviews:
        effect, error = gain.complaint_effects(evidence.moments)
    share_error = np.sqrt(complaints * (1 - complaints) / evidence.reviews)
    margin = gain.Z_95 * np.hypot(complaints * error, effect * share_error)
    fig = gain.feature_information_gain(evidence.outcomes, settings.min_reviews)
    columns = {
        "category": np.repeat(category, len(aspects)),
        "aspect": [aspect.name for aspect in aspects],
        "gain": gain.information_gain(evidence.outcomes) * (1 if rated else np.nan),
        "fig": fig,
        "significant": fig > gain.SIGNIFICANT_FIG,
        "mentions": evidence.mentions,
        "reviews": evidence.polarities.sum(axis=1),
        "share": evidence.polarities.sum(axis=1) / evidence.reviews,
        "praise_share": praise,
        "complaint_share": complaints,
        "stars_per_complaint": np.where(complaints > 0, effect, np.nan),
        "star_impact": complaints * effect + 0.0,
        "star_impact_low": complaints * effect - margin,
        "star_impact_high": complaints * effect + margin,
    }
    return pa.table({k: pa.array(v, from_pandas=True) for k, v in columns.items()}).to_pylist()
