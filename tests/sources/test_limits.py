"""Past the stated limits a file is refused clearly, in a process whose memory is capped."""

import gzip
import io
import subprocess
import sys
import zipfile

import pytest

from prefspark.sources import limits

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
from prefspark.cli import main
main(["inspect", sys.argv[1]])
"""


def repeated_gzip(start, filler):
    """Return 4 GB as a few megabytes of gzip members."""
    return gzip.compress(start) + gzip.compress(filler * (4 * limits.MB // len(filler))) * 1000


def zipped(name, content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return out.getvalue()


def sparse_workbook():
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "x"
    book.save(out := io.BytesIO())
    return out.getvalue()


CASES = {
    "line.csv.gz": (lambda: repeated_gzip(b"rating,text\n5,", b"a"), "line of over 32 MB"),
    "value.json.gz": (lambda: repeated_gzip(b'[{"text": "', b"a"), "value of over 32 MB"),
    "object.json.gz": (lambda: repeated_gzip(b'{\n"reviews": [\n', b" "), "limit"),
    "deep.json": (lambda: b"[" * 1_000_000, "nested"),
    "deep-objects.json": (
        lambda: b"[" + b'{"text":' * 100_000 + b"1" + b"}" * 100_000 + b"]",
        "nested",
    ),
    "deep-object.json": (lambda: b'{"a":' * 100_000, "nested"),
    "wide.csv": (lambda: b"text" + b",x" * 5000 + b"\n", "columns"),
    "bomb.zip": (lambda: zipped("a.csv", b"a" * 200 * limits.MB), "times its size"),
    "nested.zip": (lambda: zipped("inner.zip", zipped("a.csv", b"text\na\n")), "another zip"),
    "sparse.xlsx": (sparse_workbook, "cells"),
    "empty.csv": (bytes, "empty"),
    "broken.parquet": (lambda: b"PAR1 and nothing", "damaged"),
}


@pytest.mark.parametrize("name", CASES)
def test_refusal_under_a_memory_cap(tmp_path, name):
    content, cause = CASES[name]
    (tmp_path / name).write_bytes(content())
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, tmp_path / name], capture_output=True, text=True
    )
    assert done.returncode == 2, done.stderr[-500:]
    assert name in done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_an_overlong_review_is_a_reject(read_text):
    reviews, rejects = read_text(f"text\n{'a' * limits.MB}\n{'b' * (limits.MB + 1)}\nfine\n")
    assert (len(reviews), [reject.reason for reject in rejects]) == (2, ["text longer than 1 MB"])
