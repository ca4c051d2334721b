"""How Spark starts: sized to the machine and the input, or as spark-submit has set it up."""

import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs
import psutil
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from prefspark.config import SparkSettings
from prefspark.errors import UserError
from prefspark.jars import delta_jars

MB = 1 << 20
_OLDEST_JAVA = 17
_BYTES_A_PARTITION = 512 * MB
_SMALL_INPUT_BYTES = 8 * MB
_KEPT_LOGS = 20
_PARTITIONS = "spark.sql.shuffle.partitions"
_LOG_PARTITIONS = "spark.databricks.delta.snapshotPartitions"

# What the stages rely on. All of it can be set on a running session.
_SQL_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.execution.arrow.maxBytesPerBatch": str(4 * MB),
    "spark.sql.execution.arrow.maxRecordsPerBatch": "50000",
    "spark.databricks.delta.stats.collect": "false",
}
_DELTA_SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}
_JAVA_OPTIONS = (
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseParallelGC -XX:+UseTransparentHugePages "
    "-XX:-UsePerfData -XX:ReservedCodeCacheSize=256m -XX:+UnlockDiagnosticVMOptions "
    "-XX:-BytecodeVerificationRemote -Darrow.enable_unsafe_memory_access=true"
)
# On few cores the optimising compiler competes with the work. It is worth that only where many
# rows pass through the JVM, and then only for the hottest code.
_QUICK_COMPILER = "-XX:TieredStopAtLevel=1"
_SPARING_COMPILER = (
    "-XX:Tier3InvocationThreshold=1000 -XX:Tier4InvocationThreshold=60000 "
    "-XX:Tier4MinInvocationThreshold=10000 -XX:Tier4CompileThreshold=150000 "
    "-XX:Tier4BackEdgeThreshold=400000"
)
_QUICK_BYTES = 100 * MB
_LOCAL_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # Keep freed memory in the workers. Mapping it anew for every batch costs more than the work.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 * MB),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(128 * MB),
    "spark.sql.warehouse.dir": tempfile.gettempdir(),
    "spark.python.daemon.module": "prefspark.daemon",
    # SQL's workers have this variable. With it, those of RDDs come from the same daemon.
    "spark.executorEnv.SPARK_SIMPLIFIED_TRACEBACK": "1",
    "spark.python.unix.domain.socket.enabled": str(os.name == "posix").lower(),
    "spark.buffer.size": str(MB),
    "spark.python.factory.idleWorkerMaxPoolSize": "4",
    "spark.shuffle.compress": "false",
    "spark.executorEnv.ARROW_DEFAULT_MEMORY_POOL": "system",
    "spark.python.worker.memory": "2g",  # beyond this a worker spills even the smallest sums
    "spark.rdd.compress": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.databricks.delta.allFilesInCrc.enabled": "false",  # costs each commit a Spark job
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


def start_spark(
    settings: SparkSettings, input_bytes: int = 0, *, jvm_handles_rows: bool = False
) -> SparkSession:
    """Return the session that is running or that spark-submit has prepared, or start one.

    With a local warehouse the rows stay in Python, and the JVM is tuned for a quick start.
    """
    is_ours = "PYSPARK_GATEWAY_PORT" not in os.environ and not SparkContext._active_spark_context
    if is_ours and "SPARK_REMOTE" not in os.environ:
        _start_local(settings, input_bytes, jvm_handles_rows and input_bytes >= _QUICK_BYTES)
    spark = SparkSession.builder.appName("prefspark").getOrCreate()
    _check(spark)
    _include_wheel(spark.sparkContext)
    for key, value in _SQL_SETTINGS.items():
        spark.conf.set(key, value)
    if spark.conf.get(_LOG_PARTITIONS, None) is None:
        spark.conf.set(_LOG_PARTITIONS, "1")  # the logs are short
    size_partitions(spark, settings, input_bytes)
    return spark


