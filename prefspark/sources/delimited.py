"""CSV, TSV and their kin: working out the dialect, and parsing it with Arrow."""

import contextlib
import csv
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
from prefspark.sources.quoting import judge_quoting, whole_records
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

_DELIMITERS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma"}
_HEAD_BYTES = 1 << 17

csv.field_size_limit(2 * limits.RECORD_BYTES)


@dataclass(frozen=True)
class Delimited:
    """A dialect, and the header that `lines_before_rows` ends with."""

    delimiter: str
    quoting: str
    names: list[str]
    needed: int  # a row with fewer cells lacks one that is used
    lines_before_rows: int
    is_padded: bool  # with a space after each delimiter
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
            is_quoted = self.quoting != "none"
            records = whole_records(chunks, self.delimiter, self.quoting) if is_quoted else chunks
            yield from map(self._parse, records)

    def chunks(self, source: Source, span: Span = None) -> Generator[bytes, None, None]:
        """Yield the lines below the header, each ended by a line feed alone."""
        with open_bytes(source, self.encoding) as stream:
            skip = 0 if span and span[0] else self.lines_before_rows
            for chunk in line_chunks(_with_line_feeds(stream, self.ends_lines_with_cr), span):
                if b"\r" in chunk:  # one that stands alone is a break inside a review
                    chunk = chunk.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n")
                    chunk = chunk.replace(b"\r", b" ")
                if skip:
                    *above, chunk = chunk.split(b"\n", skip)
                    skip -= len(above)
                if self.is_padded:
                    chunk = re.sub(
                        rb'(?<=%b) "(?!"[^"])' % re.escape(self.delimiter).encode(), b'"', chunk
                    )
                if chunk and not skip:
                    yield chunk if chunk.endswith(b"\n") else chunk + b"\n"

    def _parse(self, chunk: bytes) -> RawBatch:
        misfits: list[str] = []
        table = self._table(chunk, misfits)
        broken, mended = [], []
        for text in misfits:
            cells = self._split(text)
            is_cut = len(cells) < self.needed and any(map(str.strip, cells))
            if is_cut or any(map(str.strip, cells[len(self.names) :])):
                broken.append(Broken(text, "wrong number of columns"))
            else:  # empty cells were added to the row's end, or unused ones left off it
                mended.append(dict(zip(self.names, cells, strict=False)))
        return from_table(
            pa.concat_tables([table, pa.Table.from_pylist(mended, table.schema)]), broken
        )

    def _split(self, text: str) -> list[str]:
        if self.quoting == "none":
            return text.split(self.delimiter)
        escape = "\\" if self.quoting == "backslash" else None
        return next(csv.reader([text], delimiter=self.delimiter, escapechar=escape), [])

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
    ends_with_cr = bool(re.match(r"[^\r\n]*\r(?!\r*\n)", head)) and "\r\n" not in head
    text = head.replace("\r", "\n" if ends_with_cr else "")
    lines = [f"{line}\n" for line in text.split("\n", 2 * HEADER_ROWS)[: 2 * HEADER_ROWS]]
    delimiters = [settings.delimiter] if settings.delimiter else list(_DELIMITERS)
    headers = []
    for number, delimiter in itertools.product(range(min(HEADER_ROWS, len(lines))), delimiters):
        if delimiter in lines[number] or delimiter == delimiters[-1]:
            reader = csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)
            cells = next(reader)
            merit = score(cells), any(cells), -number, len(cells)
            headers.append((merit, delimiter, cells, number, reader.line_num))
    merit, delimiter, cells, number, height = max(headers, key=lambda header: header[0])
    names = unique_names(cells)
    dialect = Delimited(
        delimiter=delimiter,
        quoting="doubled",
        names=names,
        needed=next(count for count in range(len(names) + 1) if score(cells[:count]) >= merit[0]),
        lines_before_rows=number + height,
        is_padded=lines[number].count(f"{delimiter} ") == len(cells) - 1 > 0,
        ends_lines_with_cr=ends_with_cr,
        encoding=settings.encoding,
    )
    quoting = settings.quoting or judge_quoting(
        _first_quotes(source, dialect), delimiter, len(names)
    )
    return replace(dialect, quoting=quoting)


def _with_line_feeds(stream: IO[bytes], ends_lines_with_cr: bool) -> IO[bytes]:
    if not ends_lines_with_cr:
        return stream
    translated = pa.TransformInputStream(
        pa.PythonFile(stream, "r"), lambda data: data.to_pybytes().replace(b"\r", b"\n")
    )
    return io.BufferedReader(translated)


def _first_quotes(source: Source, dialect: Delimited) -> bytes:
    """Return the first lines that hold quotes. Only for tabs is it worth searching the file."""
    with contextlib.closing(dialect.chunks(source)) as chunks:
        searched = chunks if dialect.delimiter == "\t" else itertools.islice(chunks, 1)
        return next((chunk for chunk in searched if b'"' in chunk), b"")
