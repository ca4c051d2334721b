"""Stores the reviews of new files: one copy of each key, and every other row with its reason.

Files are read twice. The survey changes nothing, so a file that is refused leaves no trace, and
the text is never shuffled to find repeats.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from prefspark.blocks import from_rows, gather, partition_count, to_frame, union
from prefspark.demo import is_demo
from prefspark.errors import UserError
from prefspark.sources.identity import with_signatures
from prefspark.sources.loads import Load
from prefspark.sources.raw import rejects_table
from prefspark.sources.rows import Rows
from prefspark.stages.accounts import Row, account, identity, summary
from prefspark.stages.catalogue import embedded_catalogues, read_catalogues
from prefspark.stages.products import store_products
from prefspark.stages.survey import STORED, Survey, assign_tasks, survey
from prefspark.step import Step
from prefspark.tables import CATALOGUE, REJECTS, REPEATS, REVIEWS, SOURCES, Table

_SMALL_KEYS, _HELD_BATCHES = -(2**63) + 2**64 // 16, 256
_KEYS = Table("keys", "key bigint, key_check bigint")


@dataclass
class Ingested:
    """The rows to add. `stored` is set where the reviews that were held have to change too."""

    reviews: DataFrame
    rejects: DataFrame
    repeats: DataFrame
    sources: list[Row]
    stored: DataFrame | None


def ingest(
    spark: SparkSession,
    loads: Sequence[Load],
    stored: DataFrame | None = None,
    known: Sequence[Row] = (),
) -> Ingested:
    """Read loads beside the `stored` reviews, which came from the `known` sources."""
    found = survey(spark, loads, stored, list(map(identity, known)))
    sources = account(found, loads, known)
    spellings = _spellings(name for row in sources for name in row["categories"])
    numbers = range(len(found.pieces))
    rejecting = [number for number in numbers if found.tallies[number].reasons]
    repeating = [number for number in numbers if found.repeats_by_piece[number]]
    new = Ingested(
        _read(spark, found, numbers, REVIEWS, lambda rows, lost: _winners(rows, lost, spellings)),
        _read(spark, found, rejecting, REJECTS, lambda rows, _: rejects_table(rows.rejects)),
        _read(spark, found, repeating, REPEATS, lambda rows, lost: rows.reviews.filter(lost)),
        sources,
        None,
    )
    if stored is not None and found.repeats_by_piece[STORED]:
        lost = found.losers.filter(lambda lost: lost[0] == STORED).values()
        keys = to_frame(lost.map(lambda c: pa.table({k: c[k] for k in _KEYS.columns})), _KEYS)
        outdone = stored.select(*_KEYS.columns, *REPEATS.columns).join(keys, _KEYS.columns, "semi")
        new.repeats = new.repeats.unionByName(outdone.select(*REPEATS.columns))
        stored = new.stored = stored.join(F.broadcast(keys), _KEYS.columns, "anti")
    earlier = _spellings(name for row in known for name in row["categories"])
    if stored is not None and any(spellings[name] != chosen for name, chosen in earlier.items()):
        respelled = F.create_map(*(F.lit(name) for pair in spellings.items() for name in pair))
        new.stored = stored.withColumn("category", respelled[F.col("category")])
    return new


def run(step: Step) -> str:
    step.doing("checking the files")
    every = step.rows(SOURCES)
    replaced = {load.identity for load in step.loads} & set(map(identity, every))
    if not all(load.plan.is_catalogue for load in step.loads):
        replaced |= {identity(row) for row in every if is_demo(row["source"])}
    known = [row for row in every if identity(row) not in replaced]

    def kept(table: Table) -> DataFrame:
        return step.read(table).where(~_is_from(replaced)) if replaced else step.read(table)

    added = {} if every and not replaced else {CATALOGUE: from_rows(step.spark, [], CATALOGUE)}
    rewritten, sources = {}, known
    if loads := [load for load in step.loads if not load.plan.is_catalogue]:
        new = ingest(step.spark, loads, kept(REVIEWS) if every else None, known)
        added |= {REVIEWS: new.reviews, REJECTS: new.rejects, REPEATS: new.repeats}
        rewritten, sources = {} if new.stored is None else {REVIEWS: new.stored}, new.sources
    if loads := [load for load in step.loads if load.plan.describes_products]:
        added[CATALOGUE] = embedded_catalogues(step.spark, loads)
    if loads := [load for load in step.loads if load.plan.is_catalogue]:
        products, rejects, listed = read_catalogues(step.spark, loads)
        for table, rows in ((CATALOGUE, products), (REJECTS, rejects)):
            added[table] = union(table, added[table], rows) if table in added else rows
        sources = [*sources, *listed]
    rewritten = {table: kept(table) for table in added if replaced} | rewritten
    whole = {table: rows.unionByName(added[table]) for table, rows in rewritten.items()}
    accounts = {SOURCES: from_rows(step.spark, sources, SOURCES)}
    step.write(added | whole | accounts, append=added.keys() - whole.keys())
    for load in step.loads:
        if load.plan.source.stamp() != (load.size, load.modified):
            raise UserError(f"{load.plan.source.name}: changed while it was read. Run again.")
    return summary(sources[len(known) :], *store_products(step))


def _is_from(identities: set[tuple[str, int]]) -> Column:
    label = F.concat_ws(" ", "source", "source_version")
    return label.isin([f"{source} {version}" for source, version in identities])


def _spellings(names: Iterable[str]) -> dict[str, str]:
    """Choose one spelling for each category, whatever the order of loading: mixed case first."""
    ordered = sorted(set(names), key=lambda name: (name.islower() or name.isupper(), name))
    chosen = {name.casefold(): name for name in reversed(ordered)}
    return {name: chosen[name.casefold()] for name in ordered}


def _read(
    spark: SparkSession,
    found: Survey,
    numbers: Sequence[int],
    table: Table,
    choose: Callable[[Rows, np.ndarray], pa.Table],
) -> DataFrame:
    """Read some pieces again. `choose` is given their rows, and which of them are repeats."""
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
                chosen = choose(rows, np.isin(before + np.arange(len(rows.reviews)), repeats))
                yield piece.load.label(chosen)

    every = context.parallelize([(number, np.empty(0, np.int32)) for number in numbers], 1)
    lost = found.losers.filter(lambda lost: lost[0] in task_of).mapValues(lambda c: c["row"])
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


def _winners(rows: Rows, is_repeat: np.ndarray, spellings: dict[str, str]) -> pa.Table:
    reviews = rows.reviews.filter(~is_repeat) if is_repeat.any() else rows.reviews
    coded = reviews["category"].combine_chunks().dictionary_encode()
    names = pa.array([spellings[name] for name in coded.dictionary.to_pylist()], pa.string())
    reviews = reviews.drop_columns("category").append_column("category", names.take(coded.indices))
    return with_signatures(reviews)
