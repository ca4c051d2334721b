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
from prefspark.exports import catalogue_rows
from prefspark.predict import predict_candidates, write_answers
from prefspark.progress import Progress, printable
from prefspark.sources.files import find_sources
from prefspark.sources.inspection import inspect_source
from prefspark.sources.loads import plan_loads
from prefspark.sources.sheets import read_sheet
from prefspark.tables import ASPECTS, MODELS, PRODUCTS, RUNS, SOURCES, Table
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


def print_catalogue(location: str, settings: Settings) -> None:
    """Print the products as a catalogue to complete."""
    warehouse = open_warehouse(location, settings)
    _require(PRODUCTS, warehouse)
    show.write_rows(*catalogue_rows(warehouse), "csv", sys.stdout)


def predict(candidates: str, form: show.Format, location: str, settings: Settings) -> None:
    """Print what the stored models say of planned products."""
    warehouse, sheet = open_warehouse(location, settings), read_sheet(candidates, settings.input)
    _require(MODELS, warehouse, "prelaunch")
    answers, notes = predict_candidates(sheet, warehouse)
    write_answers(answers, form, sys.stdout)
    for note in notes:
        Progress().note(note)


def forecast_table(file: str, form: show.Format, settings: Settings) -> None:
    """Print forecasts from a ready table of attributes and period scores."""
    from prefspark.score_table import forecast_sheet

    rows, comparison = forecast_sheet(read_sheet(file, settings.input), settings)
    show.write_rows(list(comparison[0]), comparison, "table", sys.stderr)
    show.write_rows(list(rows[0]), rows, form, sys.stdout)


def _require(table: Table, warehouse: Warehouse, stage: str | None = None) -> None:
    if not warehouse.runs:
        raise UserError(f"{warehouse.root} holds no tables. Start with: prefspark run FILE")
    if table is RUNS:
        return
    writers = [s for s in pipeline.STAGES if table in s.writes and stage in (None, s.name)]
    done = [each for each in writers if warehouse.last_run(each.name)]
    if not done:
        first = writers[0].name
        raise UserError(f"{table.name} is not there yet. Run: prefspark run --until {first}")
    if any(pipeline.stale_stage(each, warehouse) for each in done):
        Progress().note(f"{table.name} is older than its inputs. `prefspark run` updates it.")
