"""Inputs at URIs such as s3a://, gs:// and hdfs://.

The readers are Python, and a Python worker cannot call Spark's file systems. So the driver fetches
each new file through them, and Spark hands a copy to every executor.
"""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from pyspark import SparkFiles
from pyspark.sql import SparkSession

from prefspark import hadoop
from prefspark.errors import UserError
from prefspark.sources.files import Origin, Source, is_clutter, is_data, members


def fetch_sources(
    spark: SparkSession,
    location: str,
    folder: Path,
    is_wanted: Callable[[hadoop.Entry], bool] = lambda entry: True,
) -> Iterator[Source]:
    """Copy the wanted files at, under or matching a URI into a folder that outlasts the run."""
    entries = hadoop.list_files(spark, location, is_glob=True)
    if any("/_delta_log/" in entry.uri for entry in entries):
        raise UserError(f"{location}: holds a Delta table, which can be read only from a path.")
    depth = len(PurePosixPath(location).parts)
    named = [
        entry
        for entry in entries
        if entry.uri.endswith(location.rpartition("/")[2] or "/")
        or (
            is_data(path := PurePosixPath(entry.uri))
            and not any(map(is_clutter, path.parent.parts[depth:]))
        )
    ]
    if not named:
        raise UserError(f"{location}: {'holds no review files' if entries else 'no such file'}.")
    for entry in filter(is_wanted, named):
        copy = folder / hashlib.sha256(repr((folder, entry)).encode()).hexdigest()
        if not copy.exists():
            hadoop.download(spark, entry.uri, copy)
            spark.sparkContext.addFile(str(copy))
        yield from members(Source(copy, origin=Origin(*entry, _shipped)))


def _shipped(copy: Path) -> Path:
    return Path(SparkFiles.get(copy.name))
