"""RDDs whose elements are blocks of rows. A row at a time, Python would be the bottleneck.

The JVM holds a Python RDD as byte strings, each a pickled list. The two conversions here hand those
over as they are. `DataFrame.rdd` and `createDataFrame` would pickle each once more in the JVM, which
takes longer than making the blocks.
"""

import itertools
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.serializers import BatchedSerializer, CPickleSerializer
from pyspark.sql import DataFrame, SparkSession

from prefspark.batches import map_batches
from prefspark.tables import Table


def partition_count(spark: SparkSession) -> int:
    """Return how many partitions a shuffle has."""
    return int(spark.conf.get("spark.sql.shuffle.partitions") or 1)


def to_blocks(frame: DataFrame, split: Callable[[pa.RecordBatch], Iterable[Any]]) -> RDD:
    """Return an RDD of whatever `split` makes of each batch of rows."""
    return partition_blocks(
        frame, lambda batches: itertools.chain.from_iterable(map(split, batches))
    )


def to_frame(spark: SparkSession, blocks: RDD, table: Table) -> DataFrame:
    """Return the rows of an RDD of Arrow tables."""
    schema = table.arrow

    def unwrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for pickled in batch[0]:
                for block in pickle.loads(pickled.as_buffer()):
                    yield from block.select(schema.names).cast(schema).to_batches()

    session: Any = spark
    pickled = blocks._reserialize(BatchedSerializer(CPickleSerializer(), 1))._jrdd.rdd()
    rows = session._jsparkSession.createDataset(pickled, _bytes_encoder(spark)).toDF()
    return map_batches(DataFrame(rows, spark), unwrap, table)


def _bytes_encoder(spark: Any) -> Any:
    return spark._jvm.org.apache.spark.sql.Encoders.BINARY()


def partition_blocks(
    frame: DataFrame, reduce: Callable[[Iterable[pa.RecordBatch]], Iterable[Any]]
) -> RDD:
    """Return an RDD of whatever `reduce` makes of each partition's batches."""

    def wrap(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for block in reduce(batch for batch in batches if batch.num_rows):
            yield pa.record_batch({"block": [pickle.dumps([block], protocol=5)]})

    spark = frame.sparkSession
    as_bytes = getattr(frame.mapInArrow(wrap, "block binary")._jdf, "as")
    return RDD(as_bytes(_bytes_encoder(spark)).toJavaRDD(), spark.sparkContext)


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
