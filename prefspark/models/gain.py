"""Feature information gain (FIG), and what complaints cost in stars."""

from dataclasses import dataclass

import numpy as np

SIGNIFICANT_FIG = 0.5
HIGH_RATING = 4
Z_95 = 1.959964
_RIDGE = 1.0  # one review's worth of "no effect", which keeps a rare feature solvable


@dataclass
class Evidence:
    """Sums over reviews. They add across partitions, and are all that the ranking needs."""

    reviews: int
    mentions: np.ndarray  # [feature]
    polarities: np.ndarray  # [feature, complaint or neutral or praise]
    outcomes: np.ndarray  # [feature, complaint or praise, low or high rating]
    moments: np.ndarray  # ZᵀZ for Z = [complaints, praise, 1, rating], over rated reviews

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(*(value + getattr(other, name) for name, value in vars(self).items()))


def gather_evidence(
    ratings: np.ndarray,
    review: np.ndarray,
    feature: np.ndarray,
    polarity: np.ndarray,
    mentions: np.ndarray,
    features: int,
) -> Evidence:
    """Sum one polarity (-1, 0, 1) for each review and feature. A missing rating is NaN."""
    is_rated = ~np.isnan(ratings)
    decided = (polarity != 0) & is_rated[review]
    row, column, praise = review[decided], feature[decided], polarity[decided] > 0
    outcomes = np.bincount(
        column * 4 + praise * 2 + (ratings[row] >= HIGH_RATING), None, features * 4
    )
    design = np.zeros((len(ratings), 2 * features + 2))
    design[row, column + features * praise] = 1
    design[is_rated, -2], design[is_rated, -1] = 1, ratings[is_rated]
    return Evidence(
        len(ratings),
        np.bincount(feature, mentions, features).astype(np.int64),
        np.bincount(feature * 3 + polarity + 1, minlength=features * 3).reshape(-1, 3),
        outcomes.reshape(-1, 2, 2),
        design.T @ design,
    )


def information_gain(outcomes: np.ndarray) -> np.ndarray:
    """Return (H(R) - H(R|O)) / H(R) for counts [feature, polarity O, rating class R]."""
    prior = _bits(outcomes.sum(axis=1))
    saved = np.maximum(prior - _bits(outcomes).sum(axis=1), 0)
    return np.divide(saved, prior, out=np.zeros(len(outcomes)), where=prior > 0)


def feature_information_gain(outcomes: np.ndarray, min_reviews: int) -> np.ndarray:
    """Return gain / the largest gain among features with enough reviews; NaN for the others."""
    gain, is_supported = information_gain(outcomes), outcomes.sum(axis=(1, 2)) >= min_reviews
    return np.where(is_supported, gain / (gain[is_supported].max(initial=0) or 1), np.nan)


def review_delta(
    fig: np.ndarray, review: np.ndarray, feature: np.ndarray, reviews: int
) -> np.ndarray:
    """Return δ: the FIG of the significant features that a review mentions / that of them all."""
    weights = np.where(fig > SIGNIFICANT_FIG, fig, 0)
    return np.bincount(review, weights[feature], reviews) / (weights.sum() or 1)


def complaint_effects(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the change in rating that goes with each complaint, and its standard error.

    It is the coefficient in a least-squares fit of the rating on all complaints and all praise.
    """
    features, reviews = len(moments) // 2 - 1, moments[-2, -2]
    gram, cross = moments[:-1, :-1], moments[:-1, -1]
    inverse = np.linalg.inv(gram + np.diag([_RIDGE] * 2 * features + [0]))
    effects = inverse @ cross
    residual = moments[-1, -1] - 2 * effects @ cross + effects @ gram @ effects
    variance = max(residual, 0) / max(reviews - np.trace(inverse @ gram), 1)
    return effects[:features], np.sqrt(variance * np.diag(inverse)[:features])


def _bits(counts: np.ndarray) -> np.ndarray:
    """Return n · H for the counts along the last axis."""
    totals = counts.sum(axis=-1, keepdims=True)
    return (counts * np.log2(np.maximum(totals, 1) / np.maximum(counts, 1))).sum(axis=-1)
