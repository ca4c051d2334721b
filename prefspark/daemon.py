"""Spark's Python worker daemon for local mode. Workers fork from it, ready to work."""

import gc
import importlib
import sys

if __name__ == "__main__":
    # Spark puts a zipped PySpark first, which would be compiled at every start and listed again
    # for every task. The installed one is the same code.
    for archive in [path for path in sys.path if path.endswith((".zip", ".jar"))]:
        sys.path.remove(archive)
        sys.path_importer_cache.pop(archive, None)
    for module in ("pandas", "prefspark.stages.ingest", "prefspark.text.discovery"):
        importlib.import_module(module)

    from pyspark import daemon

    from prefspark.text.buffers import as_array, hash_rows

    hash_rows(as_array([""]))  # Numba sets itself up on its first call
    gc.freeze()  # a worker collects garbage after every task, and need not look at the libraries
    daemon.manager()
