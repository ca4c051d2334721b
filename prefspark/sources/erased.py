"""The customers and reviews that have been erased. Only hashes of them are kept."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from prefspark.sources.raw import Broken
from prefspark.sources.rows import Rows
from prefspark.text.buffers import as_array, hash_rows

ERASED_REASON = "customer erased"
_SEED = 4
_CELL_END = re.compile(r"""[\t\n,;|:"'{}\[\]]""")


def customer_hashes(customers: pa.Array | Sequence[str | None]) -> np.ndarray:
    """Return what `erased` holds in place of customers' ids."""
    return hash_rows(as_array(customers), seed=_SEED).view(np.int64)


@dataclass(frozen=True)
class Erased:
    """The rows of `erased`. A review is also known by its key, for a file that names no one."""

    customers: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, rows: Iterable[dict[str, Any]] = ()) -> Self:
        listed = list(rows)
        kinds = ([r["hash"] for r in listed if r["kind"] == k] for k in ("customer", "review"))
        return cls(*(np.array(hashes, np.int64) for hashes in kinds))

    def holds(self, reviews: pa.Table | pa.RecordBatch) -> np.ndarray:
        """Mark the erased among rows with a `customer_id`, and perhaps a `key`."""
        is_theirs = np.isin(customer_hashes(reviews["customer_id"]), self.customers)
        has_keys = "key" in reviews.column_names
        return is_theirs | np.isin(reviews["key"].to_numpy(), self.keys) if has_keys else is_theirs

    def names(self, raw: str | None, customer: str | None) -> bool:
        """Tell whether a reject is an erased customer's. Of a broken row, any cell may say so."""
        cells = [customer] if customer else [c.strip() for c in _CELL_END.split(raw or "")]
        return bool(np.isin(customer_hashes(cells), self.customers).any())

    def screen(self, rows: Rows) -> Rows:
        """Turn erased reviews into rejects, and keep the text of neither."""
        if not len(self.customers):
            return rows
        is_erased = self.holds(rows.reviews)
        count, gone = int(is_erased.sum()), rows.reviews.filter(is_erased)
        rows.tally.usable -= count
        rows.tally.undated -= gone["review_date"].null_count
        rows.tally.erased += count

        def rejects() -> Iterator[Broken]:
            for row in rows.rejects:
                yield Broken("", ERASED_REASON) if self.names(row.raw, row.customer) else row
            yield from [Broken("", ERASED_REASON)] * count

        return Rows(rows.reviews.filter(~is_erased), rejects(), rows.tally)
