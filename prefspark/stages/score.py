"""Scores every mention of a feature, with the shipped model and with its adapted copy.

It writes a row for each review with the review's opinions packed in it, which later stages read in
place of the far longer `mentions`. A review that has its scores already is not read again.
"""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame

from prefspark.blocks import Keys, by_category, collect, from_rows, to_blocks, to_frame, union
from prefspark.config import SampleSettings, ScoreSettings
from prefspark.sources.identity import review_keys
from prefspark.stages.aspects import aspects_by_category
from prefspark.stages.counted import CountedReviews, read_counted
from prefspark.stages.opinions import read_scored
from prefspark.stages.pending import Pending, find_pending, stamps
from prefspark.stages.sampling import is_full, read_sample, review_texts, stored_state
from prefspark.step import Step
from prefspark.tables import ASPECTS, MENTIONS, OPINION, REVIEW_SCORES, SCORE_UNIT, SCORERS
from prefspark.taxonomy import OVERALL
from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.buffers import pack, unpack
from prefspark.text.context import read
from prefspark.text.sentiment import SentimentModel
from prefspark.warehouse import Amendment, Removal

_CARRIED = REVIEW_SCORES.columns[:7]
_MODELS_IN_MEMORY = 64


def base_model(settings: ScoreSettings) -> SentimentModel:
    """Return the model that has seen no stars."""
    is_default = settings.model == "default"
    model = SentimentModel.default() if is_default else SentimentModel.sentiwordnet()
    return model.with_phrases(settings.phrases)


def adapt_scorers(
    samples: RDD, settings: ScoreSettings | None = None, sampling: SampleSettings | None = None
) -> DataFrame:
    """Return the `scorers` table: the adapted model of each category that can teach one.

    A full sample that cannot gets a row without weights, so that it too stays as it is.
    """
    chosen = settings or ScoreSettings()

    def fit(entry: tuple[str, pa.Table]) -> Iterator[pa.Table]:
        (category, sample), base = entry, SentimentModel.default()
        adapted = base.adapt(sample["text"], sample["rating"].to_numpy())
        weights = None if np.array_equal(adapted.weights, base.weights) else adapted.to_bytes()
        if (is_fixed := is_full(sample, sampling or SampleSettings())) or weights:
            row = category, len(sample), weights, is_fixed
            yield pa.table([[value] for value in row], SCORERS.columns)

    is_adapted = chosen.adapt and chosen.model == "default"
    return to_frame(samples.flatMap(fit) if is_adapted else samples.context.emptyRDD(), SCORERS)


def score_reviews(
    counted: CountedReviews,
    aspects: DataFrame,
    scorers: DataFrame,
    settings: ScoreSettings | None = None,
    keys: "Keys | None" = None,
) -> DataFrame:
    """Return the `review_scores` table, or its rows of some keys."""
    chosen, features = settings or ScoreSettings(), aspects_by_category(aspects)
    stored = {row["category"]: row["weights"] for row in collect(scorers)}
    instruments = _instruments(aspects, scorers)
    weights = counted.spark.sparkContext.broadcast(stored)

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        base = base_model(chosen)

        @functools.lru_cache(_MODELS_IN_MEMORY)
        def tools(category: str) -> tuple[AspectFinder, SentimentModel]:
            own = weights.value.get(category)
            model = SentimentModel.from_bytes(own).with_phrases(chosen.phrases) if own else base
            return AspectFinder(features.get(category, [])), model

        for batch in batches:
            for category, reviews in by_category(batch):
                scored = _score_batch(reviews, *tools(category), base)
                columns = [*scored.columns, reviews["key"], stamps(reviews, instruments)]
                yield pa.record_batch(columns, REVIEW_SCORES.columns)

    columns = [name for name in _CARRIED if name != "counts_for_category"]
    blocks = counted.blocks([*columns, "content", "title", "body"], keys)
    return to_frame(blocks.mapPartitions(score), REVIEW_SCORES)


def list_mentions(review_scores: DataFrame, aspects: DataFrame) -> DataFrame:
    """Return the `mentions` table: a row for each opinion, and one for each review overall."""
    features = aspects_by_category(aspects)
    blocks = read_scored(review_scores, [*MENTIONS.columns[:3], "base_score"]).flatMap(by_category)
    return to_frame(blocks.map(lambda b: _mentions(b[1], features.get(b[0], []))), MENTIONS)


