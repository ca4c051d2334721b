"""The warehouse: how Delta tables are read and written, and how a stage is published.

Delta commits one table at a time. A stage's row in `runs`, written last, names the versions that
it wrote, and every reader asks for those. So a stage that stops half-way is never seen.
"""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import pyarrow as pa

from prefspark.errors import UserError
from prefspark.tables import FORMAT, RUNS, Table

if TYPE_CHECKING:
    from deltalake import DeltaTable
    from pyspark.sql import DataFrame, SparkSession


class Warehouse:
    """The tables under one path or URI. Spark is started only when something needs it."""

    def __init__(self, location: str, start_spark: Callable[[], "SparkSession"]) -> None:
        is_remote = re.match(r"(?!file:)\w{2,}:/", location)
        path = re.sub("^file:(//)?", "", location)
        self.folder = None if is_remote else Path(path).expanduser().resolve()
        self.root = str(self.folder or location.rstrip("/"))
        self._start_spark = start_spark

    @functools.cached_property
    def spark(self) -> "SparkSession":
        return self._start_spark()

    @functools.cached_property
    def runs(self) -> list[dict[str, Any]]:
        """The published stages, oldest first."""
        signs_of_a_commit = (f"{0:020}.json", "_last_checkpoint")
        if not any(self.has(f"{RUNS.name}/_delta_log/{name}") for name in signs_of_a_commit):
            return []
        runs = sorted(_rows(self._load(RUNS, None)), key=lambda run: run["run"])
        if runs and runs[-1]["format"] > FORMAT:
            raise UserError(f"{self.root} was written by a newer prefspark. Upgrade to open it.")
        return runs

    def last_run(self, stage: str) -> dict[str, Any] | None:
        """Return the row in `runs` that last published a stage."""
        return next((run for run in reversed(self.runs) if run["stage"] == stage), None)

    def version(self, table: Table) -> int | None:
        """Return the published version of a table, if it has one."""
        versions = (run["outputs"].get(table.name) for run in reversed(self.runs))
        return next((version for version in versions if version is not None), None)

    def row_count(self, table: Table) -> int:
        """Return the number of rows that the last write of a table added or left in it."""
        counts = (run["rows"].get(table.name) for run in reversed(self.runs))
        return next((count for count in counts if count is not None), 0)

    def read(self, table: Table, version: int | None = None) -> "DataFrame":
        """Return a table as published, or at a version that a running stage has just written."""
        from prefspark.blocks import remember_files

        version = self.version(table) if version is None else version
        frame = self._read(table, version)
        if self._is_local:
            stored = self.delta_table(table, version)
            if stored.protocol().min_reader_version == 1:  # so the files hold exactly the rows
                remember_files(frame, stored.file_uris())
        return frame

    def rows(self, table: Table, version: int | None = None) -> list[dict[str, Any]]:
        """Return the rows of a small table. A local one is read without Spark."""
        version = self.version(table) if version is None else version
        return [] if version is None else _rows(self._load(table, version))

    def delta_table(self, table: Table, version: int | None) -> "DeltaTable":
        """Open a table without Spark."""
        from deltalake import DeltaTable

        return DeltaTable(re.sub("^s3a:", "s3:", self._path(table)), version=version)

    def write(self, table: Table, rows: "DataFrame", *, append: bool = False) -> tuple[int, int]:
        """Write rows, unpublished. Return the new version and the number of rows written."""
        from prefspark.delta_writer import write_delta

        published = self.version(table)
        append = append and published is not None
        if append and self._latest_version(table) != published:
            self._open_for_writing(table).restoreToVersion(published)  # a run stopped half-way
        count = write_delta(rows, table, self._path(table), append=append, is_local=self._is_local)
        return self._latest_version(table), count

    def publish(self, **run: Any) -> None:
        """Record a finished stage, which makes the versions in its `outputs` the ones to read."""
        from prefspark.blocks import from_rows
        from prefspark.delta_writer import write_delta

        finished = datetime.datetime.now(datetime.UTC)
        row = {**run, "run": len(self.runs) + 1, "finished": finished, "format": FORMAT}
        rows = from_rows(self.spark, [row], RUNS)
        write_delta(rows, RUNS, self._path(RUNS), append=bool(self.runs), is_local=self._is_local)
        self.runs.append(row)

    def write_file(self, name: str, content: bytes) -> str:
        """Write a file through Spark's file systems, and return its location."""
        system, path = self._hadoop_path(name)
        system.setWriteChecksum(False)
        try:
            with contextlib.closing(system.create(path.suffix(".part"), True)) as stream:
                stream.write(content)
            system.delete(path, False)
            system.rename(path.suffix(".part"), path)
        finally:
            system.setWriteChecksum(True)
        return f"{self.root}/{name}"

    def has(self, name: str) -> bool:
        """Tell whether a file or folder is in the warehouse."""
        if self.folder:
            return (self.folder / name).exists()
        system, path = self._hadoop_path(name)
        return system.exists(path)

    @contextlib.contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other runs out of a local warehouse. The system lifts the lock if this one dies."""
        if not self.folder:
            yield
            return
        lock = filelock.FileLock(self.folder / ".lock", blocking=False)
        is_new = not self.folder.exists()
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(f"Another run is writing to {self.root}. Wait until it ends.") from None
        except OSError as error:
            raise UserError(f"Cannot write to the warehouse {self.root}: {error}") from None
        try:
            vars(self).pop("runs", None)
            yield
        finally:
            if is_new and {path.name for path in self.folder.iterdir()} <= {".lock"}:
                (self.folder / ".lock").unlink(missing_ok=True)
                self.folder.rmdir()
            lock.release()

    @property
    def _is_local(self) -> bool:
        """Whether tasks run on this machine, and the tables are on its disk."""
        return bool(self.folder) and bool(
            re.match(r"local(\[|$)", self.spark.sparkContext.master or "")
        )

    def _path(self, table: Table) -> str:
        return f"{self.root}/{table.name}"

    def _read(self, table: Table, version: int | None) -> "DataFrame":
        reader = self.spark.read.format("delta")
        if version is not None:
            reader = reader.option("versionAsOf", version)
        return reader.load(self._path(table))

    def _load(self, table: Table, version: int | None) -> pa.Table:
        if not self.folder:
            return self._read(table, version).toArrow()
        from deltalake import QueryBuilder

        query = QueryBuilder().register("t", self.delta_table(table, version))
        return pa.table(query.execute("SELECT * FROM t").read_all())

    def _open_for_writing(self, table: Table) -> Any:
        from delta import DeltaTable

        return DeltaTable.forPath(self.spark, self._path(table))

    def _latest_version(self, table: Table) -> int:
        system, log = self._hadoop_path(f"{table.name}/_delta_log")
        version = self.version(table) or 0
        while system.exists(log.suffix(f"/{version + 1:020}.json")):
            version += 1
        return version

    def _hadoop_path(self, name: str) -> tuple[Any, Any]:
        context: Any = self.spark.sparkContext
        path = context._jvm.org.apache.hadoop.fs.Path(f"{self.root}/{name}")
        return path.getFileSystem(context._jsc.hadoopConfiguration()), path


def _rows(table: pa.Table) -> list[dict[str, Any]]:
    return table.to_pylist(maps_as_pydicts="strict")
