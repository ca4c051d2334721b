"""Which reviews have to be scored, and which stored scores no longer hold.

A row of `review_scores` carries a stamp: a hash of the review, of how it counts, and of its
category's features and model. The work to do is the difference between two sets of stamps.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import gather, partition_count, route, to_blocks
from prefspark.stages.counted import CountedReviews
from prefspark.text.buffers import GOLDEN, hash_rows

MAX_REVIEWS = 4_000_000  # that the driver holds the keys of; with more, all are scored again


class Pending(NamedTuple):
    """Keys of reviews."""

    to_score: HashIndex
    to_remove: HashIndex


def stamps(reviews: pa.RecordBatch, instruments: Mapping[str, int]) -> np.ndarray:
    """Return the stamps of counted reviews, given a hash of each category's features and model."""
    coded = reviews["category"].dictionary_encode()
    own = np.array([instruments.get(name, 0) for name in coded.dictionary.to_pylist()], np.uint64)
    own += hash_rows(coded.dictionary)
    stamp = own[coded.indices.to_numpy()] + reviews["counts_for_category"].to_numpy(False)
    for name in ("key", "content"):
        stamp = stamp * GOLDEN + reviews[name].to_numpy().view(np.uint64)
    return stamp.view(np.int64)


def find_pending(
    counted: CountedReviews, review_scores: DataFrame, instruments: Mapping[str, int]
) -> Pending | None:
    """Return the difference between what counts and what is stored, or None if it is large."""
    partitions = partition_count(counted.spark)

    def sides(stamp: np.ndarray, batch: pa.RecordBatch, side: int) -> Iterator[Any]:
        rows = np.column_stack([stamp, batch["key"].to_numpy()])
        return ((at, (side, own)) for at, own in route(rows, stamp, partitions))

    def differ(blocks: list[tuple[int, np.ndarray]]) -> list[np.ndarray]:
        wanted, held = (
            np.concatenate([np.empty((0, 2), np.int64), *(b for s, b in blocks if s == side)])
            for side in (0, 1)
        )
        every = np.sort(np.append(wanted[:, 0], held[:, 0]))
        is_pair = np.append(every[1:] == every[:-1], False)[: len(every)]
        single = HashIndex(every[~(is_pair | np.roll(is_pair, 1))])
        return [rows[single.holds(rows[:, 0]), 1] for rows in (wanted, held)]

    wanted = counted.blocks(["category", "content"]).flatMap(
        lambda b: sides(stamps(b, instruments), b, 0)
    )
    held = to_blocks(review_scores, ["stamp", "key"]).flatMap(
        lambda b: sides(b[0].to_numpy(), b, 1)
    )
    differences = gather(wanted + held, partitions).map(differ).cache()
    if differences.map(lambda keys: sum(map(len, keys))).sum() > MAX_REVIEWS:
        return None
    parts = zip([np.empty(0, np.int64)] * 2, *differences.collect(), strict=True)
    return Pending(*(HashIndex(np.concatenate(keys)) for keys in parts))
