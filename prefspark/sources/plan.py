"""The read plan of a file: its format, columns and date order. `inspect` and `ingest` share it."""

import codecs
import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefspark.config import InputSettings
from prefspark.sources.dates import ORDERS, parse_dates
from prefspark.sources.delimited import sniff_delimited
from prefspark.sources.files import Source, naming, open_bytes
from prefspark.sources.jsons import Json, sniff_json
from prefspark.sources.layouts import (
    CATALOGUE_LAYOUT,
    OTHER_LAYOUTS,
    TEXT_SCORE,
    Layout,
    header_score,
    match_catalogue,
    match_layout,
    plain,
)
from prefspark.sources.limits import Unreadable
from prefspark.sources.raw import Format, HeaderScore, RawBatch, Span
from prefspark.sources.tabular import Columnar, sniff_workbook

_HEAD_BYTES = 1 << 18
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class ReadPlan:
    """Everything that reading any part of a file needs to know about the whole."""

    source: Source
    format: Format
    names: list[str]
    layout: Layout
    date_order: str | None
    settings: InputSettings

    @property
    def holds_reviews(self) -> bool:
        return "body" in self.layout.columns or not self.names

    @property
    def is_catalogue(self) -> bool:
        return self.layout.name == CATALOGUE_LAYOUT

    @property
    def is_reviews(self) -> bool:
        return self.layout.name not in OTHER_LAYOUTS

    @property
    def describes_products(self) -> bool:
        """Whether the reviews lie inside objects that can say more about their product."""
        return isinstance(self.format, Json) and bool(self.format.nest) and self.is_reviews

    @property
    def listed_names(self) -> str:
        return ", ".join(repr(name[:40]) for name in self.names[:25])

    def spans(self, size: int) -> list[Span]:
        """Cut the file into parts of about this size, where it can be cut."""
        # Without ids or customers, identical rows are numbered through the whole file.
        is_keyed = {"review_id", "customer_id"} & set(self.layout.columns)
        if self.source.is_packed or not self.format.is_splittable or not is_keyed:
            return [None]
        total = self.source.path.stat().st_size
        return [(start, start + size) for start in range(0, total, size)]


def sniff_format(source: Source, settings: InputSettings, score: HeaderScore) -> Format:
    """Recognise a file by its content."""
    if source.path.is_dir():
        return Columnar()
    with open_bytes(source) as stream:
        mark = stream.read(4)
    if mark == b"PAR1":
        return Columnar()
    if mark in _WORKBOOK_MARKS:
        return sniff_workbook(source, score, TEXT_SCORE)
    if mark.startswith((b"\x1f\x8b", b"BZh9")):
        raise Unreadable("is compressed. Give its name the ending .gz or .bz2, once.")
    with open_bytes(source, settings.encoding) as stream:
        head = stream.read(_HEAD_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
    if not head:
        raise Unreadable("is empty.")
    is_named_json = {".json", ".jsonl", ".ndjson"} & set(map(str.lower, source.leaf.suffixes))
    if re.match(rb"\{|\[\s*[][{]", head) or (is_named_json and b"{" in head):
        return sniff_json(source, head, settings.encoding, score)
    return sniff_delimited(source, settings, score)


def plan_source(source: Source, settings: InputSettings, *, is_catalogue: bool = False) -> ReadPlan:
    """Work out how to read a source. This reads on only until the order of its dates shows."""

    @functools.cache
    def match(*names: str) -> Layout:
        return match_catalogue(names) if is_catalogue else match_layout(names, settings)

    with naming(source):
        found = sniff_format(source, settings, lambda names: header_score(match(*names)))
        batches = found.batches(source)
        first = next(batches, None)
        names = first.names if first else getattr(found, "names", [])
        columns, order = match(*names).columns, settings.date_order
        dates = columns.get("launch_date") or ("body" in columns and columns.get("review_date"))
        shown = (
            _date_order(itertools.chain([first], batches), dates)
            if first and dates and not order
            else None
        )
        return ReadPlan(source, found, names, match(*names), order or shown, settings)


def require_reviews(plan: ReadPlan) -> None:
    """Refuse a file in which no column is the review's text, or that lacks a derived column."""
    with naming(plan.source):
        if not plan.holds_reviews:
            raise Unreadable(
                f"no column holds the review's text (its columns: {plan.listed_names}). "
                "Name it with --set input.columns.body=COLUMN. A catalogue goes after --products."
            )
        for field, rule in plan.settings.derive.items():
            if plan.names and plain(rule.column) not in map(plain, plan.names):
                raise Unreadable(
                    f"has no column {rule.column!r}, which input.derive.{field} names "
                    f"(its columns: {plan.listed_names})."
                )


def _date_order(batches: Iterator[RawBatch], name: str) -> str | None:
    example = None
    for batch in batches:
        if name not in batch.names:
            continue
        column = batch.column(name)
        days, evidence = parse_dates(column, None)
        if any(evidence[order] for order in ORDERS):
            return max(ORDERS, key=evidence.__getitem__)
        if evidence["either"] and not example:
            example = column.filter(days.is_null()).filter(
                parse_dates(column.filter(days.is_null()), "mdy")[0].is_valid()
            )[0]
        if not example and days.null_count < len(days):
            return None  # dates that need no order. A later one that does is caught when read.
    if example:
        raise Unreadable(ambiguous_dates(f"such as {example.as_py()!r} "))
    return None


def ambiguous_dates(example: str = "") -> str:
    """Return the message for a file that does not show whether day or month comes first."""
    return (
        f"dates {example}could be day-first or month-first. "
        "Say which with --set input.date_order=dmy or input.date_order=mdy."
    )
