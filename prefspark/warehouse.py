"""The warehouse: which version of each table is published, and how one is read.

Delta commits one table at a time. A stage's row in `runs`, written last, names the versions that
it wrote, and every reader asks for those. So a stage that stops half-way is never seen.
"""

import contextlib
import datetime
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import filelock
import pyarrow as pa

from prefspark import hadoop
from prefspark.errors import UserError
from prefspark.tables import FORMAT, RUNS, Table

if TYPE_CHECKING:
    from deltalake import DeltaTable
    from pyspark import RDD
    from pyspark.sql import DataFrame, SparkSession

MAINTAIN = "maintain"  # in `runs`: new versions that hold the same rows


class Removal(NamedTuple):
    """The rows to take out of a table: those that `marks` in a block of these columns."""

    columns: list[str]
    marks: Callable[[pa.RecordBatch], Any]


class Amendment(NamedTuple):
    """A change to a table that keeps its other rows."""

    added: "DataFrame | None" = None
    removed: Removal | None = None


class Warehouse:
    """The tables under one path or URI. Spark is started only when something needs it."""

    def __init__(self, location: str, start_spark: Callable[[], "SparkSession"]) -> None:
        path = Path(re.sub("^file:(//)?", "", location))
        self.folder = None if hadoop.is_remote(location) else path.expanduser().resolve()
        self.root = str(self.folder or location.rstrip("/"))
        self._start_spark = start_spark

    @functools.cached_property
    def spark(self) -> "SparkSession":
        return self._start_spark()

    @functools.cached_property
    def runs(self) -> list[dict[str, Any]]:
        """The published stages, oldest first."""
        if not self.exists(RUNS):
            return []
        runs = sorted(self._rows(RUNS, None), key=lambda run: run["run"])
        if runs and runs[-1]["format"] > FORMAT:
            raise UserError(f"{self.root} was written by a newer prefspark. Upgrade to open it.")
        if runs and runs[-1]["format"] < FORMAT:
            raise UserError(f"{self.root} has an unreleased format. Load into a new warehouse.")
        return runs

    def last_run(self, stage: str) -> dict[str, Any] | None:
        """Return the row in `runs` that last published a stage."""
        return next((run for run in reversed(self.runs) if run["stage"] == stage), None)

    def version(self, table: Table) -> int | None:
        """Return the published version of a table, if it has one."""
        return _newest(self.runs, table)

    def revision(self, table: Table) -> int | None:
        """Return the published version in which a table's rows last changed."""
        revision = version = None
        for run in self.runs:
            if run["outputs"].get(table.name, version) != version:
                version = run["outputs"][table.name]
                revision = revision if run["stage"] == MAINTAIN else version
        return revision

    def read(self, table: Table, version: int | None = None) -> "DataFrame":
        """Return a table as published, or at a version that a running stage has just written."""
        from prefspark.blocks import remember_files

        version = self.version(table) if version is None else version
        frame = self._load(table, version)
        if self.is_local:
            stored = self.delta_table(table, version)
            if stored.protocol().min_reader_version == 1:  # so the files hold exactly the rows
                remember_files(frame, stored.file_uris())
        return frame

    def rows(self, table: Table, version: int | None = None) -> list[dict[str, Any]]:
        """Return the rows of a small table. A local one is read without Spark."""
        version = self.version(table) if version is None else version
        return [] if version is None else self._rows(table, version)

    def files(self, table: Table, version: int | None) -> set[str]:
        """Return the names of the files that hold a version, or the latest."""
        if self.folder:
            return {Path(file).name for file in self.delta_table(table, version).file_uris()}
        return {unquote(uri.rpartition("/")[2]) for uri in self._load(table, version).inputFiles()}

    def changed(self, table: Table, since_run: int, columns: Sequence[str]) -> "RDD | None":
        """Return blocks of the files that a table has gained or lost, if they are all there."""
        from prefspark.blocks import file_blocks, to_blocks

        before = _newest(self.runs[:since_run], table)
        for run in self.runs[since_run:]:
            version = run["outputs"].get(table.name, before)
            if version != before and run["stage"] != MAINTAIN:
                break
            before = version
        if before is None or not self.has(f"{table.name}/_delta_log/{before:020}.json"):
            return None
        names = sorted(self.files(table, before) ^ self.files(table, self.version(table)))
        if not all(self.has(f"{table.name}/{name}") for name in names):
            return None
        paths = [f"{self.path(table)}/{name}" for name in names]
        if self.is_local or not paths:
            return file_blocks(self.spark, paths, columns)
        reader = self.spark.read.schema(table.ddl)
        return to_blocks(reader.parquet(*paths), columns)

    def delta_table(self, table: Table, version: int | None) -> "DeltaTable":
        """Open a local table without Spark."""
        from deltalake import DeltaTable

        return DeltaTable(self.path(table), version=version)

    def write(self, table: Table, change: Amendment, base: int | None) -> tuple[int, int]:
        """Change a version, or no rows, unpublished. Return the new version and the rows added."""
        from prefspark import table_writer

        write = table_writer.write_directly if self.is_local else table_writer.write_with_spark
        return write(self, table, change, base)

    def publish(self, **run: Any) -> None:
        """Record a finished stage, which makes the versions in its `outputs` the ones to read."""
        from prefspark.table_writer import append_row

        finished = datetime.datetime.now(datetime.UTC)
        row = {**run, "run": len(self.runs) + 1, "finished": finished, "format": FORMAT}
        append_row(self, RUNS, row)
        self.runs.append(row)

    def write_file(self, name: str, content: bytes) -> None:
        """Write a file through Spark's file systems."""
        hadoop.write_file(self.spark, f"{self.root}/{name}", content)

    def has(self, name: str) -> bool:
        """Tell whether a file or folder is in the warehouse."""
        if self.folder:
            return (self.folder / name).exists()
        return hadoop.exists(self.spark, f"{self.root}/{name}")

    def exists(self, table: Table) -> bool:
        """Tell whether a table has a commit, published or not."""
        signs = (f"{0:020}.json", "_last_checkpoint")
        return any(self.has(f"{table.name}/_delta_log/{name}") for name in signs)

    def path(self, table: Table) -> str:
        return f"{self.root}/{table.name}"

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

    @functools.cached_property
    def is_local(self) -> bool:
        """Whether tasks run on this machine, and the tables are on its disk."""
        return bool(self.folder and re.match(r"local(\[|$)", self.spark.sparkContext.master or ""))

    def _load(self, table: Table, version: int | None) -> "DataFrame":
        reader = self.spark.read.format("delta")
        reader = reader if version is None else reader.option("versionAsOf", version)
        return reader.load(self.path(table))

    def _rows(self, table: Table, version: int | None) -> list[dict[str, Any]]:
        if self.folder:
            from deltalake import QueryBuilder

            query = QueryBuilder().register("t", self.delta_table(table, version))
            rows = pa.table(query.execute("SELECT * FROM t").read_all())
        else:
            rows = self._load(table, version).toArrow()
        return rows.to_pylist(maps_as_pydicts="strict")


def _newest(runs: Sequence[dict[str, Any]], table: Table) -> int | None:
    versions = (run["outputs"].get(table.name) for run in reversed(runs))
    return next((version for version in versions if version is not None), None)
