"""Unnatural reviewing. Each signal is common among real owners, so a flag takes two of them."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.arrays import HashIndex
from prefspark.blocks import gather, partition_count, route, to_blocks, to_frame
from prefspark.models.trends import find_bursts
from prefspark.tables import FLAGS
from prefspark.text.buffers import hash_rows

SIGNALS = (
    "text repeated across products",
    "many reviews by one customer in a day",
    "part of a burst of reviews",
    "unverified one or five stars",
)
_REPEATED, _BUSY_DAY, _BURST, _EXTREME = (1 << bit for bit in range(len(SIGNALS)))
MANY_IN_A_DAY = 5
_COLUMNS = [
    "key",
    "review_id",
    "parent_id",
    "customer_id",
    "rating",
    "review_date",
    "verified",
    "incentivized",
]
_ROW = np.dtype(
    [
        *((name, "<u8") for name in ("key", "review", "parent", "customer")),
        ("day", "<i4"),
        ("signals", "u1"),
    ]
)


def find_flags(reviews: DataFrame, duplicates: DataFrame) -> DataFrame:
    """Return the `flags` table. Only hashes are shuffled: once by customer, and once by product."""
    context, partitions = reviews.sparkSession.sparkContext, partition_count(reviews.sparkSession)
    repeated = context.broadcast(_repeated_across_products(reviews, duplicates))

    def by(blocks: RDD, field: str) -> RDD:
        routed = blocks.flatMap(lambda rows: route(rows, rows[field], partitions))
        return gather(routed, partitions).map(np.concatenate)

    rows = to_blocks(reviews, _COLUMNS).map(lambda batch: _own_signals(batch, repeated.value))
    signalled = by(by(rows, "customer").map(_busy_days), "parent").map(_bursts)
    listed = signalled.map(lambda rows: rows[np.bitwise_count(rows["signals"]) > 1]).collect()
    flagged = np.concatenate([np.empty(0, _ROW), *listed])
    keys = context.broadcast(HashIndex(flagged["key"].astype(np.int64)))
    signals = context.broadcast(flagged["signals"])
    reasons = [
        [s for bit, s in enumerate(SIGNALS) if code >> bit & 1] for code in range(1 << len(SIGNALS))
    ]

    def explain(batch: pa.RecordBatch) -> pa.RecordBatch:
        own, entries = keys.value.find(batch["key"].to_numpy())
        return batch.take(own).append_column(
            "reasons", pa.array(reasons).take(signals.value[entries])
        )

    columns = [name for name in FLAGS.columns if name != "reasons"]
    return to_frame(to_blocks(reviews, columns, keys).map(explain), FLAGS)


def flagged_keys(flags: DataFrame) -> HashIndex:
    """Return the keys of the flagged reviews."""
    keys = to_blocks(flags, ["key"]).map(lambda block: block[0].to_numpy()).collect()
    return HashIndex(np.concatenate([np.empty(0, np.int64), *keys]))


def _repeated_across_products(reviews: DataFrame, duplicates: DataFrame) -> HashIndex:
    """Return the keys of copies and their original, where these stand under several parents."""
    blocks = to_blocks(duplicates, ["key", "duplicate_of"])
    pairs = blocks.map(lambda b: np.column_stack([b[0].to_numpy(), hash_rows(b[1]).view(np.int64)]))
    copies, originals = np.concatenate([np.empty((0, 2), np.int64), *pairs.collect()]).T
    known = blocks.context.broadcast(
        (HashIndex(copies), HashIndex(np.unique(originals)), originals)
    )

    def members(batch: pa.RecordBatch) -> Iterator[np.ndarray]:
        of_copies, of_originals, origins = known.value
        keys = batch["key"].to_numpy()
        ids, parents = (
            hash_rows(batch[name]).view(np.int64) for name in ("review_id", "parent_id")
        )
        (rows, entries), first = of_copies.find(keys), np.flatnonzero(of_originals.holds(ids))
        for own, group, is_copy in ((rows, origins[entries], 1), (first, ids[first], 0)):
            yield np.column_stack([keys[own], group, parents[own], np.full(len(own), is_copy)])

    found = (
        to_blocks(reviews, ["key", "review_id", "parent_id"]).flatMap(members).collect()
        if len(copies)
        else []
    )
    keys, group, parent, is_copy = np.concatenate([np.empty((0, 4), np.int64), *found]).T
    place = group * 31 + parent  # variants share reviews, so the original may have several parents
    is_elsewhere = (is_copy == 1) & ~np.isin(place, place[is_copy == 0])
    return HashIndex(keys[np.isin(group, group[is_elsewhere])])


def _own_signals(batch: pa.RecordBatch, repeated: HashIndex) -> np.ndarray:
    rows, keys = np.empty(len(batch), _ROW), batch["key"].to_numpy()
    rows["key"], rows["review"] = keys.view(np.uint64), hash_rows(batch["review_id"])
    rows["parent"] = hash_rows(batch["parent_id"])
    rows["customer"] = hash_rows(pc.coalesce(batch["customer_id"], batch["review_id"]))
    rows["day"] = batch["review_date"].cast(pa.int32()).fill_null(0).to_numpy()
    is_bought = pc.or_(batch["verified"].fill_null(True), batch["incentivized"].fill_null(False))
    is_extreme = pc.and_not(pc.is_in(batch["rating"], pa.array([1.0, 5.0])), is_bought)
    rows["signals"] = repeated.holds(keys) * _REPEATED + is_extreme.to_numpy(False) * _EXTREME
    return rows


def _busy_days(rows: np.ndarray) -> np.ndarray:
    sitting = rows["customer"] + rows["day"].astype(np.uint64)
    ordered = np.sort(sitting)
    crowded = ordered[MANY_IN_A_DAY - 1 :][
        ordered[MANY_IN_A_DAY - 1 :] == ordered[: 1 - MANY_IN_A_DAY]
    ]
    likely = np.flatnonzero(HashIndex(crowded).holds(sitting) & (rows["day"] > 0))
    # A review that variants share is written once.
    once = likely[np.unique(rows["review"][likely] ^ sitting[likely], return_index=True)[1]]
    sittings, counts = np.unique(sitting[once], return_counts=True)
    rows["signals"][likely[np.isin(sitting[likely], sittings[counts >= MANY_IN_A_DAY])]] |= (
        _BUSY_DAY
    )
    return rows


def _bursts(rows: np.ndarray) -> np.ndarray:
    dated = np.flatnonzero(rows["day"] > 0)
    _, once, same = np.unique(
        rows["parent"][dated] + rows["review"][dated], return_index=True, return_inverse=True
    )
    own = rows[dated[once]]
    is_burst = find_bursts((own["parent"] >> 21).astype(np.int64), own["day"].astype(np.int64))
    rows["signals"][dated[is_burst[same]]] |= _BURST
    return rows
