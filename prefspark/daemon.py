"""Spark's Python worker daemon for local mode. Workers fork from it with the imports done."""

import importlib

from pyspark import daemon

_PRELOADED = ("pandas", "pyarrow.compute", "prefspark.sources.identity", "prefspark.text.sentiment")

if __name__ == "__main__":
    for module in _PRELOADED:
        importlib.import_module(module)
    daemon.manager()
