"""Small tables that a command reads whole, such as planned products, in any format."""

from collections.abc import Sequence
from typing import NamedTuple

from prefspark.config import InputSettings
from prefspark.errors import UserError
from prefspark.sources import values
from prefspark.sources.files import Source, find_sources, naming
from prefspark.sources.layouts import match_catalogue
from prefspark.sources.limits import Unreadable
from prefspark.sources.plan import sniff_format

MAX_ROWS = 100_000


class Sheet(NamedTuple):
    """Rows without their empty cells."""

    source: str
    names: list[str]
    rows: list[dict[str, str]]

    def fault(self, row: int, cause: str) -> UserError:
        """Return an error that names a row, counted from the first below the header."""
        return UserError(f"{self.source}, row {row + 1}: {cause}")


def read_sheet(path: str, settings: InputSettings) -> Sheet:
    """Read one file, and refuse it if a row cannot be split or there is none."""
    source, *others = find_sources([path])
    if others:
        raise UserError(f"{path}: names {len(others) + 1} files, where one is needed.")
    return read_source(source, settings)


def read_source(source: Source, settings: InputSettings) -> Sheet:
    """As `read_sheet`, for a file that has been found."""
    names, rows = dict[str, None](), list[dict[str, str]]()
    with naming(source):
        for batch in sniff_format(source, settings, header_score).batches(source):
            if batch.broken:
                raw, reason, _ = batch.broken[0]
                raise Unreadable(f"{reason} in the row {raw[:80]!r}.")
            names |= dict.fromkeys(batch.names)
            columns = [values.clean_name(batch.column(name)).to_pylist() for name in batch.names]
            for cells in zip(*columns, strict=True):
                row = {name: cell for name, cell in zip(batch.names, cells, strict=True) if cell}
                rows += [row] if set(row.values()) - set(batch.names) else []
            if len(rows) > MAX_ROWS:
                raise Unreadable(f"has over {MAX_ROWS:,} rows, which is the limit.")
        if not rows:
            raise Unreadable("has no rows below its header.")
    return Sheet(source.name, list(names), rows)


def header_score(cells: Sequence[str]) -> int:
    """The header is the first row with a known name, or else the first with several cells."""
    filled = [cell for cell in cells if cell and not cell.startswith("#")]
    return 2 if match_catalogue(filled).columns else int(len(filled) > 1)
