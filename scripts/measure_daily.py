"""Time a daily load, a run with nothing to do, and two skewed dumps.

python -m scripts.measure_daily LARGE.tsv SMALL.tsv

The day's file is a hundredth of LARGE's size: SMALL's first reviews, with new ids, dates and texts.
The skewed dumps are SMALL with one text posted 100,000 times, and with half under one product.
"""

import sys
from collections.abc import Callable
from pathlib import Path

from scripts.harness import prefspark, scratch

Cells = dict[str, str]
_COPIES = 100_000


def rewrite(source: Path, target: Path, change: Callable[[int, Cells], Cells], size: float) -> Path:
    """Write a dump's rows, changed, up to a size."""
    with (
        source.open(encoding="utf-8", newline="\n") as rows,
        target.open("w", encoding="utf-8") as out,
    ):
        names, written = next(rows).rstrip("\n").split("\t"), 0
        out.write("\t".join(names) + "\n")
        for number, row in enumerate(rows):
            if written >= size:
                break
            cells = dict(zip(names, row.rstrip("\n").split("\t"), strict=True))
            written += out.write("\t".join((cells | change(number, cells)).values()) + "\n")
    return target


def seconds(warehouse: Path, *inputs: Path) -> float:
    return prefspark("run", *inputs, "--until", "aggregate", "--warehouse", warehouse).seconds


def main(large: Path, small: Path) -> None:
    def later(number: int, cells: Cells) -> Cells:
        words = cells["review_body"].split()
        body = " ".join(words[1::2] + words[::2])  # or it could copy a stored review
        return {"review_id": f"N{number}", "review_date": "2016-01-05", "review_body": body}

    def copied(number: int, cells: Cells) -> Cells:
        text = (
            "This is the very best thing that I have ever bought, and all my friends say so too. "
        )
        return {"review_body": text * 4} if number < _COPIES else {}

    def crowded(number: int, cells: Cells) -> Cells:
        names = ("product_id", "product_parent", "product_title")
        return dict.fromkeys(names, "one") | {"product_category": "Camera"} if number % 2 else {}

    with scratch() as folder:
        tiny = rewrite(small, folder / "tiny.tsv", later, 1)
        start_up = prefspark("ingest", tiny, "--warehouse", folder / "tiny").seconds
        day = rewrite(small, folder / "day.tsv", later, large.stat().st_size / 100)
        full, daily, idle = (seconds(folder / "large", file) for file in (large, day, day))
        share = (daily - start_up) / (full - start_up)
        print(f"start-up (one row ingested) {start_up:.1f} s; full run {full:.1f} s")
        print(f"1% more: {daily:.1f} s, {share:.2f} of the full run beyond start-up")
        print(f"nothing to do: {idle:.1f} s", flush=True)
        ordinary = seconds(folder / "ordinary", small)
        for change in (copied, crowded):
            dump = rewrite(small, folder / "skewed.tsv", change, float("inf"))
            time = seconds(folder / change.__name__, dump)
            print(f"{change.__name__}: {time:.1f} s, {time / ordinary:.2f} of an ordinary dump")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
