"""Grouping and look-up in NumPy arrays."""

import functools
from collections.abc import Iterator

import numpy as np


def groups(labels: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each label with its positions, in their order."""
    small = (
        labels.astype(np.min_scalar_type(labels.max(initial=0)))
        if labels.min(initial=0) >= 0
        else labels
    )
    order = np.argsort(small, kind="stable")  # a radix sort, for small integers
    starts = np.flatnonzero(np.diff(labels[order])) + 1
    return ((int(labels[rows[0]]), rows) for rows in np.split(order, starts) if len(rows))


def expand(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return i and j for each j from `starts[i]` up to `starts[i] + counts[i]`."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + np.repeat(starts - np.cumsum(counts) + counts, counts)


class HashIndex:
    """Finds hashes in a long list of them. A table of their low bits rules most out at once."""

    def __init__(self, hashes: np.ndarray) -> None:
        self._hashes, self._sorted = hashes, np.sort(hashes)
        self._seen = np.zeros(1 << min(16 * len(hashes), 1 << 27).bit_length(), bool)
        self._seen[hashes & len(self._seen) - 1] = True

    @functools.cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self._hashes, kind="stable")

    def find(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return i and j wherever `wanted[i]` is `hashes[j]`."""
        likely = np.flatnonzero(self._seen[wanted & len(self._seen) - 1])
        first, last = (
            self._sorted.searchsorted(wanted[likely], side) for side in ("left", "right")
        )
        rows, entries = expand(first, last - first)
        return likely[rows], self._order[entries]

    def holds(self, wanted: np.ndarray) -> np.ndarray:
        """Tell for each hash whether it is in the list."""
        is_held = self._seen[wanted & len(self._seen) - 1]
        likely = wanted[is_held]
        is_held[is_held] = (
            self._sorted.take(self._sorted.searchsorted(likely), mode="clip") == likely
        )
        return is_held

    def __len__(self) -> int:
        return len(self._sorted)

    def __reduce__(self) -> tuple[type, tuple[np.ndarray]]:
        return HashIndex, (self._hashes,)  # the table is quicker to build than to send
