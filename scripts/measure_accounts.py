"""Ingest every real file with no settings, and check that read = stored + repeated + rejected.

python -m scripts.measure_accounts DATA
"""

import sys
from pathlib import Path

from prefspark.tables import CATALOGUE, REJECTS, REVIEWS, SOURCES
from scripts.harness import load, prefspark, scratch

NOT_REVIEWS = ("behaviour", "labelled")
COUNTS = ["read", "stored", "repeated", "rejected"]


def main(data: Path) -> None:
    folders = [
        path for path in data.resolve().iterdir() if path.is_dir() and path.name not in NOT_REVIEWS
    ]
    with scratch() as folder:
        prefspark("ingest", *folders, "--warehouse", folder)
        sources = load(folder, SOURCES).set_index("source")
        held = {
            t: load(folder, t, ["source"])["source"].value_counts()
            for t in (REVIEWS, CATALOGUE, REJECTS)
        }
    rows = {table: counts.reindex(sources.index, fill_value=0) for table, counts in held.items()}
    in_tables = rows[REVIEWS] + rows[CATALOGUE] + sources["repeated"] + rows[REJECTS]
    names = sources.index.str.removeprefix(f"{data.resolve()}/")
    groups = names.str.replace(r"^(cameras|cars|phones/reviews)/.*|!.*", r"\1", regex=True)
    print(sources.groupby(groups)[COUNTS].sum().to_string())
    print(f"{(in_tables == sources['read']).sum()} of {len(sources)} files add up in the tables")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
