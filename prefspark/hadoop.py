"""Files on any of Spark's file systems, as the driver reaches them through the JVM."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from prefspark.errors import UserError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


class Entry(NamedTuple):
    """A file. `modified` is in nanoseconds."""

    uri: str
    size: int
    modified: int


def is_remote(location: str) -> bool:
    """Tell a URI from a path on this machine."""
    return bool(re.match(r"(?!file:)\w{2,}:/", location))


def exists(spark: "SparkSession", location: str) -> bool:
    with _opened(spark, location) as (system, path):
        return system.exists(path)


def list_files(spark: "SparkSession", location: str, *, is_glob: bool = False) -> list[Entry]:
    """Return the files at or under a location."""
    with _opened(spark, location) as (system, path):
        roots, entries = [path] if system.exists(path) else [], []
        if is_glob and not roots:
            roots = [status.getPath() for status in system.globStatus(path) or ()]
        for listing in (system.listFiles(root, True) for root in roots):
            while listing.hasNext():
                status = listing.next()
                modified = status.getModificationTime() * 10**6
                entries.append(Entry(status.getPath().toString(), status.getLen(), modified))
        return sorted(entries)


def download(spark: "SparkSession", location: str, target: Path) -> None:
    with _opened(spark, location) as (system, path):
        system.copyToLocalFile(False, path, _path(spark, f"file:{target}"), True)


def delete(spark: "SparkSession", location: str) -> None:
    with _opened(spark, location) as (system, path):
        system.delete(path, True)


def write_file(spark: "SparkSession", location: str, content: bytes) -> None:
    """Write a file under another name first, so that no reader sees a part of it."""
    with _opened(spark, location) as (system, path):
        system.setWriteChecksum(False)
        try:
            with contextlib.closing(system.create(path.suffix(".part"), True)) as stream:
                stream.write(content)
            system.delete(path, False)
            system.rename(path.suffix(".part"), path)
        finally:
            system.setWriteChecksum(True)


def _path(spark: Any, location: str) -> Any:
    return spark._jvm.org.apache.hadoop.fs.Path(location)


@contextlib.contextmanager
def _opened(spark: Any, location: str) -> Iterator[tuple[Any, Any]]:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException

    try:
        path = _path(spark, location)
        yield path.getFileSystem(spark.sparkContext._jsc.hadoopConfiguration()), path
    except (Py4JJavaError, PySparkException) as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise UserError(
            f"Spark cannot reach {location}: {cause}. Check its connector's jars and credentials."
        ) from None
