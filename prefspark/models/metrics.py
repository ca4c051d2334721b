"""Held-out figures, and their intervals."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

RESAMPLES = 400


class Figure(NamedTuple):
    """A row of `evaluations`, without its task and category. The interval is 95%."""

    model: str
    metric: str
    value: float
    low: float | None
    high: float | None
    n: int


def relative_errors(actual: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the paper's MRE and VoE: the mean and variance of |y - ŷ| / |y| on the last axis."""
    errors = np.abs((predicted - actual) / actual)
    return errors.mean(axis=-1), errors.var(axis=-1, ddof=int(len(actual) > 1))


def resampled(groups: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield each row's weight: all ones, then for each bootstrap draw of whole groups."""
    rng, (names, group) = np.random.default_rng(seed), np.unique(groups, return_inverse=True)
    yield np.ones(len(group))
    for _ in range(RESAMPLES):
        yield np.bincount(rng.integers(len(names), size=len(names)), minlength=len(names))[group]


def figure(model: str, metric: str, draws: np.ndarray, n: int) -> Figure:
    """Return a figure from its value on the data itself, followed by those on resamples."""
    others = draws[1:][np.isfinite(draws[1:])]
    low, high = np.percentile(others, [2.5, 97.5]).tolist() if len(others) else (None, None)
    return Figure(model, metric, float(draws[0]), low, high, n)


def mean_figures(
    values: dict[tuple[str, str], np.ndarray], groups: np.ndarray, seed: int
) -> list[Figure]:
    """Return the mean over rows for each (model, metric). NaN leaves a row out."""
    if not len(groups):
        return []
    names, group = np.unique(groups, return_inverse=True)
    sums, counts = (
        np.array([np.bincount(group, part(rows), len(names)) for rows in values.values()])
        for part in (np.nan_to_num, np.isfinite)
    )
    with np.errstate(invalid="ignore"):
        draws = np.array([sums @ w / (counts @ w) for w in resampled(names, seed)]).T
    return [
        figure(*key, drawn, int(n))
        for key, drawn, n in zip(values, draws, counts.sum(axis=1), strict=True)
        if n
    ]
