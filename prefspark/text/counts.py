"""Texts as bags of words."""

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from prefspark.text.tokens import tokenize


def word_counts(texts: pa.Array) -> tuple[csr_array, list[str]]:
    """Return counts [text, word], and the words in lower case."""
    tokens = tokenize(texts)
    _, firsts, columns = np.unique(tokens.hashes, return_index=True, return_inverse=True)
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), tokens.counts)
    cells = rows, columns.astype(np.int32)
    counts = csr_array((np.ones(len(rows)), cells), shape=(len(texts), len(firsts)))
    whole = texts.to_pylist()
    places = zip(rows[firsts], tokens.starts[firsts], tokens.ends[firsts], strict=True)
    return counts, [whole[row][start:end].lower() for row, start, end in places]
