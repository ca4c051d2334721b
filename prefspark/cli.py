"""The command line. Imports of Spark and Numba wait until a command needs them."""

import io
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from prefspark import commands, pipeline, show
from prefspark.config import load_settings
from prefspark.errors import UserError
from prefspark.progress import printable
from prefspark.sources.layouts import OTHER_LAYOUTS

app = typer.Typer(
    help="Product decisions from product-review dumps.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Location = Annotated[str, typer.Option("--warehouse", metavar="PATH_OR_URI", help="The tables.")]
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", help="TOML settings.")]
Set = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="SECTION.KEY=VALUE", help="One setting. May be repeated."),
]
Products = Annotated[
    list[str] | None,
    typer.Option("--products", metavar="FILE", help="A catalogue of products. May be repeated."),
]
Form = Annotated[show.Format, typer.Option("--format")]
Refit = Annotated[bool, typer.Option("--refit", help="Fit features, model and period again.")]
Events = Annotated[
    list[str] | None, typer.Option("--events", metavar="FILE", help="A log of consumers' events.")
]
Survey = Annotated[
    list[str] | None, typer.Option("--survey", metavar="FILE", help="Answers on satisfaction.")
]
_INPUTS = typer.Argument(metavar="INPUT...", help="Files, folders or globs.", show_default=False)
WAREHOUSE = "./warehouse"


def _others(*files: list[str] | None) -> dict[str, list[str] | None]:
    return dict(zip(OTHER_LAYOUTS, files, strict=True))


@app.command()
def demo(warehouse: Location = WAREHOUSE, config: Config = None, sets: Set = None) -> None:
    """Generate a small market, run everything, and print the report's path."""
    commands.demo(warehouse, load_settings(config, sets or ()))


@app.command()
def run(
    inputs: Annotated[list[str] | None, _INPUTS] = None,
    products: Products = None,
    events: Events = None,
    survey: Survey = None,
    until: Annotated[str | None, typer.Option(metavar="STAGE", help="The last stage.")] = None,
    refit: Refit = False,
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Add the inputs, and run every stage that is not up to date."""
    stages = pipeline.stages_until(until)
    settings = load_settings(config, sets or ())
    commands.run(
        stages, warehouse, settings, inputs or (), _others(products, events, survey), refit
    )


@app.command(help=pipeline.STAGES[0].purpose)
def ingest(
    inputs: Annotated[list[str], _INPUTS],
    products: Products = None,
    events: Events = None,
    survey: Survey = None,
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    commands.run(
        pipeline.STAGES[:1],
        warehouse,
        load_settings(config, sets or ()),
        inputs,
        _others(products, events, survey),
    )


def _add_stage(stage: pipeline.Stage) -> None:
    @app.command(stage.name, help=stage.purpose)
    def command(
        refit: Refit = False,
        warehouse: Location = WAREHOUSE,
        config: Config = None,
        sets: Set = None,
    ) -> None:
        commands.run([stage], warehouse, load_settings(config, sets or ()), refit=refit)


@app.command(help=pipeline.BY_NAME["forecast"].purpose)
def forecast(
    table: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Attributes and period scores to use instead."),
    ] = None,
    form: Form = "table",
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    settings = load_settings(config, sets or ())
    if table:
        commands.forecast_table(table, form, settings)
    else:
        commands.run([pipeline.BY_NAME["forecast"]], warehouse, settings)


@app.command(help=pipeline.BY_NAME["satisfaction"].purpose)
def satisfaction(
    events: Events = None,
    survey: Survey = None,
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    stage = pipeline.BY_NAME["satisfaction"]
    stages = stage.with_all_needs if events or survey else [stage]
    commands.run(
        stages, warehouse, load_settings(config, sets or ()), (), _others(None, events, survey)
    )


for _stage in pipeline.STAGES:
    if _stage.name not in ("ingest", "forecast", "satisfaction"):
        _add_stage(_stage)


@app.command()
def predict(
    candidates: Annotated[str, typer.Argument(help="A file with a row for each planned product.")],
    form: Form = "table",
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Give planned products a chance of success, and a score on each feature."""
    commands.predict(candidates, form, warehouse, load_settings(config, sets or ()))


@app.command()
def catalogue(warehouse: Location = WAREHOUSE, config: Config = None, sets: Set = None) -> None:
    """Print the products as CSV, to complete and give to --products."""
    commands.print_catalogue(warehouse, load_settings(config, sets or ()))


@app.command()
def unload(
    sources: Annotated[list[str], typer.Argument(help="Loaded files, or their folders.")],
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Take loaded files out again. A review that another file holds too stays."""
    commands.unload(sources, warehouse, load_settings(config, sets or ()))


@app.command()
def erase(
    customers: Annotated[list[str], typer.Argument(help="Values of reviews.customer_id.")],
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Erase customers' reviews for good. This also deletes every table's history."""
    commands.erase(customers, warehouse, load_settings(config, sets or ()))


@app.command()
def maintain(
    keep_days: Annotated[float, typer.Option(min=0, max=36_500, help="Of history.")] = 7,
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Compact small files, and delete those of old versions."""
    commands.maintain(keep_days, warehouse, load_settings(config, sets or ()))


@app.command("show")
def show_table(
    table: str,
    form: Form = "table",
    where: Annotated[str | None, typer.Option(metavar="SQL", help="A condition on rows.")] = None,
    limit: Annotated[int | None, typer.Option(min=0, help="All rows; 40 in a table.")] = None,
    warehouse: Location = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Print a table."""
    commands.show_table(table, form, where, limit, warehouse, load_settings(config, sets or ()))


@app.command()
def inspect(
    inputs: Annotated[list[str], _INPUTS],
    warehouse: Annotated[str, typer.Option(hidden=True)] = WAREHOUSE,
    config: Config = None,
    sets: Set = None,
) -> None:
    """Show how files would be read, and what looks wrong."""
    commands.inspect(inputs, load_settings(config, sets or ()))


@app.command()
def taxonomy(warehouse: Location = WAREHOUSE, config: Config = None, sets: Set = None) -> None:
    """Print the features as a taxonomy file, to edit and name in aspects.taxonomy."""
    commands.print_taxonomy(warehouse, load_settings(config, sets or ()))


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit with 0 when done, 2 on bad input or settings, and 1 otherwise."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale, as reviews hold any letter
    try:
        app(arguments, prog_name="prefspark")
    except UserError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        traceback.print_exc()
        session = sys.modules.get("prefspark.session")
        if session and session.log_file().exists():
            print(f"Spark's log: {session.log_file()}", file=sys.stderr)
        sys.exit(1)
