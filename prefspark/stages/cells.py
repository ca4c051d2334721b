"""Sums of scores for each product, feature and period, over one partition of products."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark.blocks import by_category, collect, group_by
from prefspark.models.gain import Z_95
from prefspark.stages.opinions import verdicts
from prefspark.tables import SCORE_UNIT
from prefspark.taxonomy import OVERALL
from prefspark.text.aspects import Aspect
from prefspark.text.sentiment import polarity

_CELL = ("category", "aspect", "period", "partial")
_SUMS = ("reviews", "total", "squares", "positive", "negative")

# One verdict is one integer, so that one fast sort groups them. Its fields, from the top bit:
_WIDTHS = {"parent": 25, "aspect": 12, "period": 13, "once": 1, "units": 12}
_SHIFTS = dict(zip(_WIDTHS, 63 - np.cumsum(list(_WIDTHS.values())), strict=True))
_UNDATED = 0  # as a period; none starts this early
_PERIOD_BITS = (1 << _WIDTHS["period"]) - 1 << _SHIFTS["period"]
_ROWS_A_BLOCK = 50_000


class Calendar(NamedTuple):
    """A category's period, and the numbers of the periods that its data covers whole."""

    period: str
    complete: range

    @classmethod
    def of(cls, period: str | None, first: datetime.date, last: datetime.date) -> "Calendar":
        if not period:
            return cls("year", range(0))
        return cls(
            period, periods.complete_periods(np.datetime64(first), np.datetime64(last), period)
        )


def read_calendars(categories: DataFrame) -> dict[str, Calendar]:
    """Return each category's calendar."""
    return {
        row["category"]: Calendar.of(row["period"], row["first_review"], row["last_review"])
        for row in collect(categories)
    }


def sum_cells(
    batches: Iterable[pa.RecordBatch],
    features: Mapping[str, Sequence[Aspect]],
    calendars: Mapping[str, Calendar],
) -> Iterator[tuple[str, pa.Table]]:
    """Yield blocks of sums for `review_scores` that hold all the reviews of their products.

    Each comes with its level: a product's "period" and all-time ("product") sums, and this
    partition's share of the category's, by period ("category") and all-time ("feature").
    """
    held: dict[str, list[pa.RecordBatch]] = {}
    for batch in batches:
        for category, reviews in by_category(batch):
            held.setdefault(category, []).append(reviews)
    while held:
        category, blocks = held.popitem()
        names = pa.array([OVERALL, *(aspect.name for aspect in features.get(category, []))])
        calendar = calendars[category]
        parents = pa.chunked_array([block["parent_id"] for block in blocks]).dictionary_encode()
        coded = zip(blocks, parents.chunks, strict=True)
        codes = np.concatenate([_encode(b, c.indices.to_numpy(), calendar) for b, c in coded])
        pooled = np.sort(codes[_field(codes, "once") == 1] & (1 << _SHIFTS["parent"]) - 1)
        codes.sort()
        ids = parents.chunks[-1].dictionary
        for level, rows, finest in (
            ("period", codes[_field(codes, "period") != _UNDATED], "period"),
            ("product", codes, "aspect"),
            ("category", pooled[_field(pooled, "period") != _UNDATED], "period"),
            ("feature", pooled & ~_PERIOD_BITS, "aspect"),
        ):
            for block in _cells(rows, finest, category, ids, names, calendar):
                yield level, block


def pool_cells(first: pa.Table, second: pa.Table) -> pa.Table:
    """Add two partitions' sums for a category."""
    both = pa.concat_tables(table.select([*_CELL, *_SUMS]) for table in (first, second))
    return group_by(both, list(_CELL), **{name: (name, "sum") for name in _SUMS})


def with_intervals(sums: pa.Table) -> pa.Table:
    """Add the mean, and Agresti and Coull's interval: as if two more reviews gave -1 and two 1.

    Without those, a few reviews that happen to agree would claim certainty.
    """
    reviews, total, squares = (sums[name].to_numpy() for name in _SUMS[:3])
    score, centre = (total / SCORE_UNIT / count for count in (reviews, reviews + 4))
    variance = (squares / SCORE_UNIT**2 + 4) / (reviews + 4) - centre**2
    margin = Z_95 * np.sqrt(variance / (reviews + 4))
    low, high = np.clip(centre - margin, -1, score), np.clip(centre + margin, score, 1)
    return pa.table([*sums.columns, score, low, high], [*sums.column_names, "score", "low", "high"])


def _field(codes: np.ndarray, name: str) -> np.ndarray:
    return codes >> _SHIFTS[name] & (1 << _WIDTHS[name]) - 1


def _encode(reviews: pa.RecordBatch, parents: np.ndarray, calendar: Calendar) -> np.ndarray:
    days = reviews["review_date"].to_numpy(zero_copy_only=False)
    period = np.where(np.isnat(days), _UNDATED, periods.period_number(days, calendar.period))
    once = reviews["counts_for_category"].to_numpy(zero_copy_only=False).astype(np.int64)
    codes = parents.astype(np.int64) << _SHIFTS["parent"] | period << _SHIFTS["period"]
    codes |= once << _SHIFTS["once"]
    found = verdicts(reviews, "score")
    overall = np.rint(reviews["score"].to_numpy() * SCORE_UNIT).astype(np.int64)
    of_features = codes[found.review] | found.aspect + 1 << _SHIFTS["aspect"]
    return np.append(codes | overall + SCORE_UNIT, of_features | found.units + SCORE_UNIT)


def _cells(
    codes: np.ndarray,
    finest: str,
    category: str,
    ids: pa.Array,
    names: pa.Array,
    calendar: Calendar,
) -> Iterator[pa.Table]:
    """Sum the runs of sorted codes that are equal down to the field `finest`."""
    edges = np.flatnonzero(np.diff(codes >> _SHIFTS[finest], prepend=-1, append=-1))
    for at in range(0, len(edges) - 1, _ROWS_A_BLOCK):
        some = edges[at : at + _ROWS_A_BLOCK + 1]
        keys, units = codes[some[:-1]], _field(codes[some[0] : some[-1]], "units") - SCORE_UNIT
        signs = polarity(units / SCORE_UNIT)
        summed = (units, units * units, signs > 0, signs < 0)
        period = _field(keys, "period")
        is_partial = (period < calendar.complete.start) | (period >= calendar.complete.stop)
        columns = [
            ids.take(_field(keys, "parent")).dictionary_encode(),
            pa.repeat(category, len(keys)).dictionary_encode(),
            pa.DictionaryArray.from_arrays(_field(keys, "aspect").astype(np.int16), names),
            periods.period_start(period, calendar.period),
            is_partial,
            np.diff(some),
            *(np.add.reduceat(values, some[:-1] - some[0], dtype=np.int64) for values in summed),
        ]
        yield pa.table(columns, ["parent_id", *_CELL, *_SUMS])
