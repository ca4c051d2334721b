"""Which of the files that a user names have to be read, given what the warehouse holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from prefspark.config import InputSettings
from prefspark.errors import UserError
from prefspark.sources.catalogue import plan_catalogue
from prefspark.sources.events import plan_events
from prefspark.sources.files import Source, naming
from prefspark.sources.layouts import CATALOGUE_LAYOUT, EVENTS_LAYOUT, SURVEY_LAYOUT, plain
from prefspark.sources.plan import ReadPlan, plan_source, require_reviews
from prefspark.sources.surveys import plan_survey

_PLANNERS = {
    CATALOGUE_LAYOUT: plan_catalogue,
    EVENTS_LAYOUT: plan_events,
    SURVEY_LAYOUT: plan_survey,
}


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

    def label(self, rows: pa.Table) -> pa.Table:
        """Add the columns that say which load rows came from."""
        for name, value in zip(("source", "source_version"), self.identity, strict=True):
            rows = rows.append_column(name, pa.repeat(value, len(rows)))
        return rows

    def account(
        self, stored: int = 0, repeated: int = 0, rejected: int = 0, **more: Any
    ) -> dict[str, Any]:
        """Return this load's row of `sources`."""
        return {
            "source": self.plan.source.name,
            "source_version": self.version,
            "layout": self.plan.layout.name,
            "read": stored + repeated + rejected,
            "stored": stored,
            "repeated": repeated,
            "rejected": rejected,
            "undated": 0,
            "categories": [],
            "bytes": self.size,
            "modified": self.modified,
            "settings": _recorded(self.plan.settings),
            **more,
        }


def plan_loads(
    sources: Sequence[Source],
    settings: InputSettings,
    known: Sequence[dict[str, Any]] = (),
    others: Mapping[str, Sequence[Source]] | None = None,
) -> list[Load]:
    """Plan the sources that are new, changed, or were last read with other settings.

    `known` holds the rows of the `sources` table. A load that has the identity of one of them
    replaces it. `others` has the files of each of `OTHER_LAYOUTS`.
    A list of products that is found among the reviews is read as a catalogue.
    """
    latest = {row["source"]: row for row in sorted(known, key=lambda row: row["source_version"])}
    planners = {source.name: (source, plan_reviews) for source in sources}
    for layout, own in (others or {}).items():
        planners |= {source.name: (source, _PLANNERS[layout]) for source in own}
    loads = {}
    for source, planner in planners.values():
        with naming(source):
            stamp = source.stamp()
        row = latest.get(source.name, {"source_version": 0})
        is_same_file = stamp == (row.get("bytes"), row.get("modified"))
        if is_same_file and row["settings"] == _recorded(settings):
            continue
        plan = planner(source, settings)
        version = row["source_version"] + (not is_same_file) if plan.is_reviews else 1
        load = Load(plan, version, *stamp)
        loads[load.identity] = load
    reviews = [load for load in loads.values() if load.plan.is_reviews]
    _check_columns_are_used(reviews, settings)
    if loads and not known and all(load.plan.is_catalogue for load in loads.values()):
        first = next(iter(loads.values())).plan.source
        require_reviews(plan_source(first, settings))
    return [loads[identity] for identity in sorted(loads)]


def is_loaded(
    file: str, stamp: tuple[int, int], settings: InputSettings, known: Sequence[dict[str, Any]]
) -> bool:
    """Tell whether a file, or the members of an archive, were last read as they would be now."""
    rows = [row for row in known if row["source"] == file or row["source"].startswith(f"{file}!")]
    now = (*stamp, _recorded(settings))
    return any((row["bytes"], row["modified"], row["settings"]) == now for row in rows)


def plan_reviews(source: Source, settings: InputSettings) -> ReadPlan:
    """Plan a file of reviews, or a list of products that is given among them."""
    plan = plan_source(source, settings)
    fields = plan.layout.columns.keys()
    names_products = bool(fields & {"product_id", "parent_id"})
    has_reviews = plan.holds_reviews or "review_id" in fields or fields >= {"rating", "review_date"}
    if names_products and not has_reviews:
        return plan_catalogue(source, settings)
    require_reviews(plan)
    return plan


def _recorded(settings: InputSettings) -> str:
    return settings.model_dump_json(exclude_defaults=True)


def _check_columns_are_used(loads: list[Load], settings: InputSettings) -> None:
    present = {plain(name) for load in loads for name in load.plan.names}
    for field, name in settings.columns.items():
        if present and name and plain(name) not in present:
            raise UserError(f"No input has the column {name!r}, which input.columns.{field} names.")
