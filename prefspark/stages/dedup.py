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
from pyspark.sql import functions as F

from prefspark.config import DedupSettings
from prefspark.stages.blocks import gather, groups, partition_count, to_blocks, to_frame
from prefspark.stages.matches import MATCHES, compare_buckets
from prefspark.step import Step
from prefspark.tables import DUPLICATES, REVIEWS, SHARED_REVIEWS, Table
from prefspark.text.buffers import GOLDEN, unpack
from prefspark.text.signatures import BANDS

_BROADCAST_ROWS = 5_000_000
_LOW_BITS = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)

# `tag` is half of a review's key. Where two reviews have the same, both are fetched and compared.
_SUSPECTS = Table("suspects", "tag bigint, bucket bigint")


class Marks(NamedTuple):
    """The `duplicates` and `shared_reviews` tables."""

    duplicates: DataFrame
    shared: DataFrame


def find_duplicates(reviews: DataFrame, settings: DedupSettings | None = None) -> Marks:
    """Return the copies, each with its earliest match, and the further rows of shared reviews."""
    chosen, spark = settings or DedupSettings(), reviews.sparkSession
    partitions = partition_count(spark)
    filed = reviews.select(
        "key",
        "signature",
        (F.col("words") < chosen.short_words).alias("is_short"),
        F.xxhash64("text_hash", "review_id").alias("by_review"),
        F.xxhash64("text_hash", F.coalesce("customer_id", "review_id")).alias("by_customer"),
    )
    entries = to_blocks(filed, lambda batch: _file_in_buckets(batch, partitions))
    suspects = to_frame(spark, gather(entries, partitions).map(_suspects), _SUSPECTS)
    suspects = suspects.distinct().cache()
    count = suspects.count()
    texts = reviews.select(
        F.col("key").bitwiseAND(int(_LOW_BITS)).alias("tag"),
        *("key", "review_id", "product_id", "parent_id", "category", "customer_id"),
        *("review_date", "words", "text_hash", F.coalesce("body", "title").alias("text")),
    ).join(F.broadcast(suspects) if count < _BROADCAST_ROWS else suspects, "tag")
    members = gather(to_blocks(texts, lambda batch: _by_bucket(batch, partitions)), partitions)
    compared = members.flatMap(lambda blocks: compare_buckets(blocks, chosen))
    matches = to_frame(spark, compared, MATCHES).cache()

    order = F.struct(
        F.isnull("original_date"), "original_date", "duplicate_of", "kind", "similarity"
    )
    earliest = matches.where(F.col("kind").isNotNull()).groupBy(*MATCHES.columns[:3])
    duplicates = earliest.agg(F.min(order).alias("match")).select("*", "match.*")
    shared = matches.where(F.col("kind").isNull()).select(*SHARED_REVIEWS.columns).distinct()
    return Marks(duplicates.select(*DUPLICATES.columns), shared)


def counted_reviews(reviews: DataFrame, duplicates: DataFrame, shared: DataFrame) -> DataFrame:
    """Return each review once for each parent, without the duplicates.

    `counts_for_category` is true on one row of a review that several parents share.
    """
    return (
        reviews.join(duplicates.select("key"), "key", "anti")
        .join(shared.select("key", "counts_for_parent"), "key", "left")
        .where(F.coalesce("counts_for_parent", F.lit(True)))
        .withColumn("counts_for_category", F.isnull("counts_for_parent"))
        .drop("counts_for_parent")
    )


def read_counted(step: Step) -> DataFrame:
    """Return `counted_reviews` of the published tables."""
    sizes = (step.warehouse.last_run("dedup") or {})["rows"]

    def marks(table: Table) -> DataFrame:
        rows = step.read(table)
        return F.broadcast(rows) if sizes[table.name] < _BROADCAST_ROWS else rows

    return counted_reviews(step.read(REVIEWS), marks(DUPLICATES), marks(SHARED_REVIEWS))


def run(step: Step) -> str:
    step.doing("comparing signatures")
    marks = find_duplicates(step.read(REVIEWS), step.settings.dedup)
    duplicates, shared = step.write({DUPLICATES: marks.duplicates, SHARED_REVIEWS: marks.shared})
    return f"{duplicates:,} duplicates set aside; {shared:,} rows show another product's review"


def _file_in_buckets(batch: pa.RecordBatch, partitions: int) -> Iterator[tuple[int, list]]:
    """Yield for each partition its entries of each band, as band value << 32 | tag."""
    tags = batch["key"].to_numpy().view(np.uint64) & _LOW_BITS
    is_short = batch["is_short"].to_numpy(zero_copy_only=False)
    values = unpack(batch["signature"], np.uint32)[0].reshape(-1, BANDS)[~is_short]
    bands = [*(values.T.astype(np.uint64, order="C") << _HALF | tags[~is_short])]
    for name in ("by_review", "by_customer"):
        bands.append((batch[name].to_numpy().view(np.uint64) << _HALF | tags)[is_short])
    bounds = np.array(
        [(part << 32) // partitions << 32 for part in range(1, partitions)], np.uint64
    )
    parts = [np.split(band, np.searchsorted(band, bounds)) for band in map(np.sort, bands)]
    return enumerate(map(list, zip(*parts, strict=True)))


def _suspects(blocks: list[list[np.ndarray]]) -> pa.Table:
    """Name each bucket by its members, so that one found in many bands is compared once."""
    tables = []
    for band in zip(*blocks, strict=True):
        entries = np.sort(np.concatenate(band))
        values = entries >> _HALF
        follows = np.append(False, values[1:] == values[:-1])[: len(values)]
        has_company = follows | np.roll(follows, -1)
        tags, starts = entries[has_company] & _LOW_BITS, np.flatnonzero(~follows[has_company])
        spread = (tags * GOLDEN ^ (tags * GOLDEN >> _HALF)) * GOLDEN
        buckets = np.repeat(np.add.reduceat(spread, starts), np.diff(starts, append=len(tags)))
        tables.append(pa.table({"tag": tags.view(np.int64), "bucket": buckets.view(np.int64)}))
    return pa.concat_tables(tables).group_by(_SUSPECTS.columns, use_threads=False).aggregate([])


def _by_bucket(batch: pa.RecordBatch, partitions: int) -> Iterator[tuple[int, pa.RecordBatch]]:
    targets = (batch["bucket"].to_numpy() >> 32) % partitions
    return ((partition, batch.take(rows)) for partition, rows in groups(targets))
