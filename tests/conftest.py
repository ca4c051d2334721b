"""One Spark session for all tests, and the command line run inside this process."""

import contextlib
import csv
import io
from pathlib import Path
from typing import NamedTuple

import hypothesis
import pytest

from prefspark import cli
from prefspark.commands import open_warehouse
from prefspark.config import Settings, SparkSettings
from prefspark.demo.market import generate_market
from prefspark.session import start_spark
from prefspark.tables import TABLES

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


class Workplace:
    """A folder for inputs, with a warehouse in it."""

    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.warehouse = folder, folder / "ware house"

    def attempt(self, *arguments):
        """Run a command. Unless it says otherwise, it has two partitions."""
        command, *rest = map(str, arguments)
        common = ["--warehouse", str(self.warehouse), "--set", "spark.partitions=2"]
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
            pytest.raises(SystemExit) as stopped,
        ):
            cli.main([command, *common, *rest])
        return Outcome(stopped.value.code, out.getvalue(), err.getvalue())

    def run(self, *arguments):
        outcome = self.attempt(*arguments)
        assert outcome.status == 0, outcome.err
        return outcome

    def open(self):
        return open_warehouse(str(self.warehouse), Settings())

    def rows(self, name):
        return self.open().rows(TABLES[name])

    def csv(self, name, rows):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return self.folder / name


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parent / "inputs"


@pytest.fixture(scope="session")
def spark():
    return start_spark(SparkSettings(cores=2, partitions=2))


@pytest.fixture(scope="session")
def new_place(tmp_path_factory):
    return lambda: Workplace(tmp_path_factory.mktemp("place"))


@pytest.fixture
def place(new_place):
    return new_place()


@pytest.fixture(scope="session")
def market():
    return generate_market()


@pytest.fixture(scope="session")
def analysed(spark, new_place, market):
    """A place whose warehouse holds every table for the demo's market. Tests leave it as it is."""
    place = new_place()
    place.run("run", place.csv("market.csv", market.reviews))
    return place
