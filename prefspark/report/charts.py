"""Charts, as SVG to put in the page."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

Row = dict[str, Any]
_INK, _FAINT, _BLUE = "#1d2733", "#c9d1da", "#2166ac"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "prefspark",
    "text.parse_math": False,  # a feature's name is the user's text
    "font.family": "sans-serif",
    "font.size": 9,
    "text.color": _INK,
    "axes.edgecolor": _FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 10,
    "xtick.color": _FAINT,
    "ytick.color": _FAINT,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
}
_COLUMNS = 3


def trend_chart(trends: Mapping[str, Sequence[Row]]) -> Markup:
    """Draw a panel for each feature: its scores with their band, and partial periods hollow."""
    lines = math.ceil(len(trends) / _COLUMNS)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(10.5, 2.1 * lines))
        panels = figure.subplots(lines, _COLUMNS, sharex=True, sharey=True, squeeze=False).ravel()
        figure.subplots_adjust(0.045, 0.13 / lines, 0.99, 1 - 0.13 / lines, 0.08, 0.45)
        for panel, (name, rows) in zip(panels, trends.items(), strict=False):
            days, score, low, high, partial = (
                np.array([row[key] for row in rows])
                for key in ("period", "score", "low", "high", "partial")
            )
            panel.axhline(0, color=_FAINT, linewidth=1)
            panel.fill_between(days, low, high, color=_BLUE, alpha=0.16, linewidth=0)
            panel.plot(days, score, color=_BLUE, marker="o", markersize=3 if len(rows) < 60 else 0)
            panel.plot(days[partial], score[partial], "o", color=_BLUE, markerfacecolor="white")
            panel.set(title=name, ylim=(-1.05, 1.05), yticks=(-1, 0, 1))
            panel.tick_params(labelbottom=True)
        for panel in panels[len(trends) :]:
            panel.set_visible(False)
        locator = AutoDateLocator(minticks=2, maxticks=6)
        panels[0].xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
        out = io.StringIO()
        figure.savefig(
            out, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type"))
        )
    svg = out.getvalue()
    return Markup(svg[svg.index("<svg") :])
