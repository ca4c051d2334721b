"""The opinion of a text on a span of it, in [-1, 1]."""

import functools
import io
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from prefspark.text.buffers import Strings
from prefspark.text.context import BITS, NEGATED, NO_FEATURE, Reading, pool, read, word_values
from prefspark.text.lexicon import shipped, shipped_table
from prefspark.text.phrases import PhraseTable

NEUTRAL_BAND = 0.2  # a score nearer to zero than this is neither praise nor complaint

_TEMPERATURE = 2.0  # the logit at which a score reaches tanh(1) = 0.76
_OPINION_WORD = 1.5  # a span with no word of about this weight in reach is drawn toward neutral
_PHRASE_WEIGHT = 12.0  # the weight of a phrase that scores 1
_STAR_SHARE = 1.0  # the weight of what stars teach, beside the model that is adapted


class SentimentModel:
    """A linear model over hashed words, word pairs and lexicon scores, with negation scope.

    `phrases` gives fixed scores that replace the model's own view of those words.
    """

    def __init__(self, weights: np.ndarray, phrases: Mapping[str, float] | None = None) -> None:
        self.weights = weights.astype(np.float32)
        self.weights[NO_FEATURE] = 0
        self.phrases = dict(phrases or {})

    @classmethod
    def default(cls) -> "SentimentModel":
        """Return the shipped model."""
        return cls.from_bytes(shipped("sentiment.npz"))

    @classmethod
    def sentiwordnet(cls) -> "SentimentModel":
        """Return a model that knows only SentiWordNet's word scores."""
        table = shipped_table("sentiwordnet").to_pydict()
        return cls(np.zeros(1 << BITS), dict(zip(table["word"], table["score"], strict=True)))

    @classmethod
    def from_bytes(cls, data: bytes) -> "SentimentModel":
        """Read the weights that `to_bytes` wrote."""
        stored = np.load(io.BytesIO(data))
        weights = np.zeros(1 << BITS, np.float32)
        weights[np.unpackbits(stored["used"]).view(bool)] = stored["weights"]
        return cls(weights)

    def to_bytes(self) -> bytes:
        """Return the weights as plain arrays, without the phrases."""
        used, out = self.weights != 0, io.BytesIO()
        np.savez(out, used=np.packbits(used), weights=self.weights[used].astype(np.float16))
        return out.getvalue()

    def with_phrases(self, phrases: Mapping[str, float]) -> "SentimentModel":
        """Return a model in which each phrase has the given score. Negation turns it over."""
        kept = {phrase: score for phrase, score in self.phrases.items() if phrase not in phrases}
        return SentimentModel(self.weights, {**phrases, **kept})

    def adapt(self, texts: Strings, ratings: ArrayLike) -> "SentimentModel":
        """Return a new model, tuned to these reviews by their ratings of 1 to 5 stars."""
        from prefspark.text.training import weights_from_stars  # scoring needs no SciPy

        reading, stars = read(texts), np.asarray(ratings, float)
        if stars.shape != reading.readable.shape:
            raise ValueError(
                f"{len(reading.readable)} texts need as many ratings, not {stars.size}"
            )
        if ((stars < 1) | (stars > 5)).any():
            raise ValueError("ratings must lie between 1 and 5")
        learned = weights_from_stars(reading, stars)
        weights = (self.weights + _STAR_SHARE * learned).astype(np.float16)  # as it is stored
        return SentimentModel(weights, self.phrases)

    def score(self, texts: Strings, spans: Sequence[tuple[int, int]] | None = None) -> np.ndarray:
        """Return each text's opinion of its (start, end) characters, or of the whole text."""
        reading = read(texts)
        tokens = reading.tokens
        if spans is None:
            return self.score_words(reading, tokens.offsets[:-1], tokens.offsets[1:])
        bounds = np.asarray(spans, np.int64).reshape(-1, 2)
        if len(bounds) != len(tokens.counts):
            raise ValueError(f"{len(tokens.counts)} texts need as many spans, not {len(bounds)}")
        if (bounds < 0).any() or (bounds[:, 0] > bounds[:, 1]).any():
            raise ValueError("a span is (start, end) with 0 <= start <= end")
        starts, ends = np.repeat(bounds, tokens.counts, axis=0).T
        first = tokens.offsets[:-1] + tokens.sum_by_text(tokens.ends <= starts)
        last = tokens.offsets[:-1] + tokens.sum_by_text(tokens.starts < ends)
        return self.score_words(reading, first, last)

    def score_words(self, reading: Reading, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        """Return the opinion on each run of words from `first[i]` up to `last[i]`."""
        values = word_values(reading.features, self.weights)
        if self.phrases:
            self._apply_phrases(reading, values)
        logits, peaks = pool(values, reading.links, first, last)
        return np.tanh(logits / _TEMPERATURE) * -np.expm1(-((peaks / _OPINION_WORD) ** 2))

    def _apply_phrases(self, reading: Reading, values: np.ndarray) -> None:
        table, scores = self._phrase_table
        found = table.find(reading.tokens)
        lengths = found.last - found.first
        for word in range(1, lengths.max(initial=0)):
            values[found.first[lengths > word] + word] = 0
        signs = np.where(reading.scopes[found.first] >= NEGATED, -1, 1)
        values[found.first] = signs * _PHRASE_WEIGHT * scores[found.phrase]

    @functools.cached_property
    def _phrase_table(self) -> tuple[PhraseTable, np.ndarray]:
        return PhraseTable(list(self.phrases)), np.array(list(self.phrases.values()), float)


def polarity(scores: np.ndarray) -> np.ndarray:
    """Return 1 for praise, -1 for a complaint and 0 within the neutral band."""
    return (scores >= NEUTRAL_BAND).astype(np.int8) - (scores <= -NEUTRAL_BAND)
