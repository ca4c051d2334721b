"""The first reading of new files. It finds what would refuse them, and the repeats, by key."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import RDD, AccumulatorParam
from pyspark.sql import DataFrame, SparkSession

from prefspark.arrays import HashIndex, groups
from prefspark.blocks import gather, partition_count, route, to_blocks
from prefspark.errors import UserError
from prefspark.sources.erased import Erased
from prefspark.sources.identity import Identifier
from prefspark.sources.loads import Load
from prefspark.sources.raw import Span
from prefspark.sources.rows import Rows, Tally, faults, read_rows

SPAN_BYTES = 32 << 20
_HELD_KEYS = 4_000_000  # of a load this small, the driver holds the keys to look stored ones up
STORED = -1  # the piece of a review that the warehouse already holds

# Of the copies of a key, the first in the order of these fields is stored.
_RANKED = ["key", "key_check", "age", "lack_of_votes", "content", "load", "piece", "row"]
COPY = np.dtype(
    [(name, np.int64 if "key" in name or name == "content" else np.int32) for name in _RANKED]
    + [("is_echo", bool)]  # of a better copy, with the same content
)


class Piece(NamedTuple):
    """A file, or a span of it: what one task reads from start to end."""

    load: Load
    span: Span
    erased: Erased

    @property
    def size(self) -> int:
        return min(self.span[1], self.load.size) - self.span[0] if self.span else self.load.size

    def read(self) -> Iterator[tuple[int, Rows]]:
        """Yield the rows with their ids, and the number of usable rows before them."""
        identifier, before = Identifier(self.span[0] if self.span else 0), 0
        for rows in read_rows(self.load.plan, self.span):
            rows.reviews = identifier.identify(rows.reviews)
            rows = self.erased.screen(rows)
            yield before, rows
            before += len(rows.reviews)


@dataclass
class Survey:
    """`losers` holds (piece, copies) for the copies that are not to be stored."""

    pieces: list[Piece]
    tallies: list[Tally]
    losers: RDD
    repeats_by_piece: Counter[int]
    repeats_by_load: Counter[tuple[str, int]]

    def tally_by_load(self) -> dict[tuple[str, int], Tally]:
        """Return the tally of each whole file."""
        totals: dict[tuple[str, int], Tally] = {}
        for piece, tally in zip(self.pieces, self.tallies, strict=True):
            totals[piece.load.identity] = totals.get(piece.load.identity, Tally()) + tally
        return totals


class _ByPiece(AccumulatorParam):
    """Keyed by piece, so that a task that runs twice counts once."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, value1: dict[int, Any], value2: dict[int, Any]) -> dict[int, Any]:
        value1.update(value2)
        return value1


def assign_tasks(pieces: Sequence[Piece], tasks: int) -> np.ndarray:
    """Return each piece's task, so that the tasks have about as much to read."""
    assigned, work = np.zeros(len(pieces), int), np.zeros(tasks)
    for number in sorted(range(len(pieces)), key=lambda number: -pieces[number].size):
        assigned[number] = work.argmin()
        work[assigned[number]] += pieces[number].size
    return assigned


def survey(
    spark: SparkSession,
    loads: Sequence[Load],
    stored: DataFrame | None = None,
    stored_loads: Sequence[tuple[str, int]] = (),
    erased: Erased | None = None,
) -> Survey:
    """Read the loads, refuse any that is unfit, and choose the copy of each key to store."""
    context, partitions = spark.sparkContext, partition_count(spark)
    screen = erased or Erased.of()
    pieces = [Piece(load, span, screen) for load in loads for span in load.plan.spans(SPAN_BYTES)]
    identities = sorted({*stored_loads, *(load.identity for load in loads)})
    ranks = {identity: rank for rank, identity in enumerate(identities)}
    outcomes = context.accumulator({}, _ByPiece())

    def read(task: list[tuple[int, Piece]]) -> Iterator[tuple[int, np.ndarray]]:
        copies = [np.empty(0, COPY)]
        for number, piece in task:
            tally = Tally()
            try:
                for before, rows in piece.read():
                    tally += rows.tally
                    copies.append(_copies(rows.reviews, ranks[piece.load.identity], number, before))
                outcomes.add({number: tally})
            except UserError as error:
                outcomes.add({number: error})
        return _by_key(np.concatenate(copies), partitions)

    def read_stored(batch: pa.RecordBatch) -> Iterator[tuple[int, np.ndarray]]:
        loaded = zip(batch["source"].to_pylist(), batch["source_version"].to_pylist(), strict=True)
        return _by_key(_copies(batch, [ranks[load] for load in loaded], STORED, 0), partitions)

    tasks = [
        [(number, pieces[number]) for number in numbers.tolist()]
        for _, numbers in groups(assign_tasks(pieces, partitions))
    ]
    copies = context.parallelize(tasks, len(tasks)).flatMap(read)
    if stored is not None:
        ranked = "key key_check review_date total_votes helpful_votes content source source_version"
        keys = None
        if copies.cache().map(lambda entry: len(entry[1])).sum() <= _HELD_KEYS:
            new = copies.map(lambda entry: entry[1]["key"].copy()).collect()
            keys = context.broadcast(HashIndex(np.concatenate([np.empty(0, np.int64), *new])))
        copies = copies.union(to_blocks(stored, ranked.split(), keys).flatMap(read_stored))
    losers = gather(copies, partitions).flatMap(_losers).cache()
    counted = losers.map(lambda lost: (lost[0], Counter(lost[1]["load"].tolist()))).collect()

    results = [outcomes.value[number] for number in range(len(pieces))]
    if error := next((result for result in results if isinstance(result, UserError)), None):
        raise error
    found = Survey(pieces, results, losers, Counter(), Counter())
    for number, counts in counted:
        found.repeats_by_piece[number] += counts.total()
        found.repeats_by_load.update({identities[rank]: count for rank, count in counts.items()})
    tallies = found.tally_by_load()
    for load in loads:
        for fault in itertools.islice(faults(load.plan, tallies[load.identity]), 1):
            raise UserError(f"{load.plan.source.name}: {fault}")
    return found


def _copies(reviews: pa.Table | pa.RecordBatch, load: Any, piece: int, before: int) -> np.ndarray:
    copies = np.zeros(len(reviews), COPY)
    for name in ("key", "key_check", "content"):
        copies[name] = reviews[name].to_numpy()
    votes = (reviews[name].fill_null(-1).to_numpy() for name in ("total_votes", "helpful_votes"))
    copies["age"] = -reviews["review_date"].cast(pa.int32()).fill_null(0).to_numpy()
    copies["lack_of_votes"] = -np.maximum(*votes)
    copies["load"], copies["piece"], copies["row"] = load, piece, before + np.arange(len(reviews))
    return copies


def _by_key(copies: np.ndarray, partitions: int) -> Iterator[tuple[int, np.ndarray]]:
    return route(copies, copies["key"], partitions)


def _losers(blocks: list[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    copies = np.concatenate(blocks)
    keys = np.sort(copies["key"])
    repeated = np.append(keys[1:][keys[1:] == keys[:-1]], np.iinfo(np.int64).max)
    copies = copies[repeated[np.searchsorted(repeated, copies["key"])] == copies["key"]]
    copies = copies[np.lexsort([copies[name] for name in reversed(_RANKED)])]
    key = copies[["key", "key_check"]]
    copies["is_echo"][1:] = copies["content"][1:] == copies["content"][:-1]
    lost = copies[1:][key[1:] == key[:-1]]
    return ((piece, lost[rows]) for piece, rows in groups(lost["piece"]))
