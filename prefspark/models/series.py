"""The score series of one feature, and what was known of them before each period."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

LAGS = 3
DECAY, PRIOR_REVIEWS = 0.8, 5  # of the shrunk mean
_QUICK_DECAY = 0.4
_ATTRIBUTE_PENALTY, _INFORMED_REVIEWS = 60, 12  # in reviews
_FULL_EVIDENCE = 30  # reviews; beyond this a cell's error is mostly not chance
_DRIFT = 0.01  # of one review's variance: how far a true score moves in a period
BASELINES = ("last_period", "lag_mean", "category_mean", "shrunk_mean", "informed_mean")
INPUTS = ("standing", "own past", "recent change", "overall standing", "certainty")
PAPER_ATTRIBUTES = 4


class Cells(NamedTuple):
    """[series, period] arrays. An empty cell has no reviews and the score 0."""

    scores: np.ndarray
    reviews: np.ndarray

    def sums(self, before: int, decay: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each series' total score and reviews, weighted by decay^age."""
        weights = self.reviews[:, :before] * decay ** np.arange(before)[::-1]
        return (weights * self.scores[:, :before]).sum(axis=1), weights.sum(axis=1)

    def shrunk(self, before: int, decay: float = DECAY) -> tuple[np.ndarray, float, np.ndarray]:
        """Return each series' shrunk mean, the mean of them all, and the weight of its own past."""
        totals, counts = self.sums(before, decay)
        mean = totals.sum() / (counts.sum() or 1)
        weight = counts + PRIOR_REVIEWS
        return (totals + PRIOR_REVIEWS * mean) / weight, mean, counts / weight


@dataclass
class Cases:
    """A row for each series and period, in time order, from earlier periods alone."""

    series: np.ndarray
    period: np.ndarray
    inputs: np.ndarray
    offset: np.ndarray  # DENFIS gives the departure from this
    baselines: np.ndarray  # a column for each of BASELINES
    spread: np.ndarray  # the error to expect, up to a factor
    has_past: np.ndarray
    is_modelled: np.ndarray  # one of the last LAGS periods has a score
    actual: np.ndarray
    reviews: np.ndarray

    def __getitem__(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: values[rows] for name, values in vars(self).items()})

    def __len__(self) -> int:
        return len(self.series)

    @property
    def evidence(self) -> np.ndarray:
        """The inverse of a cell's variance, up to a factor."""
        return self.reviews / (self.reviews + _FULL_EVIDENCE)

    def baseline(self, name: str) -> np.ndarray:
        return self.baselines[:, BASELINES.index(name)]


def make_cases(
    cells: Cells,
    overall: Cells,
    attributes: Sequence[np.ndarray],
    wanted: np.ndarray,
    is_paper: bool,
) -> Cases:
    """Return a case for each cell with reviews, and for `wanted` series in the coming period.

    `attributes` are for the latest periods, the coming one last. The first also serves before.
    """
    periods = cells.scores.shape[1]
    parts = [
        _cases_at(
            t,
            cells,
            overall,
            attributes[max(t - periods - 1, -len(attributes))].astype(float),
            is_paper,
        )
        for t in range(1, periods + 1)
    ]
    parts = [part[part.reviews > 0] for part in parts[:-1]] + [parts[-1][wanted]]
    return Cases(*(np.concatenate([vars(p)[name] for p in parts]) for name in vars(parts[0])))


def _cases_at(
    t: int, cells: Cells, overall: Cells, attributes: np.ndarray, is_paper: bool
) -> Cases:
    count, is_seen = len(cells.scores), cells.reviews[:, :t] > 0
    shrunk, mean, certainty = cells.shrunk(t)
    # The latest periods with a score, the last first. Where there are too few, the shrunk mean.
    latest = -np.sort(np.where(is_seen, -np.arange(t), 1), axis=1)[:, :LAGS]
    latest = np.pad(latest, ((0, 0), (0, LAGS - latest.shape[1])), constant_values=-1)
    has_lag = latest >= 0
    lags = np.where(has_lag, np.take_along_axis(cells.scores, latest, axis=1), shrunk[:, None])
    lag_mean = np.average(lags, axis=1, weights=has_lag | ~has_lag[:, :1])
    totals, counts = cells.sums(t, _QUICK_DECAY)
    market = (totals.sum() + _FULL_EVIDENCE * mean) / (counts.sum() + _FULL_EVIDENCE)
    informed = market + _standing(attributes, *cells.sums(t, DECAY), mean)
    if is_paper:
        inputs = np.column_stack([attributes[:, :PAPER_ATTRIBUTES], lags[:, ::-1]])
    else:
        whole, whole_mean, _ = overall.shrunk(t)
        recent = (totals - counts * informed) / (counts + PRIOR_REVIEWS)
        inputs = np.column_stack(
            [informed - market, shrunk - informed, recent, whole - whole_mean, certainty]
        )
    volume = overall.reviews[:, max(t - 2, 0) : t].sum(axis=0) + 1
    growth = np.clip(volume[-1] / volume[0], 0.5, 2)
    expected = np.hypot(cells.reviews[:, t - 1] * growth, PRIOR_REVIEWS)
    known = cells.sums(t, DECAY)[1] + _INFORMED_REVIEWS
    noise = np.maximum(1 - shrunk**2, 0.2)  # scores near either end vary less
    coming = [each[:, t] if t < each.shape[1] else np.zeros(count) for each in cells]
    return Cases(
        np.arange(count),
        np.full(count, t),
        inputs,
        np.zeros(count) if is_paper else informed,
        np.column_stack([lags[:, 0], lag_mean, np.full(count, mean), shrunk, informed]),
        np.sqrt(noise * (1 / expected + 1 / known + _DRIFT)),
        has_lag[:, 0],
        latest[:, 0] >= max(t - LAGS, 0),
        *coming,
    )


def _standing(
    attributes: np.ndarray, totals: np.ndarray, counts: np.ndarray, mean: float
) -> np.ndarray:
    """Return each series' distance from the mean, shrunk toward that of others like it.

    What is like it comes from a ridge fit on the attributes, with the series itself left out.
    """
    weights = counts / (1 + counts / _INFORMED_REVIEWS)
    centred = attributes - weights @ attributes / (weights.sum() or 1)
    gaps = totals / np.where(counts > 0, counts, 1) - mean
    gram = centred.T @ (centred * weights[:, None])
    solved = np.linalg.solve(gram + _ATTRIBUTE_PENALTY * np.eye(len(gram)), centred.T)
    leverage = (centred * solved.T).sum(axis=1) * weights
    alike = (centred @ (solved @ (weights * gaps)) - leverage * gaps) / (1 - leverage)
    return (counts * gaps + _INFORMED_REVIEWS * alike) / (counts + _INFORMED_REVIEWS)
