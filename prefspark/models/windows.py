"""Forecasts from a complete table of attributes and period scores, judged as in the paper."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import KFold

from prefspark.models.anfis import Anfis
from prefspark.models.denfis import Denfis, PsoDenfis
from prefspark.models.encoding import Encoder, Spec
from prefspark.models.forecasting import ANFIS_INITS
from prefspark.models.series import LAGS

FOLDS = 5
_PAPER_OVERLAP, _ATTRIBUTES = 1.2, 6


def estimators(seed: int, with_anfis: bool = True) -> dict[str, Any]:
    """Return the paper's five methods, the default form, and the training mean."""
    anfis = {n: Anfis(max_rules=3).set_params(init=init) for n, init in ANFIS_INITS.items()}
    return {
        "pso_denfis": PsoDenfis(random_state=seed),
        "pso_denfis_paper": PsoDenfis(form="paper", overlap=_PAPER_OVERLAP, random_state=seed),
        "denfis": Denfis(form="paper", overlap=_PAPER_OVERLAP),
        **(anfis if with_anfis else {}),
        "training_mean": DummyRegressor(),
    }


def forecast_next(
    models: dict[str, Any],
    known: tuple[Sequence[Spec], np.ndarray],
    asked: tuple[Sequence[Spec], np.ndarray],
) -> dict[str, np.ndarray]:
    """Fit on the `known` products' last period, and forecast the one after the `asked` scores."""
    lags, encoder = min(LAGS, known[1].shape[1] - 1), Encoder.fit(known[0], _ATTRIBUTES, support=1)
    is_scored = np.isfinite(known[1][:, -1])
    train = np.hstack([encoder.values(known[0]), _filled(known[1][:, :-1])[:, -lags:]])[is_scored]
    latest = _filled(asked[1])[:, -lags:]
    test = np.hstack([encoder.values(asked[0]), latest])
    fitted = {n: m.fit(train, known[1][is_scored, -1]).predict(test) for n, m in models.items()}
    return fitted | {"last_period": latest[:, -1], "lag_mean": latest.mean(axis=1)}


def hold_out(
    models: dict[str, Any], specs: Sequence[Spec], scores: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each model's forecast of the last period, each fifth of the products held out."""
    folds = [
        forecast_next(
            models,
            ([specs[n] for n in train], scores[train]),
            ([specs[n] for n in test], scores[test, :-1]),
        )
        for train, test in KFold(FOLDS).split(scores)
    ]
    return {name: np.concatenate([fold[name] for fold in folds]) for name in folds[0]}


def _filled(scores: np.ndarray) -> np.ndarray:
    """Fill a gap with the product's own mean, or else with that of all."""
    masked = np.ma.masked_invalid(scores)
    return np.where(masked.mask, masked.mean(axis=1).filled(masked.mean() or 0)[:, None], scores)
