"""Who reviews in each category, and the reviews most worth reading."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark.arrays import HashIndex, groups
from prefspark.blocks import by_category, gather, partition_count, route
from prefspark.stages.counted import CountedReviews
from prefspark.stages.fanout import Row
from prefspark.stages.quotes import Quotes
from prefspark.text.buffers import hash_rows

VOICES = ("incentivized reviewer", "customer of rival products", "helpful one-star review")
VOICES_A_KIND, _LONG_WORDS = 5, 100
_COLUMNS = [
    "category",
    "parent_id",
    "customer_id",
    "rating",
    "helpful_votes",
    "verified",
    "incentivized",
    "words",
]
_ROW = np.dtype(
    [("customer", "<u8"), ("parent", "<u8"), ("key", "<i8"), ("votes", "<i4"), ("kinds", "u1")]
)
_SHARES = {
    "reviews by verified buyers": "reviews that say if verified",
    "customers who came back": "customers",
    "customers of rival products": "customers",
    **{f"{stars} stars": "rated" for stars in range(1, 6)},
    **dict.fromkeys(("incentivized reviews", "long reviews", "reviews voted helpful"), "reviews"),
}


def describe_customers(
    counted: CountedReviews, strays: HashIndex, quotes: Quotes
) -> tuple[list[Row], list[Row]]:
    """Return the rows of `customer_profile` and of `voices`."""
    partitions = partition_count(counted.spark)

    def spread(batch: pa.RecordBatch) -> Iterator[tuple[int, tuple[str, np.ndarray, Counter[str]]]]:
        counts = batch["counts_for_category"].to_numpy(False) & ~strays.holds(
            hash_rows(batch["parent_id"])
        )
        for category, own in by_category(batch.filter(counts)):
            rows, tally = _rows(own), _tally(own)
            for partition, part in route(
                rows,
                np.where(rows["customer"], rows["customer"], rows["key"].view("u8")),
                partitions,
            ):
                yield partition, (category, part, tally)
                tally = Counter()

    totals, best = defaultdict[str, Counter[str]](Counter), defaultdict(list)
    for category, tally, leading in (
        gather(counted.blocks(_COLUMNS).flatMap(spread), partitions).flatMap(_by_customer).collect()
    ):
        totals[category].update(tally)
        best[category].append(leading)
    profile = [
        {
            "category": category,
            "measure": name,
            "count": tally[name],
            "share": tally[name] / tally[of],
        }
        for category, tally in totals.items()
        for name, of in _SHARES.items()
        if tally[of]
    ]
    chosen = [
        (category, kind, row)
        for category, parts in best.items()
        for bit, kind in enumerate(VOICES)
        for row in _most_helpful(np.concatenate(parts), bit)
    ]
    texts = quotes.texts(np.array([row["key"] for _, _, row in chosen], np.int64))
    voices = []
    for category, kind, row in chosen:
        review = texts[int(row["key"])]
        quote = textwrap.shorten(review["body"] or review["title"], 500, placeholder="…")
        voices.append(
            review
            | {
                "category": category,
                "kind": kind,
                "helpful_votes": int(row["votes"]),
                "quote": quote,
            }
        )
    return profile, voices


def _rows(reviews: pa.RecordBatch) -> np.ndarray:
    rows = np.empty(len(reviews), _ROW)
    rows["customer"] = hash_rows(reviews["customer_id"]) * reviews[
        "customer_id"
    ].is_valid().to_numpy(False)
    rows["parent"], rows["key"] = hash_rows(reviews["parent_id"]), reviews["key"].to_numpy()
    rows["votes"] = reviews["helpful_votes"].fill_null(0).to_numpy()
    is_warning = (reviews["rating"].to_numpy(False) < 1.5) & (rows["votes"] > 0)
    rows["kinds"] = reviews["incentivized"].fill_null(False).to_numpy(False) + 4 * is_warning
    return rows


def _tally(reviews: pa.RecordBatch) -> Counter[str]:
    stars = np.bincount(np.rint(reviews["rating"].drop_null().to_numpy()).astype(int), minlength=6)
    return Counter(
        {
            "reviews": len(reviews),
            "rated": int(stars.sum()),
            "reviews that say if verified": len(reviews) - reviews["verified"].null_count,
            "reviews by verified buyers": reviews["verified"].true_count,
            "incentivized reviews": reviews["incentivized"].true_count,
            "long reviews": pc.greater_equal(reviews["words"], _LONG_WORDS).true_count,
            "reviews voted helpful": pc.greater(reviews["helpful_votes"], 0).true_count,
            **{f"{number} stars": int(stars[number]) for number in range(1, 6)},
        }
    )


def _by_customer(
    entries: list[tuple[str, np.ndarray, Counter[str]]],
) -> Iterator[tuple[str, Counter[str], np.ndarray]]:
    categories, codes = np.unique([category for category, _, _ in entries], return_inverse=True)
    for code, numbers in groups(codes):
        rows, tally = np.concatenate([entries[n][1] for n in numbers]), Counter[str]()
        for number in numbers:
            tally.update(entries[number][2])
        named = rows[rows["customer"] > 0]
        customers, counts = np.unique(named["customer"], return_counts=True)
        again = named[HashIndex(customers[counts > 1]).holds(named["customer"])]
        pairs = np.unique(again[["customer", "parent"]])["customer"]
        rivals = np.unique(pairs[1:][pairs[1:] == pairs[:-1]])
        tally.update(
            {
                "customers": len(customers),
                "customers who came back": int((counts > 1).sum()),
                "customers of rival products": len(rivals),
            }
        )
        rows["kinds"][HashIndex(rivals).holds(rows["customer"])] |= 2
        leading = np.concatenate([_most_helpful(rows, bit) for bit in range(len(VOICES))])
        yield str(categories[code]), tally, leading


def _most_helpful(rows: np.ndarray, bit: int) -> np.ndarray:
    own = rows[rows["kinds"] >> bit & 1 == 1]
    own = own[np.unique(own["key"], return_index=True)[1]]
    return own[np.argsort(-own["votes"], kind="stable")[:VOICES_A_KIND]]
