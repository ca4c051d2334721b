"""How rows become a Delta commit.

Spark's writer serves any DataFrame on any file system. But it takes rows one value at a time, which
for rows that Python made costs several times the work of making them. So in local mode the tasks
that hold blocks write their own Parquet files, and Delta's transaction log commits them.
"""

import json
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from prefspark.blocks import blocks_behind, regroup
from prefspark.tables import Table

_ROW_GROUP_BYTES = 16 << 20
_PARQUET = {
    "compression": "lz4",  # LZ4_RAW: as small as Snappy, and several times faster to read
    "use_dictionary": ["category", "aspect", "source", "brand", "line"],
    "write_statistics": ["key", "review_date", "period"],
    "store_schema": False,
}


def write_delta(rows: DataFrame, table: Table, path: str, *, append: bool, is_local: bool) -> int:
    """Append rows to a table, or replace its rows, in one commit. Return their number."""
    blocks = blocks_behind(rows)
    if blocks is not None and is_local:
        files = _write_files(blocks, table, Path(path))
        _commit(rows, path, files, append)
        return sum(file["rows"] for file in files)
    seen = Observation()
    typed = rows.select(*(F.col(name).cast(kind) for name, kind in table.types.items()))
    writer = typed.observe(seen, F.count("*").alias("rows")).write.format("delta")
    writer.mode("append" if append else "overwrite").option("overwriteSchema", not append).save(
        path
    )
    return seen.get["rows"]


def _write_files(blocks: RDD, table: Table, folder: Path) -> list[dict[str, Any]]:
    schema = table.arrow

    def write(tables: Iterable[pa.Table]) -> Iterator[dict[str, Any]]:
        file, count = folder / f"part-{uuid.uuid4()}.lz4raw.parquet", 0
        with pq.ParquetWriter(file, schema, **_PARQUET) as writer:
            for group in regroup(tables, _ROW_GROUP_BYTES):
                writer.write_table(group)
                count += len(group)
        if count:
            yield {"path": file.name, "size": file.stat().st_size, "rows": count}
        else:
            file.unlink()

    folder.mkdir(parents=True, exist_ok=True)
    return blocks.mapPartitions(write).collect()


def _commit(rows: DataFrame, path: str, files: list[Any], append: bool) -> None:
    spark: Any = rows.sparkSession
    delta, now = spark._jvm.org.apache.spark.sql.delta, int(time.time() * 1000)

    def action(kind: str, **fields: Any) -> Any:
        return delta.actions.Action.fromJson(json.dumps({kind: fields}))

    # Delta looks for the session of the calling thread, and tables are written side by side.
    spark._jvm.org.apache.spark.sql.SparkSession.setActiveSession(spark._jsparkSession)
    transaction = delta.DeltaLog.forTable(spark._jsparkSession, path).startTransaction()
    actions = []
    if not append:
        transaction.updateMetadata(
            action(
                "metaData",
                id=transaction.metadata().id(),
                schemaString=rows.schema.json(),
                format={"provider": "parquet", "options": {}},
                partitionColumns=[],
                configuration={},
                createdTime=now,
            ),
            False,
        )
        if transaction.readVersion() >= 0:
            held = transaction.filterFiles()
            actions += [held.apply(index).remove() for index in range(held.size())]
    actions += [
        action(
            "add",
            path=file["path"],
            size=file["size"],
            partitionValues={},
            modificationTime=now,
            dataChange=True,
            stats=json.dumps({"numRecords": file["rows"]}),
        )
        for file in files
    ]
    transaction.commit(spark._jvm.PythonUtils.toSeq(actions), _write_operation(spark._jvm, append))


def _write_operation(jvm: Any, append: bool) -> Any:
    """Return Delta's record of a write. Java has to fill in Scala's default arguments itself."""
    write = getattr(getattr(jvm.org.apache.spark.sql.delta, "DeltaOperations$Write$"), "MODULE$")
    defaults = sorted(name for name in dir(write) if name.startswith("apply$default$"))
    mode = jvm.org.apache.spark.sql.SaveMode.valueOf("Append" if append else "Overwrite")
    return write.apply(mode, *(getattr(write, name)() for name in defaults))
