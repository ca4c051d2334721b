"""Tuning, fitting and judging the forecasts of one feature."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import TimeSeriesSplit

from prefspark.config import ForecastSettings
from prefspark.models.anfis import Anfis
from prefspark.models.denfis import Denfis, PsoDenfis
from prefspark.models.metrics import Figure, mean_figures
from prefspark.models.series import BASELINES, Cases

Model = TypeVar("Model", Denfis, PsoDenfis)
FALLBACK = "shrunk_mean"
COVERAGE, _NORMAL_REACH = 0.8, 1.2816
TUNING_CASES, TRAINING_CASES, FEWEST_CASES = 600, 20_000, 20
_CALIBRATION_CASES, _RULES, _PATIENCE, _CAUTION = 1000, 12, 5, 2.0
_SMALLEST_SCORE = 0.1  # a relative error needs a score at least this far from zero
ANFIS_INITS = {"sc_anfis": "subtractive", "fcm_anfis": "fcm", "kmeans_anfis": "kmeans"}


class Forecast(NamedTuple):
    """Scores with their 80% intervals."""

    score: np.ndarray
    low: np.ndarray
    high: np.ndarray


def tune(cases: Cases, settings: ForecastSettings, seed: int) -> Denfis:
    """Return DENFIS as a swarm sets it on the latest cases, or at its simplest if they are few."""
    sample, is_paper = cases[cases.is_modelled][-TUNING_CASES:], settings.form == "paper"
    shape = {"form": settings.form, "max_rules": _RULES, "anchored": True}
    if len(sample) < FEWEST_CASES:
        return Denfis(1.0, penalty=1000.0).set_params(**shape)
    swarm = PsoDenfis(
        particles=settings.particles,
        iterations=settings.iterations,
        patience=_PATIENCE,
        loss="absolute",
        cv=TimeSeriesSplit(3),
        caution=0 if is_paper else _CAUTION,
        random_state=seed,
    )
    return _fit(swarm.set_params(**shape), sample).tuned()


def forecast_period(
    past: Cases, coming: Cases, tuned: Denfis, settings: ForecastSettings
) -> tuple[dict[str, Forecast], Denfis | None]:
    """Return each model's forecasts, and the fitted PSO-DENFIS. With few cases, baselines only."""
    recent = past[past.reviews >= settings.min_reviews][-_CALIBRATION_CASES:]
    scores = {name: (recent.baseline(name), coming.baseline(name)) for name in BASELINES}
    models: dict[str, Denfis | Anfis] = {}
    if len(past) >= FEWEST_CASES:
        plain = Denfis(0.3, penalty=1.0, form=settings.form, max_rules=_RULES)
        models = {"pso_denfis": _fit(clone(tuned), past), "denfis": _fit(plain, past)}
        latest = past[-TUNING_CASES:]
        for name, init in ANFIS_INITS.items() if settings.compare else ():
            anfis = Anfis(max_rules=3).set_params(init=init)
            models[name] = anfis.fit(latest.inputs, latest.actual - latest.offset)
    for name, model in models.items():
        scores[name] = _predict(model, recent), _predict(model, coming)
    forecasts = {
        name: _with_interval(score, coming.spread, (recent.actual - fitted) / recent.spread)
        for name, (fitted, score) in scores.items()
    }
    fitted_denfis = models.get("pso_denfis")
    return forecasts, fitted_denfis if isinstance(fitted_denfis, Denfis) else None


def judge(
    actual: np.ndarray, forecasts: Mapping[str, Forecast], series: np.ndarray, seed: int
) -> list[Figure]:
    """Return each model's figures on the same cells. Intervals resample whole series."""
    values, scale = {}, np.where(np.abs(actual) >= _SMALLEST_SCORE, np.abs(actual), np.nan)
    for name, (score, low, high) in forecasts.items():
        error = values[name, "mae"] = np.abs(score - actual)
        values[name, "coverage"] = ((low <= actual) & (actual <= high)).astype(float)
        if name != FALLBACK:
            values[name, "mae_minus_shrunk_mean"] = error - np.abs(forecasts[FALLBACK][0] - actual)
        if (count := np.isfinite(scale).sum()) > 1:
            relative = values[name, "mre"] = error / scale
            values[name, "voe"] = (relative - np.nanmean(relative)) ** 2 * count / (count - 1)
    return mean_figures(values, series, seed)


def winner(figures: list[Figure]) -> str | None:
    """Return the model with the least MAE. Too few held-out cells choose none."""
    tried = [(f.value, f.model) for f in figures if f.metric == "mae" and f.n >= FEWEST_CASES]
    return min(tried)[1] if tried else None


def _fit(model: Model, cases: Cases) -> Model:
    targets, period = cases.actual - cases.offset, np.unique(cases.period, return_inverse=True)[1]
    if model.form == "default":  # what moved a whole period at once teaches nothing of the next
        shocks = np.bincount(period, targets * cases.evidence) / np.bincount(period, cases.evidence)
        targets = targets - shocks[period]
    return model.fit(cases.inputs, targets, cases.evidence, cases.period)


def _predict(model: Denfis | Anfis, cases: Cases) -> np.ndarray:
    return (
        np.clip(cases.offset + model.predict(cases.inputs), -1, 1) if len(cases) else cases.offset
    )


def _with_interval(score: np.ndarray, spread: np.ndarray, errors: np.ndarray) -> Forecast:
    """Scale the 10th and 90th percentiles of earlier errors to each case's spread."""
    below, above = -_NORMAL_REACH, _NORMAL_REACH
    if len(errors) >= FEWEST_CASES:
        below, above = np.quantile(errors, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2])
    low, high = score + below * spread, score + above * spread
    return Forecast(score, np.clip(low, -1, score), np.clip(high, score, 1))
