"""CSV, TSV and their kin: working out the dialect, and parsing it with Arrow."""

import contextlib
import csv
import functools
import io
import itertools
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from typing import IO

import pyarrow as pa
import pyarrow.csv

from prefspark.config import InputSettings
from prefspark.sources import limits
from prefspark.sources.files import Source, open_bytes
from prefspark.sources.limits import Unreadable
from prefspark.sources.raw import (
    HEADER_ROWS,
    Broken,
    HeaderScore,
    RawBatch,
    Span,
    from_table,
    line_chunks,
    unique_names,
)

_DELIMITERS = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar"}
_HEAD_BYTES = 1 << 17
_INSIDE = {"doubled": rb'(?:[^"]++|"")*+', "backslash": rb'(?:[^"\\]++|\\.|"")*+'}


@dataclass(frozen=True)
class Delimited:
    """A dialect, and the header that `lines_before_rows` ends with."""

    delimiter: str
    quoting: str
    names: list[str]
    lines_before_rows: int
    ends_lines_with_cr: bool
    encoding: str

    @property
    def label(self) -> str:
        separator = _DELIMITERS.get(self.delimiter, repr(self.delimiter))
        return f"{separator}-separated text, quoting: {self.quoting}"

    @property
    def is_splittable(self) -> bool:
        return self.quoting == "none" and self.encoding == "utf-8" and not self.ends_lines_with_cr

    def batches(self, source: Source, span: Span = None) -> Iterator[RawBatch]:
        with contextlib.closing(self.chunks(source, span)) as chunks:
            records = chunks if self.quoting == "none" else _whole_records(chunks, self)
            yield from map(self._parse, filter(None, records))

    def chunks(self, source: Source, span: Span = None) -> Generator[bytes, None, None]:
        """Yield the lines below the header, each ended by a line feed alone."""
        with open_bytes(source, self.encoding) as stream:
            skip = 0 if span and span[0] else self.lines_before_rows
            for chunk in line_chunks(_with_line_feeds(stream, self.ends_lines_with_cr), span):
                if b"\r" in chunk:  # one that stands alone is a break inside a review
                    chunk = chunk.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
                    chunk = chunk.replace(b"\r", b" ")
                if skip:
                    chunk, skip = (chunk + b"\n" * skip).split(b"\n", skip)[-1], 0
                yield chunk if chunk.endswith(b"\n") else chunk + b"\n"

    def _parse(self, chunk: bytes) -> RawBatch:
        misfits: list[str] = []
        table = self._table(chunk, misfits)
        broken, mended = [], []
        for text in misfits:
            cells = self._split(text)
            if any(cell.strip() for cell in cells[len(self.names) :]) or self._is_cut(cells):
                broken.append(Broken(text, "wrong number of columns"))
            else:  # only empty cells were added to the row's end, or left off it
                mended.append(dict(zip(self.names, cells, strict=False)))
        return from_table(
            pa.concat_tables([table, pa.Table.from_pylist(mended, table.schema)]), broken
        )

    def _is_cut(self, cells: list[str]) -> bool:
        return len(cells) < len(self.names) and any(map(str.strip, cells))

    def _split(self, text: str) -> list[str]:
        return _cells(text, self.delimiter, self.quoting)

    def _table(self, chunk: bytes, misfits: list[str]) -> pa.Table:
        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            misfits.append(row.text)
            return "skip"

        return pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(chunk) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter,
                quote_char=self.quoting != "none" and '"',
                escape_char=self.quoting == "backslash" and "\\",
                newlines_in_values=self.quoting != "none",
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, pa.string()), check_utf8=False
            ),
        )


def sniff_delimited(source: Source, settings: InputSettings, score: HeaderScore) -> Delimited:
    """Take the delimiter and the line that give the best header, then the quoting that fits."""
    with open_bytes(source, settings.encoding) as stream:
        head = io.TextIOWrapper(stream, "utf-8-sig", newline="").read(_HEAD_BYTES)
    ends_with_cr = (
        "\r" in head and "\n" not in head.partition("\r")[0] + head.partition("\r")[2][:2]
    )
    lines = re.split("\r\n?|\n" if ends_with_cr else "\n", head)[:HEADER_ROWS]
    readings = [
        (number, delimiter, _cells(line.replace("\r", ""), delimiter, "doubled"))
        for number, line in enumerate(lines)
        for delimiter in ([settings.delimiter] if settings.delimiter else _DELIMITERS)
    ]
    number, delimiter, cells = max(
        readings, key=lambda r: (score(r[2]), any(r[2]), -r[0], len(r[2]), r[1] == ",")
    )
    names = unique_names(cells)
    dialect = Delimited(delimiter, "doubled", names, number + 1, ends_with_cr, settings.encoding)
    return replace(dialect, quoting=settings.quoting or _quoting(source, dialect))


