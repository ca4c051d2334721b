"""Rendering the page. Every value is escaped by the template."""

import base64
import calendar
import functools
import hashlib
import json
from collections.abc import Sequence
from importlib import resources
from pathlib import PurePath

import jinja2
from markupsafe import Markup

from prefspark.periods import NOUNS
from prefspark.report.charts import Axes
from prefspark.report.evidence import evidence, period_name, product_name
from prefspark.report.queries import Category, Whole
from prefspark.report.sections import MIN_REVIEWS, section
from prefspark.sources.events import NO_YEAR

MAX_BYTES = 9_500_000


def render(categories: Sequence[Category], whole: Whole) -> tuple[bytes, int]:
    """Return the page, with as many of the categories as keep it small, and their number."""
    sections = list(map(section, categories))
    data = [
        evidence(own, chosen["discussed"]) for own, chosen in zip(categories, sections, strict=True)
    ]
    script = _source("page.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    template = _environment().get_template("page.html")
    while True:
        page = template.render(
            sections=sections, data=data, whole=whole, script=Markup(script), digest=digest
        ).encode()
        if len(page) <= MAX_BYTES or len(sections) <= 1:
            return page, len(sections)
        sections, data = sections[:-1], data[:-1]


def _source(name: str) -> str:
    return (resources.files("prefspark.report") / "templates" / name).read_text(encoding="utf-8")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_source),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_function"] = functools.partial(
        json.dumps, ensure_ascii=False, separators=(",", ":")
    )
    environment.filters |= {
        "number": "{:,}".format,
        "percent": lambda share: f"{share:.1%}" if 0 < share < 0.02 else f"{share:.0%}",
        "fixed": lambda value, digits=2: (
            "·" if value is None else f"{value + 1e-9:.{digits}f}".replace("-", "−")
        ),
        "signed": lambda value: f"{round(value + 1e-9, 2) + 0.0:+.2f}".replace("-", "−"),
        "file_name": lambda source: PurePath(source).name,
        "name": product_name,
        "period": period_name,
    }
    environment.globals |= {
        "Axes": Axes,
        "min_reviews": MIN_REVIEWS,
        "nouns": NOUNS,
        "months": list(calendar.month_abbr),
        "no_year": NO_YEAR,
    }
    return environment
