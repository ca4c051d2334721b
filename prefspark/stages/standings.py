"""How each product stands in its category: its ratings, reputation, direction and faults."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prefspark import periods
from prefspark.arrays import HashIndex
from prefspark.blocks import by_category, group_by
from prefspark.models.trends import wilson
from prefspark.stages.cells import Calendar
from prefspark.stages.fanout import Findings
from prefspark.tables import POPULARITY, STANDINGS

COLUMNS = [
    "category",
    "parent_id",
    "rating",
    "review_date",
    "helpful_votes",
    "verified",
    "incentivized",
]
STRATA = ("unverified", "verified", "incentivized")  # where a dump does not say, all are verified
UNDATED = -1
_SUMS = ("reviews", "rated", "stars", "votes", "voted_stars")
_PRIOR_REVIEWS, RANKED_REVIEWS = 10, 10
_CLEAR_Z, _CLEAR_RATIO = 3.0, 1.5


def sum_reviews(reviews: pa.Table, calendars: dict[str, Calendar], flagged: HashIndex) -> pa.Table:
    """Return sums by product, period and kind of reviewer."""
    parts = []
    for category, own in by_category(reviews.combine_chunks().to_batches()[0]):
        days, ratings = (
            own[name].to_numpy(zero_copy_only=False) for name in ("review_date", "rating")
        )
        is_rated, stars = np.isfinite(ratings), np.nan_to_num(ratings)
        votes = is_rated * (1 + np.log1p(own["helpful_votes"].fill_null(0).to_numpy()))
        stratum = pc.if_else(
            own["incentivized"].fill_null(False),
            2,
            own["verified"].fill_null(True).cast(pa.int64()),
        )
        keys = {
            "category": own["category"],
            "parent_id": own["parent_id"],
            "period": np.where(
                np.isnat(days), UNDATED, periods.period_number(days, calendars[category].period)
            ),
            "stratum": stratum,
            "flagged": flagged.holds(own["key"].to_numpy()),
            "once": own["counts_for_category"],
        }
        sums = dict(
            zip(
                _SUMS, (np.ones(len(own)), is_rated * 1.0, stars, votes, votes * stars), strict=True
            )
        )
        parts.append(group_by(pa.table(keys | sums), list(keys), **{n: (n, "sum") for n in _SUMS}))
    return pa.concat_tables(parts)


def stratum_effects(cells: pd.DataFrame) -> np.ndarray:
    """Return how each kind of reviewer rates the same product, against the category's usual mix."""
    rated, stars = (
        cells.pivot_table(name, "parent_id", "stratum", "sum", 0, observed=True)
        .reindex(columns=range(len(STRATA)), fill_value=0)
        .to_numpy()
        for name in ("rated", "stars")
    )
    shares = rated / np.maximum(rated.sum(axis=1, keepdims=True), 1)
    gram = np.diag(rated.sum(axis=0)) - rated.T @ shares + _PRIOR_REVIEWS * np.eye(len(STRATA))
    effects = np.linalg.solve(gram, stars.sum(axis=0) - stars.sum(axis=1) @ shares)
    return effects - effects @ rated.sum(axis=0) / max(rated.sum(), 1)


