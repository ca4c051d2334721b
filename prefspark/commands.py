"""What each command does, once its arguments are parsed."""

import itertools
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import platformdirs

from prefspark import pipeline, show
from prefspark.config import Settings
from prefspark.demo import is_demo
from prefspark.errors import UserError
from prefspark.progress import Progress, printable
from prefspark.sources.files import find_sources
from prefspark.sources.inspection import inspect_source
from prefspark.sources.loads import plan_loads
from prefspark.tables import ASPECTS, RUNS, SOURCES, Table
from prefspark.taxonomy import export_taxonomy
from prefspark.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_BYTES_A_ROW, _PACKING = 500, 4  # rough, to size Spark
_INSPECTED_FILES = 20


def open_warehouse(location: str, settings: Settings, size: Callable[[], int] = int) -> Warehouse:
    """Open a warehouse. `size` tells the bytes of input, in case Spark has to start."""

    def start() -> "SparkSession":
        from prefspark.session import start_spark

        return start_spark(settings.spark, size(), jvm_handles_rows=not warehouse.folder)

    warehouse = Warehouse(location, start)
    return warehouse


def run(
    stages: Sequence[pipeline.Stage],
    location: str,
    settings: Settings,
    inputs: Sequence[str] = (),
    products: Sequence[str] = (),
) -> None:
    """Add the inputs to the warehouse, and bring the stages up to date."""
    size = 0
    warehouse = open_warehouse(location, settings, lambda: size)
    sources, catalogues = (find_sources(named, warehouse.folder) for named in (inputs, products))
    with warehouse.writing():
        known = warehouse.rows(SOURCES)
        loads = plan_loads(sources, settings.input, known, catalogues)
        size = _BYTES_A_ROW * sum(row["stored"] for row in known)
        size += sum(load.size * (_PACKING if load.plan.source.is_packed else 1) for load in loads)
        pipeline.run_stages(stages, warehouse, settings, loads)
    for name in stages[-1].files:
        print(f"{warehouse.root}/{name}")


def demo(location: str, settings: Settings) -> None:
    """Run everything on a generated market."""
    from prefspark.demo.market import write_market

    folder = platformdirs.user_cache_path("prefspark") / "demo"
    reviews = write_market(folder)
    held = {row["source"] for row in open_warehouse(location, settings).rows(SOURCES)}
    if not all(map(is_demo, held)):
        raise UserError(f"{location} holds real reviews. Give the demo another --warehouse.")
    run(pipeline.STAGES, location, settings, [str(reviews)])


def show_table(
    name: str,
    form: show.Format,
    where: str | None,
    limit: int | None,
    location: str,
    settings: Settings,
) -> None:
    """Print rows of a table."""
    table, warehouse = show.table_named(name), open_warehouse(location, settings)
    _require(table, warehouse)
    is_cut = limit is None and form == "table"
    columns, rows = show.query(warehouse, table, where, show.SCREEN_ROWS + 1 if is_cut else limit)
    show.write_rows(
        columns, itertools.islice(rows, show.SCREEN_ROWS if is_cut else None), form, sys.stdout
    )
    if next(rows, None):
        Progress().note(f"These are the first {show.SCREEN_ROWS} rows. --limit shows more.")


def inspect(inputs: Sequence[str], settings: Settings) -> None:
    """Print how each input would be read, and fail if one would be refused."""
    sources, faults = find_sources(inputs), []
    for source in sources[:_INSPECTED_FILES]:
        result = inspect_source(source, settings.input)
        for label, finding in result.findings:
            print(f"{label:<8} {printable(' '.join(finding.split()))}")
        if result.rows:
            print()
            shown = ["product_id", "rating", "review_date", "title", "body"]
            show.write_rows(shown, result.rows, "table", sys.stdout)
        print()
        faults += result.faults
    if len(sources) > _INSPECTED_FILES:
        print(f"These are the first {_INSPECTED_FILES} of {len(sources):,} files.")
    if faults:
        raise UserError("\n".join(faults))


def print_taxonomy(location: str, settings: Settings) -> None:
    """Print the warehouse's features as a taxonomy file."""
    warehouse = open_warehouse(location, settings)
    _require(ASPECTS, warehouse)
    sys.stdout.write(export_taxonomy(warehouse.rows(ASPECTS)))


def _require(table: Table, warehouse: Warehouse) -> None:
    if not warehouse.runs:
        raise UserError(f"{warehouse.root} holds no tables. Start with: prefspark run FILE")
    if table is RUNS:
        return
    stage = pipeline.WRITER[table.name]
    if warehouse.version(table) is None:
        raise UserError(f"{table.name} is not there yet. Run: prefspark run --until {stage.name}")
    if pipeline.stale_stage(stage, warehouse):
        Progress().note(f"{table.name} is older than its inputs. `prefspark run` updates it.")
