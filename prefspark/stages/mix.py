"""A category's rating and volume over time: its seasons, and what the mix of reviewers hides."""

import calendar as month_names
import datetime

import numpy as np
import pandas as pd

from prefspark import periods
from prefspark.models import trends
from prefspark.stages.cells import Calendar
from prefspark.stages.fanout import Findings
from prefspark.stages.standings import STRATA, UNDATED
from prefspark.tables import RATING_TRENDS, SEASONS

_RECENT_PERIODS, _STAR_VARIANCE, _LEAST_CHANGE = 4, 2.0, 0.1
_LEADERS, _CLEAR_STARS = 5, 0.1


def add_rating_trend(findings: Findings, cells: pd.DataFrame, calendar: Calendar) -> None:
    """Add each period's rating, raw and at the all-time mix, and warn if their trends disagree."""
    used = cells[cells["once"] & (cells["period"] != UNDATED) & (cells["rated"] > 0)]
    if used.empty:
        return
    rated, stars = (
        used.pivot_table(name, "period", "stratum", "sum", 0).reindex(
            columns=range(len(STRATA)), fill_value=0
        )
        for name in ("rated", "stars")
    )
    usual, mix, counts = (
        (stars.sum() / rated.sum()).fillna(0),
        rated.sum() / rated.to_numpy().sum(),
        rated.sum(axis=1),
    )
    # A kind of reviewer that a period all but lacks moves with the others.
    shift = (stars.sum(axis=1) - rated @ usual) / counts
    filled = (stars + np.add.outer(shift.to_numpy(), usual.to_numpy())) / (rated + 1)
    rows = pd.DataFrame(
        {
            "period": periods.period_start(rated.index.to_numpy(), calendar.period),
            "reviews": counts,
            "rating": stars.sum(axis=1) / counts,
            "adjusted_rating": (filled @ mix).clip(1, 5),
            **{f"{name}_rating": stars[at] / rated[at] for at, name in enumerate(STRATA)},
            **{f"{name}_share": rated[at] / counts for at, name in enumerate(STRATA)},
            "partial": ~rated.index.isin(calendar.complete),
        }
    )
    findings.add_frame(RATING_TRENDS, rows)
    for first in dict.fromkeys([rows.index[-_RECENT_PERIODS:][0], rows.index[0]]):
        if warning := _contradiction(used[used["period"] >= first], rows.loc[first:]):
            findings.note(warning)
            return


def _contradiction(cells: pd.DataFrame, rows: pd.DataFrame) -> str | None:
    def slope(own: pd.DataFrame, strata: pd.Series) -> tuple[float, float]:
        columns = (own[name].to_numpy() for name in ("period", "stars", "rated"))
        return trends.slope(
            next(columns), next(columns), next(columns), strata.to_numpy(), _STAR_VARIANCE
        )

    verified = cells[cells["stratum"] == 1]
    raw, margin = slope(cells, 0 * cells["stratum"])
    adjusted = [slope(own, own["stratum"])[0] for own in (cells, verified) if len(own)]
    is_clear = abs(raw) > margin and abs(raw) * np.ptp(rows.index) >= _LEAST_CHANGE
    known = rows.dropna(subset="verified_rating")
    if not is_clear or min(each / raw for each in adjusted) > 0.25 or len(known) < 2:
        return None
    (_, first), (_, last) = known.iloc[[0, -1]].iterrows()

    def change(name: str, form: str) -> str:
        return f"from {first[name]:{form}} to {last[name]:{form}}"

    return (
        f"The {'rise' if raw > 0 else 'fall'} in ratings comes from who is reviewing. From "
        f"{first['period']:%B %Y} on, the mean went {change('rating', '.2f')}, but verified "
        f"buyers' {change('verified_rating', '.2f')}, while their share went "
        f"{change('verified_share', '.0%')}."
    )


def note_ranking(findings: Findings, standings: pd.DataFrame) -> None:
    """Warn where products owe a place among the best rated to the mix of their reviewers."""
    is_lifted = standings["rating"] - standings["adjusted_rating"].fillna(0) >= _CLEAR_STARS
    lost = (standings["rank"] <= _LEADERS) & ~(standings["adjusted_rank"] <= _LEADERS) & is_lifted
    if lost.any():
        findings.note(
            f"{lost.sum()} of the {_LEADERS} best rated products lose that place once flagged and "
            "incentivized reviews are left out and the share of verified buyers is held equal."
        )


def add_season(
    findings: Findings, months: pd.Series, first: datetime.date | None, last: datetime.date | None
) -> None:
    """Add each calendar month's volume with the trend removed, and say when to launch."""
    season = None
    if first and last:
        whole = periods.complete_periods(np.datetime64(first), np.datetime64(last), "month")
        if len(whole) >= trends.SEASON_MONTHS:
            season = trends.find_season(whole.start, months.reindex(whole, fill_value=0).to_numpy())
    if season is None:
        findings.note(
            f"Seasons cannot be told: that takes {trends.SEASON_MONTHS} months of steady reviewing."
        )
        return
    columns = {"volume": season.volume, "low": season.low, "high": season.high}
    findings.add_columns(
        SEASONS, 12, month=np.arange(1, 13), stands_out=season.stands_out, **columns
    )
    peak = int(season.volume.argmax())
    name = [month_names.month_name[(peak - back) % 12 + 1] for back in range(4)]
    findings.note(
        f"Reviews peak in {name[0]}, {season.volume[peak] - 1:.0%} above the trend. They follow "
        f"purchases by some weeks, so promote from {name[1]}, and launch by {name[3]}."
        if season.stands_out
        else "No season stands out once growth is removed, so the month of a launch is free."
    )
