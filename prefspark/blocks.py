"""RDDs whose elements are blocks of rows. A row at a time, Python would be the bottleneck.

Stages take and return DataFrames, and work on blocks in between. The JVM converts rows one value at
a time, which costs more than the stages' own work. So a DataFrame remembers where it is only a view
of blocks or of local Parquet files, and what needs blocks or files then goes straight to those.
"""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import RDD, Broadcast
from pyspark.serializers import BatchedSerializer, CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from prefspark.arrays import HashIndex, groups
from prefspark.tables import Table
from prefspark.text.buffers import hash_rows

Keys: TypeAlias = "int | Broadcast[HashIndex]"  # the largest key, or a list of them
_ROWS, _TEXT_ROWS = 65_536, 4096  # in a block without and with the reviews' text
_FILES: "weakref.WeakKeyDictionary[DataFrame, Sequence[str]]" = weakref.WeakKeyDictionary()
_BLOCKS: "weakref.WeakKeyDictionary[DataFrame, RDD]" = weakref.WeakKeyDictionary()


def partition_count(spark: SparkSession) -> int:
    """Return how many partitions a shuffle has."""
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def remember_files(frame: DataFrame, files: Sequence[str]) -> None:
    """Note that a DataFrame is exactly the rows of Parquet files that its tasks can open."""
    _FILES[frame] = files


def to_blocks(frame: DataFrame, columns: Sequence[str], keys: "Keys | None" = None) -> RDD:
    """Return some columns as Arrow batches, none empty; all rows, or those of some keys."""
    spark: Any = frame.sparkSession
    if frame in _FILES:
        return file_blocks(spark, _FILES[frame], columns, keys)
    if frame in _BLOCKS and not frame.is_cached:
        blocks = _BLOCKS[frame].flatMap(lambda table: table.select(columns).to_batches())
    else:

        def wrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                yield pa.record_batch({"block": [pickle.dumps([batch], protocol=5)]})

        rows = frame.where(frame["key"] <= keys) if isinstance(keys, int) else frame
        # The JVM holds a Python RDD as pickled lists. `DataFrame.rdd` would pickle these again.
        as_bytes = getattr(rows.select(*columns).mapInArrow(wrap, "block binary")._jdf, "as")
        blocks = RDD(as_bytes(_bytes_encoder(spark)).toJavaRDD(), spark.sparkContext)
    return blocks.flatMap(lambda batch: filter(len, [_of_keys(batch, keys)]))


def file_blocks(
    spark: SparkSession, files: Sequence[str], columns: Sequence[str], keys: "Keys | None" = None
) -> RDD:
    """As `to_blocks`, for Parquet files that the tasks can open."""
    parts = _row_groups(files, keys if isinstance(keys, int) else None)
    tasks = spark.sparkContext.parallelize(parts, max(1, min(partition_count(spark), len(parts))))
    return tasks.flatMap(lambda part: _read(part[0], part[1], list(columns), keys))


def to_frame(blocks: RDD, table: Table) -> DataFrame:
    """Return the rows of an RDD of Arrow tables or batches."""
    spark: Any = SparkSession.builder.getOrCreate()
    schema = table.arrow
    typed = blocks.map(lambda block: pa.table(block).select(schema.names).cast(schema))

    def unwrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for pickled in (pickled for batch in batches for pickled in batch[0]):
            for block in pickle.loads(pickled.as_buffer()):
                yield from block.to_batches()

    one_by_one: Any = typed._reserialize(BatchedSerializer(CPickleSerializer(), 1))
    rows = spark._jsparkSession.createDataset(one_by_one._jrdd.rdd(), _bytes_encoder(spark))
    frame = DataFrame(rows.toDF(), spark).mapInArrow(unwrap, table.ddl)
    _BLOCKS[frame] = typed
    return frame


def from_rows(spark: SparkSession, rows: list[dict[str, Any]], table: Table) -> DataFrame:
    """Return a few rows as a DataFrame."""
    block = pa.Table.from_pylist(rows, table.arrow)
    return to_frame(spark.sparkContext.parallelize([block], 1), table)


def union(table: Table, *frames: DataFrame) -> DataFrame:
    """Return the rows of several DataFrames of one table."""
    if len(frames) == 1:
        return frames[0]
    parts = [to_blocks(frame, table.columns) for frame in frames]
    return to_frame(parts[0].context.union(parts), table)


def collect(frame: DataFrame) -> list[dict[str, Any]]:
    """Return the rows of a small DataFrame."""
    if frame in _FILES:
        tables = [pq.ParquetFile(file).read() for file in _FILES[frame]]
    else:
        tables = _BLOCKS[frame].collect() if frame in _BLOCKS else [frame.toArrow()]
    return [row for table in tables for row in table.to_pylist(maps_as_pydicts="strict")]


def count_rows(frame: DataFrame) -> int:
    """Return the number of rows of a DataFrame."""
    if frame in _FILES:
        return sum(pq.read_metadata(file).num_rows for file in _FILES[frame])
    return frame.count()