def run(step: Step) -> str:
    settings, kept = step.settings, stored_state(step, SCORERS)
    samples = read_sample(step, {row["category"] for row in kept})
    fitted = adapt_scorers(samples, settings.score, settings.sample)
    kept_too = union(SCORERS, fitted, from_rows(step.spark, kept, SCORERS)) if kept else fitted
    step.write({SCORERS: kept_too})
    adapted = any(row["weights"] for row in step.rows(SCORERS))
    counted, aspects, scorers = read_counted(step), step.read(ASPECTS), step.read(SCORERS)
    pending = None
    if step.last and (kept or not adapted):  # or else every category has a new model
        pending = find_pending(counted, step.read(REVIEW_SCORES), _instruments(aspects, scorers))
    if pending:
        reviews, mentions = _amend(step, pending)
    else:
        [reviews] = step.write(
            {REVIEW_SCORES: score_reviews(counted, aspects, scorers, settings.score)}
        )
        [mentions] = step.write({MENTIONS: list_mentions(step.read(REVIEW_SCORES), aspects)})
    model = "adapted to the ratings" if adapted else "not adapted"
    return f"{mentions:,} opinions in {reviews:,} {'new ' * bool(pending)}reviews; model {model}"


def _amend(step: Step, pending: Pending) -> list[int]:
    new, gone = map(step.spark.sparkContext.broadcast, pending)
    aspects, scorers = step.read(ASPECTS), step.read(SCORERS)
    scores = score_reviews(read_counted(step), aspects, scorers, step.settings.score, new)
    scores = to_frame(to_blocks(scores, REVIEW_SCORES.columns).cache(), REVIEW_SCORES)
    by_key = Removal(["key"], lambda rows: gone.value.holds(rows["key"].to_numpy()))
    by_ids = Removal(
        ["review_id", "product_id"],
        lambda rows: gone.value.holds(review_keys(rows["review_id"], rows["product_id"])),
    )
    has_gone = len(pending.to_remove) > 0
    return step.write(
        {
            REVIEW_SCORES: Amendment(scores, by_key if has_gone else None),
            MENTIONS: Amendment(list_mentions(scores, aspects), by_ids if has_gone else None),
        }
    )


def _instruments(aspects: DataFrame, scorers: DataFrame) -> dict[str, int]:
    """Return a hash of each category's features and adapted model."""
    features, hashes = aspects_by_category(aspects), {}
    weights = {row["category"]: row["weights"] for row in collect(scorers) if row["weights"]}
    for category in features.keys() | weights.keys():
        content = repr(features.get(category)).encode() + weights.get(category, b"")
        hashes[category] = int.from_bytes(hashlib.sha256(content).digest()[:8])
    return hashes


def _score_batch(
    reviews: pa.RecordBatch, finder: AspectFinder, model: SentimentModel, base: SentimentModel
) -> pa.RecordBatch:
    texts, body_starts = review_texts(reviews["title"], reviews["body"])
    reading = read(texts)
    tokens, found = reading.tokens, finder.find(reading.tokens)
    review = tokens.text_of(found.first)
    first, last, aspect, review = (part[reading.readable[review]] for part in (*found, review))
    spans = np.append(tokens.offsets[:-1], first), np.append(tokens.offsets[1:], last)
    base_scores = np.rint(base.score_words(reading, *spans) * SCORE_UNIT)
    scores = (
        base_scores if model is base else np.rint(model.score_words(reading, *spans) * SCORE_UNIT)
    )

    count, starts = len(reviews), tokens.starts[first]
    opinions = np.empty(len(first), OPINION)
    opinions["aspect"], opinions["in_title"] = aspect, starts < body_starts[review]
    opinions["score"], opinions["base_score"] = scores[count:], base_scores[count:]
    opinions["start"] = np.where(opinions["in_title"], starts, starts - body_starts[review])
    opinions["length"] = np.minimum(tokens.ends[last - 1] - starts, 255)
    overall = (
        pa.array(s[:count] / SCORE_UNIT + 0.0, mask=~reading.readable)
        for s in (scores, base_scores)
    )
    packed = pack(opinions, np.searchsorted(review, np.arange(count + 1)))
    return pa.record_batch(
        [*reviews.select(_CARRIED).columns, *overall, packed], REVIEW_SCORES.columns[:-2]
    )


def _mentions(reviews: pa.RecordBatch, aspects: Sequence[Aspect]) -> pa.RecordBatch:
    opinions, review = unpack(reviews["opinions"], OPINION)
    # Each review's overall row goes before its opinions, so that its ids repeat in a run.
    heads = np.searchsorted(review, np.arange(len(reviews)))
    rows = np.insert(opinions, heads, np.zeros(1, OPINION))
    is_overall = np.insert(np.zeros(len(opinions), bool), heads, True)
    names = pa.array([*(aspect.name for aspect in aspects), OVERALL])
    scores = [rows[name] / SCORE_UNIT for name in ("score", "base_score")]
    for values, name in zip(scores, ("score", "base_score"), strict=True):
        values[is_overall] = reviews[name].to_numpy()
    places = (rows["in_title"], rows["start"], rows["start"] + rows["length"])
    columns = [
        *reviews.select(MENTIONS.columns[:3]).take(np.cumsum(is_overall) - 1).columns,
        names.take(np.where(is_overall, len(aspects), rows["aspect"])),
        *map(pa.array, scores),
        *(pa.array(np.ascontiguousarray(values), mask=is_overall) for values in places),
    ]
    return pa.record_batch(columns, MENTIONS.columns)
