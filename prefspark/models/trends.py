"""Tests for what changes over time: seasons, shifts, bursts and slopes."""

from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn.preprocessing import SplineTransformer

from prefspark.models.gain import Z_95

SEASON_MONTHS, _LATEST_MONTHS, _MONTHS_A_KNOT = 24, 72, 24
_SEASON_P, _SEASON_SIZE, _MONTHLY_REVIEWS = 0.001, 0.1, 3
SHIFT_PERIODS, SHIFT_REVIEWS, _SHIFT_SIZE = 4, 10, 0.2
_BURST_DAYS, _USUAL_DAYS, _BURST_REVIEWS, _BURST_RATIO, _BURST_P = 1, 45, 5, 4, 1e-5


class Season(NamedTuple):
    """Each calendar month's volume against the trend, with its 95% interval."""

    volume: np.ndarray
    low: np.ndarray
    high: np.ndarray
    stands_out: bool


def find_season(first_month: int, counts: np.ndarray) -> Season | None:
    """Fit log counts of whole months as a smooth trend plus a month's effect. None if too few."""
    yearly = np.convolve(counts, np.ones(12))[11 : len(counts) + 11]
    start = max(int(np.argmax(yearly >= 12 * _MONTHLY_REVIEWS)), len(counts) - _LATEST_MONTHS)
    counts, months = counts[start:], first_month + np.arange(start, len(counts))
    if len(counts) < SEASON_MONTHS or counts.mean() < _MONTHLY_REVIEWS:
        return None
    spline = SplineTransformer(len(counts) // _MONTHS_A_KNOT + 1, degree=2 + (len(counts) >= 36))
    trend, logs = spline.fit_transform(months[:, None]), np.log(counts + 0.5)
    level = np.exp(trend @ np.linalg.lstsq(trend, logs)[0])
    weights = 1 / np.sqrt(1 / level + 0.01)
    contrasts = np.vstack([np.eye(11), -np.ones(11)])  # the months' effects sum to zero
    terms = np.hstack([contrasts[months % 12], trend]) * weights[:, None]
    fitted, free = np.linalg.lstsq(terms, logs * weights)[0], len(logs) - terms.shape[1]
    variance = max(((logs * weights - terms @ fitted) ** 2).sum() / free, 1e-12)
    covariance = np.linalg.pinv(terms.T @ terms)[:11, :11] * variance
    p_value = stats.f.sf(fitted[:11] @ np.linalg.solve(covariance, fitted[:11]) / 11, 11, free)
    effects = contrasts @ fitted[:11]
    margins = stats.t.ppf(0.975, free) * np.sqrt(np.diag(contrasts @ covariance @ contrasts.T))
    stands_out = p_value < _SEASON_P and np.abs(effects).max() >= _SEASON_SIZE
    volume, low, high = np.exp([effects, effects - margins, effects + margins])
    return Season(volume, low, high, bool(stands_out))


class Shifts(NamedTuple):
    """For each series, the period from which it differs most from before. Each tried is a test."""

    period: np.ndarray
    before: np.ndarray
    after: np.ndarray
    reviews: np.ndarray
    p_value: np.ndarray
    tests: int


def find_shifts(
    totals: np.ndarray, reviews: np.ndarray, positive: np.ndarray, negative: np.ndarray
) -> Shifts:
    """Compare the periods from each one on with those before it. Arrays are [series, period].

    The test is on polarity (+1, 0, -1), with pooled variance and a continuity correction.
    """
    sums = np.pad(
        np.cumsum([totals, reviews, positive, negative], axis=2), ((0, 0), (0, 0), (1, 0))
    )
    at = np.arange(totals.shape[1])
    before = sums[..., at] - sums[..., np.maximum(at - SHIFT_PERIODS, 0)]
    after = sums[..., np.minimum(at + SHIFT_PERIODS, len(at))] - sums[..., at]
    is_tried = (np.minimum(before[1], after[1]) >= SHIFT_REVIEWS) & (reviews > 0)
    early, late, pooled = (
        part / np.maximum(part[1], 1) for part in (before, after, before + after)
    )
    scarcity = 1 / np.maximum(before[1], 1) + 1 / np.maximum(after[1], 1)
    variance = (pooled[2] + pooled[3] - (pooled[2] - pooled[3]) ** 2) * scarcity
    gap = np.abs(late[2] - late[3] - early[2] + early[3]) - scarcity / 2
    is_large = is_tried & (np.abs(late[0] - early[0]) >= _SHIFT_SIZE)
    z = np.where(is_large, np.maximum(gap, 0) / np.sqrt(np.maximum(variance, 1e-9)), 0)
    best = np.arange(len(z)), z.argmax(axis=1)
    p_values = 2 * special.ndtr(-z[best])
    return Shifts(
        best[1], early[0][best], late[0][best], after[1][best], p_values, int(is_tried.sum())
    )


def find_bursts(product: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Mark the reviews in three days that are far busier than their product's weeks around them.

    The busier side counts as usual, so that neither a launch nor a lasting rise is a burst.
    """
    keys = np.sort(product << 20 | day)
    own = np.unique(keys)

    def count(start: int, stop: int) -> np.ndarray:
        return np.searchsorted(keys, own + stop, "right") - np.searchsorted(keys, own + start)

    busy, width = count(-_BURST_DAYS, _BURST_DAYS), 2 * _BURST_DAYS + 1
    sides = count(-_USUAL_DAYS, -width - 1), count(width + 1, _USUAL_DAYS)
    usual = (np.maximum(*sides) + 1) * width / (_USUAL_DAYS - width)
    is_burst = (busy >= _BURST_REVIEWS) & (busy >= _BURST_RATIO * usual) & (np.add(*sides) > 0)
    is_burst[is_burst] = special.pdtrc(busy[is_burst] - 1, usual[is_burst]) < _BURST_P
    return is_burst[np.searchsorted(own, product << 20 | day)]


def slope(
    times: np.ndarray, totals: np.ndarray, counts: np.ndarray, strata: np.ndarray, variance: float
) -> tuple[float, float]:
    """Return the slope of a mean within strata, and its 95% margin. Rows are cells of reviews."""
    sizes = np.maximum(np.bincount(strata, counts), 1)
    centred = times - (np.bincount(strata, times * counts) / sizes)[strata]
    spread = counts @ centred**2
    return (
        (centred @ totals / spread, Z_95 * np.sqrt(variance / spread))
        if spread > 1e-9
        else (0.0, np.inf)
    )


def wilson(hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return shares with Wilson's 95% interval."""
    centre = (hits + Z_95**2 / 2) / (counts + Z_95**2)
    margin = Z_95 * np.sqrt(hits * (counts - hits) / counts + Z_95**2 / 4) / (counts + Z_95**2)
    return (
        hits / counts,
        np.clip(centre - margin, 0, hits / counts),
        np.clip(centre + margin, hits / counts, 1),
    )
