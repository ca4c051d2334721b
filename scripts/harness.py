"""Running prefspark as users do, in whole processes, and reading what it wrote."""

import contextlib
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import psutil

from prefspark.commands import open_warehouse
from prefspark.config import Settings
from prefspark.tables import Table

_POLL_SECONDS = 0.5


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
    return opened.delta_table(table, opened.version(table)).to_pandas(columns=columns)
