"""Printing a table for people, spreadsheets or programs. A local one needs no Spark."""

import csv
import difflib
import itertools
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TextIO

import pyarrow as pa
from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from prefspark.errors import UserError
from prefspark.progress import printable
from prefspark.tables import TABLES, Table
from prefspark.warehouse import Warehouse

Format = Literal["table", "csv", "json"]
Row = dict[str, Any]

SCREEN_ROWS = 40
_CELL_CHARACTERS = 48


def table_named(name: str) -> Table:
    """Return a table's declaration."""
    if name not in TABLES:
        close = difflib.get_close_matches(name, TABLES, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"The tables: {', '.join(sorted(TABLES))}."
        raise UserError(f"There is no table {name!r}. {hint}")
    return TABLES[name]


def query(
    warehouse: Warehouse, table: Table, where: str | None, limit: int | None
) -> tuple[list[str], Iterator[Row]]:
    """Return the columns and the rows of a table's published version."""
    columns = [name for name in table.columns if name not in table.internal]
    sql = "SELECT {} FROM {}".format(", ".join(f"`{name}`" for name in columns), table.name)
    sql += f" WHERE ({where}\n)" if where else ""
    sql += f" ORDER BY {table.order}" if table.order else ""
    sql += f" LIMIT {limit}" if limit is not None else ""

    def refusal(error: Exception) -> UserError:
        cause = str(error).splitlines()[0].partition(" Valid fields")[0]
        return UserError(f"Bad --where: {cause} The columns: {', '.join(columns)}.")

    def rows() -> Iterator[Row]:
        try:
            yield from (_ask_deltalake if warehouse.folder else _ask_spark)(warehouse, table, sql)
        except Exception as error:  # each engine has its own errors for a bad condition
            raise refusal(error) if where else error from None

    found = rows()
    return columns, itertools.chain(list(itertools.islice(found, 1)), found)  # to fail at once


def _ask_deltalake(warehouse: Warehouse, table: Table, sql: str) -> Iterator[Row]:
    from deltalake import QueryBuilder

    stored = warehouse.delta_table(table, warehouse.version(table))
    reader = QueryBuilder().register(table.name, stored).execute(sql)
    for batch in pa.RecordBatchReader.from_stream(reader):
        yield from batch.to_pylist(maps_as_pydicts="strict")


def _ask_spark(warehouse: Warehouse, table: Table, sql: str) -> Iterator[Row]:
    warehouse.read(table).createOrReplaceTempView(table.name)
    return (row.asDict() for row in warehouse.spark.sql(sql).toLocalIterator())


def write_rows(columns: Sequence[str], rows: Iterable[Row], form: Format, out: TextIO) -> None:
    """Write rows as a grid, as CSV that is safe to open in a spreadsheet, or as a JSON array."""
    if form == "json":
        out.write("[")
        for number, row in enumerate(rows):
            out.write(("," if number else "") + "\n" + json.dumps(row, default=str))
        out.write("\n]\n")
    elif form == "csv":
        writer = csv.writer(out)
        writer.writerow(map(_csv_cell, columns))
        writer.writerows([_csv_cell(row[name]) for name in columns] for row in rows)
    else:
        grid = Grid(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for row in rows:
            grid.add_row(*(_grid_cell(row[name]) for name in columns))
        Console(file=out, width=sys.maxsize).print(grid)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    is_formula = isinstance(value, str) and value.lstrip()[:1] in tuple("=+-@")
    return f"'{value}" if is_formula else value


def _grid_cell(value: Any) -> Text:
    if isinstance(value, float):
        value = round(value, 3)
    elif isinstance(value, dict):
        value = ", ".join(f"{key}={entry}" for key, entry in value.items())
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    text = "" if value is None else " ".join(printable(str(value)).split())
    return Text(text if len(text) <= _CELL_CHARACTERS else text[: _CELL_CHARACTERS - 1] + "…")
