"""Forecasts each feature's score for the coming period, for each product and its category.

1. Each feature's series become cases, and a swarm tunes DENFIS on those before the first origin.
2. Every origin is a fold: fit on the periods before it, and forecast it. So is the coming period.
3. The model with the least error over a category's folds gives its forecasts.
"""

from typing import NamedTuple

from pyspark.sql import DataFrame

from prefspark import tables as t
from prefspark.blocks import to_blocks
from prefspark.config import Settings
from prefspark.stages.backtest import conclude, make_folds, run_fold
from prefspark.stages.fanout import as_frames, by_categories, fan_in, fan_out, run_each, whole
from prefspark.stages.panels import read_panels
from prefspark.step import Step

_TABLES = (t.FORECASTS, t.BACKTESTS, *t.SHARED)
_CELL = ["category", "aspect", "period", "score", "reviews"]


class Forecasts(NamedTuple):
    """The tables of these names."""

    forecasts: DataFrame
    backtests: DataFrame
    evaluations: DataFrame
    models: DataFrame
    notes: DataFrame


def forecast(
    sentiment: DataFrame,
    category_sentiment: DataFrame,
    categories: DataFrame,
    products: DataFrame,
    settings: Settings | None = None,
) -> Forecasts:
    """Return the forecasts, with the backtest that chose their model."""
    chosen = settings or Settings()
    tables = by_categories(
        whole(categories, t.CATEGORIES),
        whole(products, t.PRODUCTS),
        to_blocks(sentiment, ["parent_id", *_CELL]),
        to_blocks(category_sentiment, _CELL),
    )
    panels = run_each(tables, lambda category, own: read_panels(category, own, chosen.forecast))
    folds = fan_out(panels, lambda key, panel: make_folds(key, panel, chosen))
    results = fan_out(folds, lambda key, fold: run_fold(key, fold, chosen))
    findings = fan_in(results, lambda category, own: conclude(category, own, chosen))
    return Forecasts(*as_frames(findings, _TABLES))


def run(step: Step) -> str:
    step.doing("backtesting")
    cells, trends = step.read(t.SENTIMENT), step.read(t.CATEGORY_SENTIMENT)
    found = forecast(cells, trends, step.read(t.CATEGORIES), step.read(t.PRODUCTS), step.settings)
    count, *_ = step.write(dict(zip(_TABLES, found, strict=True)))
    errors = [
        r for r in step.rows(t.EVALUATIONS) if (r["task"], r["metric"]) == ("forecast", "mae")
    ]
    if len({row["category"] for row in errors}) != 1:
        return f"{count:,} forecasts" if count else "no forecasts: `prefspark show notes` says why"
    mae = {row["model"]: row["value"] for row in errors}
    best = min(mae, key=lambda model: (mae[model], model))
    return (
        f"{count:,} forecasts; least held-out error {mae[best]:.3f} ({best}), "
        f"against {mae['last_period']:.3f} for the last period's score"
    )
