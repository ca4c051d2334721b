"""Scores every mention of a feature, with the shipped model and with its adapted copy.

This is the one pass over the text after ingest. It writes a row for each review with the review's
opinions packed in it, which later stages read in place of the far longer `mentions`.
"""

import functools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from prefspark.batches import map_batches
from prefspark.config import ScoreSettings, Settings
from prefspark.stages.aspects import aspects_by_category, read_pool
from prefspark.stages.blocks import by_category
from prefspark.stages.dedup import read_counted
from prefspark.stages.sampling import review_texts, trim
from prefspark.step import Step
from prefspark.tables import ASPECTS, MENTIONS, OPINION, REVIEW_SCORES, SCORE_UNIT, SCORERS
from prefspark.taxonomy import OVERALL
from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.buffers import pack, unpack
from prefspark.text.context import read
from prefspark.text.sentiment import SentimentModel

_CARRIED = REVIEW_SCORES.columns[:7]
_MODELS_IN_MEMORY = 64


def base_model(settings: ScoreSettings) -> SentimentModel:
    """Return the model that has seen no stars."""
    is_default = settings.model == "default"
    model = SentimentModel.default() if is_default else SentimentModel.sentiwordnet()
    return model.with_phrases(settings.phrases)


def adapt_scorers(pool: DataFrame, settings: Settings | None = None) -> DataFrame:
    """Return the `scorers` table: the adapted model of each category that can teach one."""
    chosen = settings or Settings()
    if not chosen.score.adapt or chosen.score.model != "default":
        return pool.sparkSession.createDataFrame(SCORERS.arrow.empty_table())

    def fit(rows: pa.Table) -> pa.Table:
        sample, base = trim(rows, chosen.sample), SentimentModel.default()
        adapted = base.adapt(sample["text"], sample["rating"].to_numpy())
        row = {"category": rows["category"][0].as_py(), "reviews": len(sample)}
        learned = not np.array_equal(adapted.weights, base.weights)
        return pa.Table.from_pylist(
            [row | {"weights": adapted.to_bytes()}] * learned, SCORERS.arrow
        )

    return pool.groupBy("category").applyInArrow(fit, SCORERS.ddl)


def score_reviews(
    counted: DataFrame,
    aspects: DataFrame,
    scorers: DataFrame,
    settings: ScoreSettings | None = None,
) -> DataFrame:
    """Return the `review_scores` table for the rows of `counted_reviews`."""
    chosen, context = settings or ScoreSettings(), counted.sparkSession.sparkContext
    features = aspects_by_category(aspects)
    weights = context.broadcast({row["category"]: row["weights"] for row in scorers.collect()})

    def score(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        base = base_model(chosen)

        @functools.lru_cache(_MODELS_IN_MEMORY)
        def tools(category: str) -> tuple[AspectFinder, SentimentModel]:
            stored = weights.value.get(category)
            model = (
                SentimentModel.from_bytes(stored).with_phrases(chosen.phrases) if stored else base
            )
            return AspectFinder(features.get(category, [])), model

        for batch in batches:
            for category, reviews in by_category(batch):
                yield _score_batch(reviews, *tools(category), base)

    return map_batches(counted.select(*_CARRIED, "title", "body"), score, REVIEW_SCORES)


def list_mentions(review_scores: DataFrame, aspects: DataFrame) -> DataFrame:
    """Return the `mentions` table: a row for each opinion, and one for each review overall."""
    features = aspects_by_category(aspects)

    def unfold(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for category, reviews in by_category(batch):
                yield _mentions(reviews, features.get(category, []))

    columns = [*MENTIONS.columns[:3], "category", "score", "base_score", "opinions"]
    return map_batches(review_scores.where("score IS NOT NULL").select(*columns), unfold, MENTIONS)


def run(step: Step) -> str:
    step.doing("adapting the model")
    scorers = step.frame(
        SCORERS, adapt_scorers(read_pool(step), step.settings).toArrow().to_pylist()
    )
    del step.shared["pool"]
    aspects = step.local(ASPECTS)
    scores = score_reviews(read_counted(step), aspects, scorers, step.settings.score)
    reviews, adapted = step.write({REVIEW_SCORES: scores, SCORERS: scorers})
    [mentions] = step.write({MENTIONS: list_mentions(step.read(REVIEW_SCORES), aspects)})
    model = (
        f"adapted to {adapted:,} categories"
        if adapted > 1
        else "adapted"
        if adapted
        else "not adapted"
    )
    return f"{mentions:,} opinions in {reviews:,} reviews; model {model}"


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
        [*reviews.select(_CARRIED).columns, *overall, packed], REVIEW_SCORES.columns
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
