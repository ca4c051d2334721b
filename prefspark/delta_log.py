"""Delta's transaction log, through its Scala classes. Check this file when Delta is upgraded."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from pyspark.sql import SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from prefspark import hadoop
from prefspark.tables import Table

PROPERTIES = {
    "delta.checkpointInterval": "100",  # a checkpoint takes seconds, and these logs are short
    "delta.dataSkippingNumIndexedCols": "0",  # statistics would copy customers' text into the log
}


class File(NamedTuple):
    """A data file of a local table."""

    name: str
    size: int
    rows: int | None

    @classmethod
    def at(cls, path: Path, rows: int | None = None) -> Self:
        return cls(path.name, path.stat().st_size, rows)


def commit(
    spark: SparkSession, table: Table, path: str, added: Sequence[File], removed: Sequence[File]
) -> int:
    """Add and remove files in one commit, and return the table's new version."""
    session: Any = spark
    jvm, now = session._jvm, int(time.time() * 1000)
    delta = jvm.org.apache.spark.sql.delta
    from_json = delta.actions.Action.fromJson

    def action(kind: str, **fields: Any) -> Any:
        return from_json(json.dumps({kind: fields}))

    def change(kind: str, file: File, **fields: Any) -> Any:
        place = {"path": file.name, "size": file.size, "partitionValues": {}}
        return action(kind, **place, dataChange=True, **fields)

    # Delta looks for the session of the calling thread, and tables are written side by side.
    jvm.org.apache.spark.sql.SparkSession.setActiveSession(session._jsparkSession)
    transaction = delta.DeltaLog.forTable(session._jsparkSession, path).startTransaction()
    if transaction.readVersion() < 0:
        metadata = action(
            "metaData",
            id=transaction.metadata().id(),
            schemaString=from_arrow_schema(table.arrow).json(),
            format={"provider": "parquet", "options": {}},
            partitionColumns=[],
            configuration=PROPERTIES,
            createdTime=now,
        )
        transaction.updateMetadata(metadata, False)
    actions = [
        change("remove", f, deletionTimestamp=now, extendedFileMetadata=True) for f in removed
    ]
    for file in added:
        stats = json.dumps({"numRecords": file.rows}) if file.rows else None
        actions.append(change("add", file, modificationTime=now, stats=stats))
    return transaction.commit(jvm.PythonUtils.toSeq(actions), _write(jvm, append=not removed))


def latest_version(spark: SparkSession, path: str) -> int:
    """Return a table's newest version, published or not, from the names in its log."""
    names = (
        entry.uri.rpartition("/")[2] for entry in hadoop.list_files(spark, f"{path}/_delta_log")
    )
    return max(int(name[:20]) for name in names if name[:20].isdigit() and name[20:] == ".json")


def _write(jvm: Any, append: bool) -> Any:
    """Return Delta's record of a write. Java has to fill in Scala's default arguments itself."""
    write = getattr(getattr(jvm.org.apache.spark.sql.delta, "DeltaOperations$Write$"), "MODULE$")
    defaults = sorted(name for name in dir(write) if name.startswith("apply$default$"))
    mode = jvm.org.apache.spark.sql.SaveMode.valueOf("Append" if append else "Overwrite")
    return write.apply(mode, *(getattr(write, name)() for name in defaults))
