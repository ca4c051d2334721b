"""Look-up of words and phrases in tokenized text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from prefspark.compiled import kernel
from prefspark.text.buffers import GOLDEN
from prefspark.text.tokens import NO_BREAK, Tokens, tokenize

ABSENT = -1
_SHIFT = np.uint64(36)


class Matches(NamedTuple):
    """Phrase `index[i]` stands at words `first[i]` up to, but not including, `last[i]`."""

    first: np.ndarray
    last: np.ndarray
    phrase: np.ndarray


class PhraseTable:
    """An open-addressed hash table of phrases. Of two equal phrases, the earlier one wins."""

    def __init__(self, phrases: Sequence[str]) -> None:
        tokens = tokenize(phrases)
        size = 1 << int(4 * len(tokens.hashes) + 16383).bit_length()
        self._keys = np.zeros(size, np.uint64)
        self._values = np.full(size, ABSENT, np.int32)
        self._continues = np.zeros(size, np.bool_)
        _fill(self._keys, self._values, self._continues, tokens.hashes, tokens.offsets)

    def index_of(self, hashes: np.ndarray) -> np.ndarray:
        """Return the index of each single word, or `ABSENT`."""
        return _look_up(self._keys, self._values, hashes)

    def find(self, tokens: Tokens) -> Matches:
        """Return the longest matches, left to right. None overlaps another or punctuation."""
        table = self._keys, self._values, self._continues
        return Matches(*_find(*table, tokens.hashes, tokens.breaks))


@kernel
def _slot(keys: np.ndarray, key: np.uint64) -> np.uint64:
    mask = np.uint64(len(keys) - 1)
    slot = (key >> _SHIFT) & mask
    while keys[slot] != key and keys[slot] != 0:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _extend(key: np.uint64, word: np.uint64) -> np.uint64:
    return (key ^ (key >> _SHIFT)) * GOLDEN + word


@kernel
def _fill(
    keys: np.ndarray,
    values: np.ndarray,
    continues: np.ndarray,
    hashes: np.ndarray,
    offsets: np.ndarray,
) -> None:
    for phrase in range(len(offsets) - 1):
        key = np.uint64(0)
        for at in range(offsets[phrase], offsets[phrase + 1]):
            key = _extend(key, hashes[at])
            slot = _slot(keys, key)
            keys[slot] = key
            if at + 1 < offsets[phrase + 1]:
                continues[slot] = True
            elif values[slot] == ABSENT:
                values[slot] = phrase


@kernel
def _look_up(keys: np.ndarray, values: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    found = np.empty(len(hashes), np.int32)
    for at in range(len(hashes)):
        found[at] = values[_slot(keys, hashes[at])]
    return found


@kernel
def _find(
    keys: np.ndarray,
    values: np.ndarray,
    continues: np.ndarray,
    hashes: np.ndarray,
    breaks: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    words = len(hashes)
    first, last = np.empty(words, np.int64), np.empty(words, np.int64)
    phrase = np.empty(words, np.int32)
    count = at = 0
    while at < words:
        key, end, reached = hashes[at], at + 1, at
        while True:
            slot = _slot(keys, key)
            if values[slot] != ABSENT:
                first[count], last[count], phrase[count], reached = at, end, values[slot], end
            if not continues[slot] or end == words or breaks[end] != NO_BREAK:
                break
            key = _extend(key, hashes[end])
            end += 1
        count += reached > at
        at = max(reached, at + 1)
    return first[:count], last[:count], phrase[:count]
