"""ANFIS, the papers' baseline: Gaussian rules with linear consequents, placed by clustering."""

import math
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.cluster import KMeans
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.validation import check_is_fitted, validate_data

_RADIUS, _SQUASH, _REJECT = 0.5, 1.25, 0.15  # Chiu's settings for subtractive clustering
_CLUSTERED_ROWS, _FCM_ROUNDS = 1000, 50
_STEP, _NARROWEST, _RIDGE = 0.01, 0.05, 1e-3


class Anfis(RegressorMixin, BaseEstimator):
    """Trained by the hybrid rule: least squares for consequents, gradient steps for premises.

    `init` places at most `max_rules` rules: by subtractive clustering, fuzzy c-means or K-means,
    or on a grid of two sets for each input, of which the fullest cells are kept.
    """

    def __init__(
        self,
        init: Literal["subtractive", "fcm", "kmeans", "grid"] = "kmeans",
        *,
        max_rules: int = 8,
        epochs: int = 20,
        random_state: int | None = 0,
    ) -> None:
        self.init, self.max_rules = init, max_rules
        self.epochs, self.random_state = epochs, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        inputs, targets = validate_data(self, X, y, dtype=float, y_numeric=True)
        self.scaler_ = MinMaxScaler().fit(inputs)
        inputs = self.scaler_.transform(inputs)
        self.centres_ = self._place(inputs[-_CLUSTERED_ROWS:])
        self.widths_ = np.full(self.centres_.shape, _RADIUS / math.sqrt(2))
        for _ in range(self.epochs):
            self._solve(inputs, targets)
            self._descend(inputs, targets)
        self._solve(inputs, targets)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        inputs = self.scaler_.transform(validate_data(self, X, reset=False, dtype=float))
        return (self._firing(inputs) * self._outputs(inputs)).sum(axis=1)

    def _place(self, inputs: np.ndarray) -> np.ndarray:
        if self.init == "subtractive":
            return _subtractive(inputs, self.max_rules)
        if self.init == "grid":
            corners, rows = np.unique(inputs.round(), axis=0, return_counts=True)
            return corners[np.argsort(-rows, kind="stable")[: self.max_rules]]
        if self.init not in ("fcm", "kmeans"):
            raise ValueError(f"init must be subtractive, fcm, kmeans or grid, not {self.init!r}")
        distinct = len(np.unique(inputs, axis=0))
        count = min(self.max_rules, round(math.sqrt(len(inputs))), distinct)
        centres = KMeans(count, random_state=self.random_state).fit(inputs).cluster_centers_
        for _ in range(_FCM_ROUNDS if self.init == "fcm" else 0):
            nearness = 1 / (cdist(inputs, centres, "sqeuclidean") + 1e-12)
            weights = (nearness / nearness.sum(axis=1, keepdims=True)) ** 2
            centres = weights.T @ inputs / weights.sum(axis=0)[:, None]
        return centres

    def _offsets(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs[:, None] - self.centres_) / self.widths_

    def _firing(self, inputs: np.ndarray) -> np.ndarray:
        return softmax(-(self._offsets(inputs) ** 2).sum(axis=2) / 2, axis=1)

    def _outputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.coefficients_[:, 0] + inputs @ self.coefficients_[:, 1:].T

    def _solve(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        terms = np.insert(inputs, 0, 1, axis=1)
        design = (self._firing(inputs)[:, :, None] * terms[:, None]).reshape(len(inputs), -1)
        gram = design.T @ design + _RIDGE * np.eye(design.shape[1])
        self.coefficients_ = np.linalg.solve(gram, design.T @ targets).reshape(-1, terms.shape[1])

    def _descend(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        firing, outputs, offsets = (
            self._firing(inputs),
            self._outputs(inputs),
            self._offsets(inputs),
        )
        predicted = (firing * outputs).sum(axis=1, keepdims=True)
        pull = ((predicted - targets[:, None]) * (outputs - predicted) * firing)[:, :, None]
        slopes = np.array([(pull * offsets**power).sum(axis=0) for power in (1, 2)]) / self.widths_
        for_centres, for_widths = _STEP * slopes / (np.linalg.norm(slopes) or 1)
        self.centres_ = self.centres_ - for_centres
        self.widths_ = np.maximum(self.widths_ - for_widths, _NARROWEST)


def _subtractive(inputs: np.ndarray, limit: int) -> np.ndarray:
    squares = 4 * cdist(inputs, inputs, "sqeuclidean") / _RADIUS**2
    potential, chosen = np.exp(-squares).sum(axis=1), list[int]()
    enough = _REJECT * potential.max()
    while len(chosen) < limit and potential.max() > enough:
        chosen.append(int(potential.argmax()))
        potential = potential - potential.max() * np.exp(-squares[chosen[-1]] / _SQUASH**2)
    return inputs[chosen]
