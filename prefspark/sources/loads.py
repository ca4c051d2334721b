"""Which of the files that a user names have to be read, given what the warehouse holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prefspark.config import InputSettings
from prefspark.errors import UserError
from prefspark.sources.files import Source, naming
from prefspark.sources.layouts import plain
from prefspark.sources.plan import ReadPlan, plan_source, require_reviews


@dataclass(frozen=True)
class Load:
    """One state of one file. A file that changes is loaded again, as its next version."""

    plan: ReadPlan
    version: int
    size: int
    modified: int

    @property
    def identity(self) -> tuple[str, int]:
        return self.plan.source.name, self.version


def plan_loads(
    sources: Sequence[Source],
    settings: InputSettings,
    known: Sequence[dict[str, Any]] = (),
    notify: Callable[[str], None] = lambda message: None,
) -> list[Load]:
    """Plan the sources that are new, changed, or were last read with other settings.

    `known` holds the rows of the `sources` table. A load that has the identity of one of them
    replaces it.
    """
    latest = {row["source"]: row for row in sorted(known, key=lambda row: row["source_version"])}
    loads, skipped = {}, []
    for source in sources:
        with naming(source):
            stamp = source.stamp()
        row = latest.get(source.name, {"source_version": 0})
        is_same_file = stamp == (row.get("bytes"), row.get("modified"))
        if is_same_file and row["settings"] == settings.model_dump_json(exclude_defaults=True):
            continue
        plan = plan_source(source, settings)
        if not source.is_named and not plan.holds_reviews and _lists_products(plan):
            skipped.append(plan)
            continue
        require_reviews(plan)
        load = Load(plan, row["source_version"] + (not is_same_file), *stamp)
        loads[load.identity] = load
    if len(skipped) == len(sources) > 0:
        require_reviews(skipped[0])
    for plan in skipped:
        notify(f"{plan.source.name}: skipped, as it lists products and holds no reviews")
    _check_columns_are_used(list(loads.values()), settings)
    if loads.keys() & {(row["source"], row["source_version"]) for row in known}:
        overlapping = [row for row in known if row["repeated"]]
        loads = {load.identity: load for load in _read_again(overlapping, loads)} | loads
    return [loads[identity] for identity in sorted(loads)]


def _lists_products(plan: ReadPlan) -> bool:
    fields = plan.layout.columns.keys()
    return bool(fields & {"product_id", "parent_id"}) and not fields & {"customer_id", "review_id"}


def _check_columns_are_used(loads: list[Load], settings: InputSettings) -> None:
    present = {plain(name) for load in loads for name in load.plan.names}
    for field, name in settings.columns.items():
        if present and name and plain(name) not in present:
            raise UserError(f"No input has the column {name!r}, which input.columns.{field} names.")


def _read_again(rows: list[dict[str, Any]], loads: dict[tuple[str, int], Load]) -> list[Load]:
    """Plan the earlier loads that hold repeats, whose stored copy may be about to be replaced."""
    again = []
    for row in rows:
        if (row["source"], row["source_version"]) in loads:
            continue
        path, mark, member = row["source"].partition(".zip!")
        source = Source(Path(path + mark[:-1]), member or None)
        if not source.path.exists() or source.stamp() != (row["bytes"], row["modified"]):
            raise UserError(
                f"Reading a loaded file with other settings also needs {source.name} as it was "
                "loaded, because their reviews may overlap. Load into a new warehouse instead."
            )
        plan = plan_source(source, InputSettings.model_validate_json(row["settings"]))
        again.append(Load(plan, row["source_version"], *source.stamp()))
    return again
