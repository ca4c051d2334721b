"""What a running stage is given: its settings, its tables, and a way to say what it is doing."""

from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow.compute as pc

from prefspark.config import Settings
from prefspark.tables import SHARED, Table
from prefspark.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from prefspark.sources.loads import Load


@dataclass
class Step:
    """One run of one stage. What it writes stays unpublished until the stage has finished."""

    stage: str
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
            rows = self._beside_others(table, tables[table]) if table in SHARED else tables[table]
            written = self.warehouse.write(table, rows, append=table in append)
            self.versions[table.name], self.row_counts[table.name] = written

        with ThreadPoolExecutor() as threads:
            try:
                list(threads.map(write, tables))
            except BaseException:
                self.spark.sparkContext.cancelAllJobs()
                raise
        return [self.row_counts[table.name] for table in tables]

    def _beside_others(self, table: Table, rows: "DataFrame") -> "DataFrame":
        from prefspark.blocks import to_blocks, to_frame

        stage = self.stage
        blocks = to_blocks(rows, table.columns)
        if self.warehouse.version(table) is not None:
            held = to_blocks(self.read(table), table.columns)
            blocks += held.map(lambda block: block.filter(pc.not_equal(block["stage"], stage)))
        return to_frame(blocks, table)

    def release(self) -> None:
        """Free what the stage has cached."""
        context: Any = self.spark.sparkContext
        self.spark.catalog.clearCache()
        for blocks in context._jsc.getPersistentRDDs().values():
            blocks.unpersist()
