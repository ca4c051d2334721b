"""Arrow strings as NumPy buffers, and hashes of them."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from prefspark.compiled import kernel

Strings: TypeAlias = pa.Array | pa.ChunkedArray | Iterable[str | None]

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_SCRAMBLE = np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_EMPTY = pa.scalar(b"", pa.large_binary())


def as_array(strings: Strings) -> pa.Array:
    """Return one Arrow array for a column or any sequence of strings."""
    if isinstance(strings, pa.ChunkedArray):
        return strings.combine_chunks()
    if isinstance(strings, pa.Array):
        return strings
    if isinstance(strings, str):
        raise ValueError("expected a list of texts, not one text")
    return pa.array(strings, pa.large_string(), from_pandas=True)


def buffers(strings: Strings) -> tuple[np.ndarray, np.ndarray]:
    """Return the bytes and the offsets of a string or binary column. A null is empty."""
    array = as_array(strings).cast(pa.large_binary())
    array = array.fill_null(_EMPTY) if array.null_count else array
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    content = np.frombuffer(data or b"", np.uint8)
    content.flags.writeable = False  # one array type, so that each kernel compiles once
    return content, ends.copy()


def pack(records: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Return a binary column whose row i holds `records[offsets[i]:offsets[i + 1]]`."""
    ends = (offsets * records.itemsize).astype(np.int32)
    parts = [None, pa.py_buffer(ends), pa.py_buffer(np.ascontiguousarray(records).view(np.uint8))]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, parts)


def unpack(column: Strings, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
    """Undo `pack`: return the records, and the row that each belongs to."""
    data, offsets = buffers(column)
    counts = np.diff(offsets) // np.dtype(dtype).itemsize
    return data[offsets[0] : offsets[-1]].view(dtype), np.repeat(np.arange(len(counts)), counts)


@kernel
def mix(state: np.uint64, value: np.uint64) -> np.uint64:
    """Fold a value into a hash so that every input bit reaches every output bit."""
    state = (state * GOLDEN + value + GOLDEN) * _SCRAMBLE
    state = (state ^ (state >> _HALF)) * _SCRAMBLE
    return state ^ (state >> _HALF)


@kernel
def _hash_into(hashes: np.ndarray, data: np.ndarray, offsets: np.ndarray) -> None:
    for row in range(len(hashes)):
        at, end = offsets[row], offsets[row + 1]
        state = mix(hashes[row], np.uint64(end - at))
        while at + 8 <= end:
            word = np.uint64(0)
            for byte in range(8):
                word |= np.uint64(data[np.uint64(at + byte)]) << np.uint64(8 * byte)
            state = mix(state, word)
            at += 8
        word = np.uint64(0)
        for byte in range(end - at):
            word |= np.uint64(data[at + byte]) << np.uint64(8 * byte)
        hashes[row] = mix(state, word)


def hash_rows(*columns: pa.Array, seed: int = 0) -> np.ndarray:
    """Return a 64-bit hash of each row of the string columns. Stored tables depend on it."""
    hashes = np.full(len(columns[0]), seed, np.uint64)
    for column in columns:
        _hash_into(hashes, *buffers(column))
    return hashes
