"""One category's products as launches: variants joined into families, with their reviews."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prefspark.config import PrelaunchSettings
from prefspark.models.encoding import spec_of
from prefspark.models.launches import Launches, Reviews
from prefspark.stages.fanout import Row
from prefspark.stages.opinions import verdicts
from prefspark.text.buffers import hash_rows

HISTORY_FEATURES = 6  # the most mentioned
REVIEW_COLUMNS = ["review_id", "parent_id", "review_date", "rating", "base_score"]
_UNDATED = 1 << 30  # as a launch day
_GRACE_DAYS = 30


@dataclass
class Market:
    """Families in order of launch, the undated last. Each is described by its first product."""

    members: list[list[Row]]
    launches: Launches
    reviews: Reviews
    first_rating: np.ndarray

    @property
    def dated(self) -> int:
        return int((self.launches.days < _UNDATED).sum())


def read_market(products: list[Row], scored: pa.Table, settings: PrelaunchSettings) -> Market:
    """Join products that are in scope, in order of id, to their `review_scores`."""
    ids = pa.array([product["parent_id"] for product in products], pa.string())
    [rows] = scored.combine_chunks().to_batches()
    owner = pc.index_in(rows["parent_id"], ids).fill_null(-1).to_numpy()
    days = rows["review_date"].cast(pa.int32()).fill_null(_UNDATED).to_numpy().astype(int)
    # The same review, under whatever product: its id, day and score.
    review = hash_rows(rows["review_id"], rows["base_score"].cast(pa.string())).view(int) + days
    members = _families(products, owner, review)
    family_of = {row["parent_id"]: n for n, family in enumerate(members) for row in family}
    family = np.array([*(family_of[row["parent_id"]] for row in products), -1])[owner]
    launch_days = np.array([_day(family[0]) for family in members], int)

    once = np.unique(review * 31 + family, return_index=True)[1]
    kept = once[(family[once] >= 0) & (days[once] < _UNDATED)]
    kept = kept[np.argsort(days[kept], kind="stable")]
    # A review from before the launch date must not pass for the brand's earlier record.
    day = np.maximum(days[kept], launch_days[family[kept]])
    reviews = Reviews(family[kept], day, _values(rows.take(kept)))

    is_first = _places(reviews.launch) < settings.first_reviews
    in_window = day < launch_days[reviews.launch] + settings.window_days
    counts, rating = _mean_rating(reviews, in_window & ~is_first, len(members))
    counts[launch_days < day.min(initial=_UNDATED) - _GRACE_DAYS] = np.nan  # before the dump
    specs = [
        spec_of(own[0]) | ({"line": own[0]["line"]} if own[0]["line"] else {}) for own in members
    ]
    launches = Launches(launch_days, specs, counts, rating, settings)
    return Market(
        members, launches, reviews, _mean_rating(reviews, is_first & in_window, len(members))[1]
    )


def _day(product: Row) -> int:
    launched = product["launch_date"]
    return int(np.datetime64(launched).astype(int)) if launched else _UNDATED


def _families(products: list[Row], owner: np.ndarray, review: np.ndarray) -> list[list[Row]]:
    known = owner >= 0
    _, firsts, same = np.unique(review[known], return_index=True, return_inverse=True)
    first_of: dict[str | int, int] = {}
    variants = [first_of.setdefault(p["model_key"] or n, n) for n, p in enumerate(products)]
    starts = np.append(owner[known], np.arange(len(products)))
    ends = np.append(owner[known][firsts][same], variants)
    ties = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(products),) * 2)
    families: dict[int, list[Row]] = {}
    labels = connected_components(ties, directed=False)[1]
    for number in sorted(
        range(len(products)), key=lambda n: (_day(products[n]), not products[n]["title"])
    ):
        families.setdefault(labels[number], []).append(products[number])
    return list(families.values())


def _values(rows: pa.RecordBatch) -> np.ndarray:
    values, found = np.full((len(rows), 2 + HISTORY_FEATURES), np.nan), verdicts(rows, "base_score")
    for column, name in enumerate(("rating", "base_score")):
        values[:, column] = rows[name].to_numpy(zero_copy_only=False)
    used = found.aspect < HISTORY_FEATURES
    values[found.review[used], 2 + found.aspect[used]] = found.score[used]
    return values


def _places(labels: np.ndarray) -> np.ndarray:
    """Return how many earlier rows have each row's label."""
    order, places = np.argsort(labels, kind="stable"), np.empty(len(labels), int)
    places[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return places


def _mean_rating(reviews: Reviews, used: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    rated = used & np.isfinite(reviews.values[:, 0])
    stars = np.bincount(reviews.launch[rated], reviews.values[rated, 0], count)
    with np.errstate(invalid="ignore"):
        rating = stars / np.bincount(reviews.launch[rated], minlength=count)
    return np.bincount(reviews.launch[used], minlength=count).astype(float), rating
