"""Sentences that show an opinion. They are chosen by their scores, and only then is text read."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import to_blocks
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.fanout import Row
from prefspark.stages.opinions import read_scored, without_strays
from prefspark.tables import OPINION, SCORE_UNIT
from prefspark.taxonomy import OVERALL
from prefspark.text.buffers import as_array, hash_rows, unpack
from prefspark.text.sentences import sentence_around

CLEAR_SCORE = 0.5
_SPARE, _GOOD_LENGTH = 2, range(30, 200)  # more candidates than quotes, of which the readable win
_COLUMNS = ["key", "parent_id", "review_date", "rating", "counts_for_category"]
_CANDIDATE = np.dtype([("group", "<i8"), ("merit", "<i8"), ("key", "<i8"), ("opinion", OPINION)])


class Ask(NamedTuple):
    """Whose quotes are wanted: a category's, or one product's; between dates; on one feature."""

    category: str
    parent_id: str | None = None
    since: datetime.date = datetime.date.min
    until: datetime.date | None = None
    aspect: str = OVERALL  # any


@dataclass(frozen=True)
class Quote:
    """A sentence, split around the words that name the feature."""

    before: str
    words: str
    after: str
    review_id: str
    rating: float | None

    @property
    def text(self) -> str:
        return self.before + self.words + self.after


class Quotes:
    """Finds quotes in the published tables."""

    def __init__(
        self, reviews: DataFrame, review_scores: DataFrame, aspects: DataFrame, products: DataFrame
    ) -> None:
        self._reviews = reviews
        self._scored = without_strays(read_scored(review_scores, _COLUMNS), products)
        self._names = {c: [a.name for a in own] for c, own in aspects_by_category(aspects).items()}

    def find(self, counts: Mapping[Ask, int]) -> dict[Ask, dict[tuple[str, bool], list[Quote]]]:
        """Return that many of the clearest quotes by (feature, is praise). `overall` pools them."""
        asks = list(counts)
        found: dict[Ask, dict[tuple[str, bool], list[Quote]]] = {
            ask: defaultdict(list) for ask in asks
        }
        if not asks:
            return found
        wanted, limit = _Wanted(asks, self._names), np.array(list(counts.values())) + _SPARE
        blocks = self._scored.map(lambda b: _best([wanted.candidates(b)], limit))
        candidates = _best(blocks.mapPartitions(lambda own: [_best(own, limit)]).collect(), limit)
        texts = self.texts(candidates["key"])
        for group, _, key, (_, _, _, in_title, length, start) in candidates.tolist():
            ask, review = asks[group >> 17], texts[key]
            parts = sentence_around(review["title" if in_title else "body"], start, start + length)
            quote, side = Quote(*parts, review["review_id"], review["rating"]), bool(group & 1)
            for name in (self._names[ask.category][group >> 1 & 0xFFFF], OVERALL):
                found[ask][name, side].append(quote)
        for ask, listed in ((ask, listed) for ask, own in found.items() for listed in own.values()):
            listed.sort(key=lambda quote: len(quote.text) not in _GOOD_LENGTH)
            firsts = {quote.review_id: quote for quote in reversed(listed)}
            listed[:] = [quote for quote in listed if firsts[quote.review_id] is quote][
                : counts[ask]
            ]
        return found

    def texts(self, keys: np.ndarray) -> dict[int, Row]:
        """Return some reviews by their keys."""
        if not len(keys):
            return {}
        index = self._reviews.sparkSession.sparkContext.broadcast(HashIndex(keys))
        blocks = to_blocks(
            self._reviews, ["key", "review_id", "parent_id", "rating", "title", "body"], index
        )
        return {row["key"]: row for row in blocks.flatMap(lambda b: b.to_pylist()).collect()}


class _Wanted:
    def __init__(self, asks: Sequence[Ask], names: Mapping[str, list[str]]) -> None:
        categories, parents, since, until, _ = zip(*asks, strict=True)
        self._index = HashIndex(hash_rows(as_array(categories), as_array(parents)))
        self._since = np.array(since, "datetime64[D]")
        self._until = np.array(until, "datetime64[D]")
        self._aspects = np.array(
            [-1 if a.aspect == OVERALL else names[a.category].index(a.aspect) for a in asks]
        )

    def candidates(self, reviews: pa.RecordBatch) -> np.ndarray:
        parts = [self._matching(reviews, *pair) for pair in self._pairs(reviews)]
        return np.concatenate(parts)

    def _pairs(self, reviews: pa.RecordBatch) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield self._index.find(hash_rows(reviews["category"], reviews["parent_id"]))
        rows, asks = self._index.find(
            hash_rows(reviews["category"], pa.nulls(len(reviews), pa.string()))
        )
        counts = reviews["counts_for_category"].to_numpy(False)[rows]
        yield rows[counts], asks[counts]

    def _matching(self, reviews: pa.RecordBatch, rows: np.ndarray, asks: np.ndarray) -> np.ndarray:
        days = reviews["review_date"].to_numpy(False)[rows]
        in_time = np.isnat(self._until[asks]) | (
            (days >= self._since[asks]) & (days < self._until[asks])
        )
        own = reviews.select(["opinions", "rating", "key"]).take(rows[in_time])
        opinions, row = unpack(own["opinions"], OPINION)
        ask, is_praise = asks[in_time][row], opinions["score"] > 0
        sign, ratings = np.where(is_praise, 1, -1), own["rating"].to_numpy(False)[row]
        clarity = np.minimum(sign * opinions["score"], sign * opinions["base_score"])
        found = np.empty(len(row), _CANDIDATE)
        found["group"] = ask << 17 | opinions["aspect"].astype(np.int64) << 1 | is_praise
        # The stars agree, and then both models are sure.
        found["merit"] = ((ratings >= 4) == is_praise) * 100 + clarity // 100
        found["key"], found["opinion"] = own["key"].to_numpy()[row], opinions
        is_asked = (self._aspects[ask] < 0) | (self._aspects[ask] == opinions["aspect"])
        return found[
            is_asked & (sign * opinions["score"] >= CLEAR_SCORE * SCORE_UNIT) & (clarity > 0)
        ]


def _best(blocks: Iterable[np.ndarray], limit: np.ndarray) -> np.ndarray:
    """Keep each group's best. Ties go to small keys, whose text is stored together."""
    rows = np.concatenate([np.empty(0, _CANDIDATE), *blocks])
    place = rows["opinion"]["start"] * 2 + rows["opinion"]["in_title"]
    rows = rows[np.lexsort([place, rows["key"], -rows["merit"], rows["group"]])]
    return rows[
        np.arange(len(rows)) - np.searchsorted(rows["group"], rows["group"])
        < limit[rows["group"] >> 17]
    ]
