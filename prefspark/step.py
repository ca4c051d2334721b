"""What a running stage is given: its settings, its tables, and a way to say what it is doing."""

from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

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

    def local(self, table: Table) -> "DataFrame":
        """Return a small published table from the driver's memory, which saves Spark's jobs."""
        return self.frame(table, self.warehouse.rows(table))

    def frame(self, table: Table, rows: list[dict[str, Any]]) -> "DataFrame":
        """Return a few rows as a DataFrame."""
        return self.spark.createDataFrame(pa.Table.from_pylist(rows, table.arrow)).coalesce(1)

    def write(
        self, tables: Mapping[Table, "DataFrame"], append: Container[Table] = ()
    ) -> list[int]:
        """Write tables side by side, since much of a write is waiting. Return their rows written."""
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
        """Free what the stage has cached, but for what it shares with later stages."""
        if not self.shared:
            self.spark.catalog.clearCache()
            context: Any = self.spark.sparkContext
            for blocks in context._jsc.getPersistentRDDs().values():
                blocks.unpersist()
