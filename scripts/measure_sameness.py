"""Whether the tables are the same with 1 and 7 partitions, and in two time zones.

python -m scripts.measure_sameness INPUT
"""

import os
import sys

from scripts.harness import differing_tables, prefspark, scratch

RUNS = ((1, "Pacific/Kiritimati"), (7, "Pacific/Kiritimati"), (7, "America/Los_Angeles"))


def main(inputs: list[str]) -> None:
    with scratch() as folder:
        for number, (partitions, zone) in enumerate(RUNS):
            warehouse = folder / str(number)
            options = ("--warehouse", warehouse, "--set", f"spark.partitions={partitions}")
            prefspark(
                "run", *inputs, "--until", "aggregate", *options, env=os.environ | {"TZ": zone}
            )
            if number:
                differing = differing_tables(folder / "0", warehouse) or "none"
                print(f"{RUNS[0]} against {RUNS[number]}: tables that differ: {differing}")


if __name__ == "__main__":
    main(sys.argv[1:])
