"""What a running stage is given: its settings, its tables, and a way to say what it is doing."""

from collections.abc import Callable, Sequence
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

    def write(self, table: Table, rows: "DataFrame", *, append: bool = False) -> int:
        """Write a table, and return the number of rows written."""
        self.doing(f"writing {table.name}")
        version, count = self.warehouse.write(table, rows, append=append)
        self.versions[table.name], self.row_counts[table.name] = version, count
        return count

    def release(self) -> None:
        """Free what the stage has cached, but for what it shares with later stages."""
        if not self.shared:
            self.spark.catalog.clearCache()
