"""Fuzzy quality function deployment. On the last axis are triangles (l, m, u) or cuts (low, up)."""

import numpy as np

ALPHAS = tuple(step / 10 for step in range(11))


def cut(triangles: np.ndarray, alpha: float) -> np.ndarray:
    """Return [l + α(m - l), u - α(u - m)]."""
    low, middle, high = np.moveaxis(np.asarray(triangles, float), -1, 0)
    return np.stack([low + alpha * (middle - low), high - alpha * (high - middle)], axis=-1)


def normalise(relations: np.ndarray, correlations: np.ndarray) -> np.ndarray:
    """Return cuts of weights from those of relations [l] and correlations [l, j].

    χ_j = Σ_l S_l·s_lj; lower = χ_j^L / (χ_j^L + Σ_{k≠j} χ_k^U), and the reverse for upper.
    """
    strength = np.einsum("le,lje->je", relations, correlations)
    others = (strength.sum(axis=0) - strength)[:, ::-1]
    whole = strength + others
    return np.divide(strength, whole, out=np.tile([0.0, 1.0], (len(whole), 1)), where=whole > 1e-12)


def weighted_average(weights: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Return the least and greatest Σw·x / Σw over cuts of weights and ratings.

    At an extreme, the ratings on one side of a switch point have their greatest weights.
    """
    ends = []
    for end, sign in enumerate((1, -1)):
        order = np.argsort(sign * ratings[:, end], kind="stable")
        is_heavy = np.arange(len(order)) < np.arange(len(order) + 1)[:, None]
        tried = np.where(is_heavy, weights[order, 1], weights[order, 0])
        tried = tried[tried.sum(axis=1) > 0] if tried.any() else np.eye(len(order))
        ends.append(sign * (sign * (tried @ ratings[order, end]) / tried.sum(axis=1)).min())
    return np.array(ends)


def answer_triangle(answers: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return each answer on [0, 1], reaching to its neighbours on the scale."""
    return np.clip((answers[:, None] + [-2, -1, 0]) / (scale[:, None] - 1), 0, 1)
