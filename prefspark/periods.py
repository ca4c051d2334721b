"""Calendar periods, from the week (starting on Monday) to the year."""

import numpy as np

DAYS = {"week": 7.0, "month": 30.44, "quarter": 91.31, "half": 182.62, "year": 365.25}
NOUNS = {
    "week": "week",
    "month": "month",
    "quarter": "quarter",
    "half": "half-year",
    "year": "year",
}
_MONTHS = {"month": 1, "quarter": 3, "half": 6, "year": 12}
_MONDAY = 4  # days from 1970-01-01 to the first Monday
_GRACE = 0.03  # of a period: so short a gap at its edge is no sign that the data stops


def period_number(days: np.ndarray, period: str) -> np.ndarray:
    """Return the number of the period that each day (a datetime64) lies in."""
    if period == "week":
        return (days.astype("datetime64[D]").astype(np.int64) - _MONDAY) // 7
    return days.astype("datetime64[M]").astype(np.int64) // _MONTHS[period]


def period_start(numbers: np.ndarray, period: str) -> np.ndarray:
    """Return the first day of each numbered period."""
    if period == "week":
        return (numbers * 7 + _MONDAY).astype("datetime64[D]")
    return (numbers * _MONTHS[period]).astype("datetime64[M]").astype("datetime64[D]")


def complete_periods(first: np.datetime64, last: np.datetime64, period: str) -> range:
    """Return the numbers of the periods that data from `first` to `last` covers whole."""
    reach = np.timedelta64(int(DAYS[period] * _GRACE) + 1, "D")
    before, after = period_number(np.array([first - reach, last + reach]), period).tolist()
    return range(before + 1, after)
