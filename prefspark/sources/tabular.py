"""Formats with typed cells: Parquet, Delta and Excel workbooks."""

import io
import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook

from prefspark.sources import limits
from prefspark.sources.files import Source, check_expansion, open_bytes
from prefspark.sources.limits import Unreadable
from prefspark.sources.raw import (
    HEADER_ROWS,
    HeaderScore,
    RawBatch,
    Span,
    from_table,
    text_array,
    unique_names,
)


class Columnar:
    """A Parquet file, or the latest version of a Delta table."""

    label = "Parquet or Delta"
    is_splittable = False

    def batches(self, source: Source, span: Span = None) -> Iterator[RawBatch]:
        if source.path.is_dir():
            batches = _delta_batches(source)
        else:
            batches = pq.ParquetFile(_seekable(source)).iter_batches(limits.BATCH_ROWS)
        for batch in batches:
            yield from_table(pa.Table.from_batches([batch]).flatten())


@dataclass(frozen=True)
class Workbook:
    """The sheets that hold reviews, each with the number of its header row."""

    header_rows: dict[str, int]
    is_splittable = False

    @property
    def label(self) -> str:
        return f"workbook, sheets: {', '.join(self.header_rows)}"

    def batches(self, source: Source, span: Span = None) -> Iterator[RawBatch]:
        for sheet, rows in _sheets(source):
            if sheet in self.header_rows:
                header = next(itertools.islice(rows, self.header_rows[sheet], None))
                names = unique_names(header)
                while some := list(itertools.islice(rows, limits.BATCH_ROWS)):
                    columns = [text_array(list(cells)) for cells in zip(*some, strict=True)]
                    yield from_table(pa.table(columns, names))


def sniff_workbook(source: Source, score: HeaderScore, enough: int) -> Workbook:
    """Take every sheet whose best row scores enough as a header, or else the best sheet."""
    best = {}
    for sheet, rows in _sheets(source):
        heads = [unique_names(row) for row in itertools.islice(rows, HEADER_ROWS)]
        best[sheet] = max((score(head), -number) for number, head in enumerate(heads))
    if not best:
        raise Unreadable("is empty.")
    floor = min(enough, max(points for points, _ in best.values()))
    return Workbook({sheet: -row for sheet, (points, row) in best.items() if points >= floor})


def _seekable(source: Source) -> IO[bytes]:
    if not source.is_packed:
        return source.path.open("rb")
    with open_bytes(source) as stream:
        content = stream.read(limits.DOCUMENT_BYTES + 1)
    if len(content) > limits.DOCUMENT_BYTES:
        raise Unreadable("is too large to read inside an archive. Unpack it first.")
    return io.BytesIO(content)


def _delta_batches(source: Source) -> Iterator[pa.RecordBatch]:
    import deltalake  # slow to import, and few inputs need it

    try:
        # File by file, so that every reading gives the rows in the same order.
        dataset = deltalake.DeltaTable(source.path).to_pyarrow_dataset()
        for file in sorted(dataset.get_fragments(), key=lambda file: file.path):
            yield from file.to_batches(dataset.schema, batch_size=limits.BATCH_ROWS)
    except deltalake.exceptions.DeltaError as error:
        raise Unreadable(f"is not a Delta table that can be read ({error}).") from None


def _sheets(source: Source) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    with _seekable(source) as file:
        if zipfile.is_zipfile(file):
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            check_expansion(size, source)
            if size > limits.WORKBOOK_BYTES:
                limit = limits.WORKBOOK_BYTES // limits.MB
                raise Unreadable(f"unpacks to over {limit} MB, the limit. Save it as CSV.")
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name)
                if sheet.height:
                    yield name, sheet.iter_rows()
        except CalamineError as error:
            raise Unreadable(f"is not a workbook that can be read ({error}).") from None
