"""Taking reviews out of the warehouse: those of a source, or those of a customer."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from prefspark.blocks import from_rows, to_blocks, to_frame
from prefspark.errors import UserError
from prefspark.sources.erased import ERASED_REASON, Erased, customer_hashes
from prefspark.sources.identity import with_signatures
from prefspark.stages.accounts import Row, identity
from prefspark.step import Step
from prefspark.tables import CATALOGUE, ERASED, EVENTS, REJECTS, REPEATS, REVIEWS, SURVEY
from prefspark.warehouse import Amendment, Removal

_LOAD, _KEY = ["source", "source_version"], ["key", "key_check"]


def withdraw(step: Step, loads: Collection[tuple[str, int]], sources: Sequence[Row]) -> list[Row]:
    """Remove what some loads brought. Where another holds a review too, its copy is stored."""
    labels = [f"{source} {version}" for source, version in loads]

    def is_theirs(rows: pa.RecordBatch) -> pa.Array:
        versions = rows["source_version"].cast(pa.string())
        return pc.is_in(
            pc.binary_join_element_wise(rows["source"], versions, " "), pa.array(labels)
        )

    removal, kept = Removal(_LOAD, is_theirs), [r for r in sources if identity(r) not in loads]
    changes: dict = dict.fromkeys(
        (REVIEWS, REPEATS, REJECTS, CATALOGUE, EVENTS, SURVEY), Amendment(None, removal)
    )
    if any(row["repeated"] for row in kept):
        copies = _copies_without(step.read(REVIEWS), step.read(REPEATS), labels).cache()
        promoted = copies.where("is_promoted")
        signed = to_blocks(promoted, REPEATS.columns).map(lambda b: with_signatures(pa.table(b)))
        changes[REVIEWS] = Amendment(to_frame(signed, REVIEWS), removal)
        changes[REPEATS] = copies.where("NOT is_promoted")
        moved = {(r[0], r[1]): r[2] for r in promoted.groupBy(*_LOAD).count().collect()}
        kept = [_moved(row, moved.get(identity(row), 0), "repeated", "stored") for row in kept]
    step.write(changes)
    return kept


def erase(step: Step, customers: Sequence[str], sources: Sequence[Row]) -> tuple[list[Row], int]:
    """Turn the customers' rows into rejects without text, and record hashes that keep them out."""
    hashes, held = customer_hashes(customers), step.rows(ERASED)
    columns = ["customer_id", "key", "review_date", *_LOAD]

    def find(erased: Erased) -> list[list[Row]]:
        blocks = (to_blocks(step.read(table), columns) for table in (REVIEWS, REPEATS))
        return [
            b.flatMap(lambda r: r.filter(erased.holds(r)).to_pylist()).collect() for b in blocks
        ]

    keys = {row["key"] for rows in find(Erased(hashes, hashes[:0])) for row in rows}
    erased = Erased(hashes, np.array(sorted(keys), np.int64))
    stored, repeated = find(erased)

    def is_named(rows: pa.RecordBatch) -> list[bool]:
        return list(map(erased.names, rows["raw"].to_pylist(), rows["customer_id"].to_pylist()))

    rejects = to_blocks(step.read(REJECTS), REJECTS.columns)
    rejected = rejects.flatMap(lambda rows: rows.filter(is_named(rows)).to_pylist()).collect()
    logged = to_blocks(step.read(EVENTS), ["customer_id", *_LOAD])
    events = logged.flatMap(lambda rows: rows.filter(erased.holds(rows)).to_pylist()).collect()
    found = (*stored, *repeated, *rejected, *events)
    seen = {*customer_hashes([row["customer_id"] for row in found]), *(r["hash"] for r in held)}
    for customer, hashed in zip(customers, hashes, strict=True):
        if hashed not in seen and not any(customer in row["raw"] for row in rejected):
            raise UserError(f"No row is of the customer {customer!r}, so nothing was erased.")

    blanks = [
        {name: row[name] for name in _LOAD} | {"raw": "", "reason": ERASED_REASON} for row in found
    ]
    marks = {("customer", int(h)) for h in hashes} | {("review", key) for key in keys}
    marks |= {(row["kind"], row["hash"]) for row in held}
    removal = Removal(["customer_id", "key"], erased.holds)
    step.write(
        {
            REVIEWS: Amendment(None, removal),
            REPEATS: Amendment(None, removal),
            EVENTS: Amendment(None, Removal(["customer_id"], erased.holds)),
            REJECTS: Amendment(
                from_rows(step.spark, blanks, REJECTS), Removal(["raw", "customer_id"], is_named)
            ),
            ERASED: from_rows(
                step.spark, [{"kind": k, "hash": h} for k, h in sorted(marks)], ERASED
            ),
        }
    )
    for column, rows in (("stored", stored + events), ("repeated", repeated)):
        counts = Counter(map(identity, rows))
        sources = [_moved(row, counts[identity(row)], column, "rejected") for row in sources]
    undated = Counter(identity(row) for row in (*stored, *repeated) if not row["review_date"])
    return [row | {"undated": row["undated"] - undated[identity(row)]} for row in sources], len(
        found
    )


def _moved(source: Row, count: int, taken_from: str, added_to: str) -> Row:
    return source | {taken_from: source[taken_from] - count, added_to: source[added_to] + count}


def _copies_without(reviews: DataFrame, repeats: DataFrame, labels: list[str]) -> DataFrame:
    """Return the repeats that stay, with the best copy of each key that has lost its own marked."""
    is_leaving = F.concat_ws(" ", *_LOAD).isin(labels)
    leaving = reviews.where(is_leaving).select(*REPEATS.columns, F.lit(True).alias("was_stored"))
    copies = leaving.unionByName(repeats.withColumn("was_stored", F.lit(False)))
    # A repeat holds no text where a better copy has the same, and that one may be leaving.
    alike, same_key = Window.partitionBy(*_KEY, "content"), Window.partitionBy(*_KEY)
    filled = copies.withColumns(
        {
            **{name: F.max(name).over(alike) for name in ("title", "body")},
            "is_orphan": F.max("was_stored").over(same_key),
        }
    )
    votes = F.greatest("total_votes", "helpful_votes")
    best_first = same_key.orderBy(
        F.desc_nulls_last("review_date"), votes.desc_nulls_last(), "content", *_LOAD
    )
    is_best = F.row_number().over(best_first) == 1
    return filled.where(~is_leaving).withColumn("is_promoted", F.col("is_orphan") & is_best)
