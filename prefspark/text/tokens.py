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
def _absorb(state: np.uint64, letter: int) -> np.uint64:
    state = (state + np.uint64(letter)) * GOLDEN
    return state ^ (state >> np.uint64(29))


@kernel
def _scan(data: np.ndarray, offsets: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, ...]:
    # An ASCII word takes a letter and a separator. Any other character may be a word alone.
    room = (offsets[-1] - offsets[0]) // 2 + len(offsets)
    for byte in data[offsets[0] : offsets[-1]]:
        room += byte >> 7
    hashes, breaks = np.empty(room, np.uint64), np.empty(room, np.uint8)
    starts, ends = np.empty(room, np.int32), np.empty(room, np.int32)
    first_words = np.zeros(len(offsets), np.int64)
    count = 0
    for text in range(len(offsets) - 1):
        at, stop = offsets[text], offsets[text + 1]
        position, pending, in_word, state = 0, SENTENCE, False, np.uint64(0)
        while at < stop:
            code = int(data[np.uint64(at)])
            at += 1
            if code >= 0xC0:
                extra = 1 + (code >= 0xE0) + (code >= 0xF0)
                code &= 0x3F >> extra
                for _ in range(min(extra, stop - at)):
                    code = code << 6 | data[at] & 0x3F
                    at += 1
            if code < _TABLE_SIZE:
                kind = int(table[np.uint64(code)])
            else:
                kind = _SILENT if code in (_VARIATION_SELECTOR, _BYTE_ORDER_MARK) else _ALONE
            if kind >= _ALONE:
                if not in_word or kind == _ALONE:
                    starts[count], breaks[count] = position, pending
                    pending, state = NO_BREAK, np.uint64(0)
                    count += 1
                in_word = kind != _ALONE
                state = _absorb(state, kind if in_word else code)
                # Most letters are ASCII and follow a letter. They need none of the tests above.
                while in_word and at < stop:
                    byte = data[np.uint64(at)]
                    if byte >= 0x80 or table[byte] <= _ALONE:
                        break
                    state = _absorb(state, table[byte])
                    at, position = at + 1, position + 1
                hashes[np.uint64(count - 1)], ends[np.uint64(count - 1)] = state, position + 1
            elif kind != _SILENT:
                if kind == _DASH:
                    kind = _SPACE if in_word else _PAUSE
                elif kind and in_word and at < stop and 48 <= data[at] <= 57 and code != 10:
                    kind = _SPACE  # the point in 0.7 and the comma in 1,000
                pending, in_word = max(pending, kind), False
            position += 1
        first_words[text + 1] = count
    return hashes[:count], starts[:count], ends[:count], breaks[:count], first_words
