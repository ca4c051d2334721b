"""The last step of DMRDF: which members of a bucket copy an earlier one, or are the same review."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark.arrays import expand, groups
from prefspark.blocks import group_by
from prefspark.config import DedupSettings
from prefspark.tables import DUPLICATES, SHARED_REVIEWS, Table
from prefspark.text.buffers import hash_rows
from prefspark.text.signatures import similarities
from prefspark.text.tokens import tokenize

EARLIEST_MEMBERS = 8
_TEXT_BYTES_A_SHARD = 16 << 20
_KEY = ["key", "review_id", "product_id"]
MEMBER_COLUMNS = [*_KEY, "parent_id", "category", "customer_id", "review_date", "words"]
MEMBER_COLUMNS += ["text_hash", "title", "body"]

# A row with a `kind` is a duplicate. One without is a further row of a shared review.
_MATCHES = Table(
    "matches",
    """key bigint, review_id string, product_id string, original_date date, duplicate_of string,
    kind string, similarity double, counts_for_parent boolean""",
)


def compare_buckets(blocks: list[pa.RecordBatch], settings: DedupSettings) -> Iterator[pa.Table]:
    """Compare a few buckets at a time, which bounds the memory that their words take."""
    members = pa.Table.from_batches(blocks)
    shards = members.nbytes // _TEXT_BYTES_A_SHARD + 1
    wide = pa.schema(
        f.with_type(pa.large_string()) if f.name == "body" else f for f in members.schema
    )
    members = members.cast(wide).combine_chunks()
    for _, rows in groups((members["bucket"].to_numpy() >> 8) % shards):
        order = [
            (name, "ascending") for name in ("bucket", "review_date", "review_id", "product_id")
        ]
        ordered = members.take(rows).sort_by(order).combine_chunks().to_batches()[0]
        yield from _compare(ordered, settings)


def earliest_matches(matches: pa.Table) -> pa.Table:
    """Return one row for each duplicate, with the earliest of the reviews that it matches."""
    order = [(name, "ascending") for name in ("original_date", "duplicate_of", "similarity")]
    ordered = matches.filter(matches["kind"].is_valid()).sort_by(order)
    return group_by(ordered, _KEY, **{name: (name, "first") for name in DUPLICATES.columns[2:5]})


def further_rows(matches: pa.Table) -> pa.Table:
    """Return the rows of shared reviews, each once."""
    return group_by(matches.filter(matches["kind"].is_null()), SHARED_REVIEWS.columns)


def _compare(members: pa.RecordBatch, settings: DedupSettings) -> Iterator[pa.Table]:
    """Compare the members of buckets, which come in the order (bucket, date, key)."""
    bucket, text_hash = members["bucket"].to_numpy(), members["text_hash"].to_numpy()
    review = bucket ^ text_hash ^ hash_rows(members["review_id"]).view(np.int64)
    keys = members.select(_KEY)

    def is_first(*columns: str) -> np.ndarray:
        scope = hash_rows(*(members[column] for column in columns)).view(np.int64) if columns else 0
        first = np.zeros(len(review), bool)
        first[np.unique(review + scope, return_index=True)[1]] = True
        return first

    further = ~is_first("category")
    shared = {"counts_for_parent": is_first("category", "parent_id")[further]}
    yield _as_matches(keys.filter(further), shared)

    _, firsts, same_review = np.unique(review, return_index=True, return_inverse=True)
    anchors = np.sort(firsts)
    start = np.searchsorted(bucket[anchors], bucket)
    earlier = np.minimum(np.searchsorted(anchors, firsts[same_review]) - start, EARLIEST_MEMBERS)
    copy, entries = expand(start, earlier)
    original = anchors[entries]

    is_exact = text_hash[copy] == text_hash[original]
    is_short = members["words"].to_numpy() < settings.short_words
    similarity = np.ones(len(copy))
    similarity[~is_exact] = similarities(
        tokenize(pc.coalesce(members["body"], members["title"])),
        copy[~is_exact],
        original[~is_exact],
    )
    customers = members["customer_id"]
    same_customer = pc.equal(customers.take(copy), customers.take(original)).fill_null(False)
    is_match = np.where(
        is_short[copy] | is_short[original],
        is_exact & same_customer.to_numpy(zero_copy_only=False),
        similarity >= settings.similarity,
    )
    best = np.flatnonzero(is_match)[np.unique(copy[is_match], return_index=True)[1]]
    yield _as_matches(
        keys.take(copy[best]),
        {
            "original_date": members["review_date"].take(original[best]),
            "duplicate_of": members["review_id"].take(original[best]),
            "kind": np.where(is_exact[best], "exact", "near"),
            "similarity": similarity[best],
        },
    )


def _as_matches(keys: pa.RecordBatch, columns: dict[str, object]) -> pa.Table:
    blank = {field.name: pa.nulls(len(keys), field.type) for field in _MATCHES.arrow}
    return pa.table(blank | {name: keys[name] for name in keys.column_names} | columns)
