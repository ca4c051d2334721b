"""The reviews that count: each once for each parent and once for its category, and no duplicate."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import Keys, to_blocks
from prefspark.step import Step
from prefspark.tables import DUPLICATES, REVIEWS, SHARED_REVIEWS


class CountedReviews:
    """The `reviews` table without what DMRDF has marked. Only the marked keys go to every task."""

    def __init__(self, reviews: DataFrame, duplicates: DataFrame, shared: DataFrame) -> None:
        self.spark, self._reviews = reviews.sparkSession, reviews
        further = to_blocks(shared, ["key", "counts_for_parent"]).collect()
        again = [block.filter(~block[1].to_numpy(zero_copy_only=False)) for block in further]
        dropped = [*to_blocks(duplicates, ["key"]).collect(), *again]
        self._marks = self.spark.sparkContext.broadcast((_index(dropped), _index(further)))

    def blocks(self, columns: Sequence[str], keys: "Keys | None" = None) -> RDD:
        """Return blocks of these columns, with `key` and `counts_for_category`."""
        marks = self._marks

        def mark(batch: pa.RecordBatch) -> pa.RecordBatch:
            own = batch["key"].to_numpy()
            is_dropped, is_further = (index.holds(own) for index in marks.value)
            marked = batch.append_column("counts_for_category", pa.array(~is_further))
            return marked.filter(~is_dropped) if is_dropped.any() else marked

        return (
            to_blocks(self._reviews, ["key", *columns], keys)
            .map(mark)
            .filter(lambda block: len(block) > 0)
        )


def read_counted(step: Step) -> CountedReviews:
    """Return the counted reviews of the published tables. The stages of one run share them."""
    if "counted" not in step.shared:
        step.shared["counted"] = CountedReviews(
            *map(step.read, (REVIEWS, DUPLICATES, SHARED_REVIEWS))
        )
    return step.shared["counted"]


def _index(blocks: Sequence[pa.RecordBatch]) -> HashIndex:
    return HashIndex(np.concatenate([np.empty(0, np.int64), *(block["key"] for block in blocks)]))
