"""The opinions packed in `review_scores`, as one score for each review and feature."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import to_blocks
from prefspark.tables import OPINION, SCORE_UNIT
from prefspark.text.buffers import hash_rows, unpack


class Verdicts(NamedTuple):
    """A review's mean score on a feature, in thousandths, and its number of mentions."""

    review: np.ndarray
    aspect: np.ndarray
    units: np.ndarray
    mentions: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return self.units / SCORE_UNIT


def read_scored(review_scores: DataFrame, columns: Sequence[str]) -> RDD:
    """Return blocks of the reviews that could be read, with their category, score and opinions."""

    def readable(batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.filter(batch["score"].is_valid()) if batch["score"].null_count else batch

    return to_blocks(review_scores, [*columns, "category", "score", "opinions"]).map(readable)


def stray_parents(products: DataFrame) -> HashIndex:
    """Return the hashes of the ids of the products that are out of scope."""
    listed = to_blocks(products, ["parent_id", "in_scope"])
    hashes = listed.map(lambda b: hash_rows(b["parent_id"].filter(pc.invert(b["in_scope"]))))
    return HashIndex(np.concatenate([np.empty(0, np.uint64), *hashes.collect()]))


def without_strays(blocks: RDD, products: DataFrame | None) -> RDD:
    """Let the reviews of stray products count for those products, but not for their category."""
    if products is None:
        return blocks
    if not len(found := stray_parents(products)):
        return blocks
    strays = blocks.context.broadcast(found)

    def mark(batch: pa.RecordBatch) -> pa.RecordBatch:
        is_stray = strays.value.holds(hash_rows(batch["parent_id"]))
        counts = pc.and_not(batch["counts_for_category"], pa.array(is_stray))
        return batch.drop_columns(["counts_for_category"]).append_column(
            "counts_for_category", counts
        )

    return blocks.map(mark)


def verdicts(reviews: pa.RecordBatch, column: str) -> Verdicts:
    """Average `column` ("score" or "base_score"), so that a review counts once for a feature."""
    opinions, review = unpack(reviews["opinions"], OPINION)
    units = opinions[column].astype(np.int64) + SCORE_UNIT
    codes = np.sort((review << 16 | opinions["aspect"]) << 16 | units)
    starts = np.flatnonzero(np.diff(codes >> 16, prepend=-1))
    cells, mentions = codes[starts] >> 16, np.diff(starts, append=len(codes))
    means = (
        np.rint(np.add.reduceat(codes & 0xFFFF, starts) / mentions).astype(np.int64) - SCORE_UNIT
    )
    return Verdicts(cells >> 16, cells & 0xFFFF, means, mentions)
