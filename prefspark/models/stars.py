"""Stars from words: the MCM paper's TF-IDF and MLP, against a linear model and the mean."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor

MIN_REVIEWS, MAX_REVIEWS, _FOLDS = 100, 8000, 4
_WORDS, _HIDDEN, _EPOCHS, _STEPS = 2000, 16, 3, 100
_MARKING_REVIEWS, _PRIOR_SHARE = 5, 0.1


class Predicted(NamedTuple):
    """Each model's stars for the held-out quarter, and the linear model's for every review."""

    held_out: np.ndarray
    models: dict[str, np.ndarray]
    every: np.ndarray


def predict_stars(
    counts: csr_array, ratings: np.ndarray, votes: np.ndarray, seed: int
) -> Predicted:
    """Hold each quarter out in turn. Helpful reviews weigh more in training."""
    every, weights, models = np.empty(len(ratings)), 1 + np.log1p(votes), {}
    for fold in range(_FOLDS):
        is_held = np.arange(len(ratings)) % _FOLDS == fold
        used = np.argsort(-counts[~is_held].sign().sum(axis=0), kind="stable")[:_WORDS]
        tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[~is_held][:, used])
        train, test = (tfidf.transform(counts[rows][:, used]) for rows in (~is_held, is_held))
        stars, own = ratings[~is_held], weights[~is_held] / weights[~is_held].mean()
        every[is_held] = (
            Ridge(solver="sparse_cg", tol=1e-10).fit(train, stars, own).predict(test).clip(1, 5)
        )
    batch = int(np.clip(len(stars) * _EPOCHS // _STEPS, 8, 64))
    network = MLPRegressor(
        hidden_layer_sizes=(_HIDDEN,),
        batch_size=batch,
        learning_rate_init=0.003,
        max_iter=_EPOCHS,
        alpha=0.003,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it stops early
        network.fit(train, stars - stars.mean(), own)
    models["mlp"] = (network.predict(test) + stars.mean()).clip(1, 5)
    return Predicted(
        is_held,
        models | {"linear": every[is_held], "mean": np.full(is_held.sum(), stars.mean())},
        every,
    )


def marking_words(counts: csr_array, is_low: np.ndarray, is_high: np.ndarray) -> np.ndarray:
    """Return each word's log-odds between high and low reviews, in standard errors.

    The prior is the word's use in all reviews, as in Monroe, Colaresi and Quinn's "Fightin' Words".
    """
    present = counts.sign()
    prior = _PRIOR_SHARE * present.sum(axis=0) + 0.01
    low, high = (present[rows].sum(axis=0) for rows in (is_low, is_high))
    odds = [np.log((n + prior) / (n.sum() + prior.sum() - n - prior + 1)) for n in (low, high)]
    z = (odds[1] - odds[0]) / np.sqrt(1 / (low + prior) + 1 / (high + prior))
    return np.where(np.maximum(low, high) >= _MARKING_REVIEWS, z, 0)
