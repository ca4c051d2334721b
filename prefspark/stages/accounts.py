"""The rows of `sources`, which account for every row that was read."""

from collections.abc import Sequence
from typing import Any

from prefspark.sources.layouts import OTHER_LAYOUTS
from prefspark.sources.loads import Load
from prefspark.stages.survey import Survey

Row = dict[str, Any]
_COUNTS = ("read", "stored", "repeated", "rejected", "undated")


def identity(row: Row) -> tuple[str, int]:
    """Return the identity of the load that a row accounts for."""
    return row["source"], row["source_version"]


def account(found: Survey, loads: Sequence[Load], known: Sequence[Row]) -> list[Row]:
    """Return the `sources` table, in which read = stored + repeated + rejected for every row."""
    rows, tallies = [dict(row) for row in known], found.tally_by_load()
    for load in loads:
        tally = tallies[load.identity]
        counts = {"stored": tally.usable, "rejected": tally.rejected}
        rows.append(
            load.account(**counts, undated=tally.undated, categories=sorted(tally.categories))
        )
    for row in rows:
        repeats = found.repeats_by_load[identity(row)]
        row.update(stored=row["stored"] - repeats, repeated=row["repeated"] + repeats)
    return rows


def category_spellings(sources: Sequence[Row]) -> dict[str, str]:
    """Choose one spelling for each category, whatever the order of loading: mixed case first."""
    names = {name for row in sources for name in row["categories"]}
    ordered = sorted(names, key=lambda name: (name.islower() or name.isupper(), name))
    chosen = {name.casefold(): name for name in reversed(ordered)}
    return {name: chosen[name.casefold()] for name in ordered}


def summary(sources: Sequence[Row], removed: str, products: int, strays: int) -> str:
    """Return a line for each file, and one for them all."""
    lines, files = [], []
    for row in sources:
        kind = f" ({row['layout']})" if row["layout"] in OTHER_LAYOUTS else ""
        lines.append(f"{row['source']}{kind}: {_equation(row)}")
        files += [] if kind else [row]
    total = {name: sum(row[name] for row in files) for name in _COUNTS}
    added = f"{len(files):,} files: {_equation(total)}"
    if len(files) <= 1:
        added = f"{total['stored']:,} reviews added"
    added = removed if removed and not sources else added
    held = f"{products:,} products in the warehouse"
    held += f", {strays:,} of them marked as strays" if strays else ""
    return "\n".join([*lines, f"{added}; {held}"])


def _equation(counts: Row) -> str:
    text = "{read:,} read = {stored:,} stored + {repeated:,} repeated + {rejected:,} rejected"
    return (text + (" ({undated:,} without a date)" if counts["undated"] else "")).format(**counts)
