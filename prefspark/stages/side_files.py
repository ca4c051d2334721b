"""Stores catalogues, event logs and surveys. Loading a changed one replaces its rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from prefspark.blocks import partition_count, to_frame
from prefspark.errors import UserError
from prefspark.sources.catalogue import read_catalogue, read_embedded
from prefspark.sources.erased import ERASED_REASON, Erased
from prefspark.sources.events import read_events
from prefspark.sources.layouts import CATALOGUE_LAYOUT, EVENTS_LAYOUT, SURVEY_LAYOUT
from prefspark.sources.loads import Load
from prefspark.sources.raw import Broken, rejects_table
from prefspark.sources.surveys import read_survey
from prefspark.stages.fanout import as_frames
from prefspark.tables import CATALOGUE, EVENTS, REJECTS, SURVEY, Table

_READERS = {
    CATALOGUE_LAYOUT: (CATALOGUE, read_catalogue),
    EVENTS_LAYOUT: (EVENTS, read_events),
    SURVEY_LAYOUT: (SURVEY, read_survey),
}
_OUTCOME = "outcome"


def read_side_files(
    spark: SparkSession, loads: Sequence[Load], erased: Erased
) -> tuple[dict[Table, DataFrame], list[dict[str, Any]]]:
    """Return new rows by table, and those of `sources`. A file that is unfit is refused."""
    tables = [REJECTS, *{_READERS[load.plan.layout.name][0] for load in loads}]
    tasks = spark.sparkContext.parallelize(loads, min(len(loads), partition_count(spark)))
    parts = tasks.flatMap(lambda load: _read(load, erased))
    frames = as_frames(parts, tables)
    outcomes = parts.filter(lambda part: part[0] == _OUTCOME).values().collect()
    if error := next((outcome for outcome in outcomes if isinstance(outcome, UserError)), None):
        raise error
    sources = [load.account(**counts) for load, counts in zip(loads, outcomes, strict=True)]
    return dict(zip(tables, frames, strict=True)), sources


def embedded_catalogues(spark: SparkSession, loads: Sequence[Load]) -> DataFrame:
    """Return the `catalogue` rows of review files that also describe their products."""
    tasks = spark.sparkContext.parallelize(loads, min(len(loads), partition_count(spark)))
    blocks = tasks.flatMap(lambda load: map(load.label, read_embedded(load.plan)))
    return to_frame(blocks, CATALOGUE)


def _read(load: Load, erased: Erased) -> Iterator[tuple[str, Any]]:
    counts, (table, read) = Counter[str](), _READERS[load.plan.layout.name]
    try:
        for rows, rejects, repeats in read(load.plan):
            kept = rows.filter(~erased.holds(rows)) if table is EVENTS else rows
            rejects += [Broken("", ERASED_REASON)] * (len(rows) - len(kept))
            counts.update(stored=len(kept), rejected=len(rejects), repeated=repeats)
            yield table.name, load.label(kept)
            yield REJECTS.name, load.label(rejects_table(rejects))
    except UserError as error:
        yield _OUTCOME, error
        return
    if table is CATALOGUE and 2 * counts["stored"] < counts.total():
        fault = (
            "is no catalogue, as most of its rows name no product or one that is named already. "
            "If it holds reviews, name their text's column with --set input.columns.body=COLUMN."
        )
        yield _OUTCOME, UserError(f"{load.plan.source.name}: {fault}")
    else:
        yield _OUTCOME, counts