def rows_where(
    frame: DataFrame, columns: list[str], name: str, values: Sequence[str]
) -> list[dict[str, Any]]:
    """Return the few rows whose column holds one of the values."""
    wanted = pa.array(values, pa.string())
    blocks = to_blocks(frame, columns).map(
        lambda block: block.filter(pc.is_in(block[name], wanted))
    )
    return blocks.flatMap(lambda block: block.to_pylist()).collect() if values else []


def route(rows: Any, hashes: np.ndarray, partitions: int) -> Iterator[tuple[int, Any]]:
    """Yield (partition, its rows) for an array or an Arrow block, by a hash of each row."""
    if partitions == 1:
        yield from [(0, rows)] if len(rows) else []
        return
    for partition, chosen in groups(hashes % partitions):
        yield partition, rows[chosen] if isinstance(rows, np.ndarray) else rows.take(chosen)


def gather(blocks: RDD, partitions: int) -> RDD:
    """Shuffle (partition, block) pairs, and return each partition's blocks as one list."""
    shuffled = blocks.partitionBy(partitions, lambda partition: partition)
    return shuffled.values().glom().filter(bool)


def gather_by(blocks: RDD, column: str, partitions: int) -> RDD:
    """Return a table for each partition, which holds all the rows of its values of a column."""

    routed = blocks.flatMap(lambda b: route(pa.table(b), hash_rows(b[column]), partitions))
    parts = gather(routed, partitions)
    return parts.map(lambda tables: pa.concat_tables(tables, promote_options="default"))


def gather_categories(*tables: RDD, partitions: int) -> RDD:
    """Return (category, its rows of each RDD of blocks as one table or None), for each category."""

    def tagged(number: int) -> RDD:
        split = tables[number].flatMap(by_category)
        return split.map(lambda entry: (entry[0], (number, pa.table(entry[1]))))

    def joined(entries: Iterable[tuple[int, pa.Table]]) -> list[pa.Table | None]:
        parts = [[block for n, block in entries if n == number] for number in range(count)]
        return [pa.concat_tables(blocks).combine_chunks() if blocks else None for blocks in parts]

    count = len(tables)
    every = tables[0].context.union([tagged(number) for number in range(count)])
    return every.groupByKey(partitions).mapValues(joined)


def group_by(rows: pa.Table, keys: list[str], **results: tuple[str, str]) -> pa.Table:
    """Aggregate, as in `total=("stars", "sum")`. "first" follows the order of the rows."""
    grouped = rows.group_by(keys, use_threads=False).aggregate(list(results.values()))
    return grouped.rename_columns([*keys, *results])


def sum_up(blocks: RDD, summarise: Callable[[pa.Table], pa.Table]) -> RDD:
    """Summarise a partition's batches about a million rows at a time."""
    return blocks.mapPartitions(lambda batches: map(summarise, regroup(batches, 64 << 20)))


def regroup(blocks: Iterable[pa.RecordBatch | pa.Table], size: int) -> Iterator[pa.Table]:
    """Join blocks into tables of about this many bytes."""
    held, held_bytes = [], 0
    for block in filter(len, blocks):
        held.append(pa.table(block))
        held_bytes += block.nbytes
        if held_bytes >= size:
            yield pa.concat_tables(held)
            held, held_bytes = [], 0
    if held:
        yield pa.concat_tables(held)


def by_category(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Split a batch of rows by their category."""
    coded = batch["category"].dictionary_encode()
    names = coded.dictionary.to_pylist()
    for code, rows in groups(coded.indices.to_numpy()):
        yield names[code], batch if len(names) == 1 else batch.take(rows)


def _bytes_encoder(spark: Any) -> Any:
    return spark._jvm.org.apache.spark.sql.Encoders.BINARY()


def _row_groups(files: Sequence[str], max_key: int | None) -> list[tuple[str, list[int]]]:
    """Return runs of row groups, without those whose keys are all too large."""
    parts = []
    for file in sorted(files):
        meta = pq.read_metadata(file)
        numbers = list(range(meta.num_row_groups))
        if max_key is not None:
            key = meta.schema.names.index("key")
            least = (meta.row_group(number).column(key).statistics for number in numbers)
            numbers = [
                number for number, keys in enumerate(least) if not keys or keys.min <= max_key
            ]
        parts += [(file, numbers[at : at + 2]) for at in range(0, len(numbers), 2)]
    return parts


def _of_keys(batch: pa.RecordBatch, keys: "Keys | None") -> pa.RecordBatch:
    if keys is None:
        return batch
    own = batch["key"].to_numpy()
    return batch.filter(own <= keys if isinstance(keys, int) else keys.value.holds(own))


def _read(
    file: str, numbers: list[int], columns: list[str], keys: "Keys | None"
) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(file, memory_map=True) as parquet:
        if isinstance(keys, Broadcast):
            listed = ((n, parquet.read_row_group(n, ["key"])["key"].to_numpy()) for n in numbers)
            numbers = [number for number, own in listed if keys.value.holds(own).any()]
        rows = _TEXT_ROWS if "body" in columns else _ROWS
        for batch in (
            parquet.iter_batches(rows, numbers, columns, use_threads=False) if numbers else ()
        ):
            if len(kept := _of_keys(batch, keys)):
                yield kept.select(columns)
