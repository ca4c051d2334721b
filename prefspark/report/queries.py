"""The summaries that the report shows, from the warehouse's tables."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prefspark import tables as t
from prefspark.blocks import count_rows, rows_where, to_blocks
from prefspark.report import products
from prefspark.report.products import Products, describe_products
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.fanout import Row, by_categories, whole
from prefspark.stages.quotes import Ask, Quote, Quotes
from prefspark.stages.recommendation import CURVES
from prefspark.step import Step

MAX_CATEGORIES, MAX_PRODUCTS, EXAMPLE_COPIES = 12, 200, 5  # products, over all categories
_FEWEST_PRODUCTS, _CATEGORY_QUOTES, _PRODUCT_QUOTES = 20, 3, 1
_BY_CATEGORY = (
    *(t.FEATURE_GAIN, t.FEATURE_SENTIMENT, t.CATEGORY_SENTIMENT, t.RATING_TRENDS, t.SEASONS),
    *(t.ALERTS, t.CUSTOMER_PROFILE, t.VOICES, t.STAR_WORDS, t.DISAGREEMENTS, t.SATISFACTION),
    *(t.DESIGNS, t.DESIGN_MODELS, t.EVALUATIONS, t.NOTES),
)
Found = dict[tuple[str, bool], list[Quote]]


@dataclass
class Category:
    """Everything shown of one category. Each shown product also has `history` and `quotes`."""

    facts: Row
    tables: dict[str, list[Row]]  # its rows of `_BY_CATEGORY`, in a fixed order
    products: Products
    forecasts: list[Row]
    curves: list[Row]
    quotes: Found


@dataclass
class Whole:
    """What belongs to no one category."""

    categories: int
    tables: dict[str, list[Row]]
    reasons: list[tuple[str, int]]
    duplicates: dict[str, int]
    examples: list[Row]
    shared: int


def query_categories(step: Step) -> list[Category]:
    """Return the largest categories."""
    largest = sorted(step.rows(t.CATEGORIES), key=lambda row: (-row["reviews"], row["category"]))
    names = [row["category"] for row in largest[:MAX_CATEGORIES]]
    if not names:
        return []
    small = {table.name: grouped(_in_order(step.rows(table)), "category") for table in _BY_CATEGORY}
    wanted = {row["parent_id"] for name in names for row in small["alerts"][name]}
    wanted |= {
        parent for name in names for row in small["designs"][name] for parent in row["nearest"]
    }
    described = _describe_products(step, names, wanted)
    shown = {row["parent_id"]: row for own in described.values() for row in own.shown}
    ids = list(shown)

    def of_products(table: t.Table) -> dict[str, list[Row]]:
        rows = rows_where(step.read(table), table.columns, "parent_id", ids)
        return grouped(
            sorted(rows, key=lambda row: (row["period"], row.get("aspect"))), "parent_id"
        )

    history, popularity, coming = map(of_products, (t.SENTIMENT, t.POPULARITY, t.FORECASTS))
    quotes = Quotes(*map(step.read, (t.REVIEWS, t.REVIEW_SCORES, t.ASPECTS, t.PRODUCTS)))
    asks = {Ask(name): _CATEGORY_QUOTES for name in names}
    found = quotes.find(
        asks | {Ask(row["category"], parent): _PRODUCT_QUOTES for parent, row in shown.items()}
    )
    for parent, row in shown.items():
        row.update(history=history[parent], popularity=popularity[parent], forecasts=coming[parent])
        row["quotes"] = found[Ask(row["category"], parent)]
    overall = whole(step.read(t.FORECASTS), t.FORECASTS).flatMap(
        lambda b: b.filter(b["parent_id"].is_null()).to_pylist()
    )
    forecasts = grouped(_in_order(overall.collect()), "category")
    stored = rows_where(step.read(t.MODELS), t.MODELS.columns, "name", [CURVES])
    curves = {
        row["category"]: json.loads(row["data"]) for row in stored if row["stage"] == "design"
    }
    return [
        Category(
            facts,
            {table: rows[name] for table, rows in small.items()},
            described[name],
            forecasts[name],
            curves.get(name, []),
            found[Ask(name)],
        )
        for name, facts in zip(names, largest, strict=False)
    ]


def query_whole(step: Step) -> Whole:
    """Return the consumers, the survey, and what was set aside."""
    tables = t.SOURCES, t.SEGMENTS, t.MODES, t.SATISFACTION, t.EVALUATIONS, t.NOTES
    reasons, kinds, copied = (
        _count(step, table, column)
        for table, column in (
            (t.REJECTS, "reason"),
            (t.DUPLICATES, "kind"),
            (t.DUPLICATES, "duplicate_of"),
        )
    )
    copies = dict(copied[:EXAMPLE_COPIES])
    originals = rows_where(
        step.read(t.REVIEWS), ["review_id", "title", "body"], "review_id", list(copies)
    )
    texts = dict(sorted((row["review_id"], row["body"] or row["title"]) for row in originals))
    return Whole(
        count_rows(step.read(t.CATEGORIES)),
        {table.name: _in_order(step.rows(table)) for table in tables},
        reasons,
        dict(kinds),
        [
            {"review_id": name, "copies": count, "text": texts[name]}
            for name, count in copies.items()
        ],
        count_rows(step.read(t.SHARED_REVIEWS)),
    )


def grouped(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    """Return rows by their value of a column."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def _in_order(rows: Iterable[Row]) -> list[Row]:
    """Order rows by their content, and not by the partitions that wrote them."""
    return sorted(
        rows, key=lambda row: [repr(v) for v in row.values() if not isinstance(v, float | dict)]
    )


def _describe_products(step: Step, names: Sequence[str], wanted: set[str]) -> dict[str, Products]:
    shown, aspects = pa.array(names), aspects_by_category(step.read(t.ASPECTS))
    limit = max(MAX_PRODUCTS // len(names), _FEWEST_PRODUCTS)

    def of_shown(block: pa.RecordBatch) -> Iterable[pa.RecordBatch]:
        return filter(len, [block.filter(pc.is_in(block["category"], shown))])

    tables = by_categories(
        *(whole(step.read(table), table).flatMap(of_shown) for table in products.TABLES)
    )
    found = tables.map(
        lambda e: (e[0], describe_products(e[1], aspects.get(e[0], []), wanted, limit))
    ).collectAsMap()
    nothing = [None] * len(products.TABLES)
    return {name: found.get(name) or describe_products(nothing, [], set(), limit) for name in names}


def _count(step: Step, table: t.Table, column: str) -> list[tuple[str, int]]:
    blocks = to_blocks(step.read(table), [column])
    counts = blocks.map(lambda block: Counter(block[0].to_pylist())).fold(
        Counter(), Counter.__iadd__
    )
    return sorted(counts.items(), key=lambda entry: (-entry[1], entry[0]))
