"""DMRDF: marks the reviews that copy an earlier one, and the reviews that products share.

1. Every review is filed under its MinHash bands. A short one is filed under its text with its
   customer, since many people write "Great product". Only these numbers are shuffled.
2. Reviews that share a bucket are suspects. Only their text is fetched.
3. Each suspect is compared, by exact similarity, with the earliest reviews of its bucket. Their
   number is fixed, so a text posted 100,000 times costs linear time.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex, groups
from prefspark.blocks import gather, gather_by, partition_count, to_blocks, to_frame
from prefspark.config import DedupSettings
from prefspark.stages.matches import MEMBER_COLUMNS, compare_buckets, earliest_matches, further_rows
from prefspark.step import Step
from prefspark.tables import DUPLICATES, REVIEWS, SHARED_REVIEWS
from prefspark.text.buffers import GOLDEN, hash_rows, unpack
from prefspark.text.signatures import BANDS

_LOW_BITS = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)

# A suspect is a row (tag, bucket). The tag is half of a review's key: where two reviews have the
# same one, both are fetched and compared.
_NONE = np.empty((0, 2), np.uint64)


class Marks(NamedTuple):
    """The `duplicates` and `shared_reviews` tables."""

    duplicates: DataFrame
    shared: DataFrame


def find_duplicates(reviews: DataFrame, settings: DedupSettings | None = None) -> Marks:
    """Return the copies, each with its earliest match, and the further rows of shared reviews."""
    chosen, spark = settings or DedupSettings(), reviews.sparkSession
    partitions = partition_count(spark)
    filed = to_blocks(
        reviews, ["key", "signature", "words", "text_hash", "review_id", "customer_id"]
    )
    entries = filed.flatMap(lambda batch: _file_in_buckets(batch, chosen.short_words, partitions))
    found = gather(entries, partitions).flatMap(lambda blocks: _suspects(blocks, partitions))
    listed = gather(found, partitions).map(lambda blocks: _distinct(np.concatenate(blocks)))
    tags, buckets = np.concatenate([_NONE, *listed.collect()]).T
    suspects = spark.sparkContext.broadcast((HashIndex(tags), buckets))
    texts = to_blocks(reviews, MEMBER_COLUMNS)
    members = gather(
        texts.flatMap(lambda b: _by_bucket(b, *suspects.value, partitions)), partitions
    )
    compared = members.flatMap(lambda blocks: compare_buckets(blocks, chosen))
    # A review can lie in several buckets. This shuffle also serves both tables.
    matches = gather_by(compared, "review_id", partitions)
    return Marks(
        to_frame(matches.map(earliest_matches), DUPLICATES),
        to_frame(matches.map(further_rows), SHARED_REVIEWS),
    )


def run(step: Step) -> str:
    step.doing("comparing signatures")
    marks = find_duplicates(step.read(REVIEWS), step.settings.dedup)
    duplicates, shared = step.write({DUPLICATES: marks.duplicates, SHARED_REVIEWS: marks.shared})
    return f"{duplicates:,} duplicates set aside; {shared:,} rows show another product's review"


def _file_in_buckets(
    batch: pa.RecordBatch, short_words: int, partitions: int
) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Yield for each partition its entries of each band, as band value << 32 | tag."""
    is_short = batch["words"].to_numpy() < short_words
    tags, short = _tags(batch), batch.filter(is_short)
    values = unpack(batch["signature"], np.uint32)[0].reshape(-1, BANDS)[~is_short]
    bands = [*(values.T.astype(np.uint64, order="C") << _HALF | tags[~is_short])]
    for owner in (short["review_id"], pc.coalesce(short["customer_id"], short["review_id"])):
        buckets = hash_rows(owner) ^ short["text_hash"].to_numpy().view(np.uint64)
        bands.append(buckets << _HALF | tags[is_short])
    bounds = np.array(
        [(part << 32) // partitions << 32 for part in range(1, partitions)], np.uint64
    )
    parts = [np.split(band, np.searchsorted(band, bounds)) for band in map(np.sort, bands)]
    return enumerate(map(list, zip(*parts, strict=True)))


def _suspects(blocks: list[list[np.ndarray]], partitions: int) -> Iterator[tuple[int, np.ndarray]]:
    """Name each bucket by its members, so that one found in many bands is compared once."""
    found = []
    for band in zip(*blocks, strict=True):
        entries = np.sort(np.concatenate(band))
        values = entries >> _HALF
        follows = np.append(False, values[1:] == values[:-1])[: len(values)]
        has_company = follows | np.roll(follows, -1)
        tags, starts = entries[has_company] & _LOW_BITS, np.flatnonzero(~follows[has_company])
        spread = (tags * GOLDEN ^ (tags * GOLDEN >> _HALF)) * GOLDEN
        buckets = np.repeat(np.add.reduceat(spread, starts), np.diff(starts, append=len(tags)))
        found.append(np.column_stack([tags, buckets]))
    suspects = _distinct(np.concatenate(found))
    return ((partition, suspects[rows]) for partition, rows in groups(suspects[:, 0] % partitions))


def _distinct(suspects: np.ndarray) -> np.ndarray:
    """Return each suspect once."""
    _, firsts = np.unique(suspects[:, 0] << _HALF | suspects[:, 1] >> _HALF, return_index=True)
    return suspects[firsts]


def _by_bucket(
    batch: pa.RecordBatch, tags: HashIndex, all_buckets: np.ndarray, partitions: int
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Yield each suspect of a batch once for each of its buckets, for that bucket's partition."""
    rows, entries = tags.find(_tags(batch))
    buckets = all_buckets[entries]
    for partition, chosen in groups((buckets >> _HALF) % partitions):
        labels = pa.array(buckets[chosen].view(np.int64))
        yield partition, batch.take(rows[chosen]).append_column("bucket", labels)


def _tags(batch: pa.RecordBatch) -> np.ndarray:
    return batch["key"].to_numpy().view(np.uint64) & _LOW_BITS
