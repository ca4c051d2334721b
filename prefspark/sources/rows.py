"""From a file's raw rows to reviews and rejects."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from prefspark.sources import limits, values
from prefspark.sources.dates import ORDERS, parse_dates
from prefspark.sources.files import naming
from prefspark.sources.layouts import match_layout, plain
from prefspark.sources.plan import ReadPlan, ambiguous_dates
from prefspark.sources.raw import Broken, RawBatch, Span

BAD_RATING = "unusable rating"
_CURES = {
    BAD_RATING: "Name the rating's column with --set input.columns.rating=COLUMN, or leave the "
    "name empty to read the file without ratings.",
    "no text": "Name the text's column with --set input.columns.body=COLUMN.",
    "no product": "Name the product's column with --set input.columns.product_id=COLUMN. Ids that "
    "a spreadsheet has rounded, such as 1.23457E+11, count as missing.",
    "wrong number of columns": "Check input.delimiter and input.quoting.",
}
_PRODUCT_FIELDS = {"product_id", "parent_id", "product_title"}
MIN_OFF_SCALE_SHARE = 0.1
MIN_MIXED_DATE_SHARE = 0.02


@dataclass
class Tally:
    """What was seen in a file or a part of it. Tallies add up."""

    usable: int = 0
    undated: int = 0
    erased: int = 0
    stars: Counter[float] = field(default_factory=Counter)  # rounded up, 0 to 6
    reasons: Counter[str] = field(default_factory=Counter)
    date_orders: Counter[str] = field(default_factory=Counter)
    categories: Counter[str] = field(default_factory=Counter)

    @property
    def read(self) -> int:
        return self.usable + self.rejected

    @property
    def rejected(self) -> int:
        return self.erased + self.reasons.total()

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: value + getattr(other, name) for name, value in vars(self).items()})


@dataclass
class Rows:
    """The usable reviews of a batch, the rejected rows, and their tally."""

    reviews: pa.Table
    rejects: Iterator[Broken]
    tally: Tally


def read_rows(plan: ReadPlan, span: Span = None) -> Iterator[Rows]:
    """Read a file, or one of its spans."""
    with naming(plan.source):
        for batch in plan.format.batches(plan.source, span):
            yield _sort_rows(batch, plan)


def faults(plan: ReadPlan, tally: Tally) -> Iterator[str]:
    """Yield the reasons to refuse a file whole."""
    off_scale = tally.stars[6]
    if tally.stars.keys() == {0, 1}:
        yield f"its ratings are 0 or 1, which is no scale of stars. {_CURES[BAD_RATING]}"
    elif off_scale > MIN_OFF_SCALE_SHARE * tally.read and off_scale >= min(2, tally.read):
        yield (
            f"{off_scale:,} of {tally.read:,} ratings lie above the scale of "
            f"{plan.settings.rating_scale:g}. Name the top of the scale, for example with "
            "--set input.rating_scale=10."
        )
    elif tally.reasons.total() > tally.usable + tally.erased:
        reason, count = tally.reasons.most_common(1)[0]
        cause = f"most of its rows are unusable ({reason}: {count:,} of {tally.read:,})."
        yield f"{cause} {_CURES.get(reason, '')}".strip()
    contrary = sum(tally.date_orders[order] for order in ORDERS if order != plan.date_order)
    if plan.date_order is None and tally.date_orders:
        yield ambiguous_dates()
    elif contrary > MIN_MIXED_DATE_SHARE * tally.date_orders.total():
        if plan.settings.date_order is None:
            yield f"day-first and month-first dates are mixed, so other {ambiguous_dates()}"
        elif plan.date_order in ORDERS and not tally.date_orders[plan.date_order]:
            yield f"{contrary:,} dates do not fit input.date_order={plan.date_order}."


def _sort_rows(batch: RawBatch, plan: ReadPlan) -> Rows:
    columns = _columns(batch, plan)
    raw = {field: batch.column(name) for field, name in columns.items() if name in batch.names}
    reviews, date_orders = _reviews(raw, batch, plan)
    rating = reviews["rating"]
    size = pc.add(*(pc.binary_length(reviews[f]).fill_null(0) for f in ("title", "body")))
    is_rated = pc.and_(pc.greater_equal(rating, 1), pc.less_equal(rating, 5))
    checks = {
        "no text": pc.equal(size, 0),
        BAD_RATING: pc.invert(is_rated).fill_null("rating" in columns),
        "no product": reviews["product_id"].is_null(),
        "text longer than 1 MB": pc.greater(size, limits.REVIEW_BYTES),
    }
    reason = pc.case_when(pc.make_struct(*checks.values()), *checks).combine_chunks()
    is_filler = _is_filler(raw, columns, batch.rows)
    is_usable = pc.and_not(reason.is_null(), is_filler)
    rejected = pc.indices_nonzero(pc.and_not(reason.is_valid(), is_filler))
    reasons = reason.take(rejected).to_pylist()
    usable = reviews if is_usable.true_count == batch.rows else reviews.filter(is_usable)
    tally = Tally(
        usable=len(usable),
        undated=usable["review_date"].null_count,
        stars=_counts(pc.min_element_wise(pc.ceil(rating.drop_null()), 6)),
        reasons=Counter([*reasons, *(row.reason for row in batch.broken)]),
        date_orders=date_orders,
        categories=_counts(usable["category"]),
    )

    def rejects() -> Iterator[Broken]:
        yield from batch.broken
        customers = reviews["customer_id"].take(rejected).to_pylist()
        yield from map(Broken, map(batch.describe, rejected.to_pylist()), reasons, customers)

    return Rows(usable, rejects(), tally)


def _counts(column: pa.ChunkedArray) -> Counter[Any]:
    return Counter({row["values"]: row["counts"] for row in column.value_counts().to_pylist()})


def _columns(batch: RawBatch, plan: ReadPlan) -> dict[str, str]:
    """Return the plan's columns, and any that JSON rows or later sheets bring only now."""
    if batch.names == plan.names:
        return plan.layout.columns
    planned, late = plan.layout.columns, match_layout(batch.names, plan.settings).columns
    return planned | {f: name for f, name in late.items() if planned.get(f) not in batch.names}


