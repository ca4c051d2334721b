"""Running prefspark as users do, in whole processes, and reading what it wrote."""

import contextlib
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil
import pyarrow as pa
from deltalake import QueryBuilder

from prefspark.commands import open_warehouse
from prefspark.config import Settings
from prefspark.tables import MODELS, RUNS, TABLES, Table

_POLL_SECONDS = 0.25
_NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")


class Cost(NamedTuple):
    """Wall time, and the peak of the summed resident memory of a process and its descendants."""

    seconds: float
    gigabytes: float


def measure(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """Run Python with these arguments. Pages that workers share count once for each of them."""
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=sys.stderr, env=env)
    while True:
        with contextlib.suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        with contextlib.suppress(psutil.TimeoutExpired):
            if status := process.wait(_POLL_SECONDS):
                raise subprocess.CalledProcessError(status, process.args)
            return Cost(time.perf_counter() - started, peak / 1e9)


def prefspark(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    """Run a prefspark command."""
    return measure("-m", "prefspark", *arguments, env=env)


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    """Give a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="prefspark-") as folder:
        yield Path(folder)


def load(warehouse: Path, table: Table, columns: list[str] | None = None) -> pd.DataFrame:
    """Return the published version of a table."""
    opened = open_warehouse(str(warehouse), Settings())
    stored = QueryBuilder().register("t", opened.delta_table(table, opened.version(table)))
    names = ", ".join(f"`{name}`" for name in columns or table.columns)
    rows = stored.execute(f"SELECT {names} FROM t")
    read = pa.table(rows.read_all())
    return read.cast(pa.schema(map(table.arrow.field, read.column_names))).to_pandas()


def differing_tables(first: Path, second: Path, tables: Iterable[Table] = ()) -> list[str]:
    """Name the tables, `runs` aside, that differ by more than 1e-9 between two warehouses."""

    def ordered(warehouse: Path, table: Table) -> pd.DataFrame:
        rows = load(warehouse, table)
        for name in (name for name, kind in table.types.items() if kind == "map<string,double>"):
            rows[name] = rows[name].map(lambda pairs: [(k, round(v, 7)) for k, v in pairs])
        if table is MODELS:  # its numbers are inside JSON
            rows["data"] = rows["data"].map(_NUMBER.split)
            rows = rows.explode("data", ignore_index=True).reset_index(names="at")
            rows["at"] -= rows.groupby(["stage", "category", "name"])["at"].transform("min")
            rows["number"] = pd.to_numeric(rows["data"], errors="coerce")
            rows["data"] = rows["data"].where(rows["number"].isna())
            return rows.sort_values(["stage", "category", "name", "at"], ignore_index=True)
        exact = [name for name, kind in table.types.items() if kind != "double"]
        order = rows[exact].map(repr).join(rows.drop(columns=exact).round(6))
        return rows.loc[order.sort_values(list(order)).index].reset_index(drop=True)

    differing = []
    for table in tables or TABLES.values():
        if table is not RUNS:
            try:
                pair = ordered(first, table), ordered(second, table)
                pd.testing.assert_frame_equal(*pair, rtol=0, atol=1e-9)
            except AssertionError:
                differing.append(table.name)
    return differing
