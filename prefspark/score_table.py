"""`forecast --table`: forecasts from a ready table of attributes and period scores."""

import re

import numpy as np

from prefspark.config import Settings
from prefspark.errors import UserError
from prefspark.models import windows
from prefspark.models.encoding import spec_of
from prefspark.models.forecasting import COVERAGE
from prefspark.models.metrics import relative_errors
from prefspark.show import Row
from prefspark.sources.sheets import Sheet
from prefspark.text.attributes import parse_number

_NUMBERED = re.compile(r"(?:.*(?:period|score)|[ptyq])[ _-]?(\d+)", re.IGNORECASE)
_DATED = re.compile(r"(?:[a-z]+\d?[ _-])?(?:19|20)\d\d(?:[ _/-]?[a-z]?\d\d?)*", re.IGNORECASE)


def forecast_sheet(sheet: Sheet, settings: Settings) -> tuple[list[Row], list[Row]]:
    """Return each product's next score from the best model, and the models' held-out errors."""
    name, *others = sheet.names
    periods = [n for n in others if _NUMBERED.fullmatch(n) or _DATED.fullmatch(n)]
    if all(map(_NUMBERED.fullmatch, periods)):
        periods.sort(key=lambda column: int(re.findall(r"\d+", column)[-1]))
    if len(periods) < 2:
        raise UserError(
            f"{sheet.source}: needs the product in its first column, and two or more columns of "
            f"scores, named like `period 1` or `2024-Q1` (its columns: {', '.join(sheet.names)})."
        )
    scores = np.array([[_score(sheet, at, p) for p in periods] for at in range(len(sheet.rows))])
    specs = [
        spec_of({"attributes": {n: row.get(n) for n in others if n not in periods}})
        for row in sheet.rows
    ]
    scored = np.flatnonzero(np.isfinite(scores[:, -1]))
    if len(scored) < windows.FOLDS:
        raise UserError(f"{sheet.source}: {windows.FOLDS} products need a score in {periods[-1]}.")
    models = windows.estimators(settings.sample.seed, settings.forecast.compare)
    held = windows.hold_out(models, [specs[at] for at in scored], scores[scored])
    actual = scores[scored, -1]
    comparison = [_errors(model, actual, predicted) for model, predicted in held.items()]
    best = min(comparison, key=lambda row: row["mae"])["model"]
    margin = np.quantile(np.abs(held[best] - actual), COVERAGE, method="higher")
    needed = {best: models[best]} if best in models else {}
    coming = windows.forecast_next(needed, (specs, scores), (specs, scores))[best]
    rows = [
        {"product": row.get(name), "score": s, "low": s - margin, "high": s + margin, "model": best}
        for row, s in zip(sheet.rows, coming.tolist(), strict=True)
    ]
    return rows, sorted(comparison, key=lambda row: row["mae"])


def _score(sheet: Sheet, at: int, period: str) -> float:
    cell = sheet.rows[at].get(period)
    value = parse_number(cell) if cell else np.nan
    if value is None:
        raise sheet.fault(at, f"{period} is {cell!r}, not a number.")
    return value


def _errors(model: str, actual: np.ndarray, predicted: np.ndarray) -> Row:
    mre, voe = map(float, relative_errors(actual, predicted)) if actual.all() else (None, None)
    return {"model": model, "mae": float(np.abs(predicted - actual).mean()), "mre": mre, "voe": voe}
