"""Time a run against the copy floor and the usual recipe, and then the commands without a JVM.

python -m scripts.measure_speed DUMP.tsv [DUMP.tsv ...]

The recipe is timed on the last dump, if that is large enough.
"""

import sys
from pathlib import Path

from prefspark.tables import CATEGORIES, RUNS
from scripts.harness import load, measure, prefspark, scratch

SLICE_BYTES = 40_000_000
_WHOLE_BYTES = 20_000_000  # up to here a second start of Spark would distort the whole run's time


def recipe_throughput(dump: Path) -> float:
    """Return the usual recipe's MB/s on the start of a dump, without Spark's start-up."""
    with scratch() as folder, dump.open("rb") as stream:
        size = (folder / "slice.tsv").write_bytes(stream.read(SLICE_BYTES) + stream.readline())
        measure("-m", "scripts.baselines", "recipe", folder / "slice.tsv", folder / "out")
        return size / 1e6 / float((folder / "out" / "seconds").read_text())


def describe(dump: Path, recipe: float | None) -> None:
    size = dump.stat().st_size / 1e6
    with scratch() as folder:
        floor = measure("-m", "scripts.baselines", "copy", dump, folder / "copy").seconds
    print(f"{dump.name}: {size:,.0f} MB, copy floor {floor:.1f} s")
    with scratch() as folder:
        where = "--warehouse", folder / "warehouse"
        for last in ("aggregate", "report") if size * 1e6 > _WHOLE_BYTES else ("report",):
            seconds, peak = prefspark("run", dump, "--until", last, *where)
            against = f", {size / seconds / recipe:.1f} x recipe" if recipe else ""
            figures = f"{seconds / floor:.2f} x floor, {size / seconds:.1f} MB/s{against}"
            print(f"  on to {last}: {seconds:.1f} s, {figures}, peak {peak:.1f} GB", flush=True)
        runs = load(where[1], RUNS).sort_values("run")
        print("  " + ", ".join(f"{run.stage} {run.seconds:.1f}" for run in runs.itertuples()))
        print(f"  report: {(where[1] / 'report/index.html').stat().st_size / 1e6:.1f} MB")
        category = load(where[1], CATEGORIES)["category"][0]
        (plans := folder / "plans.csv").write_text(f"title,category\n1000 W model,{category}\n")
        for command in (("show", "sentiment"), ("inspect", dump), ("predict", plans)):
            print(f"  {command[0]}: {prefspark(*command, *where).seconds:.1f} s", flush=True)


if __name__ == "__main__":
    dumps = [Path(name) for name in sys.argv[1:]]
    speed = recipe_throughput(dumps[-1]) if dumps[-1].stat().st_size > SLICE_BYTES else None
    print(f"usual recipe: {speed:.2f} MB/s" if speed else "usual recipe: not timed")
    for each in dumps:
        describe(each, speed)
