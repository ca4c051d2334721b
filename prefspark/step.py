"""What a running stage is given: its settings, its tables, and a way to say what it is doing."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from prefspark.config import Settings
from prefspark.tables import SHARED, Table
from prefspark.warehouse import Amendment, Removal, Warehouse

if TYPE_CHECKING:
    from pyspark import RDD
    from pyspark.sql import DataFrame, SparkSession

    from prefspark.sources.loads import Load


@dataclass(frozen=True)
class Request:
    """What a command asks for, beyond bringing stages up to date."""

    loads: Sequence["Load"] = ()
    unload: frozenset[str] = frozenset()  # sources
    erase: Sequence[str] = ()  # customers
    refit: bool = False

    @property
    def changes_reviews(self) -> bool:
        return bool(self.loads or self.unload or self.erase)


@dataclass
class Step:
    """One run of one stage. What it writes stays unpublished until the stage has finished.

    `last` is the stage's last row in `runs`, if this run may build on what that one wrote.
    """

    stage: str
    warehouse: Warehouse
    settings: Settings
    request: Request
    last: dict[str, Any] | None
    doing: Callable[[str], None]
    shared: dict[str, Any]  # among the stages of one run
    versions: dict[str, int] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)

    @property
    def spark(self) -> "SparkSession":
        return self.warehouse.spark

    def version(self, table: Table) -> int | None:
        """Return the version that this stage has written, or else the published one."""
        return self.versions.get(table.name, self.warehouse.version(table))

    def read(self, table: Table) -> "DataFrame":
        return self.warehouse.read(table, self.version(table))

    def rows(self, table: Table) -> list[dict[str, Any]]:
        """Return the rows of a small table."""
        return self.warehouse.rows(table, self.version(table))

    def changed(self, table: Table, columns: Sequence[str]) -> "RDD | None":
        """Return blocks with every row that has come or gone since `last`, if that can be told."""
        return self.warehouse.changed(table, self.last["run"], columns) if self.last else None

    def write(self, tables: Mapping[Table, "DataFrame | Amendment"]) -> list[int]:
        """Replace or amend tables side by side, as much of a write is waiting. Count new rows."""
        self.doing(f"writing {', '.join(table.name for table in tables)}")

        def write(table: Table) -> int:
            change, base = tables[table], self.version(table)
            if not isinstance(change, Amendment):
                is_shared = table in SHARED
                change = Amendment(change, _rows_of(self.stage) if is_shared else None)
                base = base if is_shared else None
            self.versions[table.name], count = self.warehouse.write(table, change, base)
            self.row_counts[table.name] = count
            return count

        context = self.spark.sparkContext  # started here, and not by each thread
        with ThreadPoolExecutor() as threads:
            try:
                return list(threads.map(write, tables))
            except BaseException:
                context.cancelAllJobs()
                raise

    def release(self) -> None:
        """Free what the stage has cached."""
        context: Any = self.spark.sparkContext
        self.spark.catalog.clearCache()
        for blocks in context._jsc.getPersistentRDDs().values():
            blocks.unpersist()


def _rows_of(stage: str) -> Removal:
    def is_own(rows: pa.RecordBatch) -> pa.Array:
        return pc.equal(rows["stage"], stage)

    return Removal(["stage"], is_own)
