"""Particle swarm optimisation, with the settings of the PSO-DENFIS paper."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_PULL = 2.0
_INERTIA = 0.9, 0.4
_TOP_SPEED = 0.2  # of the range
_PROGRESS = 1e-4  # a smaller relative gain counts as a stall


class Flight(NamedTuple):
    """Each particle's best position and its cost, the best first."""

    positions: np.ndarray
    costs: np.ndarray
    iterations: int


def minimise(
    cost: Callable[[np.ndarray], np.ndarray],
    low: np.ndarray,
    high: np.ndarray,
    *,
    particles: int,
    iterations: int,
    patience: int | None,
    rng: np.random.Generator,
    starts: np.ndarray | None = None,
) -> Flight:
    """Search a box. `cost` is given all positions at once, and `starts` are the first particles.

    The search ends early after `patience` iterations without progress.
    """
    span = high - low
    positions = low + span * rng.random((particles, len(span)))
    if starts is not None:
        positions[: len(starts)] = np.clip(starts[:particles], low, high)
    speeds, top = np.zeros_like(positions), _TOP_SPEED * span
    best, least = positions.copy(), np.nan_to_num(cost(positions), nan=np.inf, posinf=np.inf)
    done = stalled = 0
    for inertia in np.linspace(*_INERTIA, iterations):
        if stalled == patience:
            break
        record, (own, shared) = least.min(), _PULL * rng.random((2, *positions.shape))
        speeds = inertia * speeds + own * (best - positions)
        speeds = np.clip(speeds + shared * (best[least.argmin()] - positions), -top, top)
        positions = np.clip(positions + speeds, low, high)
        costs = cost(positions)
        is_better = costs < least
        best[is_better], least[is_better] = positions[is_better], costs[is_better]
        has_progress = least.min() + _PROGRESS * abs(least.min()) < record
        done, stalled = done + 1, 0 if has_progress else stalled + 1
    order = np.argsort(least, kind="stable")
    return Flight(best[order], least[order], done)
