"""spark-submit, the compose file's commands and the Airflow DAG, on a real standalone cluster."""

import json
import os
import shutil
import subprocess

import pytest

from prefspark.pipeline import STAGES
from prefspark.tables import RUNS, SOURCES, TABLES
from scripts.harness import differing_tables

pytestmark = pytest.mark.slow
DELTA = [
    "--conf=spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension",
    "--conf=spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
]


def succeed(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_a_cluster_gives_the_local_tables_though_a_worker_dies(
    cluster, image, root, analysed, place
):
    dist = place.folder / "dist"
    wheel, archive = succeed(root / "scripts" / "package", dist).split("\n")[:2]
    wheel, archive = sorted((wheel, archive), key=lambda name: not name.endswith(".whl"))
    job = shutil.copy(root / "jobs" / "run.py", place.folder)
    command = [image / "bin" / "spark-submit", "--master", cluster.url, *DELTA]
    command += ["--py-files", wheel, "--archives", f"{archive}#environment"]
    command += ["--conf=spark.ui.enabled=false", "--conf=spark.log.level=WARN", job]
    command += ["run", analysed.folder / "market.csv", "--warehouse", place.warehouse]
    pythons = {
        "PYSPARK_DRIVER_PYTHON": str(dist / "environment" / "bin" / "python"),
        "PYSPARK_PYTHON": "./environment/bin/python",
        "SPARK_HOME": str(next(image.glob("lib/*/site-packages/pyspark"))),
    }
    lines = []
    with subprocess.Popen(
        [*command, "--set", "spark.partitions=4"],
        env=cluster.env | pythons,
        cwd=place.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as driver:
        for line in driver.stdout:
            lines.append(line)
            if line.startswith("dedup      started"):
                with pytest.raises(subprocess.TimeoutExpired):
                    driver.wait(3)
                cluster.kill_worker()
    output = "".join(lines)
    assert driver.returncode == 0, output[-5000:]
    assert "Lost executor" in output.split("dedup      started")[1].split("aspects    started")[0]
    assert differing_tables(analysed.warehouse, place.warehouse) == []


def test_composes_job_runs_the_demo(cluster, root, place):
    (place.folder / "data").mkdir()
    env = cluster.env | {
        "DATA_DIR": str(place.folder / "data"),
        "XDG_CACHE_HOME": str(place.folder),
    }
    job = root / "docker" / "start.sh", "submit", "auto", "--warehouse", place.warehouse
    succeed(*job, env=env, cwd=place.folder)
    assert "<b>lid</b>" in (place.warehouse / "report" / "index.html").read_text()
    assert len(cluster.state()["completedapps"]) == 1


def test_airflow_runs_the_dag_to_the_report(image, root, place, market):
    succeed(root / "docker" / "install.sh", "airflow", root, place.folder / "airflow-env")
    env = {
        "PATH": f"{image / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(place.folder),
        "AIRFLOW_ENV": str(place.folder / "airflow-env"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_MASTER": "local[2]",  # a cluster would start its executors anew for every task
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1",
    }
    airflow = root / "docker" / "start.sh", "airflow"
    succeed(*airflow, "db", "migrate", env=env)
    params = {
        "inputs": [str(place.csv("a $(b) {{ c }}.csv", market.reviews[:1000]))],
        "warehouse": str(place.warehouse),
        "set": ["aggregate.period=quarter"],
    }
    succeed(
        *airflow,
        "dags",
        "test",
        "prefspark",
        "--conf",
        json.dumps(params),
        env=env,
        cwd=place.folder,
    )
    assert {run["stage"] for run in place.open().runs} == {stage.name for stage in STAGES}
    assert place.rows("categories")[0]["period"] == "quarter"
    assert (place.warehouse / "report" / "index.html").exists()


def test_the_compose_file_is_valid_and_closed_to_the_network(root):
    compose = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    options = "-f", root / "docker" / "compose.yaml", "--profile", "airflow"
    services = json.loads(succeed(*compose, *options, "config", "--format", "json"))["services"]
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"job"}
    assert "password" not in json.dumps(services).lower()


def test_inputs_and_warehouse_on_another_file_system(analysed, place, image):
    """Hadoop's viewfs stands in for an object store: only the JVM can open it."""
    (place.folder / "store" / "in").mkdir(parents=True)
    shutil.copy(analysed.folder / "market.csv", place.folder / "store" / "in")
    link = "spark.hadoop.fs.viewfs.mounttable.far.link./store"
    mount = f"spark.conf.{link}={(place.folder / 'store').as_uri()}"
    where = "--warehouse", "viewfs://far/store/warehouse", "--set", mount
    prefspark = image / "bin" / "prefspark"
    assert succeed(prefspark, "run", "viewfs://far/store/in", *where).startswith("viewfs://")
    named = [t for t in TABLES.values() if t is not RUNS and "source" not in t.columns]
    assert differing_tables(analysed.warehouse, place.folder / "store" / "warehouse", named) == []
    assert "viewfs://far/store/in/market.csv" in succeed(prefspark, "show", SOURCES.name, *where)
    assert "chance of success" in succeed(
        prefspark, "predict", place.csv("p.csv", [{"watts": 1500}]), *where
    )
