"""MinHash signatures and exact similarity, both over word 3-grams.

Two texts with Jaccard similarity s share a band with probability 1 - (1 - s^ROWS)^BANDS:

    s    0.1     0.2    0.5   0.7   0.76  0.85
    p    0.0002  0.005  0.40  0.95  0.99  0.9999

Signatures are stored with the reviews, so a change here changes the warehouse's format.
"""

import numpy as np

from prefspark.compiled import kernel
from prefspark.text.buffers import mix
from prefspark.text.tokens import Tokens

BANDS, ROWS = 16, 5
SHINGLE_WORDS = 3
_FIRST, _SECOND = np.uint64(0xC2B2AE3D27D4EB4F), np.uint64(0x165667B19E3779F9)


def text_hashes(tokens: Tokens) -> np.ndarray:
    """Return a hash of each text that ignores case, spacing and punctuation."""
    return _text_hashes(tokens.hashes, tokens.offsets)


def band_values(tokens: Tokens) -> np.ndarray:
    """Return `BANDS` 32-bit values for each text. Similar texts are likely to share one."""
    return _band_values(tokens.hashes, tokens.offsets)


def similarities(tokens: Tokens, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return |A ∩ B| / |A ∪ B| of the 3-gram sets of texts `left[i]` and `right[i]`."""
    return _jaccard(tokens.hashes, tokens.offsets, left, right)


@kernel
def _text_hashes(hashes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    result = np.empty(len(offsets) - 1, np.uint64)
    for text in range(len(result)):
        state = np.uint64(0)
        for word in hashes[offsets[text] : offsets[text + 1]]:
            state = (state ^ (state >> np.uint64(31))) * _FIRST + word
        result[text] = mix(state, np.uint64(0))
    return result


@kernel
def _shingle(hashes: np.ndarray, at: int) -> np.uint64:
    """Return the hash of the 3-gram that starts at a word."""
    first, second, third = (
        hashes[np.uint64(at)],
        hashes[np.uint64(at + 1)],
        hashes[np.uint64(at + 2)],
    )
    return first * _FIRST + second * _SECOND + third


@kernel
def _band_values(hashes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    # One odd multiplier is one permutation of the 32-bit numbers. The inner loop is vectorised.
    multipliers = np.empty(BANDS * ROWS, np.uint32)
    for index in range(BANDS * ROWS):
        multipliers[index] = mix(np.uint64(index), _FIRST) | np.uint64(1)
    bands = np.empty((len(offsets) - 1, BANDS), np.uint32)
    least = np.empty(BANDS * ROWS, np.uint32)
    for text in range(len(bands)):
        least[:] = 0xFFFFFFFF
        for at in range(offsets[text], offsets[text + 1] - SHINGLE_WORDS + 1):
            shingle = np.uint32(_shingle(hashes, at) >> np.uint64(32))
            for index in range(BANDS * ROWS):
                least[index] = min(least[index], np.uint32(shingle * multipliers[index]))
        for band in range(BANDS):
            state = np.uint64(band)
            for row in range(ROWS):
                state = state * _FIRST + least[band * ROWS + row]
            bands[text, band] = mix(state, _SECOND)
    return bands


@kernel
def _jaccard(
    hashes: np.ndarray, offsets: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    result = np.zeros(len(left))
    lengths = offsets[1:] - offsets[:-1]
    for pair in range(len(left)):
        texts = (left[pair], right[pair])
        size = 64
        while size < 4 * (lengths[texts[0]] + lengths[texts[1]]):
            size *= 2
        keys, sides = np.empty(size, np.uint64), np.zeros(size, np.uint8)
        both = either = 0
        for side in range(2):
            for at in range(offsets[texts[side]], offsets[texts[side] + 1] - SHINGLE_WORDS + 1):
                shingle = _shingle(hashes, at)
                slot = np.int64(shingle >> np.uint64(33)) & (size - 1)
                while sides[slot] and keys[slot] != shingle:
                    slot = (slot + 1) & (size - 1)
                either += sides[slot] == 0
                both += side == 1 and sides[slot] == 1
                keys[slot] = shingle
                sides[slot] |= side + 1
        result[pair] = both / max(either, 1)
    return result
