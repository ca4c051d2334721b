"""The shipped English vocabulary, and the other tables that ship inside the package."""

import enum
import functools
from importlib import resources

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from prefspark.text.phrases import ABSENT, PhraseTable
from prefspark.text.tokens import Tokens, tokenize

MIN_KNOWN_SHARE = 0.5


class Role(enum.IntEnum):
    """What a word does in a sentence. Every role from FUNCTION on is a grammatical word."""

    OTHER = 0
    NOUN = 1
    ADJECTIVE = 2
    FUNCTION = 3
    JOIN = 4
    CONTRAST = 5
    NEGATOR = 6
    WISH = 7
    CANNOT = 8


ENTRY = np.dtype([("stem", np.uint32), ("role", np.uint8), ("polarity", np.int8)], align=True)


def shipped(name: str) -> bytes:
    """Return a file of the package's data, also when the package is a zip."""
    return (resources.files("prefspark.text") / "data" / name).read_bytes()


def shipped_table(name: str) -> pa.Table:
    """Return a Parquet table of the package's data."""
    return pq.ParquetFile(pa.BufferReader(shipped(f"{name}.parquet"))).read(use_threads=False)


class Lexicon:
    """Each known word's stem, role and polarity (-3 to 3), and what kind of noun it can be."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        self._words = PhraseTable(table["word"])
        # One spare entry at the end, which is where ABSENT points.
        self.entries = np.zeros(len(table) + 1, ENTRY)
        self.entries["stem"][:-1] = tokenize(table["stem"]).hashes >> np.uint64(32)
        self.entries["role"][:-1] = table["role"].to_numpy()
        self.entries["polarity"][:-1] = table["polarity"].to_numpy()

    def index_of(self, hashes: np.ndarray) -> np.ndarray:
        """Return each word's row in `table` and `entries`, or ABSENT."""
        return self._words.index_of(hashes)


@functools.cache
def english() -> Lexicon:
    """Return the shipped lexicon."""
    return Lexicon(shipped_table("lexicon"))


def readable(tokens: Tokens, words: np.ndarray) -> np.ndarray:
    """Tell for each text whether it is English: at least half of its words are known."""
    unknown = tokens.text_of(np.flatnonzero(words == ABSENT))
    known = tokens.counts - np.bincount(unknown, minlength=len(tokens.counts))
    return (known > 0) & (known >= MIN_KNOWN_SHARE * tokens.counts)
