"""What identifies a review: its id, the hashes of its key and content, and its text's signature."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from prefspark.text.buffers import hash_rows, pack
from prefspark.text.signatures import BANDS, band_values, text_hashes
from prefspark.text.tokens import tokenize

_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_ID_FIELDS = ("customer_id", "review_date", "rating", "title", "body")


class Identifier:
    """Gives ids to the reviews of one file, batch by batch.

    A review without an id is known by its customer, date, rating and text. Without a customer it
    also takes its product and its ordinal among identical rows, so that two people's "Good" both
    survive. `salt` keeps apart the ordinals of parts of a file that are read separately.
    """

    def __init__(self, salt: int = 0) -> None:
        self._salt = salt
        self._seen: Counter[int] = Counter()

    def identify(self, reviews: pa.Table) -> pa.Table:
        """Fill `review_id`, and add `key` and `key_check` (its 128-bit hash) and `content`."""
        texts = {name: _as_text(reviews[name]) for name in reviews.column_names}
        ids = texts.pop("review_id")
        if ids.null_count:
            ids = pc.coalesce(ids, self._hashed_ids(texts, ids.is_null()))
        texts["category"] = pc.utf8_lower(texts["category"])
        hashes = {
            "key": review_keys(ids, texts["product_id"]),
            "key_check": hash_rows(ids, texts["product_id"], seed=1),
            "content": hash_rows(*texts.values()),
        }
        reviews = reviews.set_column(0, "review_id", ids)
        for name, values in hashes.items():
            reviews = reviews.append_column(name, pa.array(values.view(np.int64)))
        return reviews

    def _hashed_ids(self, texts: dict[str, pa.Array], is_needed: pa.Array) -> pa.Array:
        is_unsigned = pc.and_(is_needed, texts["customer_id"].is_null())
        columns = [*map(texts.get, _ID_FIELDS), pc.if_else(is_unsigned, texts["product_id"], "")]
        halves = np.column_stack([hash_rows(*columns, seed=seed) for seed in (2, 3)])
        rows = pc.indices_nonzero(is_unsigned).to_numpy()
        ordinals = []
        for value in halves[rows, 0].tolist():
            ordinals.append(self._seen[value] + self._salt)
            self._seen[value] += 1
        halves[rows, 0] += np.array(ordinals, np.uint64)
        octets = halves.astype(">u8").view(np.uint8)[:, :12]
        digits = _HEX[np.stack([octets >> 4, octets & 15], axis=2)].ravel()
        return pack(digits, np.arange(len(halves) + 1) * 24).cast(pa.string())


def review_keys(review_ids: pa.Array, product_ids: pa.Array) -> np.ndarray:
    """Return the `key` of reviews."""
    return hash_rows(review_ids, product_ids).view(np.int64)


def with_signatures(reviews: pa.Table) -> pa.Table:
    """Add `words`, `text_hash` and `signature`, of the body or, where there is none, the title."""
    tokens = tokenize(pc.coalesce(reviews["body"], reviews["title"]))
    signatures = pack(band_values(tokens).ravel(), np.arange(len(reviews) + 1) * BANDS)
    return (
        reviews.append_column("words", pa.array(tokens.counts, pa.int32()))
        .append_column("text_hash", pa.array(text_hashes(tokens).view(np.int64)))
        .append_column("signature", signatures)
    )


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    values = column.combine_chunks()
    if values.type == pa.string():
        return values
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.string())
    coded = values.dictionary_encode()
    return coded.dictionary.cast(pa.string()).take(coded.indices)
