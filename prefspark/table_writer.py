"""How a change to a table becomes a Delta version.

Spark's writer serves any file system. But it takes rows one value at a time, which for rows that
Python made costs several times the work of making them. So in local mode the tasks that hold
blocks write their own Parquet files, and Delta's transaction log commits them.
"""

import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from prefspark.blocks import from_rows, regroup, to_blocks, to_frame
from prefspark.delta_log import PROPERTIES, File, commit, latest_version
from prefspark.tables import Table
from prefspark.warehouse import Amendment, Removal, Warehouse

_ROW_GROUP_BYTES = 16 << 20
_PARQUET = {
    "compression": "lz4",  # LZ4_RAW: as small as Snappy, and several times faster to read
    "use_dictionary": ["category", "aspect", "source", "brand", "line"],
    "write_statistics": ["key", "review_date", "period"],
    "store_schema": False,
}


def write_directly(
    warehouse: Warehouse, table: Table, change: Amendment, base: int | None
) -> tuple[int, int]:
    """Write new rows as new files, and rewrite only the files that lose a row."""
    folder, spark = Path(warehouse.path(table)), warehouse.spark
    held = set() if base is None else warehouse.files(table, base)
    files = []
    if change.added is not None:
        blocks = to_blocks(change.added, table.columns)
        files = blocks.mapPartitions(lambda own: _write_file(own, table, folder)).collect()
    count, kept, removal = sum(file.rows or 0 for file in files), set(held), change.removed
    if removal and held:
        tasks = spark.sparkContext.parallelize(sorted(held), min(len(held), 64))
        for name, rest in tasks.flatMap(lambda n: _without(folder / n, table, removal)).collect():
            kept.remove(name)
            files += rest
    # The latest version is not the base where a run has stopped half-way.
    latest = warehouse.files(table, None) if warehouse.exists(table) else set()
    if base is not None and not files and kept == held == latest:
        return base, 0
    files += [File.at(folder / name) for name in sorted(kept - latest)]
    removed = [File.at(folder / name) for name in sorted(latest - kept)]
    return commit(spark, table, str(folder), files, removed), count


def write_with_spark(
    warehouse: Warehouse, table: Table, change: Amendment, base: int | None
) -> tuple[int, int]:
    """Append to the base or, where that loses a row, write it anew."""
    spark, path, (added, removal) = warehouse.spark, warehouse.path(table), change
    kept = None
    if base is not None and removal:
        held = warehouse.read(table, base)
        if to_blocks(held, removal.columns).map(lambda b: _marks(b, removal).true_count).sum():
            blocks = to_blocks(held, table.columns)
            kept = to_frame(blocks.map(lambda b: b.filter(pc.invert(_marks(b, removal)))), table)
    is_append = base is not None and kept is None
    if is_append and warehouse.files(table, None) != warehouse.files(table, base):
        spark.sql(f"RESTORE {sql_name(path)} VERSION AS OF {base}")  # a run stopped half-way
    elif base is not None and is_append and added is None:
        return base, 0
    seen, rows = (
        Observation(),
        _typed(from_rows(spark, [], table) if added is None else added, table),
    )
    rows = rows.observe(seen, F.count("*").alias("rows"))
    _save(rows if kept is None else kept.unionByName(rows), path, is_append)
    return latest_version(spark, path), seen.get["rows"]


def append_row(warehouse: Warehouse, table: Table, row: dict[str, Any]) -> None:
    """Add one row to a table's latest version."""
    path = warehouse.path(table)
    if warehouse.is_local:
        files = _write_file([pa.Table.from_pylist([row], table.arrow)], table, Path(path))
        commit(warehouse.spark, table, path, list(files), [])
    else:
        _save(from_rows(warehouse.spark, [row], table), path, warehouse.exists(table))


def sql_name(path: str) -> str:
    """Return how Spark's SQL names the table at a path."""
    return "delta.`{}`".format(path.replace("`", "``"))


def _typed(rows: DataFrame, table: Table) -> DataFrame:
    return rows.select(*(F.col(name).cast(kind) for name, kind in table.types.items()))


def _save(rows: DataFrame, path: str, is_append: bool) -> None:
    writer = rows.write.format("delta").options(**PROPERTIES, overwriteSchema=not is_append)
    writer.mode("append" if is_append else "overwrite").save(path)


def _marks(block: pa.RecordBatch, removal: Removal) -> pa.Array:
    return pa.array(removal.marks(block)).fill_null(False)


def _without(file: Path, table: Table, removal: Removal) -> Iterator[tuple[str, list[File]]]:
    with pq.ParquetFile(file, memory_map=True) as parquet:
        checked = parquet.iter_batches(columns=removal.columns, use_threads=False)
        if any(_marks(block, removal).true_count for block in checked):
            blocks = parquet.iter_batches(8192, use_threads=False)
            rest = (block.filter(pc.invert(_marks(block, removal))) for block in blocks)
            yield file.name, list(_write_file(rest, table, file.parent))


def _write_file(blocks: Iterable[Any], table: Table, folder: Path) -> Iterator[File]:
    folder.mkdir(parents=True, exist_ok=True)
    file, schema, count = folder / f"part-{uuid.uuid4()}.lz4raw.parquet", table.arrow, 0
    with pq.ParquetWriter(file, schema, **_PARQUET) as writer:
        for group in regroup(blocks, _ROW_GROUP_BYTES):
            writer.write_table(group.cast(schema))
            count += len(group)
    if count:
        yield File.at(file, count)
    else:
        file.unlink()
