"""What a running stage is given: its settings, its tables, and a way to say what it is doing."""

from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from prefspark.config import Settings
from prefspark.tables import Table
from prefspark.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from prefspark.sources.loads import Load


@dataclass
class Step:
    """One run of one stage. What it writes stays unpublished until the stage has finished."""

    warehouse: Warehouse
    settings: Settings
    loads: Sequence["Load"] = ()
    doing: Callable[[str], None] = lambda activity: None
    shared: dict[str, Any] = field(default_factory=dict)  # among the stages of one run
    versions: dict[str, int] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)

    @property
    def spark(self) -> "SparkSession":
        return self.warehouse.spark

    def read(self, table: Table) -> "DataFrame":
        """Return a published table, or one that this stage has written."""
        return self.warehouse.read(table, self.versions.get(table.name))

    def rows(self, table: Table) -> list[dict[str, Any]]:
        """Return the rows of a small table."""
        return self.warehouse.rows(table, self.versions.get(table.name))

    def write(
        self, tables: Mapping[Table, "DataFrame"], append: Container[Table] = ()
    ) -> list[int]:
        """Write tables side by side, as much of a write is waiting. Return the rows written."""
        self.doing(f"writing {', '.join(table.name for table in tables)}")

        def write(table: Table) -> None:
            written = self.warehouse.write(table, tables[table], append=table in append)
            self.versions[table.name], self.row_counts[table.name] = written

        with ThreadPoolExecutor() as threads:
            try:
                list(threads.map(write, tables))
            except BaseException:
                self.spark.sparkContext.cancelAllJobs()
                raise
        return [self.row_counts[table.name] for table in tables]

    def release(self) -> None:
        """Free what the stage has cached."""
        context: Any = self.spark.sparkContext
        self.spark.catalog.clearCache()
        for blocks in context._jsc.getPersistentRDDs().values():
            blocks.unpersist()
