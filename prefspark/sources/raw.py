"""What every file format yields: rows of untouched text under the file's own column names."""

import codecs
import datetime
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, Protocol

import pyarrow as pa

from prefspark.sources import limits
from prefspark.sources.files import Source
from prefspark.sources.limits import Unreadable

Span = tuple[int, int] | None  # the lines that start within these bytes; None is the whole file
HeaderScore = Callable[[Sequence[str]], int]  # how much a row looks like the header

HEADER_ROWS = 30  # the header is sought this far down


class Broken(NamedTuple):
    """A row that cannot be used."""

    raw: str
    reason: str
    customer: str | None = None


@dataclass
class RawBatch:
    """Some rows. `column` gives one column as strings, and `describe` one row for `rejects`."""

    names: list[str]
    rows: int
    column: Callable[[str], pa.Array]
    describe: Callable[[int], str]
    broken: list[Broken] = field(default_factory=list)


class Format(Protocol):
    """How one file is laid out in bytes."""

    @property
    def label(self) -> str: ...

    @property
    def is_splittable(self) -> bool: ...

    def batches(self, source: Source, span: Span = None) -> Iterator[RawBatch]: ...


def as_text(value: Any) -> str | None:
    """Write a typed cell as a text file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if value != value else str(int(value) if value.is_integer() else value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str) if value else None
    return value.decode() if isinstance(value, bytes) else str(value)


def text_array(values: list[Any]) -> pa.Array:
    """Return typed cells as a string column."""
    return pa.array([v if type(v) is str else as_text(v) for v in values], pa.string())


def from_table(table: pa.Table, broken: Sequence[Broken] = ()) -> RawBatch:
    """Wrap a table whose columns have any type."""

    def column(name: str) -> pa.Array:
        values = table[name].combine_chunks()
        if values.type in (pa.string(), pa.large_string(), pa.string_view()):
            return values.cast(pa.string())
        return text_array(values.to_pylist())

    def describe(row: int) -> str:
        return as_text(table.slice(row, 1).to_pylist()[0]) or ""

    return RawBatch(table.column_names, len(table), column, describe, list(broken))


def unique_names(cells: Sequence[Any]) -> list[str]:
    """Return a header's names, with the position added to any that is empty or repeated."""
    if len(cells) > limits.COLUMNS:
        raise Unreadable(f"has over {limits.COLUMNS:,} columns, which is the limit.")
    names = [(as_text(cell) or "").strip().lstrip("\ufeff") for cell in cells]
    return [
        name if name and name not in names[:at] else f"{name} #{at + 1}".strip()
        for at, name in enumerate(names)
    ]


def read_line(stream: IO[bytes]) -> bytes:
    """Read to the end of the line, within the limit on a record."""
    line = stream.readline(limits.RECORD_BYTES)
    if len(line) == limits.RECORD_BYTES:
        raise Unreadable(f"has a line of over {limits.RECORD_BYTES // limits.MB} MB, the limit.")
    return line


def line_chunks(stream: IO[bytes], span: Span) -> Iterator[bytes]:
    """Yield whole lines of valid UTF-8, a few megabytes at a time."""
    start, left = (span[0], span[1] - span[0]) if span else (0, 1 << 62)
    if start:
        stream.seek(start - 1)
        left -= len(read_line(stream)) - 1
    while left > 0 and (chunk := stream.read(min(limits.CHUNK_BYTES, left))):
        if not chunk.endswith(b"\n"):
            chunk += read_line(stream)
        left -= len(chunk)
        _require_utf8(chunk)
        yield chunk.removeprefix(codecs.BOM_UTF8)


def _require_utf8(chunk: bytes) -> None:
    parts = [None, pa.array([0, len(chunk)], pa.int64()).buffers()[1], pa.py_buffer(chunk)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, parts).validate(full=True)
    except pa.ArrowInvalid:
        raise UnicodeError from None


def rejects_table(rejects: Iterable[Broken]) -> pa.Table:
    """Return rejected rows as the columns `raw`, `reason` and `customer_id`."""
    rows = [(raw[: 2 * limits.REVIEW_BYTES], *rest) for raw, *rest in rejects]
    names = ("raw", "reason", "customer_id")
    return pa.table(
        {n: pa.array([row[at] for row in rows], pa.string()) for at, n in enumerate(names)}
    )
