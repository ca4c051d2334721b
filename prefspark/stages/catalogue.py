"""Stores catalogues. A catalogue is a state, not a log: loading it again replaces its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession

from prefspark.blocks import partition_count, to_frame
from prefspark.errors import UserError
from prefspark.sources.catalogue import read_catalogue, read_embedded
from prefspark.sources.loads import Load
from prefspark.sources.raw import rejects_table
from prefspark.tables import CATALOGUE, REJECTS


class Catalogued(NamedTuple):
    """New rows of `catalogue`, `rejects` and `sources`."""

    products: DataFrame
    rejects: DataFrame
    sources: list[dict[str, Any]]


def read_catalogues(spark: SparkSession, loads: Sequence[Load]) -> Catalogued:
    """Read catalogues, and refuse one that is unreadable or mostly unusable."""
    parts = spark.sparkContext.parallelize(loads, len(loads)).flatMap(_read)
    parts.persist(StorageLevel.MEMORY_AND_DISK)

    def of_kind(kind: str) -> RDD:
        return parts.filter(lambda part: part[0] == kind).values()

    outcomes = of_kind("outcome").collect()
    if error := next((outcome for outcome in outcomes if isinstance(outcome, UserError)), None):
        raise error
    sources = [load.account(**counts) for load, counts in zip(loads, outcomes, strict=True)]
    return Catalogued(
        to_frame(of_kind("products"), CATALOGUE), to_frame(of_kind("rejects"), REJECTS), sources
    )


def embedded_catalogues(spark: SparkSession, loads: Sequence[Load]) -> DataFrame:
    """Return the `catalogue` rows of review files that also describe their products."""
    tasks = spark.sparkContext.parallelize(loads, min(len(loads), partition_count(spark)))
    blocks = tasks.flatMap(lambda load: map(load.label, read_embedded(load.plan)))
    return to_frame(blocks, CATALOGUE)


def _read(load: Load) -> Iterator[tuple[str, pa.Table | Counter[str] | UserError]]:
    counts = Counter[str]()
    try:
        for products, rejects, repeats in read_catalogue(load.plan):
            counts.update(stored=len(products), rejected=len(rejects), repeated=repeats)
            yield "products", load.label(products)
            yield "rejects", load.label(rejects_table(rejects))
    except UserError as error:
        yield "outcome", error
        return
    if 2 * counts["stored"] < counts.total():
        fault = (
            "is no catalogue, as most of its rows name no product or one that is named already. "
            "If it holds reviews, name their text's column with --set input.columns.body=COLUMN."
        )
        yield "outcome", UserError(f"{load.plan.source.name}: {fault}")
    else:
        yield "outcome", counts
