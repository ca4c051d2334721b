"""The one tokenizer, used by training, scoring, feature discovery and signatures.

Words never become Python objects: a batch of texts turns into flat arrays of word hashes and
character positions. Case and apostrophes are ignored, so "Don’t" and "dont" are one word.
"""

import functools
import unicodedata
from dataclasses import dataclass

import numpy as np

from prefspark.compiled import kernel
from prefspark.text.buffers import GOLDEN, Strings, buffers

# The strongest break that stands before a word.
NO_BREAK, PAUSE, SENTENCE = 0, 1, 2
# Codes in the character table. Any larger entry is the lower-case code point of a letter.
_SPACE, _PAUSE, _SENTENCE, _SILENT, _DASH, _ALONE = range(6)
_TABLE_SIZE = 0x3040  # from kana upward (CJK, emoji), each character is a word of its own
_VARIATION_SELECTOR, _BYTE_ORDER_MARK = 0xFE0F, 0xFEFF


@dataclass(frozen=True)
class Tokens:
    """The words of a batch of texts. Text i holds words `offsets[i]` to `offsets[i + 1]`."""

    hashes: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    breaks: np.ndarray
    offsets: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """The number of words in each text."""
        return np.diff(self.offsets)

    def text_of(self, positions: np.ndarray) -> np.ndarray:
        """Return the index of the text that each word position lies in."""
        return np.searchsorted(self.offsets, positions, side="right") - 1

    def sum_by_text(self, values: np.ndarray) -> np.ndarray:
        """Return, for each text, the sum of one whole number for each word."""
        return np.diff(np.concatenate([[0], np.cumsum(values)])[self.offsets])


def tokenize(texts: Strings) -> Tokens:
    """Split texts into words."""
    return Tokens(*_scan(*buffers(texts), _character_table()))


@functools.cache
def _character_table() -> np.ndarray:
    table = np.full(_TABLE_SIZE, _SPACE, np.uint16)
    for code in range(_TABLE_SIZE):
        category = unicodedata.category(chr(code))
        if category[0] in "LNM":
            table[code] = ord(chr(code).upper()[0].lower()[0])
        elif category == "So":
            table[code] = _ALONE
    for kind, characters in (
        (_PAUSE, ",:()[]–—、"),
        (_SENTENCE, ".!?;\n…•。"),
        (_SILENT, "'’‘`´\u00ad\u200b\u200d"),
        (_DASH, "-"),
    ):
        table[[ord(character) for character in characters]] = kind
    return table


@kernel
def _scan(data: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    # The end of a word cannot be predicted, so the loop does not branch on it. It writes the next
    # word's slot at every character, and moves on to a new slot by adding a truth value.
    room = (offsets[-1] - offsets[0]) // 2 + len(offsets)  # a letter and a separator a word
    for byte in data[offsets[0] : offsets[-1]]:
        room += byte >> 7  # beyond ASCII, any character may be a word alone
    hashes, breaks = np.empty(room, np.uint64), np.empty(room, np.uint8)
    starts, ends = np.empty(room, np.int32), np.empty(room, np.int32)
    first_words = np.zeros(len(offsets), np.int64)
    count = np.uint64(0)
    for text in range(len(offsets) - 1):
        at, stop = offsets[text], offsets[text + 1]
        position = start = end = np.int32(0)
        pending, state, in_word = np.uint8(SENTENCE), np.uint64(0), False
        while at < stop:
            code = np.uint64(data[np.uint64(at)])
            kind = np.uint64(table[code])
            at += 1
            position += np.int32(1)
            if (code >= 0x80) | (kind - np.uint64(1) < _ALONE):  # neither a letter nor a space
                if code >= 0x80:
                    code, kind, at = _decode(data, at, stop, code, table)
                if kind == _SILENT:
                    start += np.int32(not in_word)
                    continue
                if kind <= _ALONE:
                    before_digit = at < stop and 48 <= data[at] <= 57 and code != 10
                    if kind == _DASH or (in_word and before_digit and kind != _ALONE):
                        kind = np.uint64(_SPACE if in_word else _PAUSE)  # well-made, 0.7, 1,000
                    if in_word:
                        hashes[count], starts[count], ends[count] = state, start, end
                        breaks[count], pending = pending, np.uint8(NO_BREAK)
                        count += np.uint64(1)
                    if kind == _ALONE:
                        hashes[count], breaks[count] = code * GOLDEN, pending
                        starts[count], ends[count], pending = position - 1, position, np.uint8(0)
                        count += np.uint64(1)
                    else:
                        pending = max(pending, np.uint8(kind))
                    state, start, in_word = np.uint64(0), position, False
                    continue
            is_letter = kind != _SPACE
            is_end = in_word & (not is_letter)
            hashes[count], starts[count], ends[count], breaks[count] = state, start, end, pending
            count += np.uint64(is_end)
            pending &= np.uint8(is_end) - np.uint8(1)
            state = (state + kind) * GOLDEN
            state = (state ^ (state >> np.uint64(29))) & (np.uint64(0) - np.uint64(is_letter))
            start += (position - start) & (np.int32(is_letter) - 1)
            end, in_word = position, is_letter
        hashes[count], starts[count], ends[count], breaks[count] = state, start, end, pending
        count += np.uint64(in_word)
        first_words[text + 1] = count
    return hashes[:count], starts[:count], ends[:count], breaks[:count], first_words


@kernel
def _decode(
    data: np.ndarray, at: int, stop: int, lead: np.uint64, table: np.ndarray
) -> tuple[np.uint64, np.uint64, int]:
    """Return the code point that a UTF-8 sequence holds, its kind, and where the next starts."""
    extra = int(lead >= 0xC0) + int(lead >= 0xE0) + int(lead >= 0xF0)
    code = np.int64(lead) & 0x3F >> extra
    for byte in data[at : min(at + extra, stop)]:
        code = code << 6 | byte & 0x3F
    if code < _TABLE_SIZE:
        kind = int(table[code])
    else:
        kind = _SILENT if code in (_VARIATION_SELECTOR, _BYTE_ORDER_MARK) else _ALONE
    return np.uint64(code), np.uint64(kind), at + extra
