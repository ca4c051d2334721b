import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from prefspark.config import Settings, load_settings
from prefspark.show import write_rows
from prefspark.taxonomy import load_taxonomy

CONF = Path(__file__).parents[1] / "conf"


def without_java(*arguments):
    """Run a command in a process that could not start a JVM."""
    command = [sys.executable, "-m", "prefspark", *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"JAVA_HOME": "/none"}
    )


def test_help_inspect_show_and_a_finished_run_need_no_jvm(analysed, inputs):
    assert "aggregate" in without_java("--help").stdout
    inspected = without_java("inspect", inputs / "spreadsheet.csv").stdout
    for finding in ("semicolon", "body <- Review Text", "day first", "Crème is rich"):
        assert finding in inspected
    where = ["--warehouse", analysed.warehouse]
    assert "lid" in without_java("show", "feature_gain", *where).stdout
    assert without_java("run", *where).stdout.strip().endswith("index.html")


def test_missing_java_says_what_to_install(place, inputs):
    done = without_java("run", inputs / "copies.csv", "--warehouse", place.warehouse)
    assert done.returncode == 2
    assert "apt-get install" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            ["run", "--set", "aggregate.perod=year", "--set", "dedup.similarity=7"],
            ["did you mean aggregate.period", "dedup.similarity"],
        ),
        (["run", "--set", "period"], ["section.key=value"]),
        (["run", "--set", "input.encoding=klingon"], ["unknown encoding"]),
        (["run", "--config", "missing.toml"], ["missing.toml"]),
        (["run", "--set", "aspects.taxonomy=missing.toml"], ["missing.toml"]),
        (["run", "--until", "lunch"], ["ingest, dedup"]),
        (["run", "missing.csv"], ["missing.csv: no such file"]),
        (["erase", "C1", " "], ["id is empty"]),
        (["score"], ["holds no reviews"]),
        (["show", "sentimnt"], ["Did you mean sentiment"]),
        (["show", "sentiment"], ["holds no tables"]),
    ],
)
def test_mistakes_get_one_plain_message(place, arguments, words):
    outcome = place.attempt(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert all(word in outcome.err for word in words)
    assert "Traceback" not in outcome.err
    assert not place.warehouse.exists()


def test_show(analysed):
    where = ["--where", "aspect = 'lid' AND period >= '2024-01-01'"]
    rows = json.loads(analysed.run("show", "sentiment", "--format", "json", *where).out)
    assert {(row["aspect"], row["period"][:4]) for row in rows} <= {
        ("lid", "2024"),
        ("lid", "2025"),
    }
    text = analysed.run("show", "sentiment", "--format", "csv", "--limit", "3", *where).out
    assert [float(row["score"]) for row in csv.DictReader(io.StringIO(text))] == [
        row["score"] for row in rows[:3]
    ]
    assert "first 40 rows" in analysed.run("show", "reviews").err
    assert "aggregate" in analysed.run("show", "runs").out
    for mistake in ("colour = 1", "score >", "period > 'soon'"):
        outcome = analysed.attempt("show", "sentiment", "--where", mistake)
        assert (outcome.status, "The columns" in outcome.err) == (2, True)


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1"])
def test_csv_is_safe_in_a_spreadsheet(text):
    write_rows(["text", "score"], [{"text": text, "score": -0.5}], "csv", out := io.StringIO())
    assert list(csv.reader(io.StringIO(out.getvalue())))[1] == [f"'{text}", "-0.5"]


def test_text_cannot_drive_the_terminal():
    write_rows(["text"], [{"text": "\x1b[2J[bold]x[/bold]"}], "table", out := io.StringIO())
    assert "\x1b" not in out.getvalue()
    assert "[bold]x[/bold]" in out.getvalue()


def test_the_examples_in_conf_are_valid():
    assert load_settings(CONF / "prefspark.toml") == Settings()
    assert load_settings(CONF / "cars-by-model.toml").input.derive.keys() == {"parent_id", "brand"}
    assert "line" in load_settings(CONF / "cars-by-model-year.toml").input.derive
    assert len(load_settings(CONF / "satisfaction.toml").satisfaction.hierarchy) == 5
    assert load_taxonomy(CONF / "taxonomy.toml").category