def size_partitions(spark: SparkSession, settings: SparkSettings, input_bytes: int) -> None:
    """Fit the partitions to the input, unless the user has chosen their number."""
    if settings.partitions or not spark.sparkContext.getConf().contains(_PARTITIONS):
        spark.conf.set(_PARTITIONS, settings.partitions or _partitions(spark, input_bytes))


def log_file() -> Path:
    """Return where this process's local Spark writes its log."""
    return platformdirs.user_log_path("prefspark") / f"spark-{os.getpid()}.log"


def _partitions(spark: SparkSession, input_bytes: int) -> int:
    cores = spark.sparkContext.defaultParallelism
    if input_bytes < _SMALL_INPUT_BYTES:
        return 1
    return cores * math.ceil(input_bytes / _BYTES_A_PARTITION / cores)


def _include_wheel(context: SparkContext) -> None:
    """Spark sends a wheel on --py-files to the executors, but does not put it on their path."""
    archive = Path(__file__).parents[1]
    if archive.suffix == ".whl" and archive.name not in (context._python_includes or ()):
        context._python_includes = [*(context._python_includes or ()), archive.name]


def _check(spark: SparkSession) -> None:
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise UserError(
            "prefspark needs RDDs, which Spark Connect and Databricks' Standard and Serverless "
            "compute do not have. Use classic Spark, or dedicated compute."
        )
    has_delta = "Delta" in (spark.conf.get("spark.sql.extensions", None) or "")
    if not has_delta and "DATABRICKS_RUNTIME_VERSION" not in os.environ:
        options = " ".join(f"--conf {key}={value}" for key, value in _DELTA_SETTINGS.items())
        raise UserError(f"This Spark has no Delta. Give spark-submit Delta's jars and {options}")


def _start_local(settings: SparkSettings, input_bytes: int, is_busy: bool) -> None:
    _require_java()
    memory = psutil.virtual_memory().total // MB
    # Each core also runs Python workers, so a small machine is not given more than it can feed.
    cores = settings.cores or max(1, min(_usable_cores(), memory // 1536))
    heap = min(2048 + input_bytes // MB, 1280 * max(cores, 2), max(memory * 2 // 5, 1024))
    compiler = _SPARING_COMPILER if is_busy else _QUICK_COMPILER
    conf = SparkConf(loadDefaults=False).setAll(
        [
            *_DELTA_SETTINGS.items(),
            *_LOCAL_SETTINGS.items(),
            ("spark.master", f"local[{cores}]"),
            ("spark.app.name", "prefspark"),
            ("spark.driver.extraJavaOptions", f"{_JAVA_OPTIONS} {compiler}"),
            ("spark.driver.memory", settings.memory or f"{heap}m"),
            ("spark.driver.extraClassPath", os.pathsep.join(map(str, delta_jars(settings)))),
            *((key, str(value)) for key, value in settings.conf.items()),
        ]
    )
    os.environ.pop("SPARK_HOME", None)  # another Spark on this machine would not match the jars
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    logs = log_file().parent
    logs.mkdir(parents=True, exist_ok=True)
    for old in sorted(logs.glob("spark-*.log"), key=os.path.getmtime)[:-_KEPT_LOGS]:
        old.unlink(missing_ok=True)
    with log_file().open("w") as log:
        gateway = launch_gateway(conf, {"stdout": log, "stderr": log})
    SparkContext(conf=conf, gateway=gateway)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=Path(home, "bin") if home else None)
    answer = subprocess.run([java, "-version"], capture_output=True).stderr if java else b""
    release = re.search(rb'version "(\d+)', answer)
    if not release or int(release[1]) < _OLDEST_JAVA:
        found = f"Java {int(release[1])} is too old" if release else "Java was not found"
        raise UserError(
            f"{found}{f' in JAVA_HOME ({home})' if home else ''}. Spark needs Java 17 or 21:\n"
            "  Debian, Ubuntu: sudo apt-get install default-jre-headless\n"
            "  Fedora:         sudo dnf install java-21-openjdk-headless\n"
            "  macOS:          brew install --cask temurin@21"
        )
