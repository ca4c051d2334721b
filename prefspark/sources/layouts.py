"""Matching a file's column names to the fields of a review."""

import functools
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

from prefspark.config import InputSettings

TEXT_SCORE = 100  # a header with the one needed column outscores any header without
CATALOGUE_LAYOUT, EVENTS_LAYOUT, SURVEY_LAYOUT = "catalogue", "event log", "survey"
OTHER_LAYOUTS = (CATALOGUE_LAYOUT, EVENTS_LAYOUT, SURVEY_LAYOUT)  # than those of reviews


class Layout(NamedTuple):
    """`columns` gives the column of each field that the file has."""

    name: str
    columns: dict[str, str]


@functools.lru_cache(4096)
def plain(name: str) -> str:
    """Return a column name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def match_layout(names: Sequence[str], settings: InputSettings) -> Layout:
    """Map fields by the user's settings, then by a known layout, then by their usual names."""
    present = {plain(name): name for name in reversed(names)}
    label, fixed = _known_layout(present, settings)
    columns = {}
    for field, name in {**fixed, **settings.columns}.items():
        if not name or plain(name) in present:  # an empty name switches the field off
            columns[field] = name if not name or name in names else present[plain(name)]
    for field, usual in _usual_names().items():
        free = (present[name] for name in usual if name in present)
        columns.setdefault(field, next((n for n in free if n not in columns.values()), ""))
    return Layout(label, {field: name for field, name in columns.items() if name})


def match_catalogue(names: Sequence[str]) -> Layout:
    """Map the fields of a catalogue by their usual names."""
    return Layout(CATALOGUE_LAYOUT, _by_usual_names(names, "catalogue"))


def match_events(names: Sequence[str]) -> dict[str, str]:
    """Map the fields of an event log by their usual names."""
    return _by_usual_names(names, "events")


def event_actions(names: Sequence[str]) -> dict[str, str]:
    """Return the action that each word, and each code of a known log with these columns, means."""
    actions = {
        word: action for action, own in _shipped()["actions"].items() for word in own.split()
    }
    for known in _shipped()["codes"]:
        if set(map(plain, known["when"])) <= set(map(plain, names)):
            actions |= known["actions"]
    return actions


def header_score(layout: Layout) -> int:
    """Return how much the row that gave this layout looks like a header."""
    needed = "product_id" if layout.name == CATALOGUE_LAYOUT else "body"
    return len(layout.columns) + TEXT_SCORE * (needed in layout.columns)


def _by_usual_names(names: Sequence[str], kind: str) -> dict[str, str]:
    present, columns = {plain(name): name for name in reversed(names)}, {}
    for field, usual in _shipped()[kind].items():
        if found := [present[name] for name in map(plain, usual.split()) if name in present]:
            columns[field] = found[0]
    return columns


def _known_layout(
    present: Mapping[str, str], settings: InputSettings
) -> tuple[str, Mapping[Any, str]]:
    own: dict[str, Any] = {
        name: {"when": c.values(), "columns": c} for name, c in settings.layouts.items()
    }
    for name, layout in (*own.items(), *_shipped()["layouts"].items()):
        if all(plain(column) in present for column in layout["when"] if column):
            return name, layout.get("columns", {})
    return "by column names", {}


@functools.cache
def _shipped() -> dict[str, Any]:
    return tomllib.loads((resources.files("prefspark.sources") / "layouts.toml").read_text())


@functools.cache
def _usual_names() -> dict[str, list[str]]:
    def spellings(field: str, name: str) -> list[str]:
        is_of_product = field in ("product_id", "parent_id", "product_title", "brand", "category")
        prefixes = ("product",) if is_of_product else ("review", "reviews")
        return [plain(prefix + name) for prefix in (*prefixes, "")]

    return {
        field: [spelling for name in names.split() for spelling in spellings(field, name)]
        for field, names in _shipped()["names"].items()
    }