def _is_filler(raw: dict[str, pa.Array], columns: dict[str, str], rows: int) -> pa.Array:
    """Mark blank rows and repeats of the header, which are not rows at all."""
    is_blank = is_header = pa.repeat(bool(raw), rows)
    for name, column in raw.items():
        if is_blank.true_count or is_header.true_count:
            cells = pc.utf8_trim(column, ' \t\xa0\ufeff"').fill_null("")
            is_blank = pc.and_(is_blank, pc.equal(cells, ""))
            is_header = pc.and_(is_header, pc.equal(cells, columns[name]))
    return pc.or_(is_blank, is_header)


def _reviews(
    raw: dict[str, pa.Array], batch: RawBatch, plan: ReadPlan
) -> tuple[pa.Table, Counter[str]]:
    settings, absent = plan.settings, pa.nulls(batch.rows, pa.string())

    def name(field: str) -> pa.Array:
        clean = values.clean_id if field.endswith("_id") else values.clean_name
        given = clean(raw[field]) if field in raw else absent
        return (
            pc.coalesce(_derive(batch, field, plan), given) if field in settings.derive else given
        )

    def parsed(field: str, parse: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
        return (
            values.by_value(raw[field], parse, kind) if field in raw else pa.nulls(batch.rows, kind)
        )

    product_title = values.clean_text(name("product_title"))
    product = pc.coalesce(
        name("product_id"), name("parent_id") if "parent_id" in raw else absent, product_title
    )
    if not _PRODUCT_FIELDS & set(plan.layout.columns):
        product = product.fill_null(plan.source.stem)
    helpful = parsed("helpful_votes", values.parse_count, pa.int32())
    total = pc.coalesce(
        parsed("total_votes", values.parse_count, pa.int32()),
        pc.add(helpful, parsed("unhelpful_votes", values.parse_count, pa.int32())),
        parsed("helpful_votes", functools.partial(values.parse_count, position=1), pa.int32()),
    )
    dates, date_orders = parse_dates(raw.get("review_date", absent), plan.date_order)
    stars = functools.partial(values.parse_rating, scale=settings.rating_scale)
    table = pa.table(
        {
            "review_id": name("review_id"),
            "product_id": product,
            "parent_id": pc.coalesce(name("parent_id"), product),
            "product_title": product_title,
            "brand": name("brand"),
            "line": name("line"),
            "category": values.clean_text(name("category")).fill_null(settings.category),
            "customer_id": values.clean_customer(raw.get("customer_id", absent)),
            "rating": parsed("rating", stars, pa.float64()),
            "review_date": dates,
            "title": values.clean_text(raw.get("title", absent)),
            "body": values.clean_text(raw.get("body", absent)),
            "helpful_votes": helpful,
            "total_votes": total,
            "verified": parsed("verified", values.parse_flag, pa.bool_()),
            "incentivized": parsed("incentivized", values.parse_flag, pa.bool_()),
        }
    )
    return table, date_orders


def _derive(batch: RawBatch, field: Any, plan: ReadPlan) -> pa.Array:
    rule = plan.settings.derive[field]
    name = next((name for name in batch.names if plain(name) == plain(rule.column)), None)
    if name is None:
        return pa.nulls(batch.rows, pa.string())
    coded = batch.column(name).dictionary_encode()
    matches = map(rule.pattern.search, map(str.strip, coded.dictionary.to_pylist()))
    parts = [m and " ".join(filter(None, m.groups() or [m[0]])) for m in matches]
    return values.clean_name(pa.array(parts, pa.string())).take(coded.indices)
