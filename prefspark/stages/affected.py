"""Which reviews DMRDF has to look at again, when only some have come or gone."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import to_blocks
from prefspark.text.buffers import hash_rows, unpack
from prefspark.text.signatures import BANDS

FILED_COLUMNS = ["key", "signature", "words", "text_hash", "review_id", "customer_id"]
MAX_REVIEWS = 400_000  # that the driver holds the bands of; with more, all are compared again
_LOW_BITS = np.uint64(0xFFFFFFFF)


class Affected(NamedTuple):
    """The keys whose marks may change, and the buckets that decide them."""

    keys: HashIndex
    buckets: HashIndex


def bands_of(batch: pa.RecordBatch, short_words: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield for each band the rows that are filed in it, and their 32-bit values.

    A short review is filed under its text with its id, and with its customer.
    """
    is_short = batch["words"].to_numpy() < short_words
    long, short = np.flatnonzero(~is_short), np.flatnonzero(is_short)
    values = unpack(batch["signature"], np.uint32)[0].reshape(-1, BANDS)[long]
    for band in values.T.astype(np.uint64, order="C"):
        yield long, band
    ids, customers, texts = (
        batch.select(["review_id", "customer_id", "text_hash"]).take(short).columns
    )
    for owner in (ids, pc.coalesce(customers, ids)):
        yield short, (hash_rows(owner) ^ texts.to_numpy().view(np.uint64)) & _LOW_BITS


def find_affected(reviews: DataFrame, changed: RDD, short_words: int) -> Affected | None:
    """Return the changed reviews with all that share a bucket with one, or None if they are many.

    A review's marks depend on its own buckets alone. So DMRDF on just these reviews' buckets gives
    them the marks that it would give on all.
    """
    if changed.map(len).sum() > MAX_REVIEWS:
        return None
    keys, buckets = _filed(changed, short_words)
    touched = changed.context.broadcast(buckets)

    def company(batch: pa.RecordBatch) -> pa.RecordBatch:
        is_near = np.zeros(len(batch), bool)
        for rows, values in bands_of(batch, short_words):
            is_near[rows[touched.value.holds(values)]] = True
        return batch.filter(is_near)

    near = to_blocks(reviews, FILED_COLUMNS).map(company).filter(lambda b: len(b) > 0).cache()
    if near.map(len).sum() > MAX_REVIEWS:
        return None
    more, buckets = _filed(near, short_words)
    return Affected(HashIndex(np.append(keys, more)), buckets)


def _filed(blocks: RDD, short_words: int) -> tuple[np.ndarray, HashIndex]:
    def read(batch: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
        values = np.concatenate([band for _, band in bands_of(batch, short_words)])
        return batch["key"].to_numpy(), values

    empty = np.empty(0, np.int64), np.empty(0, np.uint64)
    keys, values = map(np.concatenate, zip(empty, *blocks.map(read).collect(), strict=True))
    return keys, HashIndex(values)
