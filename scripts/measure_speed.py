"""Time `run --until aggregate` against the copy floor and the usual recipe.

python -m scripts.measure_speed DUMP.tsv [DUMP.tsv ...]
"""

import sys
from pathlib import Path

from scripts.harness import measure, prefspark, scratch

SLICE_BYTES = 40_000_000


def recipe_throughput(dump: Path) -> float:
    """Return the usual recipe's MB/s on the start of a dump, without Spark's start-up."""
    with scratch() as folder, dump.open("rb") as stream:
        size = (folder / "slice.tsv").write_bytes(stream.read(SLICE_BYTES) + stream.readline())
        measure("-m", "scripts.baselines", "recipe", folder / "slice.tsv", folder / "out")
        return size / 1e6 / float((folder / "out" / "seconds").read_text())


def main(dumps: list[Path]) -> None:
    recipe = recipe_throughput(dumps[-1])
    print(f"usual recipe: {recipe:.2f} MB/s")
    print("      MB  floor s    run s  x floor     MB/s x recipe  peak GB")
    for dump in dumps:
        with scratch() as folder:
            floor = measure("-m", "scripts.baselines", "copy", dump, folder / "copy").seconds
        with scratch() as folder:
            seconds, peak = prefspark("run", dump, "--until", "aggregate", "--warehouse", folder)
        size = dump.stat().st_size / 1e6
        figures = (
            size,
            floor,
            seconds,
            seconds / floor,
            size / seconds,
            size / seconds / recipe,
            peak,
        )
        print(" ".join(f"{figure:8.2f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
