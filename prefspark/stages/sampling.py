"""The bounded sample that features and the adapted model are fitted on, and the text they see."""

import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from prefspark.config import SampleSettings

SAMPLE_BYTES = 12 << 20
_KEYS, _LEAST_KEY = 2**64, -(2**63)
# Amazon writes these headlines itself: the rating in words, or a cut from the body.
_RATING_HEADLINE = r"(?i)^(one star|(two|three|four|five) stars)$"
_CUT_HEADLINE = r"^\.\.\. | \.\.\.$"


def sample_pool(counted: DataFrame, settings: SampleSettings) -> DataFrame:
    """Return the reviews with each category's smallest keys, and a margin that `trim` removes."""
    reviews = counted.where("counts_for_category")
    wanted = 1.05 * settings.reviews + 200
    sizes = reviews.groupBy("category").count().collect()
    limits = {name: _LEAST_KEY + int(min(wanted / size, 1) * (_KEYS - 1)) for name, size in sizes}
    limits = {name: min(limit, -_LEAST_KEY - 1) for name, limit in limits.items()}
    pairs = (F.lit(value) for name in sorted(limits) for value in (name, limits[name]))
    limit = F.create_map(*pairs).cast("map<string,bigint>")[F.col("category")]
    pool = reviews.where(F.col("key") <= max(limits.values(), default=0)).where(
        F.col("key") <= limit
    )
    return pool.select("category", "key", "rating", "product_title", "title", "body")


def trim(pool: pa.Table, settings: SampleSettings) -> pa.Table:
    """Return one category's sample in the order of its keys, with the column `text`."""
    sample = pool.sort_by("key").slice(0, settings.reviews)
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
