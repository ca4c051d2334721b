"""Grouping of terms that name one feature, by K-means over phrase vectors or by LDA topics."""

import functools
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse
from threadpoolctl import threadpool_limits

from prefspark.text.buffers import unpack
from prefspark.text.lexicon import shipped_table

Method = Literal["kmeans", "lda"]

TERMS_A_CLUSTER = 3
MIN_SIMILARITY = 0.58
LDA_REVIEWS = 3000


def group_terms(terms: Sequence[str], uses: pd.DataFrame, method: Method, seed: int) -> list[int]:
    """Return for each term the index of its group's leader, which is the group's earliest term.

    Either method puts every term somewhere, so a term stays with a leader of its cluster only if
    their vectors are close. Otherwise it leads a group of its own.
    """
    vectors = _phrase_vectors(terms)
    clusters = np.zeros(len(terms), int)
    if (count := len(np.unique(vectors, axis=0)) // TERMS_A_CLUSTER) > 1:
        with threadpool_limits(1):
            if method == "kmeans":
                clusters = _k_means(vectors, count, seed)
            else:
                clusters = _topics(terms, uses, count, seed)
    leaders: list[int] = []
    for term, similarity in enumerate(vectors @ vectors.T):
        close = [
            leader
            for leader in sorted(set(leaders))
            if clusters[leader] == clusters[term] and similarity[leader] >= MIN_SIMILARITY
        ]
        leaders.append(max(close, key=similarity.__getitem__, default=term))
    return leaders


@functools.cache
def _noun_vectors() -> dict[str, np.ndarray]:
    table = shipped_table("vectors")
    vectors = unpack(table["vector"], np.int8)[0].reshape(len(table), -1).astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return dict(zip(table["word"].to_pylist(), vectors, strict=True))


def _phrase_vectors(terms: Sequence[str]) -> np.ndarray:
    """Return the unit mean of each term's word vectors, or zeros if a word has none."""
    known = _noun_vectors()
    vectors = np.zeros((len(terms), len(next(iter(known.values())))))
    for row, words in enumerate(map(str.split, terms)):
        if all(word in known for word in words):
            total = np.sum([known[word] for word in words], axis=0)
            vectors[row] = total / np.linalg.norm(total)
    return vectors


def _k_means(vectors: np.ndarray, count: int, seed: int) -> np.ndarray:
    from sklearn.cluster import KMeans  # slow to import, and most tasks never group

    return KMeans(count, n_init=10, random_state=seed).fit_predict(vectors)


def _topics(terms: Sequence[str], uses: pd.DataFrame, count: int, seed: int) -> np.ndarray:
    from sklearn.decomposition import LatentDirichletAllocation

    uses = uses[uses["term"].isin(terms) & (uses["review"] < LDA_REVIEWS)]
    rows, reviews = pd.factorize(uses["review"])
    cells = np.ones(len(uses)), (rows, pd.Index(terms).get_indexer(uses["term"]))
    counts = scipy.sparse.csr_array(cells, shape=(max(len(reviews), 1), len(terms)))
    topics = LatentDirichletAllocation(max(2, count // 2), random_state=seed).fit(counts)
    return topics.components_.argmax(axis=0)
