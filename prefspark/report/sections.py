"""What a category's section says: its answers, chosen from its rows."""

from collections.abc import Sequence

from prefspark.models.forecasting import FEWEST_CASES
from prefspark.models.success import CLASSIFIERS
from prefspark.report.queries import Category, grouped
from prefspark.stages.fanout import Row
from prefspark.taxonomy import OVERALL

MIN_REVIEWS = 5  # a score from fewer is withheld
GRID_FEATURES, TREND_FEATURES, TREND_PERIODS = 9, 8, 24
_CHANGE_PERIODS, _LEAST_CHANGE = 3, 0.1


def section(category: Category) -> Row:
    """Return the variables of templates/category.html."""
    tables = category.tables
    features = sorted((row for row in tables["feature_gain"] if row["reviews"]), key=_by_cost)
    discussed = [row["aspect"] for row in sorted(features, key=lambda row: -row["reviews"])]
    scores = {row["aspect"]: row for row in tables["feature_sentiment"]}
    costly = [row for row in features if (row["star_impact_high"] or 0) < 0]
    has_costs = any(row["star_impact"] is not None for row in features)
    praised = [row for row in features if row["praise_share"] > 2 * row["complaint_share"]]
    series = grouped(sorted(tables["category_sentiment"], key=lambda row: row["period"]), "aspect")
    series = {
        name: [r for r in rows if r["reviews"] >= MIN_REVIEWS][-TREND_PERIODS:]
        for name, rows in series.items()
    }
    important = list(dict.fromkeys([*(row["aspect"] for row in costly[:4]), *discussed]))
    leaders = category.products.leaders
    figures = {(row["task"], row["metric"], row["model"]): row for row in tables["evaluations"]}
    alerts = sorted(tables["alerts"], key=lambda row: (-row["period"].toordinal(), row["p_value"]))
    notes = grouped(tables["notes"], "stage")
    return vars(category) | {
        **tables,
        "features": features,
        "scores": scores,
        "has_costs": has_costs,
        "costly": costly,
        "avoid": costly[:4] if has_costs else features[:4],
        "cost_scale": max((-(row["star_impact_low"] or 0) for row in features), default=0) or 1,
        "discussed": discussed,
        "praised": sorted(praised, key=lambda row: row["complaint_share"] - row["praise_share"])[
            :4
        ],
        "grid": [OVERALL, *important[:GRID_FEATURES]],
        "leaders": {
            name: leaders[name]
            for name in important
            if name in leaders
            and name in scores
            and leaders[name]["score"]["low"] > scores[name]["score"]
        },
        "trends": {
            n: series[n]
            for n in (OVERALL, *important[:TREND_FEATURES])
            if len(series.get(n, ())) > 1
        },
        "forecasts": {row["aspect"]: row for row in category.forecasts},
        "changes": _changes(series, [OVERALL, *important]),
        "alerts": alerts,
        "notes": {stage: [row["note"] for row in rows] for stage, rows in notes.items()},
        "figures": figures,
        "forecaster": _best(figures, "forecast", "mae", ()),
        "classifier": _best(figures, "prelaunch", "brier", CLASSIFIERS),
        "profile": {row["measure"]: row["share"] for row in tables["customer_profile"]},
    }


def _by_cost(row: Row) -> tuple[float, float, str]:
    return round(row["star_impact"] or 0, 9), -row["complaint_share"], row["aspect"]


def _changes(series: dict[str, list[Row]], names: Sequence[str]) -> list[Row]:
    """Return the features whose last complete period lies clear of one a few periods before."""
    changes = []
    for name in names:
        rows = [row for row in series.get(name, []) if not row["partial"]][-_CHANGE_PERIODS - 1 :]
        if len(rows) > 1 and (
            rows[-1]["low"] > rows[0]["high"] or rows[-1]["high"] < rows[0]["low"]
        ):
            change = rows[-1]["score"] - rows[0]["score"]
            if abs(change) >= _LEAST_CHANGE:
                changes.append({"aspect": name, "before": rows[0], "after": rows[-1], "by": change})
    return changes


def _best(
    figures: dict[tuple[str, str, str], Row], task: str, metric: str, among: Sequence[str] | dict
) -> str | None:
    tried = [
        (row["value"], model)
        for (own, name, model), row in figures.items()
        if (own, name) == (task, metric)
        and row["n"] >= FEWEST_CASES
        and (not among or model in among)
    ]
    return min(tried)[1] if tried else None
