"""How the modelling stages spread their fits over the cluster, and gather what comes of them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame
from threadpoolctl import threadpool_limits

from prefspark.blocks import gather_categories, to_blocks, to_frame
from prefspark.models.metrics import Figure
from prefspark.tables import EVALUATIONS, MODELS, NOTES, Table

Row = dict[str, Any]


def task_count(tasks: RDD) -> int:
    """Return how many partitions fits are spread over. They are heavy even on a small input."""
    return max(tasks.getNumPartitions(), tasks.context.defaultParallelism)


def by_categories(*tables: RDD) -> RDD:
    """Return (category, its rows of each RDD of blocks), a few categories to a partition."""
    return gather_categories(*tables, partitions=max(map(task_count, tables)))


def whole(frame: DataFrame, table: Table) -> RDD:
    """Return every column of a table as blocks."""
    return to_blocks(frame, table.columns)


def rows_of(table: pa.Table | None, *order: str) -> list[Row]:
    """Return a category's rows in an order that does not depend on the partitions."""
    if table is None:
        return []
    ordered = table.sort_by([(name, "ascending") for name in order])
    return ordered.to_pylist(maps_as_pydicts="strict")


def run_each(tasks: RDD, work: Callable[..., Iterable[Any]]) -> RDD:
    """Return all that `work(key, task)` yields, each on one thread so that its sums repeat."""

    def run(partition: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
        with threadpool_limits(1):
            for key, task in partition:
                yield from work(key, task)

    return tasks.mapPartitions(run)


def fan_out(tasks: RDD, work: Callable[..., Iterable[Any]]) -> RDD:
    """Spread (key, task) pairs over the partitions, and run each."""
    return run_each(tasks.partitionBy(task_count(tasks)), work)


def fan_in(results: RDD, work: Callable[..., Iterable[Any]]) -> RDD:
    """Run `work(category, results)` on (category, (key, result)) pairs, in the order of keys."""
    grouped = results.groupByKey(task_count(results))
    return run_each(grouped.mapValues(lambda own: sorted(own, key=lambda entry: entry[0])), work)


class Findings:
    """What one stage has found in one category, as rows of its tables."""

    def __init__(self, stage: str, category: str) -> None:
        self._labels = {"stage": stage, "category": category}
        self._blocks: dict[str, list[pa.Table]] = defaultdict(list)

    def add(self, table: Table, rows: Iterable[Row]) -> None:
        labelled = [row | self._labels for row in rows]
        self._blocks[table.name].append(pa.Table.from_pylist(labelled, table.arrow))

    def add_columns(self, table: Table, count: int, **columns: Any) -> None:
        """Add rows from arrays and single values. NaN and a column not given are null."""

        def column(field: pa.Field) -> pa.Array:
            values = (columns | self._labels).get(field.name)
            if isinstance(values, str) or not hasattr(values, "__len__"):
                return pa.repeat(pa.scalar(values, field.type), count)
            return pa.array(values, field.type, from_pandas=True)

        self._blocks[table.name].append(pa.table([*map(column, table.arrow)], schema=table.arrow))

    def add_frame(self, table: Table, rows: pd.DataFrame) -> None:
        """Add rows from pandas, which holds counts with gaps as floats and dates as times."""
        arrays = {n: pa.array(rows[n], from_pandas=True) for n in table.columns if n in rows}
        typed = {name: own.cast(table.arrow.field(name).type) for name, own in arrays.items()}
        self.add_columns(table, len(rows), **typed)

    def figures(self, task: str, figures: Iterable[Figure]) -> None:
        self.add(EVALUATIONS, (figure._asdict() | {"task": task} for figure in figures))

    def model(self, name: str, data: Any) -> None:
        self.add(MODELS, [{"name": name, "data": json.dumps(data, allow_nan=False)}])

    def note(self, note: str) -> None:
        self.add(NOTES, [{"note": note}])

    def __iter__(self) -> Iterator[tuple[str, pa.Table]]:
        return ((name, pa.concat_tables(blocks)) for name, blocks in self._blocks.items())


def as_frames(findings: RDD, tables: Sequence[Table]) -> list[DataFrame]:
    """Return a DataFrame for each table, from an RDD of what `Findings` yield."""
    findings.persist(StorageLevel.MEMORY_AND_DISK)

    def frame(table: Table) -> DataFrame:
        return to_frame(findings.filter(lambda entry: entry[0] == table.name).values(), table)

    return list(map(frame, tables))
