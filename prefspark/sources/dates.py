"""Dates as shops, scrapers and spreadsheets write them. The day is the one written, in any zone."""

import datetime
import functools
import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

YEARS = range(1990, 2100)
ORDERS = ("mdy", "dmy")

_TIME = r"(?i)(T|\b)\d{1,2}:\d\d(:\d\d)?([.,]\d+)?\s*([ap]\.?m\.?)?\s*(Z|[+-]\d\d:?(\d\d)?\b)?"
_NUMBERS = re.compile(
    r"(?<!\d)(\d{1,4})(?:[-/.,年]\s?|\s)(\d{1,2})(?:[-/.,月]\s?|\s)(\d{1,4})(?!\d)"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_NAMED = re.compile(
    rf"(?<!\d)(?:\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?"
    rf"|(?:{_DAY}(?: of)?[-/ ]*{_MONTH}[-/, ]*|\b{_MONTH}[-/ ]*{_DAY}[-/, ]+)"
    rf"(?:[A-Z]{{3}} )?(?:\d\d){{1,2}})(?!\d)",
    re.IGNORECASE,
)
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)


def parse_dates(column: pa.Array, order: str | None) -> tuple[pa.Array, Counter[str]]:
    """Return the dates, and how many values fit only "mdy", only "dmy", or "either" differently.

    With no order given, a value that fits either has no date.
    """
    coded = column.dictionary_encode()
    distinct = _without_times(coded.dictionary).dictionary_encode()
    codes = distinct.indices.take(coded.indices)
    readings = np.array([_readings(text) for text in distinct.dictionary.to_pylist()], np.int32)
    by_order = dict(zip((*ORDERS, "ymd"), readings.reshape(-1, 3).T, strict=True))
    month_first, day_first = (by_order[each] for each in ORDERS)
    counts = np.bincount(codes.drop_null().to_numpy(), minlength=len(readings))
    differs = month_first != day_first
    fits = {
        "mdy": day_first == 0,
        "dmy": month_first == 0,
        "either": month_first * 1.0 * day_first > 0,
    }
    evidence = Counter({name: int(counts[differs & fit].sum()) for name, fit in fits.items()})
    days = np.ascontiguousarray(by_order[order]) if order else np.where(differs, 0, month_first)
    return pa.array(days, pa.date32(), mask=days == 0).take(codes), +evidence


def _without_times(column: pa.Array) -> pa.Array:
    """Drop the time of day, which leaves few distinct values to parse."""
    has_times = pc.match_substring(column, ":").true_count
    texts = pc.replace_substring_regex(column, _TIME, " ") if has_times else column
    texts = pc.utf8_trim_whitespace(texts)
    is_stamp = pc.match_substring_regex(texts, r"^\d{9,19}(\.\d+)?$")
    if not is_stamp.true_count:
        return texts
    stamps = pc.if_else(is_stamp, texts, "0").cast(pa.float64()).to_numpy()
    # Seconds, milliseconds, microseconds or nanoseconds: only one of them gives a likely year.
    seconds = stamps / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], stamps)
    days = pa.array((seconds // 86400).astype(np.int32), pa.date32()).cast(pa.string())
    return pc.if_else(is_stamp, days, texts)


@functools.lru_cache(maxsize=1 << 16)
def _readings(text: str) -> tuple[int, ...]:
    """Return the days since 1970 that a text means in each order, or 0 where it means none."""
    return tuple(_parse(" ".join(text[:200].split()), order) for order in (*ORDERS, "ymd"))


def _parse(text: str, order: str) -> int:
    try:
        day = _read(text, order)
    except (ValueError, OverflowError):
        return 0
    return (day - datetime.date(1970, 1, 1)).days if day and day.year in YEARS else 0


def _read(text: str, order: str) -> datetime.date | None:
    if re.fullmatch(r"\d{8}", text):
        return datetime.date.fromisoformat(text)
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return _SPREADSHEET_EPOCH + datetime.timedelta(int(text[:5]))
    if named := _NAMED.search(text):
        words = re.sub(
            r"[-/.,]|(?<=\d)(?=[A-Z]{3})|(?<=[A-Za-z]{3})(?=\d)|\b[A-Z]{2}[CT]\b(?<!OCT)(?<!DEC)",
            " ",
            named[0],
        )
        return parser.parse(words, dayfirst=not words[:4].isdigit(), ignoretz=True).date()
    if numbers := _NUMBERS.search(text):
        parts = dict(zip("ymd" if len(numbers[1]) == 4 else order, numbers.groups(), strict=True))
        year = int(parts["y"])
        if len(parts["y"]) == 2:
            year += 1900 if year >= 90 else 2000
        return datetime.date(year, int(parts["m"]), int(parts["d"]))
    return None
