"""Compacting small files, and deleting those that no recent published version needs."""

import datetime
import time

from prefspark import hadoop
from prefspark.delta_log import latest_version
from prefspark.table_writer import sql_name
from prefspark.tables import RUNS, TABLES, Table
from prefspark.warehouse import MAINTAIN, Amendment, Warehouse

_SMALL_FILE_BYTES, _WORTH_COMPACTING = 32 << 20, 8


def maintain(warehouse: Warehouse, keep_days: float, *, compact: bool = True) -> str:
    """Compact and vacuum every table, and return a summary. No table's rows change.

    Delta's VACUUM keeps a table's latest version, which need not be the published one. So the files
    to keep are taken from `runs`. The caller holds the lock, so no other file is in use.
    """
    started, versions, compacted = time.perf_counter(), {}, 0
    tables = [table for table in TABLES.values() if warehouse.has(table.name)]
    for table in tables:
        if (published := warehouse.version(table)) is not None:
            versions[table.name], _ = warehouse.write(table, Amendment(), published)
        if compact and (table is RUNS or published is not None) and _compact(warehouse, table):
            compacted += 1
            versions[table.name] = latest_version(warehouse.spark, warehouse.path(table))
    versions.pop(RUNS.name, None)
    summary = f"{compacted} tables compacted"
    facts = {"summary": summary, "settings": "{}", "inputs": {}, "rows": {}}
    seconds = time.perf_counter() - started
    warehouse.publish(stage=MAINTAIN, seconds=seconds, outputs=versions, **facts)
    since = datetime.datetime.now(datetime.UTC) - datetime.timedelta(keep_days)
    sizes = [size for table in tables for size in _vacuum(warehouse, table, since)]
    return f"{summary}; {len(sizes):,} old files deleted ({sum(sizes) / 1e6:,.1f} MB)"


def _data_files(warehouse: Warehouse, table: Table) -> dict[str, hadoop.Entry]:
    entries = hadoop.list_files(warehouse.spark, warehouse.path(table))
    inside = ((entry.uri.rpartition(f"/{table.name}/")[2], entry) for entry in entries)
    return {name: entry for name, entry in inside if not name.startswith("_delta_log/")}


def _compact(warehouse: Warehouse, table: Table) -> bool:
    spark, path, files = warehouse.spark, warehouse.path(table), _data_files(warehouse, table)
    used = warehouse.files(table, None)
    if sum(files[name].size < _SMALL_FILE_BYTES for name in used) < _WORTH_COMPACTING:
        return False
    spark.conf.set("spark.databricks.delta.optimize.minFileSize", _SMALL_FILE_BYTES)
    spark.conf.set("spark.databricks.delta.optimize.maxFileSize", 4 * _SMALL_FILE_BYTES)
    spark.sql(f"OPTIMIZE {sql_name(path)}")
    return True


def _vacuum(warehouse: Warehouse, table: Table, since: datetime.datetime) -> list[int]:
    """Keep the versions that were the published one at any time since. Return the sizes freed."""
    path, files = warehouse.path(table), _data_files(warehouse, table)
    writes = [run for run in warehouse.runs if table.name in run["outputs"]]
    if table is not RUNS and not writes:  # left by a stage that has never finished
        hadoop.delete(warehouse.spark, path)
        return [entry.size for entry in files.values()]
    ends = [run["finished"] for run in writes[1:]]
    recent = {
        run["outputs"][table.name] for run, end in zip(writes, ends, strict=False) if end > since
    }
    versions = [v for v in recent if warehouse.has(f"{table.name}/_delta_log/{v:020}.json")]
    versions.append(latest_version(warehouse.spark, path))
    unused = files.keys() - set().union(*(warehouse.files(table, each) for each in versions))
    for name in unused:
        hadoop.delete(warehouse.spark, files[name].uri)
    return [files[name].size for name in unused]
