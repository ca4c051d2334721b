"""How a file would be read, from its first rows and without Spark."""

import itertools
from dataclasses import dataclass
from typing import Any

from prefspark.config import InputSettings
from prefspark.errors import UserError
from prefspark.sources.files import Source
from prefspark.sources.loads import plan_reviews
from prefspark.sources.raw import Broken
from prefspark.sources.rows import Tally, faults, read_rows

_BATCHES, _SHOWN_ROWS, _SHOWN_REJECTS = 3, 5, 3
_ORDERS = {"mdy": "month first", "dmy": "day first", "ymd": "year first", None: "need no order"}
_WITHOUT = {
    "rating": "no ratings: features get no gain or cost in stars",
    "review_date": "no dates: there will be no trends",
}


@dataclass
class Inspection:
    """Labelled findings, a few rows as they would be stored, and the reasons to refuse the file."""

    findings: list[tuple[str, str]]
    rows: list[dict[str, Any]]
    faults: list[str]


def inspect_source(source: Source, settings: InputSettings) -> Inspection:
    """Plan a source as `ingest` does, and read its start."""
    result = Inspection([("file", source.name)], [], [])
    try:
        _inspect(source, settings, result)
    except UserError as error:
        result.faults.append(str(error))
    return result


def _inspect(source: Source, settings: InputSettings, result: Inspection) -> None:
    plan = plan_reviews(source, settings)
    columns, findings = plan.layout.columns, result.findings
    findings += [("format", plan.format.label), ("layout", plan.layout.name)]
    findings += [("column", f"{field} <- {name}") for field, name in columns.items()]
    if unused := [name for name in plan.names if name not in columns.values()]:
        findings.append(("kept" if plan.is_catalogue else "unused", ", ".join(unused)))
    if plan.is_catalogue:
        return
    if "review_date" in columns:
        findings.append(("dates", _ORDERS[plan.date_order]))

    tally, rejects, batches = Tally(), list[Broken](), read_rows(plan)
    for rows in itertools.islice(batches, _BATCHES):
        tally += rows.tally
        result.rows += rows.reviews.slice(0, _SHOWN_ROWS - len(result.rows)).to_pylist()
        rejects += itertools.islice(rows.rejects, _SHOWN_REJECTS - len(rejects))
    extent = "the first " if next(batches, None) else ""
    findings.append(("rows", f"{tally.usable:,} usable of {extent}{tally.read:,}"))
    notes = [note for field, note in _WITHOUT.items() if field not in columns]
    if not columns.keys() & {"product_id", "parent_id", "product_title"}:
        notes.append(f"no product column: the file is one product, {source.stem!r}")
    if tally.undated and "review_date" in columns:
        notes.append(f"{tally.undated:,} rows have no usable date")
    notes += [f"{count:,} rows rejected: {reason}" for reason, count in tally.reasons.items()]
    findings += [("warning", note) for note in notes]
    findings += [("reject", f"{row.reason}: {row.raw[:160]}") for row in rejects]
    result.faults += [f"{source.name}: {fault}" for fault in faults(plan, tally)]
