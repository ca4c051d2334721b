"""Fuzzy coefficients for given terms. A coefficient is a triangle: a centre and a spread."""

import numpy as np
from scipy.optimize import linprog

_LEAST_SPREAD, _RIDGE = 1e-3, 1e-8


def solve_programme(
    terms: np.ndarray, targets: np.ndarray, h: float, centres: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return centres c and spreads s ≥ 0 that minimise J = Σ_i S_i, where S_i = Σ_j s_j·|t_ij|.

    Every row must satisfy |y_i - ŷ_i| ≤ (1 - h)·S_i. Given `centres`, only the spreads are free.
    """
    count, reach = terms.shape[1], (1 - h) * np.abs(terms)
    free = [(None, None)] * count if centres is None else list(zip(centres, centres, strict=True))
    solution = linprog(
        np.append(np.zeros(count), np.abs(terms).sum(axis=0)),
        np.block([[terms, -reach], [-terms, -reach]]),
        np.append(targets, -targets),
        bounds=[*free, *[(0, None)] * count],
    )
    if solution.x is None:
        raise ValueError(f"the linear programme failed: {solution.message}")
    return solution.x[:count], solution.x[count:]


def least_squares(
    terms: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted fit's centres, and each row's error when it is left out."""
    weighted = terms.T * weights
    solved = np.linalg.solve(weighted @ terms + _RIDGE * np.eye(terms.shape[1]), weighted)
    centres, leverage = solved @ targets, np.einsum("ij,ji->i", terms, solved)
    return centres, (targets - terms @ centres) / np.maximum(1 - leverage, 1e-6)


def credibility(
    terms: np.ndarray, targets: np.ndarray, centres: np.ndarray, spreads: np.ndarray
) -> float:
    """Return the MSC: the mean of μ_i / 2S_i, with μ_i = max(0, 1 - |y_i - ŷ_i| / S_i)."""
    widths = np.maximum(np.abs(terms) @ spreads, _LEAST_SPREAD)
    return float(
        np.mean(np.maximum(1 - np.abs(targets - terms @ centres) / widths, 0) / widths / 2)
    )
