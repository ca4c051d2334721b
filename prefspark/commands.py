"""What each command does, once its arguments are parsed."""

import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import platformdirs

from prefspark import hadoop, pipeline, runner, show
from prefspark.config import Settings
from prefspark.demo import is_demo
from prefspark.errors import UserError
from prefspark.exports import catalogue_rows
from prefspark.predict import predict_candidates, write_answers
from prefspark.progress import Progress, printable
from prefspark.sources.files import Source, find_sources
from prefspark.sources.inspection import inspect_source
from prefspark.sources.loads import is_loaded, plan_loads
from prefspark.sources.sheets import read_sheet
from prefspark.step import Request
from prefspark.tables import ASPECTS, MODELS, PRODUCTS, RUNS, SOURCES, Table
from prefspark.taxonomy import export_taxonomy
from prefspark.warehouse import MAINTAIN, Warehouse

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_BYTES_A_ROW, _PACKING = 500, 4  # rough, to size Spark
_UNKNOWN_BYTES = 1 << 30
_INSPECTED_FILES = 20


def open_warehouse(location: str, settings: Settings, coming: Callable[[], int] = int) -> Warehouse:
    """Open a warehouse. `coming` tells the bytes of new input, in case Spark has to start."""

    def start() -> "SparkSession":
        from prefspark.session import start_spark

        if not warehouse.folder:  # its size cannot be read without Spark
            return start_spark(settings.spark, _UNKNOWN_BYTES, jvm_handles_rows=True)
        return start_spark(settings.spark, _stored_bytes(warehouse) + coming())

    warehouse = Warehouse(location, start)
    return warehouse


def run(
    stages: Sequence[pipeline.Stage],
    location: str,
    settings: Settings,
    inputs: Sequence[str] = (),
    others: Mapping[str, Sequence[str] | None] | None = None,
    refit: bool = False,
) -> None:
    """Add the inputs to the warehouse, and bring the stages up to date.

    `others` has the files that hold no reviews, by their layout.
    """
    size = 0
    warehouse = open_warehouse(location, settings, lambda: size)
    with warehouse.writing(), tempfile.TemporaryDirectory(prefix="prefspark-") as scratch:
        known = warehouse.rows(SOURCES)

        def is_new(entry: hadoop.Entry) -> bool:
            return not is_loaded(entry.uri, entry[1:], settings.input, known)

        def find(named: Sequence[str] | None) -> list[Source]:
            return _find(named or (), warehouse, Path(scratch), is_new)

        beside = {layout: find(named) for layout, named in (others or {}).items()}
        loads = plan_loads(find(inputs), settings.input, known, beside)
        size = sum(load.size * (_PACKING if load.plan.source.is_packed else 1) for load in loads)
        if any(map(hadoop.is_remote, (location, *inputs))):  # Spark started before it was known
            from prefspark.session import size_partitions

            size_partitions(warehouse.spark, settings.spark, size + _stored_bytes(warehouse))
        runner.run_stages(stages, warehouse, settings, Request(loads, refit=refit))
    for name in stages[-1].files:
        print(f"{warehouse.root}/{name}")


def unload(named: Sequence[str], location: str, settings: Settings) -> None:
    """Take loaded files out of the warehouse, and update the stages that have run."""
    warehouse = open_warehouse(location, settings)
    with warehouse.writing():
        _require(SOURCES, warehouse)
        held, chosen = {row["source"] for row in warehouse.rows(SOURCES)}, set()
        for text in named:
            name = (
                text.rstrip("/")
                if hadoop.is_remote(text)
                else str(Path(text).expanduser().resolve())
            )
            matching = {s for s in held if s == name or s.startswith((f"{name}/", f"{name}!"))}
            if not matching:
                raise UserError(
                    f"{name} was never loaded. `prefspark show sources` lists what was."
                )
            chosen |= matching
        runner.run_as_before(warehouse, Request(unload=frozenset(chosen)))


def erase(customers: Sequence[str], location: str, settings: Settings) -> None:
    """Erase customers' reviews from the tables, their history and the report, for good."""
    if not all(customer.strip() for customer in customers):
        raise UserError("A customer's id is empty, which would match every review that has none.")
    warehouse = open_warehouse(location, settings)
    with warehouse.writing():
        _require(SOURCES, warehouse)
        runner.run_as_before(warehouse, Request(erase=[customer.strip() for customer in customers]))
        _maintain(warehouse, 0, compact=False)


def maintain(keep_days: float, location: str, settings: Settings) -> None:
    """Compact the tables, and delete the files of old versions."""
    warehouse = open_warehouse(location, settings)
    with warehouse.writing():
        _require(RUNS, warehouse)
        _maintain(warehouse, keep_days, compact=True)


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
    with tempfile.TemporaryDirectory(prefix="prefspark-") as scratch:
        sources, faults = _find(inputs, open_warehouse(scratch, settings), Path(scratch)), []
        results = [inspect_source(source, settings.input) for source in sources[:_INSPECTED_FILES]]
    for result in results:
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
    if any(runner.stale_stage(each, warehouse) for each in done):
        Progress().note(f"{table.name} is older than its inputs. `prefspark run` updates it.")


def _stored_bytes(warehouse: Warehouse) -> int:
    return _BYTES_A_ROW * sum(row["stored"] for row in warehouse.rows(SOURCES))


def _find(
    named: Sequence[str],
    warehouse: Warehouse,
    scratch: Path,
    is_wanted: Callable[[hadoop.Entry], bool] = lambda entry: True,
) -> list[Source]:
    found = find_sources([text for text in named if not hadoop.is_remote(text)], warehouse.folder)
    for uri in filter(hadoop.is_remote, named):
        from prefspark.remote import fetch_sources

        found += fetch_sources(warehouse.spark, uri, scratch, is_wanted)
    return found


def _maintain(warehouse: Warehouse, keep_days: float, *, compact: bool) -> None:
    from prefspark import maintenance

    progress, started = Progress(), time.perf_counter()
    with progress.stage(MAINTAIN):
        summary = maintenance.maintain(warehouse, keep_days, compact=compact)
    progress.finished(MAINTAIN, summary, time.perf_counter() - started)
