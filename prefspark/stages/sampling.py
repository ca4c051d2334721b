"""The bounded sample that features and the adapted model are fitted on, and the text they see."""

import zlib
from collections.abc import Container, Iterable, Iterator, Set
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD

from prefspark.blocks import by_category, partition_count
from prefspark.config import SampleSettings
from prefspark.stages.accounts import category_spellings
from prefspark.stages.counted import CountedReviews, read_counted
from prefspark.step import Step
from prefspark.tables import SOURCES, Table

SAMPLE_BYTES = 12 << 20
_COLUMNS = ["category", "review_id", "parent_id", "product_title", "rating", "helpful_votes"]
_COLUMNS += ["review_date", "title", "body"]
# Amazon writes these headlines itself: the rating in words, or a cut from the body.
_RATING_HEADLINE = r"(?i)^(one star|(two|three|four|five) stars)$"
_CUT_HEADLINE = r"^\.\.\. | \.\.\.$"


def sample_reviews(
    counted: CountedReviews, settings: SampleSettings | None = None, without: Container[str] = ()
) -> RDD:
    """Return (category, sample): its smallest keys in order, with the column `text`."""
    size, partitions = (settings or SampleSettings()).reviews, partition_count(counted.spark)

    def of_category(batch: pa.RecordBatch) -> Iterator[tuple[str, pa.RecordBatch]]:
        split = by_category(batch.filter(batch["counts_for_category"]))
        return (entry for entry in split if entry[0] not in without)

    def smallest(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.sort(np.append(first, second))[:size]

    keys = (
        counted.blocks(["category"]).flatMap(of_category).mapValues(lambda b: b["key"].to_numpy())
    )
    limits = keys.aggregateByKey(np.empty(0, np.int64), smallest, smallest, partitions)
    limit = limits.mapValues(lambda keys: int(keys[-1])).collectAsMap()
    number = {category: rank for rank, category in enumerate(sorted(limit))}

    def within(entry: tuple[str, pa.RecordBatch]) -> tuple[str, pa.RecordBatch]:
        category, rows = entry
        return category, rows.filter(pc.less_equal(rows["key"], limit[category]))

    rows = counted.blocks(_COLUMNS, max(limit.values(), default=0)).flatMap(of_category).map(within)
    tasks = max(1, min(partitions, len(limit)))
    return rows.groupByKey(tasks, number.__getitem__).mapValues(_in_order)


def read_sample(step: Step, without: Set[str] = frozenset()) -> RDD:
    """Return the sample of the published tables. The stages of one run share its shuffle."""
    key = f"sample without {sorted(without)}"
    if without and without >= held_categories(step):
        return step.spark.sparkContext.emptyRDD()
    if key not in step.shared:
        step.shared[key] = sample_reviews(read_counted(step), step.settings.sample, without)
    return step.shared[key]


def is_full(sample: pa.Table, settings: SampleSettings) -> bool:
    """Tell whether more reviews would leave a sample no larger."""
    size = pc.sum(pc.binary_length(sample["text"])).as_py()
    return len(sample) >= settings.reviews or size >= SAMPLE_BYTES


def held_categories(step: Step) -> set[str]:
    """Return the categories of the stored reviews."""
    spellings = category_spellings(step.rows(SOURCES))
    return set(spellings.values())


def stored_state(step: Step, table: Table) -> list[dict[str, Any]]:
    """Return the rows of a stage's table that stay as they are, as their sample was full."""
    held = held_categories(step)
    rows = step.rows(table) if step.last else []
    return [row for row in rows if row["fixed"] and row["category"] in held]


def _in_order(blocks: Iterable[pa.RecordBatch]) -> pa.Table:
    sample = pa.Table.from_batches(list(blocks)).sort_by("key")
    texts, _ = review_texts(sample["title"].combine_chunks(), sample["body"].combine_chunks())
    fitting = np.searchsorted(np.cumsum(pc.binary_length(texts)), SAMPLE_BYTES) + 1
    return sample.append_column("text", texts).slice(0, fitting)


def review_texts(titles: pa.Array, bodies: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Return the text that is modelled, and the character at which the body starts in it."""
    is_cut = pc.and_(pc.match_substring_regex(titles, _CUT_HEADLINE), bodies.is_valid())
    is_automatic = pc.or_(pc.match_substring_regex(titles, _RATING_HEADLINE), is_cut)
    is_echo = pc.equal(titles, bodies).fill_null(False)
    titles = pc.if_else(pc.or_(is_automatic, is_echo), "", titles).fill_null("")
    texts = pc.binary_join_element_wise(titles, bodies.fill_null(""), "\n")
    return texts, pc.utf8_length(titles).to_numpy() + 1


def seed_for(key: str, settings: SampleSettings) -> int:
    """Return the seed of a fit, from the settings and the key that is fitted."""
    return zlib.crc32(f"{settings.seed} {key.casefold()}".encode())