def add_standings(
    findings: Findings, cells: pd.DataFrame, incidents: pd.DataFrame, calendar: Calendar
) -> pd.DataFrame:
    """Add a row for each product, and return them."""
    is_gift, is_plain = cells["stratum"] == 2, (cells["stratum"] < 2) & ~cells["flagged"]
    effects = stratum_effects(cells[~cells["flagged"]])[cells["stratum"]]
    sums = (
        cells.assign(
            flags=cells["reviews"] * cells["flagged"],
            gifts=cells["reviews"] * is_gift,
            gift_rated=cells["rated"] * is_gift,
            gift_stars=cells["stars"] * is_gift,
            plain_rated=cells["rated"] * is_plain,
            plain_stars=(cells["stars"] - effects * cells["rated"]) * is_plain,
        )
        .drop(columns=["period", "stratum"])
        .groupby("parent_id", observed=True)
        .sum()
    )
    rows = pd.DataFrame(
        {
            "reviews": sums["reviews"],
            "rating": sums["stars"] / sums["rated"],
            "adjusted_rating": (sums["plain_stars"] / sums["plain_rated"]).clip(1, 5),
            "reputation": _reputation(sums, cells[cells["once"]].sum(numeric_only=True)),
            "flagged": sums["flags"],
            "incentivized": sums["gifts"],
            "incentivized_rating": sums["gift_stars"] / sums["gift_rated"],
        }
    )
    for name, column in (("rank", "rating"), ("adjusted_rank", "adjusted_rating")):
        ranked = rows[column].where(rows["reviews"] >= RANKED_REVIEWS).round(9)
        rows[name] = ranked.rank(method="min", ascending=False)
    for kind in ("hazard", "breakdown"):
        own = incidents[incidents["kind"] == kind].groupby("parent_id", observed=True)
        hits = own.size().reindex(rows.index, fill_value=0).to_numpy()
        names = [f"{kind}_{part}" for part in ("rate", "low", "high")]
        rows[names] = np.column_stack(wilson(hits, rows["reviews"].to_numpy()))
    rows["months_to_failure"], rows["stated_failures"] = (
        own["months"].median(),
        own["months"].count(),
    )
    rows = rows.join(_directions(cells, calendar)).reset_index()
    findings.add_frame(STANDINGS, rows)
    return rows


def add_popularity(findings: Findings, cells: pd.DataFrame, calendar: Calendar) -> None:
    """Add each product's share of reviews, and its reputation, in each period."""
    dated = cells[cells["period"] != UNDATED]
    sums = dated.groupby(["parent_id", "period"], observed=True)[list(_SUMS)].sum().reset_index()
    whole = sums.groupby("period")[list(_SUMS)].transform("sum")
    rows = sums.assign(
        share=sums["reviews"] / whole["reviews"],
        rating=sums["stars"] / sums["rated"],
        reputation=_reputation(sums, whole),
        partial=~sums["period"].between(calendar.complete.start, calendar.complete.stop - 1),
        period=periods.period_start(sums["period"].to_numpy(), calendar.period),
    )
    findings.add_frame(POPULARITY, rows)


def _reputation(own: Any, whole: Any) -> pd.Series:
    """The rating, weighted by 1 + log(1 + helpful votes) and shrunk toward the category's."""
    with np.errstate(invalid="ignore"):
        mean = whole["voted_stars"] / whole["votes"]
    rating = (own["voted_stars"] / own["votes"]).fillna(0)
    return (own["rated"] * rating + _PRIOR_REVIEWS * mean) / (own["rated"] + _PRIOR_REVIEWS)


def _directions(cells: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """Compare each product's share of reviews in the last complete period with the one before."""
    latest = list(calendar.complete[-2:])
    counts = cells[cells["period"].isin(latest)].pivot_table(
        "reviews", "parent_id", "period", "sum", 0, observed=True
    )
    if counts.shape[1] < 2:
        return pd.DataFrame(columns=["share", "previous_share", "direction"], dtype=float)
    (before, after), (earlier, later) = counts.to_numpy().T, counts.sum()
    expected, both = later / (earlier + later), before + after
    z = (after - both * expected) / np.sqrt(both * expected * (1 - expected))
    shares = {"share": after / later, "previous_share": before / earlier}
    is_rising = (z > _CLEAR_Z) & (shares["share"] > _CLEAR_RATIO * shares["previous_share"])
    is_falling = (z < -_CLEAR_Z) & (shares["previous_share"] > _CLEAR_RATIO * shares["share"])
    direction = np.select([is_rising, is_falling], ["rising", "falling"], "steady")
    return pd.DataFrame(shares | {"direction": direction}, counts.index)
