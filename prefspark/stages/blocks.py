"""RDDs whose elements are blocks of rows. A row at a time, Python would be the bottleneck."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from prefspark.tables import Table


def partition_count(spark: SparkSession) -> int:
    """Return how many partitions a shuffle has."""
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def to_blocks(frame: DataFrame, split: Callable[[pa.RecordBatch], Iterable[Any]]) -> RDD:
    """Return an RDD of whatever `split` makes of each batch of rows."""

    def wrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            if batch.num_rows:
                yield pa.record_batch({"block": [pickle.dumps(list(split(batch)), protocol=5)]})

    return frame.mapInArrow(wrap, "block binary").rdd.flatMap(lambda row: pickle.loads(row[0]))


def to_frame(spark: SparkSession, blocks: RDD, table: Table) -> DataFrame:
    """Return the rows of an RDD of Arrow tables."""
    schema = table.arrow

    def unwrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for block in batch["block"].to_pylist():
                yield from pickle.loads(block).select(schema.names).cast(schema).to_batches()

    wrapped = blocks.map(lambda block: (pickle.dumps(block, protocol=5),))
    return spark.createDataFrame(wrapped, "block binary").mapInArrow(unwrap, table.ddl)


def gather(blocks: RDD, partitions: int) -> RDD:
    """Shuffle (partition, block) pairs, and return each partition's blocks as one list."""
    shuffled = blocks.partitionBy(partitions, lambda partition: partition)
    return shuffled.values().glom().filter(bool)


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each label with its positions, in their order."""
    order = np.argsort(labels, kind="stable")
    values, starts = np.unique(labels[order], return_index=True)
    return zip(values.tolist(), np.split(order, starts[1:]), strict=False)


def by_category(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Split a batch of rows by their category."""
    coded = batch["category"].dictionary_encode()
    names = coded.dictionary.to_pylist()
    for code, rows in groups(coded.indices.to_numpy()):
        yield names[code], batch if len(names) == 1 else batch.take(rows)
