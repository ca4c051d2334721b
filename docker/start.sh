#!/usr/bin/env bash
# The image's entry point: master, worker, submit ARGS..., airflow, serve, healthy URL, or the
# arguments of a local prefspark command.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
: "${MASTER_HOST:=master}" "${MASTER_PORT:=7077}" "${UI_PORT:=8080}" "${WORK_DIR:=/tmp/spark-work}"
master="${SPARK_MASTER:-spark://$MASTER_HOST:$MASTER_PORT}"

case "${1:-}" in
master)
    export SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false -Dspark.ui.killEnabled=false"
    exec spark-class org.apache.spark.deploy.master.Master \
        --host "$MASTER_HOST" --port "$MASTER_PORT" --webui-port "$UI_PORT"
    ;;
worker)
    exec spark-class org.apache.spark.deploy.worker.Worker --cores "${WORKER_CORES:-2}" \
        --memory "${WORKER_MEMORY:-2g}" --webui-port "$UI_PORT" --work-dir "$WORK_DIR" "$master"
    ;;
submit)
    shift
    if [ "$1" = auto ]; then # the files in $DATA_DIR, or the demo if there are none
        shift
        if [ -n "$(ls "${DATA_DIR:=/data}")" ]; then set -- run "$DATA_DIR" "$@"; else set -- demo "$@"; fi
    fi
    exec spark-submit --master "$master" \
        --conf spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension \
        --conf spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog \
        --conf spark.log.level=WARN --conf spark.ui.enabled=false "$here/../jobs/run.py" "$@"
    ;;
airflow)
    shift
    export AIRFLOW_CONN_PREFSPARK_SPARK="{\"conn_type\": \"spark\", \"host\": \"$master\"}"
    export AIRFLOW__CORE__DAGS_FOLDER="$here/../jobs" AIRFLOW__CORE__LOAD_EXAMPLES=false
    export PYSPARK_PYTHON="$(dirname "$(command -v spark-submit)")/python"
    PATH="${AIRFLOW_ENV:-/opt/airflow}/bin:$PATH" exec airflow "$@"
    ;;
serve)
    exec python -m http.server --directory "$2" "$UI_PORT"
    ;;
healthy)
    exec python -c 'import sys, urllib.request as r; r.urlopen(sys.argv[1], timeout=5)' "$2"
    ;;
*)
    exec prefspark "$@"
    ;;
esac
