"""Stores the reviews of new files: one copy of each key, and every other row with its reason.

Files are read twice. The survey changes nothing, so a file that is refused leaves no trace, and
the text is never shuffled to find repeats.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession

from prefspark.arrays import HashIndex
from prefspark.blocks import from_rows, gather, partition_count, to_blocks, to_frame, union
from prefspark.demo import is_demo
from prefspark.errors import UserError
from prefspark.sources.erased import Erased
from prefspark.sources.identity import with_signatures
from prefspark.sources.loads import Load
from prefspark.sources.raw import rejects_table
from prefspark.sources.rows import Rows
from prefspark.stages.accounts import Row, account, category_spellings, identity, summary
from prefspark.stages.products import store_products
from prefspark.stages.removals import erase, withdraw
from prefspark.stages.side_files import embedded_catalogues, read_side_files
from prefspark.stages.survey import COPY, STORED, Survey, assign_tasks, survey
from prefspark.step import Step
from prefspark.tables import (
    CATALOGUE,
    ERASED,
    EVENTS,
    REJECTS,
    REPEATS,
    REVIEWS,
    SOURCES,
    SURVEY,
    Table,
)
from prefspark.warehouse import Amendment, Removal

_SMALL_KEYS, _HELD_BATCHES = -(2**63) + 2**64 // 16, 256
_TABLES = REVIEWS, REJECTS, REPEATS, CATALOGUE, EVENTS, SURVEY, ERASED
_WINNER, _REPEAT, _ECHO = range(3)


@dataclass
class Ingested:
    """The rows to add, and the stored reviews that a better copy replaces."""

    reviews: DataFrame
    rejects: DataFrame
    repeats: DataFrame
    sources: list[Row]
    outdone: Removal | None = None


def ingest(
    spark: SparkSession,
    loads: Sequence[Load],
    stored: DataFrame | None = None,
    known: Sequence[Row] = (),
    erased: Erased | None = None,
) -> Ingested:
    """Read loads beside the `stored` reviews, which came from the `known` sources."""
    found = survey(spark, loads, stored, list(map(identity, known)), erased)
    sources = account(found, loads, known)
    spellings, numbers = category_spellings(sources), range(len(found.pieces))
    rejecting = [number for number in numbers if found.tallies[number].rejected]
    repeating = [number for number in numbers if found.repeats_by_piece[number]]
    new = Ingested(
        _read(spark, found, numbers, REVIEWS, lambda rows, kinds: _winners(rows, kinds, spellings)),
        _read(spark, found, rejecting, REJECTS, lambda rows, _: rejects_table(rows.rejects)),
        _read(spark, found, repeating, REPEATS, _repeats),
        sources,
    )
    if stored is not None and found.repeats_by_piece[STORED]:
        lost = found.losers.filter(lambda lost: lost[0] == STORED).map(lambda e: e[1]["key"].copy())
        keys = spark.sparkContext.broadcast(HashIndex(np.concatenate(lost.collect())))
        outdone = to_frame(to_blocks(stored, REPEATS.columns, keys), REPEATS)
        new.repeats = union(REPEATS, new.repeats, outdone)
        new.outdone = Removal(["key"], lambda rows: keys.value.holds(rows["key"].to_numpy()))
    return new


def run(step: Step) -> str:
    step.doing("checking the files")
    request, sources, removed = step.request, step.rows(SOURCES), ""
    spelt, loaded = category_spellings(sources), {load.identity for load in request.loads}
    has_reviews = any(load.plan.is_reviews for load in request.loads)
    leaving = {
        identity(row)
        for row in sources
        if identity(row) in loaded
        or row["source"] in request.unload
        or (has_reviews and is_demo(row["source"]))
    }
    if leaving:
        sources = withdraw(step, leaving, sources)
        removed = f"{len(leaving):,} source{'s' * (len(leaving) > 1)} unloaded"
    if request.erase:
        sources, count = erase(step, request.erase, sources)
        removed = f"{count:,} rows erased"
    known = len(sources)
    changes, sources = _additions(step, sources)
    step.write(changes | {SOURCES: from_rows(step.spark, sources, SOURCES)})
    for load in request.loads:
        if load.plan.source.stamp() != (load.size, load.modified):
            raise UserError(f"{load.plan.source.name}: changed while it was read. Run again.")
    spellings = category_spellings(sources)
    if any(spelt.get(name, chosen) != chosen for name, chosen in spellings.items()) or leaving:
        _respell(step, spellings)
    return summary(sources[known:], removed, *store_products(step))


def _additions(step: Step, sources: list[Row]) -> tuple[dict[Table, Any], list[Row]]:
    """Return what the request's loads add to each table, and the accounts after that."""
    added: dict[Table, list[DataFrame]] = {table: [] for table in _TABLES}
    spark, loads, outdone = step.spark, step.request.loads, None
    erased = Erased.of(step.rows(ERASED))
    if reviews := [load for load in loads if load.plan.is_reviews]:
        stored = step.read(REVIEWS) if sources else None
        new = ingest(spark, reviews, stored, sources, erased)
        added |= {REVIEWS: [new.reviews], REJECTS: [new.rejects], REPEATS: [new.repeats]}
        sources, outdone = new.sources, new.outdone
    if describing := [load for load in loads if load.plan.describes_products]:
        added[CATALOGUE].append(embedded_catalogues(spark, describing))
    if others := [load for load in loads if not load.plan.is_reviews]:
        frames, listed = read_side_files(spark, others, erased)
        for table, rows in frames.items():
            added[table].append(rows)
        sources = [*sources, *listed]
    changes = {
        table: Amendment(
            union(table, *frames) if frames else None, outdone if table is REVIEWS else None
        )
        for table, frames in added.items()
    }
    return changes, sources


