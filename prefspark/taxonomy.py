"""The user's taxonomy file, which renames, merges, adds and drops features."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import AfterValidator, Field

from prefspark.config import Section, read_toml, validated

OVERALL = "overall"  # the aspect that holds a whole review's sentiment


def _feature_name(name: str) -> str:
    if not name.strip() or name.strip().casefold() == OVERALL:
        raise ValueError(f"a feature needs a name other than {OVERALL!r}")
    return name.strip()


Name = Annotated[str, AfterValidator(_feature_name)]
Terms = Annotated[list[Annotated[str, Field(pattern=r"\w", max_length=100)]], Field(min_length=1)]


class Edits(Section):
    """Applied in this order. Features renamed to one name are merged."""

    discover: bool = True
    drop: list[str] = []
    rename: dict[str, Name] = {}
    add: dict[Name, Terms] = {}


class Taxonomy(Section):
    """Edits for every category, then edits for single ones."""

    all: Edits = Edits()
    category: dict[str, Edits] = {}

    def edits_for(self, category: str) -> list[Edits]:
        own = (
            edits for name, edits in self.category.items() if name.casefold() == category.casefold()
        )
        return [self.all, *own]


def load_taxonomy(given: Path | dict[str, Any] | None) -> Taxonomy:
    """Read a taxonomy file, or its contents. Without one, nothing is edited."""
    if isinstance(given, Path):
        return validated(Taxonomy, read_toml(given), f"taxonomy in {given}")
    return validated(Taxonomy, given or {}, "taxonomy")


def export_taxonomy(aspects: Iterable[Mapping[str, Any]]) -> str:
    """Return a taxonomy file that gives exactly these rows of `aspects`."""
    categories: dict[str, Any] = {}
    for row in sorted(aspects, key=lambda row: (row["category"], row["position"])):
        edits = categories.setdefault(row["category"], {"discover": False, "add": {}})
        edits["add"][row["aspect"]] = row["terms"]
    return tomli_w.dumps({"category": categories})
