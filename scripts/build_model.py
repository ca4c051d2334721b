"""Rebuild the tables in prefspark/text/data. See docs/methods.md for what it needs.

python -m scripts.build_model
"""

import re
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from scripts.model import lexicon, vectors, weights

DATA = Path(__file__).parent.parent / "prefspark" / "text" / "data"


def save(name: str, table: pa.Table) -> None:
    pq.write_table(table, DATA / f"{name}.parquet", compression="zstd", compression_level=19)
    print(f"{name}: {len(table):,} rows")


def main() -> None:
    wordnet = lexicon.EnglishWordNet()
    text = " ".join(example.text for example in weights.pros_and_cons())
    corpus_words = Counter(re.findall("[a-z]{2,}", text.lower().replace("'", "")))
    words = lexicon.build_lexicon(wordnet, corpus_words)
    save("lexicon", words)
    save("sentiwordnet", lexicon.build_sentiwordnet(wordnet, words))
    everyday = {*vectors.vocabulary(), *corpus_words}
    save("vectors", vectors.build_vectors(sorted(everyday & {*words["singular"].to_pylist()})))
    (DATA / "sentiment.npz").write_bytes(weights.train().to_bytes())


if __name__ == "__main__":
    main()
