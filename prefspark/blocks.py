"""RDDs whose elements are blocks of rows. A row at a time, Python would be the bottleneck.

Stages take and return DataFrames, and work on blocks in between. The JVM converts rows one value at
a time, which costs more than the stages' own work. So a DataFrame remembers where it is only a view
of blocks or of local Parquet files, and what needs blocks or files then goes straight to those.
"""

import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark import RDD
from pyspark.serializers import BatchedSerializer, CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from prefspark.arrays import groups
from prefspark.tables import Table
from prefspark.text.buffers import hash_rows

_ROWS, _TEXT_ROWS = 65_536, 4096  # in a block without and with the reviews' text
_FILES: "weakref.WeakKeyDictionary[DataFrame, Sequence[str]]" = weakref.WeakKeyDictionary()
_BLOCKS: "weakref.WeakKeyDictionary[DataFrame, RDD]" = weakref.WeakKeyDictionary()


def partition_count(spark: SparkSession) -> int:
    """Return how many partitions a shuffle has."""
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def remember_files(frame: DataFrame, files: Sequence[str]) -> None:
    """Note that a DataFrame is exactly the rows of Parquet files that its tasks can open."""
    _FILES[frame] = files


def blocks_behind(frame: DataFrame) -> RDD | None:
    """Return the blocks of a DataFrame that comes straight from `to_frame`."""
    return _BLOCKS.get(frame)


def to_blocks(frame: DataFrame, columns: Sequence[str], max_key: int | None = None) -> RDD:
    """Return some columns as Arrow batches, none empty; all rows, or those up to a `key`."""
    spark: Any = frame.sparkSession
    if frame in _BLOCKS and max_key is None and not frame.is_cached:
        return _BLOCKS[frame].flatMap(lambda t: filter(len, t.select(columns).to_batches()))
    if frame in _FILES:
        parts = _row_groups(_FILES[frame], max_key)
        tasks = spark.sparkContext.parallelize(
            parts, max(1, min(partition_count(spark), len(parts)))
        )
        return tasks.flatMap(lambda part: _read(part[0], part[1], list(columns), max_key))

    def wrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in filter(len, batches):
            yield pa.record_batch({"block": [pickle.dumps([batch], protocol=5)]})

    rows = frame if max_key is None else frame.where(frame["key"] <= max_key)
    # The JVM holds a Python RDD as pickled lists. `DataFrame.rdd` would pickle these once more.
    as_bytes = getattr(rows.select(*columns).mapInArrow(wrap, "block binary")._jdf, "as")
    return RDD(as_bytes(_bytes_encoder(spark)).toJavaRDD(), spark.sparkContext)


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
    parts = [to_blocks(frame, table.columns) for frame in frames]
    return to_frame(parts[0].context.union(parts), table)


def collect(frame: DataFrame) -> list[dict[str, Any]]:
    """Return the rows of a small DataFrame."""
    if frame in _FILES:
        tables = [pq.ParquetFile(file).read() for file in _FILES[frame]]
    else:
        tables = _BLOCKS[frame].collect() if frame in _BLOCKS else [frame.toArrow()]
    return [row for table in tables for row in table.to_pylist(maps_as_pydicts="strict")]


def is_empty(frame: DataFrame) -> bool:
    """Tell whether a DataFrame has no rows."""
    return not _FILES[frame] if frame in _FILES else frame.isEmpty()


def rows_where(
    frame: DataFrame, columns: list[str], name: str, values: Sequence[str]
) -> list[dict[str, Any]]:
    """Return the few rows whose column holds one of the values."""
    wanted = pa.array(values, pa.string())
    blocks = to_blocks(frame, columns).map(
        lambda block: block.filter(pc.is_in(block[name], wanted))
    )
    return blocks.flatMap(lambda block: block.to_pylist()).collect() if values else []


def gather(blocks: RDD, partitions: int) -> RDD:
    """Shuffle (partition, block) pairs, and return each partition's blocks as one list."""
    shuffled = blocks.partitionBy(partitions, lambda partition: partition)
    return shuffled.values().glom().filter(bool)


def gather_by(blocks: RDD, column: str, partitions: int) -> RDD:
    """Return a table for each partition, which holds all the rows of its values of a column."""

    def route(block: pa.Table | pa.RecordBatch) -> Iterator[tuple[int, pa.Table]]:
        targets = groups(hash_rows(block[column]) % partitions)
        return ((partition, pa.table(block).take(rows)) for partition, rows in targets)

    parts = gather(blocks.flatMap(route), partitions)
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


def _read(
    file: str, numbers: list[int], columns: list[str], max_key: int | None
) -> Iterator[pa.RecordBatch]:
    with pq.ParquetFile(file, memory_map=True) as parquet:
        rows = _TEXT_ROWS if "body" in columns else _ROWS
        for batch in parquet.iter_batches(rows, numbers, columns, use_threads=False):
            kept = batch if max_key is None else batch.filter(pc.less_equal(batch["key"], max_key))
            if len(kept):
                yield kept.select(columns)
