"""Random reviews, written in each format, read back equal."""

import bz2
import csv
import datetime
import gzip
import io
import json
import zipfile

import deltalake
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prefspark.sources import limits

TEXT = st.text("ab é好👍\"'\\,;|\t\n{}[]=>#", min_size=1, max_size=40).map(lambda text: f"x{text}x")
REVIEWS = st.lists(
    st.fixed_dictionaries(
        {
            "product_id": st.sampled_from(["007", "B1", "a, b"]),
            "customer_id": st.text("cd1", min_size=1, max_size=4),
            "rating": st.sampled_from([1.0, 2.5, 5.0]),
            "review_date": st.dates(datetime.date(1996, 1, 1), datetime.date(2030, 1, 1)),
            "title": TEXT,
            "body": TEXT,
        }
    ).map(lambda row: dict(sorted(row.items()))),
    min_size=1,
    max_size=12,
)


def delimited(**dialect):
    def write(rows):
        out = io.StringIO()
        writer = csv.DictWriter(out, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
        return out.getvalue().encode()

    return write


def json_lines(rows):
    return "\n".join(json.dumps(row, default=str, ensure_ascii=False) for row in rows).encode()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), out := io.BytesIO())
    return out.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    book.active.append(["Notes, not reviews"])
    sheet = book.create_sheet()
    for cells in ([], ["Export"], list(rows[0]), *(list(row.values()) for row in rows)):
        sheet.append(cells)
    book.save(out := io.BytesIO())
    return out.getvalue()


def zipped(rows):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("data/a.csv", delimited()(rows))
        archive.writestr("__MACOSX/data/._a.csv", b"\0\5")
    return out.getvalue()


WRITERS = {
    "comma.csv": delimited(),
    "semicolon.csv": delimited(delimiter=";", lineterminator="\n"),
    "bar.txt": delimited(delimiter="|", quoting=csv.QUOTE_ALL),
    "quoted.tsv": delimited(delimiter="\t"),
    "_a [1].csv.gz": lambda rows: gzip.compress(delimited()(rows)),
    "lines.jsonl": json_lines,
    "lines.json.bz2": lambda rows: bz2.compress(json_lines(rows)),
    "array.json": lambda rows: json.dumps(rows, default=str).encode(),
    "indented.json": lambda rows: json.dumps(rows, default=str, indent=2).encode(),
    "held.json": lambda rows: json.dumps({"data": {"reviews": rows}}, default=str).encode(),
    "table.parquet": parquet,
    "book.xlsx": workbook,
    "archive.zip": zipped,
}


def assert_same(reviews, rows):
    assert [{name: review[name] for name in rows[0]} for review in reviews] == rows


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=30)
@given(rows=REVIEWS)
def test_formats(tmp_path_factory, read, name, rows):
    path = tmp_path_factory.mktemp("trip") / name
    path.write_bytes(WRITERS[name](rows))
    reviews, rejects = read(path)
    assert_same(reviews, rows)
    assert not rejects


@settings(max_examples=10)
@given(rows=REVIEWS)
def test_delta(tmp_path_factory, read, rows):
    path = tmp_path_factory.mktemp("trip")
    for _ in range(2):
        deltalake.write_deltalake(path, pa.Table.from_pylist(rows), mode="overwrite")
    assert_same(read(path)[0], rows)


@given(rows=REVIEWS, size=st.integers(1, 200))
def test_a_file_read_in_spans_loses_and_repeats_nothing(tmp_path_factory, read, rows, size):
    for row in rows:
        row.update({name: f'{" ".join(row[name].split())} 12"' for name in ("title", "body")})
    lines = ["\t".join(map(str, cells)) for cells in (rows[0], *map(dict.values, rows))]
    for name, content in (("a.tsv", "\n".join(lines).encode()), ("a.jsonl", json_lines(rows))):
        path = tmp_path_factory.mktemp("trip") / name
        path.write_bytes(content)
        assert_same(read(path, span_bytes=size + 20)[0], rows)


@given(rows=REVIEWS, size=st.integers(1, 60))
def test_a_quoted_field_may_cross_chunks(tmp_path_factory, read, rows, size):
    path = tmp_path_factory.mktemp("trip") / "a.csv"
    path.write_bytes(delimited()(rows))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "CHUNK_BYTES", size)
        assert_same(read(path, quoting="doubled")[0], rows)
