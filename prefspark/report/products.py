"""What the report shows of one category's products. It is worked out where their rows are."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from prefspark import tables as t
from prefspark.models.gain import Z_95
from prefspark.stages.fanout import Row, rows_of
from prefspark.stages.standings import RANKED_REVIEWS
from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.tokens import tokenize

TABLES = (t.PRODUCTS, t.STANDINGS, t.LAUNCHES, t.PRODUCT_SENTIMENT, t.INCIDENTS, t.FLAGS)
_LISTED, _QUOTED, _WISH_GROUPS, _GOOD_LENGTH = 6, 3, 6, (40, 220)


@dataclass
class Products:
    """A product is its rows of `products` and `standings`. One stands for all its variants."""

    shown: list[Row]  # the most reviewed, each with its `scores`, `faults` and `variants`
    count: int
    best: list[Row]
    moving: dict[str, list[Row]]
    leaders: dict[str, Row]  # by feature, with its `score`
    top_quarter: dict[str, Row]
    named: dict[str, Row]  # those that other tables point to
    faults: dict[str, Row]
    wishes: list[Row]
    signals: list[tuple[str, int]]
    flagged: int
    strays: list[Row]
    stray_count: int


def describe_products(
    tables: Sequence[pa.Table | None], aspects: Sequence[Aspect], wanted: set[str], limit: int
) -> Products:
    """Summarise a category's rows of `TABLES`."""
    listed, standings, launches, scores, incidents, flags = (
        table.arrow.empty_table() if rows is None else rows
        for table, rows in zip(TABLES, tables, strict=True)
    )
    every = {row["parent_id"]: row for row in rows_of(listed, "parent_id")}
    family = dict(
        zip(launches["parent_id"].to_pylist(), launches["family"].to_pylist(), strict=True)
    )
    families = defaultdict(list)
    for row in sorted(rows_of(standings, "parent_id"), key=lambda row: -row["reviews"]):
        families[family.get(row["parent_id"], row["parent_id"])].append(
            every[row["parent_id"]] | row
        )
    products: list[Row] = [own[0] | {"variants": len(own) - 1} for own in families.values()]
    by_id = {row["parent_id"]: row for row in products}
    ranked = [row for row in products if row["reviews"] >= RANKED_REVIEWS and row["reputation"]]
    ranked.sort(key=lambda row: -round(row["reputation"], 9))
    cells = _among(scores, list(by_id)).to_pandas().sort_values(["parent_id", "aspect"])
    told = _among(incidents, [parent for parent, row in every.items() if row["in_scope"]])

    shown = products[:limit]
    own_cells = cells[cells["parent_id"].isin([row["parent_id"] for row in shown])]
    for row in shown:
        row.update(scores={}, faults={})
    for cell in own_cells.to_dict("records"):
        by_id[cell["parent_id"]]["scores"][cell["aspect"]] = cell
    own_told = _in_order(_among(told, [row["parent_id"] for row in shown]))
    for row in own_told.groupby(["parent_id", "kind"]).head(_QUOTED).to_dict("records"):
        by_id[row["parent_id"]]["faults"].setdefault(row["kind"], []).append(_quote(row))

    firm = cells[cells["reviews"] >= RANKED_REVIEWS].sort_values(
        "low", ascending=False, kind="stable"
    )
    once = _in_order(told.filter(told["counts_for_category"]))
    strays = sorted(
        (row for row in every.values() if not row["in_scope"]), key=lambda row: -row["reviews"]
    )
    return Products(
        shown=shown,
        count=len(products),
        best=ranked[:_LISTED],
        moving={
            way: [row for row in products if row["direction"] == way][:_LISTED]
            for way in ("rising", "falling")
        },
        leaders={
            c["aspect"]: by_id[c["parent_id"]] | {"score": c}
            for c in firm.drop_duplicates("aspect").to_dict("records")
        },
        top_quarter=_pooled(
            cells[cells["parent_id"].isin([row["parent_id"] for row in ranked[: len(ranked) // 4]])]
        ),
        named={parent: row for parent, row in every.items() if parent in wanted},
        faults={kind: _faults(once[once["kind"] == kind]) for kind in ("hazard", "breakdown")},
        wishes=_wishes(once[once["kind"] == "wish"], aspects),
        signals=sorted(Counter(pc.list_flatten(flags["reasons"]).to_pylist()).items()),
        flagged=len(flags),
        strays=strays[: 2 * _LISTED],
        stray_count=len(strays),
    )


def _among(rows: pa.Table, parents: Sequence[str]) -> pa.Table:
    return rows.filter(pc.is_in(rows["parent_id"], pa.array(parents, pa.string())))


def _in_order(incidents: pa.Table) -> pd.DataFrame:
    """Put first those that read well, and then the most helpful."""
    rows = incidents.to_pandas()
    rows["is_awkward"] = ~pc.utf8_length(incidents["quote"]).to_pandas().between(*_GOOD_LENGTH)
    order = {"is_awkward": True, "helpful_votes": False, "review_id": True, "product_id": True}
    return rows.sort_values(list(order), ascending=list(order.values()))


def _quote(incident: Row) -> Row:
    before, words, after = incident["quote"].partition(incident["words"])
    rating = None if np.isnan(incident["rating"]) else incident["rating"]
    return {
        "before": before,
        "words": words,
        "after": after,
        "rating": rating,
        "review_id": incident["review_id"],
    }


def _faults(incidents: pd.DataFrame) -> Row:
    months = incidents["months"].dropna()
    return {
        "count": len(incidents),
        "months": months.quantile([0.25, 0.5, 0.75]).tolist() if len(months) >= 5 else None,
        "stated": len(months),
        "quotes": list(map(_quote, incidents.head(_QUOTED).to_dict("records"))),
    }


def _wishes(wishes: pd.DataFrame, aspects: Sequence[Aspect]) -> list[Row]:
    """Group wishes by the first feature that follows the wishing words."""
    tokens = tokenize(
        [q.partition(w)[2] for q, w in zip(wishes["quote"], wishes["words"], strict=True)]
    )
    found = AspectFinder(aspects).find(tokens)
    rows, firsts = np.unique(tokens.text_of(found.first), return_index=True)
    named = wishes.iloc[rows].assign(aspect=[aspects[at].name for at in found.phrase[firsts]])
    groups = sorted(named.groupby("aspect"), key=lambda group: -len(group[1]))[:_WISH_GROUPS]
    return [
        {
            "aspect": aspect,
            "count": len(own),
            "quotes": list(map(_quote, own.head(_QUOTED).to_dict("records"))),
        }
        for aspect, own in groups
    ]


def _pooled(cells: pd.DataFrame) -> dict[str, Row]:
    """Return each feature's score over several products' reviews, with an interval by polarity."""
    sums = (
        cells.assign(total=cells["score"] * cells["reviews"])
        .groupby("aspect")[["total", "reviews", "positive", "negative"]]
        .sum()
    )
    count, score = sums["reviews"] + 4, sums["total"] / sums["reviews"]
    variance = (sums["positive"] + sums["negative"] + 4) / count - (
        (sums["positive"] - sums["negative"]) / count
    ) ** 2
    margin = Z_95 * np.sqrt(variance / count)
    pooled = sums.assign(
        score=score, low=(score - margin).clip(-1), high=(score + margin).clip(None, 1)
    )
    return pooled.to_dict("index")