def _respell(step: Step, spellings: dict[str, str]) -> None:
    """Give stored reviews the spelling of their category that now stands."""
    chosen = {name.casefold(): spelling for name, spelling in spellings.items()}
    names = to_blocks(step.read(REVIEWS), ["category"]).flatMap(lambda b: b[0].unique().to_pylist())
    changed = {n: chosen[n.casefold()] for n in set(names.collect())}
    if any(name != spelling for name, spelling in changed.items()):
        blocks = to_blocks(step.read(REVIEWS), REVIEWS.columns)
        step.write({REVIEWS: to_frame(blocks.map(lambda b: _spelt(pa.table(b), changed)), REVIEWS)})


def _read(
    spark: SparkSession,
    found: Survey,
    numbers: Sequence[int],
    table: Table,
    choose: Callable[[Rows, np.ndarray], pa.Table],
) -> DataFrame:
    """Read some pieces again. `choose` is given their rows, and the kind of each."""
    if not numbers:
        return from_rows(spark, [], table)
    context = spark.sparkContext
    tasks = min(partition_count(spark), len(numbers))
    assigned = assign_tasks([found.pieces[number] for number in numbers], tasks)
    task_of = dict(zip(numbers, assigned.tolist(), strict=True))
    pieces = context.broadcast(found.pieces)

    def read(losers: list[tuple[int, np.ndarray]]) -> Iterator[pa.Table]:
        for number, entries in itertools.groupby(sorted(losers, key=itemgetter(0)), itemgetter(0)):
            piece, repeats = pieces.value[number], np.concatenate([rows for _, rows in entries])
            for before, rows in piece.read():
                kinds = np.full(len(rows.reviews), _WINNER)
                own = repeats[(repeats["row"] >= before) & (repeats["row"] < before + len(kinds))]
                kinds[own["row"] - before] = np.where(own["is_echo"], _ECHO, _REPEAT)
                yield piece.load.label(choose(rows, kinds))

    every = context.parallelize([(number, np.empty(0, COPY)) for number in numbers], 1)
    lost = found.losers.filter(lambda lost: lost[0] in task_of)
    routed = every.union(lost).map(lambda entry: (task_of[entry[0]], entry))
    blocks = gather(routed, tasks).flatMap(read)
    return to_frame(blocks.mapPartitions(_sample_last) if table is REVIEWS else blocks, table)


def _sample_last(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Put the reviews with the smallest keys together, so that a sample skips most of a file."""
    held: list[pa.Table] = []
    for batch in batches:
        is_small = pc.less(batch["key"], _SMALL_KEYS)
        held.append(batch.filter(is_small))
        yield batch.filter(pc.invert(is_small))
        if len(held) == _HELD_BATCHES:
            yield from held
            held.clear()
    yield from held


def _winners(rows: Rows, kinds: np.ndarray, spellings: dict[str, str]) -> pa.Table:
    reviews = rows.reviews.filter(kinds == _WINNER) if kinds.any() else rows.reviews
    return with_signatures(_spelt(reviews, spellings))


def _repeats(rows: Rows, kinds: np.ndarray) -> pa.Table:
    """Keep each repeat whole, in case its better is unloaded, but its text only if that differs."""
    repeats, is_echo = rows.reviews.filter(kinds != _WINNER), kinds[kinds != _WINNER] == _ECHO
    for name in ("title", "body"):
        text = pc.if_else(is_echo, None, repeats[name])
        repeats = repeats.drop_columns(name).append_column(name, text)
    return repeats


def _spelt(reviews: pa.Table, spellings: dict[str, str]) -> pa.Table:
    coded = reviews["category"].combine_chunks().dictionary_encode()
    names = pa.array([spellings[name] for name in coded.dictionary.to_pylist()], pa.string())
    return reviews.drop_columns("category").append_column("category", names.take(coded.indices))
