"""Significant changes in a product's score on a feature."""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark import periods
from prefspark.arrays import HashIndex
from prefspark.blocks import by_category, gather_by, partition_count, to_blocks
from prefspark.models.trends import SHIFT_PERIODS, SHIFT_REVIEWS, find_shifts
from prefspark.stages.cells import Calendar
from prefspark.stages.fanout import Row
from prefspark.stages.quotes import Ask, Quotes
from prefspark.text.buffers import hash_rows

FALSE_ALARMS = 0.05  # the chance that a run with no change anywhere raises an alert
MAX_ALERTS, _SERIES_AT_ONCE = 1000, 20_000
_COLUMNS = [
    "category",
    "parent_id",
    "aspect",
    "period",
    "partial",
    "score",
    "reviews",
    "positive",
    "negative",
]


def find_alerts(
    sentiment: DataFrame, calendars: Mapping[str, Calendar], strays: HashIndex
) -> list[Row]:
    """Return the clearest changes. Bonferroni's correction counts every period of every series."""

    def test(rows: pa.Table) -> Iterator[tuple[int, list[Row]]]:
        for batch in rows.combine_chunks().to_batches():
            for category, own in by_category(batch):
                yield from _test(own, calendars[category])

    def usable(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(
            ~batch["partial"].to_numpy(False) & ~strays.holds(hash_rows(batch["parent_id"]))
        )

    blocks = gather_by(
        to_blocks(sentiment, _COLUMNS).map(usable),
        "parent_id",
        partition_count(sentiment.sparkSession),
    )
    results = blocks.flatMap(test).collect()
    tests = sum(count for count, _ in results)
    alerts = [row | {"p_value": row["p_value"] * tests} for _, rows in results for row in rows]
    alerts.sort(key=lambda row: (row["p_value"], row["parent_id"], row["aspect"]))
    return [row for row in alerts if row["p_value"] < FALSE_ALARMS][:MAX_ALERTS]


def quote_alerts(alerts: list[Row], calendars: Mapping[str, Calendar], quotes: Quotes) -> list[Row]:
    """Add sentences from after each change that go its way."""
    asks = []
    for row in alerts:
        unit = calendars[row["category"]].period
        number = periods.period_number(np.array([np.datetime64(row["period"])]), unit)
        until = periods.period_start(number + SHIFT_PERIODS, unit)[0].item()
        asks.append(Ask(row["category"], row["parent_id"], row["period"], until, row["aspect"]))
    found = quotes.find(dict.fromkeys(asks, 2))
    sides = (
        found[ask].get((row["aspect"], row["after"] > row["before"]), [])
        for ask, row in zip(asks, alerts, strict=True)
    )
    return [
        row
        | {
            "quotes": [quote.text for quote in own],
            "review_ids": [quote.review_id for quote in own],
        }
        for row, own in zip(alerts, sides, strict=True)
    ]


def _test(cells: pa.RecordBatch, calendar: Calendar) -> Iterator[tuple[int, list[Row]]]:
    series = (
        pa.array(hash_rows(cells["parent_id"], cells["aspect"]))
        .dictionary_encode()
        .indices.to_numpy()
    )
    period = periods.period_number(cells["period"].to_numpy(False), calendar.period)
    score, reviews, positive, negative = (cells[name].to_numpy() for name in _COLUMNS[-4:])
    large, first = np.flatnonzero(np.bincount(series, reviews) >= 2 * SHIFT_REVIEWS), period.min()
    example = np.zeros(series.max() + 1, int)
    example[series] = np.arange(len(series))
    for start in range(0, len(large), _SERIES_AT_ONCE):
        some = large[start : start + _SERIES_AT_ONCE]
        place = np.full(len(example), -1)
        place[some] = np.arange(len(some))
        rows, panel = (
            np.flatnonzero(place[series] >= 0),
            np.zeros((4, len(some), np.ptp(period) + 1)),
        )
        panel[:, place[series[rows]], period[rows] - first] = [
            (score * reviews)[rows],
            reviews[rows],
            positive[rows],
            negative[rows],
        ]
        shifts = find_shifts(*panel)
        kept = np.flatnonzero(shifts.p_value * max(shifts.tests, 1) < FALSE_ALARMS)
        alerts = pa.table(cells.select(_COLUMNS[:3]).take(example[some[kept]]))
        columns = {name: getattr(shifts, name)[kept] for name in ("before", "after", "p_value")}
        columns["reviews"] = shifts.reviews[kept].astype(int)
        columns["period"] = periods.period_start(shifts.period[kept] + first, calendar.period)
        yield (
            shifts.tests,
            pa.table([*alerts.columns, *columns.values()], [*_COLUMNS[:3], *columns]).to_pylist(),
        )
