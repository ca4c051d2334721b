"""Whole processes, as users start them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from prefspark.config import SparkSettings
from prefspark.jars import delta_jars
from scripts.harness import differing_tables

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
pytestmark = pytest.mark.slow


def run(*command, cwd=None, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", tmp_path / "env")
    run(tmp_path / "env/bin/pip", "install", "--quiet", *tmp_path.glob("*.whl"))
    (folder := tmp_path / "work").mkdir()
    done = run(tmp_path / "env/bin/prefspark", "demo", cwd=folder)
    assert "<b>lid</b></button> appear in" in Path(done.stdout.strip()).read_text()
    assert [path.name for path in folder.iterdir()] == ["warehouse"]
    assert "WARN" not in done.stderr


def test_time_zones_and_spark_submit_give_the_same_tables(place, market):
    seconds = {
        day: (day.toordinal() - 719163) * 86400
        for day in (r["review_date"] for r in market.reviews)
    }
    file = place.csv(
        "a.csv", [r | {"review_date": seconds[r["review_date"]]} for r in market.reviews[:1500]]
    )
    east, west = place.folder / "east", place.folder / "west"
    run(BIN / "prefspark", "run", file, "--warehouse", east, TZ="Pacific/Kiritimati")
    run(
        *(BIN / "spark-submit", "--master", "local[2]"),
        *("--jars", ",".join(map(str, delta_jars(SparkSettings())))),
        *("--conf", "spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension"),
        *(
            "--conf",
            "spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
        ),
        *("--conf", "spark.ui.enabled=false"),
        *(ROOT / "jobs/run.py", "run", file, "--warehouse", west),
        cwd=place.folder,
        PATH=f"{BIN}{os.pathsep}{os.environ['PATH']}",
        PYSPARK_PYTHON=sys.executable,
        SPARK_LOCAL_IP="127.0.0.1",
        TZ="America/Los_Angeles",
    )
    assert differing_tables(east, west) == []
    assert (west / "report" / "index.html").exists()
