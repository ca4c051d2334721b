"""The features found in five real categories, and the share of longer reviews that mention one.

python -m scripts.measure_features DATA
"""

import sys
from pathlib import Path

from prefspark.tables import FEATURE_GAIN, MENTIONS, REVIEW_SCORES, REVIEWS
from prefspark.taxonomy import OVERALL
from scripts.harness import load, prefspark, scratch

SETS = ("mcm2020/microwave.tsv", "mcm2020/hair_dryer.xlsx", "cameras", "phones", "cars")
TOP, LONG_WORDS = 15, 20


def describe(warehouse: Path) -> None:
    features = load(warehouse, FEATURE_GAIN)
    counted = load(warehouse, REVIEW_SCORES, ["review_id"])["review_id"]
    reviews = load(warehouse, REVIEWS, ["review_id", "words"]).drop_duplicates("review_id")
    long = reviews["review_id"][
        (reviews["words"] >= LONG_WORDS) & reviews["review_id"].isin(counted)
    ]
    mentions = load(warehouse, MENTIONS, ["review_id", "aspect"])
    print(
        f"  coverage {long.isin(mentions['review_id'][mentions['aspect'] != OVERALL]).mean():.1%}"
    )
    for order, top in (
        ("reviews", features.nlargest(TOP, "reviews")),
        ("cost", features.nsmallest(TOP, "star_impact")),
    ):
        print(f"  by {order}: {', '.join(top['aspect'])}", flush=True)


def main(data: Path, names: list[str]) -> None:
    for name in names:
        with scratch() as folder:
            prefspark("run", data / name, "--until", "rank", "--warehouse", folder)
            print(name)
            describe(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(SETS))