def _cells(line: str, delimiter: str, quoting: str) -> list[str]:
    if quoting == "none":
        return line.split(delimiter)
    csv.field_size_limit(limits.RECORD_BYTES * 2)
    escape = "\\" if quoting == "backslash" else None
    return next(csv.reader([line], delimiter=delimiter, escapechar=escape), [])


def _with_line_feeds(stream: IO[bytes], ends_lines_with_cr: bool) -> IO[bytes]:
    if not ends_lines_with_cr:
        return stream
    translated = pa.TransformInputStream(
        pa.PythonFile(stream, "r"), lambda data: data.to_pybytes().replace(b"\r", b"\n")
    )
    return io.BufferedReader(translated)


def _quoting(source: Source, dialect: Delimited) -> str:
    """Judge by the first stretch of the file that has quotes.

    A writer that quotes leaves no stray quote: each opens a field, closes one, or is escaped.
    Amazon's own TSV never quotes, so there they all are stray.
    """
    with contextlib.closing(dialect.chunks(source)) as chunks:
        searched = chunks if dialect.delimiter == "\t" else itertools.islice(chunks, 1)
        sample = next((chunk for chunk in searched if b'"' in chunk), b"")
    strays, fields = {}, {}
    for quoting in _INSIDE:
        grammar = _grammar(dialect.delimiter, quoting)
        rest, fields[quoting] = grammar.field.subn(b"", sample)
        strays[quoting] = rest.count(b'"')
    best = "backslash" if 2 * strays["backslash"] < strays["doubled"] else "doubled"
    return "none" if dialect.delimiter == "\t" and strays[best] >= fields[best] else best


@dataclass(frozen=True)
class _Grammar:
    field: re.Pattern[bytes]  # a well-formed quoted field
    run: re.Pattern[bytes]  # everything up to a quote that opens an ill-formed one
    unclosed: re.Pattern[bytes]
    loose: re.Pattern[bytes]  # an ill-formed field, up to the likeliest end on its line


@functools.cache
def _grammar(delimiter: str, quoting: str) -> _Grammar:
    edge, inside = re.escape(delimiter).encode() + rb"\n", _INSIDE[quoting]
    field = rb'"(?<![^%b]")%b"(?=[%b])' % (edge, inside, edge)
    patterns = (
        field,
        rb'(?:[^"]++|%b|"(?<=[^%b]"))*+' % (field, edge),
        rb'"%b\Z' % inside,
        rb'"([^\n]*?)"(?=[%b])|([^%b]*)' % (edge, edge),
    )
    return _Grammar(*(re.compile(pattern, re.DOTALL) for pattern in patterns))


def _whole_records(chunks: Iterator[bytes], dialect: Delimited) -> Iterator[bytes]:
    """Regroup lines so that no quoted field is cut, and keep a stray quote on its own line.

    Left alone, a quote that is never closed would swallow the rows below it.
    """
    grammar = _grammar(dialect.delimiter, dialect.quoting)
    for chunk in chunks:
        parts, at = [], 0
        while (stop := _end(grammar.run, chunk, at)) < len(chunk):
            is_open = grammar.unclosed.match(chunk, stop)
            if is_open and len(chunk) - stop < limits.RECORD_BYTES and (more := next(chunks, b"")):
                parts.append(chunk[at:stop])
                chunk, at = chunk[stop:] + more, 0
                continue
            if is_open and chunk.count(b"\n", stop) == 1:
                raise Unreadable("ends inside a quoted field, so it is probably cut short.")
            loose = grammar.loose.match(chunk, stop)
            assert loose  # its second branch matches anything
            text = loose[loose.lastindex or 0]
            parts += [chunk[at:stop], b'"', text.replace(b'""', b'"').replace(b'"', b'""'), b'"']
            at = loose.end()
        yield b"".join([*parts, chunk[at:]])


def _end(pattern: re.Pattern[bytes], text: bytes, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
