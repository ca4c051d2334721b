"""Time `ingest` on the same reviews in several formats.

python -m scripts.measure_formats DUMP.tsv
"""

import gzip
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from scripts.harness import prefspark, scratch

SMALL_FILES = 5000
LARA = {
    "review_headline": "Title",
    "customer_id": "Author",
    "review_id": "ReviewID",
    "star_rating": "Overall",
    "review_body": "Content",
    "review_date": "Date",
}


def json_lines(rows: pa.Table, out: Path) -> None:
    with out.open("w", encoding="utf-8") as file:
        for batch in rows.to_batches():
            file.writelines(json.dumps(row) + "\n" for row in batch.to_pylist())


def multi_line_csv(rows: pa.Table, out: Path) -> None:
    bodies = pc.replace_substring(rows["review_body"], ". ", ".\n")
    pyarrow.csv.write_csv(
        rows.drop_columns("review_body").append_column("review_body", bodies), out
    )


def products(rows: pa.Table) -> Iterator[str]:
    """Yield the reviews dealt out to many products, each as one JSON object."""
    reviews = rows.select(list(LARA)).rename_columns(LARA)
    edges = np.linspace(0, len(rows), SMALL_FILES + 1).astype(int)
    for number in range(SMALL_FILES):
        own = reviews[edges[number] : edges[number + 1]].to_pylist()
        yield json.dumps({"Reviews": own, "ProductInfo": {"ProductID": f"P{number}"}})


def small_files(rows: pa.Table, out: Path) -> None:
    out.mkdir()
    for number, product in enumerate(products(rows)):
        (out / f"P{number}.json").write_text(product)


def one_file(rows: pa.Table, out: Path) -> None:
    with out.open("w") as file:
        file.writelines(product + "\n" for product in products(rows))


def main(dump: Path) -> None:
    def gzipped(_: pa.Table, out: Path) -> None:
        with dump.open("rb") as plain, gzip.open(out, "wb", compresslevel=1) as packed:
            shutil.copyfileobj(plain, packed)

    writers: dict[str, Callable[[pa.Table, Path], object]] = {
        "plain.tsv": lambda _, out: out.symlink_to(dump.resolve()),
        "lines.jsonl": json_lines,
        "single.tsv.gz": gzipped,
        "multi-line.csv": multi_line_csv,
        "products-in-one-file.json": one_file,
        "products-in-5000-files": small_files,
    }
    rows = pyarrow.csv.read_csv(
        dump,
        parse_options=pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        convert_options=pyarrow.csv.ConvertOptions(column_types={"review_date": pa.string()}),
    )
    times = []
    for name, write in writers.items():
        with scratch() as folder:
            write(rows, folder / name)
            seconds, peak = prefspark("ingest", folder / name, "--warehouse", folder / "tables")
        times.append(seconds)
        print(
            f"{name:26} {seconds:6.1f} s {seconds / times[0]:5.2f} x TSV {peak:4.1f} GB", flush=True
        )
    print(f"5,000 files take {times[-1] / times[-2]:.2f} times as long as one")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
