"""DataFrames whose rows Python makes from Arrow batches."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.tables import Table

BatchFunction = Callable[[Iterable[pa.RecordBatch]], Iterator[pa.RecordBatch]]


class Origin(NamedTuple):
    """The function that makes a DataFrame's rows, and the DataFrame that it is applied to."""

    source: DataFrame
    function: BatchFunction


_ORIGINS: "weakref.WeakKeyDictionary[DataFrame, Origin]" = weakref.WeakKeyDictionary()


def map_batches(source: DataFrame, function: BatchFunction, table: Table) -> DataFrame:
    """As `mapInArrow`. It remembers the origin, so that a writer can skip the JVM's rows."""
    frame = source.mapInArrow(function, table.ddl)
    _ORIGINS[frame] = Origin(source, function)
    return frame


def origin_of(frame: DataFrame) -> Origin | None:
    """Return the origin of a DataFrame that comes straight from `map_batches`."""
    return _ORIGINS.get(frame)
