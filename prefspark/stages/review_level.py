"""The DMRDF paper's comparison, at the level of reviews: the rating class from a review's text.

It says nothing about products before launch. It runs on each category's sample, on request.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark import RDD
from scipy.stats import binomtest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from prefspark.config import Settings
from prefspark.models import gain
from prefspark.models.metrics import Figure
from prefspark.stages.fanout import Findings, fan_out
from prefspark.stages.sampling import seed_for
from prefspark.stages.score import base_model
from prefspark.text.aspects import Aspect, AspectFinder
from prefspark.text.context import read
from prefspark.text.counts import word_counts
from prefspark.text.sentiment import polarity

MONTHS = (3, 6, 12, 18, 24)
_TRAINING_SHARE, _FEWEST_REVIEWS, _GINI_WORDS, _LSA_TOPICS = 0.75, 100, 100, 100
# A selector gives the inputs, and the rows to train on.
Selector = Callable[[pa.Array, np.ndarray, np.ndarray], tuple[Any, np.ndarray]]


def compare_on_reviews(
    samples: RDD, features: Mapping[str, Sequence[Aspect]], settings: Settings
) -> RDD:
    """Return findings with each selector's accuracy and time on the latest months."""

    def windows(entry: tuple[str, pa.Table]) -> Iterator[tuple[tuple[str, int], pa.Table]]:
        rows = entry[1].select(["text", "rating", "review_date"]).drop_null()
        days = rows["review_date"].cast(pa.int32()).to_numpy()
        for months in MONTHS:
            yield (entry[0], months), rows.filter(days > days.max(initial=0) - months * 30.44)

    def compare(key: tuple[str, int], rows: pa.Table) -> Findings:
        findings, seed = Findings("prelaunch", key[0]), seed_for(key[0], settings.sample)
        selectors: dict[str, Selector] = {
            "fig_dmrdf": partial(_by_fig, aspects=features.get(key[0], []), settings=settings),
            "gini": _by_gini,
            "lsa": partial(_by_lsa, seed=seed),
        }
        findings.figures(f"review_level_{key[1]:02}_months", _figures(rows, selectors))
        return findings

    return fan_out(samples.flatMap(windows), compare)


def _figures(rows: pa.Table, selectors: Mapping[str, Selector]) -> Iterator[Figure]:
    ratings, texts = rows["rating"].to_numpy(), rows["text"].combine_chunks()
    is_high = ratings >= gain.HIGH_RATING
    is_train = np.arange(len(rows)) < _TRAINING_SHARE * len(rows)  # a sample is in random order
    if len(rows) < _FEWEST_REVIEWS or len(set(is_high[is_train])) < 2:
        return

    def accuracy(name: str, predicted: np.ndarray) -> Figure:
        test = binomtest(int((predicted == is_high[~is_train]).sum()), int((~is_train).sum()))
        low, high = test.proportion_ci()
        return Figure(name, "accuracy", test.statistic, low, high, test.n)

    usual = is_high[is_train].mean() >= 0.5
    yield accuracy("majority", np.array(usual))
    for selector, select in selectors.items():
        started = time.perf_counter()
        inputs, is_used = select(texts, np.where(is_train, ratings, np.nan), is_train)
        selecting = time.perf_counter() - started
        for name, model in (
            ("lr", LogisticRegression(max_iter=500)),
            ("svm", LinearSVC(dual=False)),
        ):
            if len(set(is_high[is_used])) == 2:
                started = time.perf_counter()
                predicted = model.fit(inputs[is_used], is_high[is_used]).predict(inputs[~is_train])
                predicted[~np.any(inputs[~is_train], axis=1)] = usual  # nothing to go by
                seconds = selecting + time.perf_counter() - started
                yield accuracy(f"{selector}_{name}", predicted)
                yield Figure(f"{selector}_{name}", "seconds", seconds, None, None, len(rows))


def _by_fig(
    texts: pa.Array,
    ratings: np.ndarray,
    is_train: np.ndarray,
    aspects: Sequence[Aspect],
    settings: Settings,
) -> tuple[np.ndarray, np.ndarray]:
    """Take the opinions on the significant features, and train on the reviews with δ > 0."""
    reading = read(texts)
    first, last, aspect = AspectFinder(aspects).find(reading.tokens)
    totals, counts = np.zeros((2, len(texts), len(aspects)))
    cells = reading.tokens.text_of(first), aspect
    np.add.at(totals, cells, base_model(settings.score).score_words(reading, first, last))
    np.add.at(counts, cells, 1)
    scores, (review, feature) = totals / np.maximum(counts, 1), np.nonzero(counts)
    found = review, feature, polarity(scores[review, feature]), counts[review, feature]
    outcomes = gain.gather_evidence(ratings, *found, len(aspects)).outcomes
    fig = gain.feature_information_gain(outcomes, settings.rank.min_reviews)
    delta = gain.review_delta(fig, review, feature, len(texts))
    return scores[:, fig > gain.SIGNIFICANT_FIG], is_train & (delta > 0)


def _by_gini(texts: pa.Array, ratings: np.ndarray, is_train: np.ndarray) -> tuple[Any, np.ndarray]:
    """Take the words whose presence lowers the Gini index of the rating class most."""
    present = word_counts(texts)[0].sign()
    is_high, total = ratings[is_train] >= gain.HIGH_RATING, is_train.sum()
    having, high = present[is_train].sum(axis=0), is_high @ present[is_train]
    sides = (having, high), (total - having, is_high.sum() - high)
    impurity = sum(k * (n - k) / np.maximum(n, 1) for n, k in sides)
    return present[:, np.argsort(impurity, kind="stable")[:_GINI_WORDS]].toarray(), is_train


def _by_lsa(
    texts: pa.Array, ratings: np.ndarray, is_train: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    counts = word_counts(texts)[0]
    weighted = TfidfTransformer().fit(counts[is_train]).transform(counts)
    topics = TruncatedSVD(min(_LSA_TOPICS, counts.shape[1]), random_state=seed)
    return topics.fit(weighted[is_train]).transform(weighted), is_train
