#!/usr/bin/env bash
# Usage: install.sh prefspark|airflow SOURCE PREFIX
# Airflow gets an environment of its own, as its Spark provider brings a second copy of pyspark.
set -euo pipefail
python3 -m venv "$3"
pip=("$3/bin/python" -m pip install --quiet --disable-pip-version-check)

if [ "$1" = airflow ]; then
    "${pip[@]}" 'apache-airflow>=3.1,<4' apache-airflow-providers-apache-spark numpy pyarrow
    "${pip[@]}" --no-deps "$2"
    exit
fi

"${pip[@]}" "$2"
# Delta's jars go beside Spark's own, where the master, the workers and spark-submit all find them.
cd "$3"
bin/python - <<'PYTHON'
from pathlib import Path

import pyspark
from prefspark import config, jars

for jar in jars.delta_jars(config.SparkSettings()):
    (Path(pyspark.__file__).parent / "jars" / jar.name).write_bytes(jar.read_bytes())
PYTHON
