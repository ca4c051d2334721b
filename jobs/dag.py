"""The Airflow DAG: a spark-submit task for each stage that `prefspark.pipeline` declares.

It needs the Spark connection `prefspark_spark`. docs/deployment.md has the set-up.
"""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Connection, Param, task

from prefspark.pipeline import BY_NAME, STAGES

CONNECTION = "prefspark_spark"
_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}


def arguments(stage: str, params: Mapping[str, Any]) -> list[str]:
    """Return the command line of a stage. No shell sees it."""
    options = [f"--warehouse={params['warehouse']}", *(f"--set={s}" for s in params["set"] or ())]
    options += [f"--config={params['config']}"] if params["config"] else []
    if BY_NAME[stage].needs:
        return [stage, *options, *["--refit"] * (params["refit"] and BY_NAME[stage].keeps_state)]
    options += [f"--products={file}" for file in params["products"] or ()]
    return ["run", f"--until={stage}", *options, "--", *(params["inputs"] or ())]


def _listed(variable: str, description: str) -> Param:
    default = [os.environ[variable]] if variable in os.environ else []
    return Param(default, description, type=["array", "null"], items={"type": "string"})


with DAG(
    "prefspark",
    schedule=os.environ.get("PREFSPARK_SCHEDULE", "@daily"),
    start_date=datetime.datetime(2025, 1, 1, tzinfo=datetime.UTC),
    catchup=False,
    max_active_runs=1,
    max_active_tasks=1,  # a warehouse has one writer at a time
    default_args={"retries": 2, "retry_delay": datetime.timedelta(minutes=2)},
    params={
        "inputs": _listed("PREFSPARK_INPUT", "Files, folders or globs. Only new files are read."),
        "products": _listed("PREFSPARK_PRODUCTS", "Catalogues."),
        "warehouse": Param(os.environ.get("PREFSPARK_WAREHOUSE", "warehouse"), type="string"),
        "config": Param(os.environ.get("PREFSPARK_CONFIG"), type=["string", "null"]),
        "set": _listed("PREFSPARK_SET", "Settings, each as section.key=value."),
        "refit": Param(False, "Fit features, model and period again.", type="boolean"),
    },
    user_defined_macros={"arguments": arguments},
    render_template_as_native_obj=True,
) as dag:

    @task(retries=0)
    def check_connection() -> None:
        """Fail if the connection is missing, which the operator would take to mean YARN."""
        Connection.get(CONNECTION)

    first, tasks = check_connection(), dict[str, SparkSubmitOperator]()
    for each in STAGES:
        tasks[each.name] = SparkSubmitOperator(
            task_id=each.name,
            doc_md=each.purpose,
            name=f"prefspark {each.name}",
            conn_id=CONNECTION,
            application=os.environ.get(
                "PREFSPARK_JOB", str(Path(__file__).resolve().parent / "run.py")
            ),
            application_args=f"{{{{ arguments('{each.name}', params) }}}}",
            conf=_DELTA,
        )
        tasks[each.name].set_upstream([tasks[before.name] for before in each.needs] or first)
