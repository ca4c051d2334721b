"""The data behind the page's controls: each product's scores, and the quotes behind each figure.

templates/page.js reads it. A cell is [score, low, high, reviews], and a quote is [before, words,
after, rating, review id].
"""

import datetime
from collections.abc import Iterable, Mapping
from typing import Any

from prefspark.report.queries import Category, Found, grouped
from prefspark.report.sections import MIN_REVIEWS
from prefspark.stages.fanout import Row
from prefspark.taxonomy import OVERALL

_PERIODS, _FEATURES, _LONGEST_ID = 6, 30, 40


def evidence(category: Category, discussed: list[str]) -> Row:
    """Return a category's data, without the scores that are withheld."""
    names, unit = [OVERALL, *discussed[:_FEATURES]], category.facts["period"]
    scores = {row["aspect"]: row for row in category.tables["feature_sentiment"]}
    periods = sorted(category.tables["category_sentiment"], key=lambda row: row["period"])
    whole = _subject(
        [OVERALL, *discussed], scores, periods, category.forecasts, category.quotes, unit
    )
    products = [
        _subject(names, row["scores"], row["history"], row["forecasts"], row["quotes"], unit)
        | {
            "name": product_name(row),
            "faults": {kind: _quotes(own) for kind, own in row["faults"].items()},
        }
        for row in category.products.shown
    ]
    top = {name: _cell(category.products.top_quarter.get(name)) for name in names}
    return {
        "features": names,
        "category": whole | {"name": "Whole category"},
        "top": top,
        "products": products,
    }


def product_name(product: Mapping[str, Any]) -> str:
    """Return a product's title, or its id where that is a name that was cut from the title."""
    title, parent = product["title"], product["parent_id"]
    return parent if not title or (" " in parent and parent in title) else title


def period_name(start: datetime.date, unit: str) -> str:
    """Return a period as people name it."""
    names = {
        "year": f"{start:%Y}",
        "half": f"{start:%Y} H{start.month // 7 + 1}",
        "quarter": f"{start:%Y} Q{start.month // 3 + 1}",
        "month": f"{start:%b %Y}",
    }
    return names.get(unit, f"the week of {start}")


def _subject(
    names: list[str],
    scores: Mapping[str, Row],
    periods: list[Row],
    forecasts: list[Row],
    quotes: Found,
    unit: str,
) -> Row:
    history, coming, features = grouped(periods, "aspect"), grouped(forecasts, "aspect"), {}
    for name in (name for name in names if name in scores):
        firm = [row for row in history[name] if row["reviews"] >= MIN_REVIEWS][-_PERIODS:]
        labelled = [(period_name(r["period"], unit) + " (in part)" * r["partial"], r) for r in firm]
        if firm:
            labelled += [
                (f"Forecast for {period_name(r['period'], unit)}", r) for r in coming[name]
            ]
        features[name] = {
            "cell": _cell(scores[name]),
            "periods": [[label, _cell(row)] for label, row in labelled],
            "quotes": [_quotes(map(vars, quotes.get((name, side), []))) for side in (False, True)],
        }
    return {"features": features}


def _cell(row: Mapping[str, Any] | None) -> list[Any] | None:
    if row is None or row.get("reviews", MIN_REVIEWS) < MIN_REVIEWS:
        return None
    return [*(round(row[name] + 1e-9, 2) for name in ("score", "low", "high")), row.get("reviews")]


def _quotes(quotes: Iterable[Mapping[str, Any]]) -> list[list[Any]]:
    return [
        [q["before"], q["words"], q["after"], q["rating"], q["review_id"][:_LONGEST_ID]]
        for q in quotes
    ]
