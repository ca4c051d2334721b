"""The folds of the forecast stage, and a category's tables from their results."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prefspark.config import Settings
from prefspark.models import forecasting
from prefspark.models.denfis import Denfis
from prefspark.models.forecasting import FALLBACK, FEWEST_CASES, Forecast
from prefspark.models.series import INPUTS, LAGS, PAPER_ATTRIBUTES, Cases, make_cases
from prefspark.stages.fanout import Findings
from prefspark.stages.panels import WHOLE_CATEGORY, Panel
from prefspark.stages.sampling import seed_for
from prefspark.tables import BACKTESTS, FORECASTS

Key = tuple[str, str, int]  # category, feature, period


class Fold(NamedTuple):
    """One period of one feature. `rules` names the inputs, and then holds the fitted rules."""

    names: np.ndarray
    start: np.datetime64
    is_coming: bool
    cases: Cases
    rules: list[str]


class Result(NamedTuple):
    fold: Fold
    forecasts: dict[str, Forecast]


def make_folds(key: tuple[str, str], panel: Panel | str, settings: Settings) -> Iterator[tuple]:
    """Tune on the cases before the first origin, and yield each fold with its training cases."""
    if isinstance(panel, str):
        yield (*key, 0), panel
        return
    chosen, coming = settings.forecast, panel.origins.stop
    is_paper = chosen.form == "paper"
    cases = make_cases(panel.cells, panel.overall, panel.attributes, panel.wanted, is_paper)
    seed = seed_for(" ".join(key), settings.sample)
    tuned = forecasting.tune(cases[cases.period < panel.origins.start], chosen, seed)
    lags = [f"score {lag} back" for lag in range(LAGS, 0, -1)]
    inputs = [*panel.labels[:PAPER_ATTRIBUTES], *lags] if is_paper else list(INPUTS)
    is_judged = cases.is_modelled & (cases.reviews >= chosen.min_reviews)
    for period in (*panel.origins, coming):
        own = cases[(cases.period == period) & (is_judged | (period == coming))]
        past = cases[(cases.period < period) & cases.is_modelled][-forecasting.TRAINING_CASES :]
        if len(own):
            fold = Fold(
                panel.names[own.series], panel.starts[period], period == coming, own, inputs
            )
            yield (*key, period), (fold, past, tuned)


def run_fold(key: Key, task: tuple[Fold, Cases, Denfis] | str, settings: Settings) -> Iterator:
    """Yield the fold's forecasts, keyed by its category."""
    if isinstance(task, str):
        yield key[0], (key, task)
        return
    fold, past, tuned = task
    forecasts, fitted = forecasting.forecast_period(past, fold.cases, tuned, settings.forecast)
    rules = fitted.rules(fold.rules) if fitted and fold.is_coming else []
    yield key[0], (key, Result(fold._replace(rules=rules), forecasts))


def conclude(
    category: str, results: Sequence[tuple[Key, Result | str]], settings: Settings
) -> Iterator[tuple[str, pa.Table]]:
    """Judge the products' and the category's folds apart, and forecast with each winner."""
    findings, seed = Findings("forecast", category), seed_for(category, settings.sample)
    for reason in (result for _, result in results if isinstance(result, str)):
        findings.note(reason)
    done = [(key[1], result) for key, result in results if not isinstance(result, str)]
    for task, is_whole in (("forecast", False), ("category_forecast", True)):
        own = [entry for entry in done if (entry[0] == WHOLE_CATEGORY) == is_whole]
        model = _judge(
            findings, task, [entry for entry in own if not entry[1].fold.is_coming], seed
        )
        if own and not is_whole and not model:
            findings.note(
                f"Fewer than {FEWEST_CASES} past scores of products could be held out, so their "
                "forecasts are untested, and come from each product's shrunk mean."
            )
        for aspect, result in (entry for entry in own if entry[1].fold.is_coming):
            _add_forecasts(findings, aspect, result, model or FALLBACK)
    return iter(findings)


def _judge(findings: Findings, task: str, folds: list[tuple[str, Result]], seed: int) -> str | None:
    """Compare the models on the cells that all of them forecast, and return the best."""
    for aspect, (fold, forecasts) in folds:
        held = {"actual": fold.cases.actual, "reviews": fold.cases.reviews.astype(int)}
        for model, forecast in forecasts.items():
            columns = _labels(aspect, fold) | held | forecast._asdict()
            findings.add_columns(BACKTESTS, len(fold.cases), model=model, **columns)
    models = max((list(result.forecasts) for _, result in folds), key=len, default=[])
    full = [result for _, result in folds if list(result.forecasts) == models]
    if not full:
        return None
    actual = np.concatenate([result.fold.cases.actual for result in full])
    joined = {m: Forecast(*np.hstack([result.forecasts[m] for result in full])) for m in models}
    series = np.concatenate([result.fold.names for result in full])
    figures = forecasting.judge(actual, joined, series, seed)
    findings.figures(task, figures)
    return forecasting.winner(figures)


def _add_forecasts(findings: Findings, aspect: str, result: Result, winner: str) -> None:
    (fold, forecasts), cases = result, result.fold.cases
    fallback = np.where(cases.has_past, FALLBACK, "category_mean")
    models = np.where(cases.is_modelled & (winner in forecasts), winner, fallback)
    chosen = np.zeros((3, len(cases)))
    for model in np.unique(models):
        chosen[:, models == model] = np.array(forecasts[model])[:, models == model]
    recent = np.where(cases.has_past, cases.baseline("last_period"), np.nan)
    columns = _labels(aspect, fold) | Forecast(*chosen)._asdict()
    findings.add_columns(FORECASTS, len(cases), model=models, recent=recent, **columns)
    if fold.rules:
        findings.model(aspect or "whole category", {"rules": fold.rules})


def _labels(aspect: str, fold: Fold) -> dict[str, object]:
    period = fold.start.item()
    if aspect == WHOLE_CATEGORY:
        return {"aspect": fold.names, "period": period}
    return {"parent_id": fold.names, "aspect": aspect, "period": period}
