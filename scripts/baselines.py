"""What speed is measured against. Each runs as a cold process, with the product's Spark settings.

python -m scripts.baselines copy DUMP.tsv OUT      the copy floor
python -m scripts.baselines recipe DUMP.tsv OUT    VADER and datasketch, timed in OUT/seconds
"""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from prefspark.config import SparkSettings
from prefspark.session import start_spark


def usual_recipe(frames: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Score each sentence with VADER, and sign each review with a MinHash of its 3-grams."""
    from datasketch import MinHash
    from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

    analyzer, blank = SentimentIntensityAnalyzer(), MinHash(num_perm=128)

    def score(text: str) -> float:
        sentences = re.split(r"(?<=[.!?])\s+", text)
        return sum(analyzer.polarity_scores(s)["compound"] for s in sentences) / len(sentences)

    def sign(text: str) -> bytes:
        words, signature = re.findall(r"\w+", text.lower()), blank.copy()
        grams = [" ".join(words[at : at + 3]).encode() for at in range(max(len(words) - 2, 1))]
        signature.update_batch(grams)
        return signature.hashvalues.tobytes()

    for frame in frames:
        texts = frame["review_body"].fillna("")
        yield frame[["review_id"]].assign(score=texts.map(score), signature=texts.map(sign))


def main(task: str, dump: str, out: str) -> None:
    spark = start_spark(SparkSettings(), Path(dump).stat().st_size, jvm_handles_rows=True)
    rows = spark.read.csv(dump, sep="\t", quote="", header=True)
    if task == "copy":
        rows.write.format("delta").save(out)
        return
    # Start-up and a first write are left out, so that a slice scales fairly to a whole dump.
    schema = "review_id string, score double, signature binary"
    texts = rows.select("review_id", "review_body")
    texts.sample(0.005).mapInPandas(usual_recipe, schema).write.format("delta").save(f"{out}/warm")
    started = time.perf_counter()
    texts.mapInPandas(usual_recipe, schema).write.format("delta").save(f"{out}/timed")
    Path(out, "seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main(*sys.argv[1:])
