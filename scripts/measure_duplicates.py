"""Precision and recall of `dedup` against a dump's truth file (DUMP.truth.tsv beside it).

python -m scripts.measure_duplicates DUMP.tsv
"""

import sys
from pathlib import Path

import pandas as pd

from prefspark.tables import DUPLICATES, REVIEWS
from scripts.harness import load, prefspark, scratch

STOCK_WORDS = 14


def main(dump: Path) -> None:
    truth = pd.read_csv(dump.with_suffix(".truth.tsv"), sep="\t", index_col="review_id")
    with scratch() as folder:
        prefspark("run", dump, "--until", "dedup", "--warehouse", folder)
        found = load(folder, DUPLICATES).set_index("review_id")
        words = load(folder, REVIEWS, ["review_id", "words"]).set_index("review_id")["words"]
    is_true, is_found = found.index.isin(truth.index), truth.index.isin(found.index)
    same = found["duplicate_of"][is_true] == truth["duplicate_of"][found.index[is_true]]
    print(f"planted {len(truth):,}, found {len(found):,}")
    print(f"precision {is_true.mean():.4f}, recall {is_found.mean():.4f}")
    print(
        "recall by kind:",
        pd.Series(is_found).groupby(truth["kind"].to_numpy()).mean().round(4).to_dict(),
    )
    print(f"right original {same.mean():.4f}")
    print(f"stock phrases lost: {(words[found.index[~is_true]] <= STOCK_WORDS).sum()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
