"""Choosing what the page shows, and rendering it. Every value is escaped by the template."""

from collections.abc import Sequence
from importlib import resources
from pathlib import PurePath

import jinja2

from prefspark.periods import NOUNS
from prefspark.report.charts import trend_chart
from prefspark.report.queries import Category, Removed, Row
from prefspark.taxonomy import OVERALL

MIN_REVIEWS = 5  # a score from fewer is withheld
GRID_FEATURES, TREND_FEATURES, QUOTED_FEATURES, LISTED_SOURCES = 10, 8, 12, 15


def render(categories: Sequence[Category], left_out: int, removed: Removed) -> str:
    """Return the report's HTML."""
    templates = resources.files("prefspark.report") / "templates"
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (templates / name).read_text(encoding="utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
        "signed": lambda value: f"{round(value, 2) + 0.0:+.2f}".replace("-", "−"),
        "file_name": lambda source: PurePath(source).name,
    }
    return environment.get_template("page.html").render(
        sections=[_section(category) for category in categories],
        left_out=left_out,
        removed=removed,
        min_reviews=MIN_REVIEWS,
        listed_sources=LISTED_SOURCES,
        period_nouns=NOUNS,
    )


def _section(category: Category) -> Row:
    features = category.features
    discussed = sorted(features, key=lambda row: (-row["reviews"], row["aspect"]))
    costed = [row for row in features if row["star_impact"] is not None]
    trends = {}
    for name in (OVERALL, *(row["aspect"] for row in discussed[:TREND_FEATURES])):
        rows = [row for row in category.trends.get(name, []) if row["reviews"] >= MIN_REVIEWS]
        if len(rows) > 1:
            trends[name] = rows
    praised = (row for row in features if row["praise_share"] > row["complaint_share"])
    return vars(category) | {
        "has_costs": bool(costed),
        "costly": [row for row in costed if row["star_impact_high"] < 0][:3],
        "cost_scale": max((-row["star_impact_low"] for row in costed), default=0) or 1,
        "discussed": discussed[:3],
        "praised": sorted(praised, key=lambda row: row["complaint_share"] - row["praise_share"])[
            :3
        ],
        "grid": [OVERALL, *(row["aspect"] for row in discussed[:GRID_FEATURES])],
        "quoted": [row for row in features if category.quotes.get(row["aspect"])][:QUOTED_FEATURES],
        "chart": trend_chart(trends) if trends else None,
    }
