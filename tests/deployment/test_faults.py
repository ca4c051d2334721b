"""Drivers that are killed, and runs that start at once."""

import shutil
import signal
import subprocess
import sys

import pytest

from prefspark.tables import TABLES
from scripts.harness import differing_tables

pytestmark = pytest.mark.slow
SETTINGS = ("--set", "sample.reviews=500", "--set", "spark.partitions=2")
# Runs prefspark, and kills it just before or after a commit to a table.
DOOMED = """
import os, signal, sys
from prefspark import cli, table_writer

when, name, count, *arguments = sys.argv[1:]
commit, seen = table_writer.commit, []

def fatal(spark, table, *rest):
    seen.append(table.name)
    is_due = table.name == name and seen.count(name) == int(count)
    version = None if is_due and when == "before" else commit(spark, table, *rest)
    return os.kill(os.getpid(), signal.SIGKILL) if is_due else version

table_writer.commit = fatal
cli.main(arguments)
"""
POINTS = [
    ("first load", "before", "reviews", 1),
    ("first load", "before", "runs", 1),
    ("first load", "after", "review_scores", 1),
    ("second load", "after", "reviews", 1),
    ("second load", "after", "products", 1),
    ("second load", "after", "duplicates", 1),
    ("second load", "after", "mentions", 1),
    ("second load", "after", "runs", 5),
    ("second load", "after", "sentiment", 1),
    ("second load", "after", "evaluations", 2),
]


@pytest.fixture(scope="module")
def undisturbed(spark, new_place, market):
    """The files, and a warehouse after each of the two loads."""
    first, second = new_place(), new_place()
    rows = market.reviews
    newer = [row | {"review_date": "2024-12-30"} for row in rows[:20]]
    files = first.csv("a.csv", rows[:1000]), first.csv("b.csv", [*rows[950:1500], *newer])
    first.run("run", files[0], *SETTINGS)
    shutil.copytree(first.warehouse, second.warehouse)
    second.run("run", files[1], *SETTINGS)
    return {"first load": (files[0], first), "second load": (files[1], second)}


@pytest.mark.parametrize("point", POINTS, ids=str)
def test_a_killed_driver_leaves_only_whole_stages(undisturbed, place, point):
    (file, expected), before = undisturbed[point[0]], undisturbed["first load"][1]
    if point[0] == "second load":
        shutil.copytree(before.warehouse, place.warehouse)
    earlier = len(place.open().runs)
    arguments = *point[1:], "run", file, "--warehouse", place.warehouse, *SETTINGS
    done = subprocess.run([sys.executable, "-c", DOOMED, *map(str, arguments)], capture_output=True)
    assert done.returncode == -signal.SIGKILL, done.stderr[-2000:]

    runs = place.open().runs
    new = {name for run in runs[earlier:] for name in run["outputs"]}
    old = {name for run in runs[:earlier] for name in run["outputs"]} - new
    for names, other in ((new - {"evaluations", "models", "notes"}, expected), (old, before)):
        tables = [TABLES[name] for name in names]
        assert not tables or differing_tables(other.warehouse, place.warehouse, tables) == []

    place.run("run", file, *SETTINGS)
    assert differing_tables(expected.warehouse, place.warehouse) == []
    reports = (
        (each.warehouse / "report" / "index.html").read_bytes() for each in (expected, place)
    )
    assert len(set(reports)) == 1


def test_of_two_runs_at_once_one_is_refused_and_nothing_is_lost(spark, place, market):
    files = [place.csv(f"{n}.csv", market.reviews[n * 100 :][:100]) for n in range(2)]
    command = [sys.executable, "-m", "prefspark", "ingest", "--warehouse", place.warehouse]
    runs = [subprocess.Popen([*command, f], stderr=subprocess.PIPE, text=True) for f in files]
    messages = [run.communicate()[1] for run in runs]
    statuses = [run.returncode for run in runs]
    assert sorted(statuses) == [0, 2]
    assert "Another run is writing" in messages[statuses.index(2)]
    assert len(place.rows("reviews")) == 100
    place.run("ingest", files[statuses.index(2)])
    assert len(place.rows("reviews")) == 200
