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
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import (
    count_rows,
    gather,
    gather_by,
    partition_count,
    route,
    to_blocks,
    to_frame,
)
from prefspark.config import DedupSettings
from prefspark.stages.affected import FILED_COLUMNS, Affected, bands_of, find_affected
from prefspark.stages.matches import MEMBER_COLUMNS, compare_buckets, earliest_matches, further_rows
from prefspark.step import Step
from prefspark.tables import DUPLICATES, REVIEWS, SHARED_REVIEWS
from prefspark.text.buffers import GOLDEN
from prefspark.warehouse import Amendment, Removal

_LOW_BITS = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)

# A suspect is a row (tag, bucket). The tag is half of a review's key: where two reviews have the
# same one, both are fetched and compared.
_NONE = np.empty((0, 2), np.uint64)


class Marks(NamedTuple):
    """The `duplicates` and `shared_reviews` tables."""

    duplicates: DataFrame
    shared: DataFrame


def find_duplicates(
    reviews: DataFrame, settings: DedupSettings | None = None, affected: Affected | None = None
) -> Marks:
    """Return the copies, each with its earliest match, and the further rows of shared reviews.

    With `affected`, only those reviews are compared and returned.
    """
    chosen, spark = settings or DedupSettings(), reviews.sparkSession
    partitions, only = partition_count(spark), spark.sparkContext.broadcast(affected)
    entries = to_blocks(reviews, FILED_COLUMNS).flatMap(
        lambda batch: _file_in_buckets(batch, chosen.short_words, only.value, partitions)
    )
    found = gather(entries, partitions).flatMap(lambda blocks: _suspects(blocks, partitions))
    listed = gather(found, partitions).map(lambda blocks: _distinct(np.concatenate(blocks)))
    tags, buckets = np.concatenate([_NONE, *listed.collect()]).T
    suspects = spark.sparkContext.broadcast((HashIndex(tags), buckets))
    texts = to_blocks(reviews, MEMBER_COLUMNS)
    members = gather(
        texts.flatMap(lambda b: _by_bucket(b, *suspects.value, partitions)), partitions
    )
    compared = members.flatMap(lambda blocks: compare_buckets(blocks, chosen))
    if affected:
        keys = spark.sparkContext.broadcast(affected.keys)
        compared = compared.map(lambda m: m.filter(keys.value.holds(m["key"].to_numpy())))
    # A review can lie in several buckets. This shuffle also serves both tables.
    matches = gather_by(compared, "review_id", partitions)
    return Marks(
        to_frame(matches.map(earliest_matches), DUPLICATES),
        to_frame(matches.map(further_rows), SHARED_REVIEWS),
    )


def run(step: Step) -> str:
    step.doing("comparing signatures")
    reviews, changed = step.read(REVIEWS), step.changed(REVIEWS, FILED_COLUMNS)
    short_words = step.settings.dedup.short_words
    affected = None if changed is None else find_affected(reviews, changed, short_words)
    marks = find_duplicates(reviews, step.settings.dedup, affected)
    changes: list[DataFrame | Amendment] = list(marks)
    if affected:
        keys = step.spark.sparkContext.broadcast(affected.keys)
        outdated = Removal(["key"], lambda rows: keys.value.holds(rows["key"].to_numpy()))
        changes = [Amendment(rows, outdated) for rows in marks]
    tables = DUPLICATES, SHARED_REVIEWS
    step.write(dict(zip(tables, changes, strict=True)))
    duplicates, shared = (count_rows(step.read(table)) for table in tables)
    return f"{duplicates:,} duplicates set aside; {shared:,} rows show another product's review"


def _file_in_buckets(
    batch: pa.RecordBatch, short_words: int, affected: Affected | None, partitions: int
) -> Iterator[tuple[int, list[np.ndarray]]]:
    """Yield for each partition its entries of each band, as band value << 32 | tag."""
    tags, bands = _tags(batch), []
    for rows, values in bands_of(batch, short_words):
        kept = affected.buckets.holds(values) if affected else slice(None)
        bands.append(values[kept] << _HALF | tags[rows[kept]])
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
    return route(suspects, suspects[:, 0], partitions)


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
    members = batch.take(rows).append_column("bucket", pa.array(buckets.view(np.int64)))
    return route(members, buckets >> _HALF, partitions)


def _tags(batch: pa.RecordBatch) -> np.ndarray:
    return batch["key"].to_numpy().view(np.uint64) & _LOW_BITS
