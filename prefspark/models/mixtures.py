"""Groups of consumers or of days: a Gaussian mixture, with the number of groups chosen by BIC."""

from typing import Self

import numpy as np
from sklearn.mixture import GaussianMixture

MOST_GROUPS, _ROWS_A_GROUP = 6, 15
# Counts take few values. Without this floor on the variance, each value would become a group.
_LEAST_VARIANCE = 0.1
ACTIVITY = (
    "weakly active",
    "moderately active, in bursts",
    "moderately active, steadily",
    "strongly active",
)


class Mixture:
    """Groups numbered from the largest."""

    def fit(self, rows: np.ndarray, seed: int) -> Self:
        self._mean, self._scale = (
            rows.mean(axis=0),
            np.where(rows.std(axis=0) > 1e-9, rows.std(axis=0), 1),
        )
        scaled, best, self._model = self._scaled(rows), np.inf, None
        most = min(MOST_GROUPS, len(rows) // _ROWS_A_GROUP, len(np.unique(scaled, axis=0)))
        for count in range(1, most + 1):
            model = GaussianMixture(count, reg_covar=_LEAST_VARIANCE, random_state=seed).fit(scaled)
            if (bic := model.bic(scaled)) < best:
                best, self._model = bic, model
            elif self._model and count > self._model.n_components + 1:
                break
        return self

    def groups(self, rows: np.ndarray) -> np.ndarray:
        """Return each row's group, from 1."""
        if self._model is None or not len(rows):
            return np.ones(len(rows), int)
        ranks = np.argsort(np.argsort(-self._model.weights_, kind="stable"))
        return ranks[self._model.predict(self._scaled(rows))] + 1

    def _scaled(self, rows: np.ndarray) -> np.ndarray:
        return (rows - self._mean) / self._scale


def activity_classes(
    events: np.ndarray, periods: np.ndarray, means: tuple[float, float]
) -> np.ndarray:
    """Return positions in ACTIVITY: by frequency and by active periods, each against its mean."""
    return (events > means[0]) + 2 * (periods > means[1])
