"""Where things go in a chart. templates/parts.html draws them as SVG."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any

from prefspark.text.attributes import format_number

Value = float | datetime.date
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 288, 8, 118  # in a view box of 300 by 140


class Axes:
    """Maps values to the view box. Each axis is labelled at its ends and its middle."""

    def __init__(self, xs: Iterable[Value], ys: Iterable[float]) -> None:
        self._xs, self._ys = sorted(xs), sorted(ys)

    def x(self, value: Value) -> float:
        first, last = _number(self._xs[0]), _number(self._xs[-1])
        return round(_LEFT + (_RIGHT - _LEFT) * (_number(value) - first) / ((last - first) or 1), 1)

    def y(self, value: float) -> float:
        least, most = self._ys[0], self._ys[-1]
        return round(_BOTTOM - (_BOTTOM - _TOP) * (value - least) / ((most - least) or 1), 1)

    def points(self, rows: Sequence[Any], x: Any, y: Any) -> str:
        """Return a line through rows, by two of their keys or positions."""
        return " ".join(f"{self.x(row[x])},{self.y(row[y])}" for row in rows if row[y] is not None)

    def band(self, rows: Sequence[Any], x: Any) -> str:
        """Return the outline of the rows' intervals."""
        return f"{self.points(rows, x, 'high')} {self.points(rows[::-1], x, 'low')}"

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        first, last = self._xs[0], self._xs[-1]
        if not isinstance(first, datetime.date) or not isinstance(last, datetime.date):
            values = first, (_number(first) + _number(last)) / 2, last
            return [(self.x(value), format_number(_number(value))) for value in values]
        days = sorted(set(self._xs))
        form = (
            "%Y"
            if all(getattr(day, "month", 0) == 1 for day in days) and first.year < last.year
            else "%b %Y"
        )
        middle = min(days, key=lambda day: abs(2 * self.x(day) - _LEFT - _RIGHT))
        is_apart = min(self.x(middle) - _LEFT, _RIGHT - self.x(middle)) > 80
        return [(self.x(day), format(day, form)) for day in (first, *[middle] * is_apart, last)]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        values = self._ys[0], (self._ys[0] + self._ys[-1]) / 2, self._ys[-1]
        return [(self.y(value), f"{round(value, 2):g}".replace("-", "−")) for value in values]


def _number(value: Value) -> float:
    return value.toordinal() if isinstance(value, datetime.date) else value
