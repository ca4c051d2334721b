"""A category's launches: what came of each, and what was known of it beforehand.

Colour variants, and products that share reviews, are one launch. So they never lie on both sides
of a fold, and are not each other's history.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from prefspark.config import PrelaunchSettings
from prefspark.models.encoding import Spec
from prefspark.models.planning import NEIGHBOURS, Records, Standing, similar_standing, tokens_of

_HALF_LIFE_DAYS = 365
_PRIOR_REVIEWS = 10
_PEERS = 5  # on each side, at least
_FLOOR_QUANTILE, _LOWEST_FLOOR = 0.02, 3
OUTCOMES = ("success", "popular")


class Reviews(NamedTuple):
    """Dated reviews in time order. `values` holds the rating, then scores; NaN where not given."""

    launch: np.ndarray
    day: np.ndarray
    values: np.ndarray


class History:
    """The reviews of each group, summed up to any day, with the older ones fading."""

    def __init__(self, group: np.ndarray, day: np.ndarray, values: np.ndarray) -> None:
        order = np.argsort(group, kind="stable")
        self._keys, self._first = (group << 32 | day)[order], day.min(initial=1 << 20)
        given = np.isfinite(values)
        rows = (np.hstack([np.nan_to_num(values), given]) * self._growth(day)[:, None])[order]
        for part in np.split(rows, np.flatnonzero(np.diff(group[order])) + 1):
            np.cumsum(part, axis=0, out=part)
        self._sums = np.vstack([rows, np.zeros(rows.shape[1])])

    def before(self, group: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the totals and the counts of each value, from before each day."""
        start, stop = (np.searchsorted(self._keys, group << 32 | at) for at in (0, day))
        sums = self._sums[np.where(stop > start, stop - 1, -1)] / self._growth(day)[:, None]
        return sums[:, : sums.shape[1] // 2], sums[:, sums.shape[1] // 2 :]

    def _growth(self, day: np.ndarray) -> np.ndarray:
        return 2.0 ** ((day - self._first).clip(0) / _HALF_LIFE_DAYS)


@dataclass
class Launches:
    """One row for each launch, in order of their days. `rating` is over the window after it."""

    days: np.ndarray
    specs: list[dict[str, str]]
    reviews: np.ndarray
    rating: np.ndarray
    settings: PrelaunchSettings

    def outcome(self, name: str, known_by: int) -> np.ndarray:
        """Return 1 or 0 for each launch whose window has closed by a day, and NaN for the rest."""
        values = self.rating if name == "success" else self.reviews
        is_known = (self.days + self.settings.window_days <= known_by) & np.isfinite(values)
        if name == "success":
            is_known &= self.reviews >= self.settings.min_reviews
        result = np.full(len(self.days), np.nan)
        bar = self.settings.rating if name == "success" else None
        if bar:
            result[is_known] = values[is_known] >= bar
        else:
            reach = self.settings.window_days // 2
            result[is_known] = _above_peers(self.days[is_known], values[is_known], reach)
        return result


def _above_peers(days: np.ndarray, values: np.ndarray, reach: int) -> np.ndarray:
    """Compare with the median of the launches within reach, or of the nearest few."""
    at = np.arange(len(days))
    starts = np.minimum(np.searchsorted(days, days - reach), np.maximum(at - _PEERS, 0))
    stops = np.maximum(np.searchsorted(days, days + reach, "right"), at + _PEERS + 1)
    spans = zip(values, starts, stops, strict=True)
    return np.array([(values[a:b] < own).sum() > (values[a:b] > own).sum() for own, a, b in spans])


def review_floor(counts: Sequence[int]) -> int | None:
    """Return the least number of reviews, where the dump seems to leave out products with fewer."""
    floor = int(np.quantile(counts, _FLOOR_QUANTILE, method="lower"))
    return floor if floor >= _LOWEST_FLOOR else None


class Past:
    """What the reviews before any day say of a brand, a line or a single launch."""

    def __init__(self, days: np.ndarray, specs: Sequence[Spec], reviews: Reviews, window: int):
        self.days, self.specs = days, specs
        is_early = reviews.day < days[reviews.launch] + window
        values = np.insert(reviews.values, 1, np.where(is_early, reviews.values[:, 0], np.nan), 1)
        self.names = {
            kind: sorted({spec[kind].casefold() for spec in specs if kind in spec})
            for kind in ("brand", "line")
        }
        self._owners = {kind: self._codes(kind) for kind in self.names}
        self._histories = {
            kind: History(owner[reviews.launch], reviews.day, values)
            for kind, owner in {**self._owners, "all": np.zeros(len(days), int)}.items()
        }
        self._histories["launch"] = History(reviews.launch, reviews.day, values[:, :2])

    def mean_rating(self, days: np.ndarray) -> np.ndarray:
        totals, counts = self._histories["all"].before(np.zeros(len(days), int), days)
        return totals[:, 0] / np.where(counts[:, 0] > 0, counts[:, 0], np.nan)

    def standing(self, kind: str, groups: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return each value's shrunk distance from the category's mean, then log(1 + reviews)."""
        totals, counts = self._histories[kind].before(groups, days)
        whole, every = self._histories["all"].before(np.zeros(len(days), int), days)
        mean = (whole / np.where(every > 0, every, 1))[:, : totals.shape[1]]
        distance = (totals - counts * mean) / (counts + _PRIOR_REVIEWS)
        result = np.column_stack([distance, np.log1p(counts[:, 0])])
        return result * (groups < len(self.names[kind]))[:, None] if kind in self.names else result

    def at_launch(self, first_rating: np.ndarray) -> Standing:
        """Return what was known on the day before each launch."""
        tokens, similar = list(map(tokens_of, self.specs)), np.zeros((len(self.days), 2))
        for number, day in enumerate(self.days):
            earlier = np.arange(np.searchsorted(self.days, day))[-NEIGHBOURS:]
            standings = self.standing("launch", earlier, np.full(len(earlier), day))
            similar[number] = similar_standing(
                tokens[number], [tokens[n] for n in earlier], standings
            )
        brand, line = (self.standing(k, owner, self.days) for k, owner in self._owners.items())
        first = np.nan_to_num(first_rating - self.mean_rating(self.days))
        return Standing(brand, line, similar, first[:, None])

    def records(self, day: int) -> Records:
        """Return what is known on a day, for products that are yet to be launched."""

        def standings(kind: str, groups: np.ndarray) -> np.ndarray:
            return self.standing(kind, groups, np.full(len(groups), day))

        brand, line = (standings(k, np.arange(len(names))) for k, names in self.names.items())
        latest = np.arange(len(self.days))[-NEIGHBOURS:]
        tokens = [sorted(tokens_of(self.specs[number])) for number in latest]
        [rating] = self.mean_rating(np.array([day]))
        return Records(
            brand=dict(zip(self.names["brand"], brand.tolist(), strict=True)),
            line=dict(zip(self.names["line"], line.tolist(), strict=True)),
            latest=list(zip(tokens, standings("launch", latest).tolist(), strict=True)),
            width=brand.shape[1],
            rating=rating if np.isfinite(rating) else None,
        )

    def _codes(self, kind: str) -> np.ndarray:
        code = {name: number for number, name in enumerate(self.names[kind])}
        return np.array([code.get(s.get(kind, "").casefold(), len(code)) for s in self.specs], int)
