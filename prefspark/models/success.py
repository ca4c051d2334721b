"""Fitting and judging the classifiers of launches, and the expected scores of features."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import LinearSVC

from prefspark.models.encoding import Encoder, Spec
from prefspark.models.metrics import Figure, figure, resampled
from prefspark.models.planning import Classifier, FeatureScore, Linear, Standing

MIN_PRODUCTS, MIN_CLASS, MIN_HELD_OUT = 40, 5, 20
CLASSIFIERS = {"lr": LogisticRegression(C=0.05), "svm": LinearSVC(C=0.01, dual=False)}
BRAND_HISTORY = "brand_history"
_HALF_LIFE_DAYS = 1500
_ATTRIBUTE_WEIGHTS, _FEATURE_WEIGHT, _CLEAR_GAIN = (1, 4), 0.3, 0.02
_RIDGE_PENALTIES = (0.1, 1.0, 3.0, 10.0, 30.0, 100.0, 1e6)
_FULL_EVIDENCE, _NORMAL_REACH = 20, 1.2816


def can_learn(outcomes: np.ndarray) -> bool:
    """Tell whether enough outcomes (NaN where unknown) of both kinds are known."""
    wins, losses = (outcomes == 1).sum(), (outcomes == 0).sum()
    return wins + losses >= MIN_PRODUCTS and min(wins, losses) >= MIN_CLASS


def fit_classifiers(
    specs: Sequence[Spec],
    standing: Standing,
    days: np.ndarray,
    outcomes: np.ndarray,
    brand_column: int,
) -> dict[str, Classifier]:
    """Return LR, SVM and the two baselines, each calibrated on its own inner folds.

    `brand_column` is the part of the brand's standing that serves as its history.
    """
    encoder = Encoder.fit(specs)
    history = np.hstack(standing)
    inputs = np.hstack([history, encoder.transform(specs)])
    means, folds = inputs.mean(axis=0), StratifiedKFold(3)
    # Ratings and volume count in full. The many scores of features count less.
    trust = [np.ones(part.shape[1]) for part in standing]
    trust[0][3:-1] = trust[1][3:-1] = _FEATURE_WEIGHT
    history_scale = np.concatenate(trust) / np.maximum(history.std(axis=0), 1e-3)
    recency = {"sample_weight": 0.5 ** ((days.max() - days) / _HALF_LIFE_DAYS)}

    def held_out(name: str, scale: np.ndarray) -> np.ndarray:
        rows, method = (inputs - means) * scale, "decision_function"
        return cross_val_predict(
            CLASSIFIERS[name], rows, outcomes, cv=folds, params=recency, method=method
        )

    def calibrated(name: str, slopes: np.ndarray, scores: np.ndarray) -> Classifier:
        spread = scores.std() or 1
        platt = LogisticRegression().fit(((scores - scores.mean()) / spread)[:, None], outcomes)
        slope, share = max(platt.coef_[0, 0], 0) / spread, outcomes.mean()
        level = platt.intercept_[0] if slope else np.log(share / (1 - share))
        odds = Linear(means=means, slopes=slopes * slope, level=level)
        return Classifier(name=name, encoder=encoder, odds=odds)

    scales = [np.append(history_scale, [w] * len(encoder.labels)) for w in _ATTRIBUTE_WEIGHTS]
    cautious, bold = (auc(outcomes, held_out("lr", scale)) for scale in scales)
    scale, fitted = scales[int(bold > cautious + _CLEAR_GAIN)], {}
    for name, model in CLASSIFIERS.items():
        slopes = clone(model).fit((inputs - means) * scale, outcomes, **recency).coef_[0] * scale
        fitted[name] = calibrated(name, slopes, held_out(name, scale))
    brand = np.eye(len(means))[: standing.brand.shape[1]][brand_column]
    for name, slopes in ((BRAND_HISTORY, brand), ("majority", 0 * means)):
        fitted[name] = calibrated(name, slopes, inputs @ slopes)
    return fitted


def auc(outcomes: np.ndarray, scores: np.ndarray, weights: np.ndarray | float = 1.0) -> float:
    """Return the chance that a success outscores a failure, with ties as half."""
    ranks = rankdata(scores, "dense")
    wins, losses = (np.bincount(ranks, weights * (outcomes == side)) for side in (1, 0))
    with np.errstate(invalid="ignore"):
        return wins @ (np.cumsum(losses) - losses / 2) / (wins.sum() * losses.sum())


def judge(
    outcomes: np.ndarray, chances: Mapping[str, np.ndarray], brand_scores: np.ndarray, seed: int
) -> list[Figure]:
    """Return each model's figures, and its paired lead in AUC over the brand's history.

    That baseline is ranked by the history itself, which no calibration can have weakened.
    """
    weights, count = np.array(list(resampled(np.arange(len(outcomes)), seed))), len(outcomes)
    ranked = {**chances, BRAND_HISTORY: brand_scores, "majority": np.zeros(count)}
    aucs = {name: np.array([auc(outcomes, s, w) for w in weights]) for name, s in ranked.items()}
    figures, is_win = [], outcomes == 1
    for name, chance in chances.items():
        is_called = chance > 0.5
        with np.errstate(invalid="ignore"):
            recall = weights @ (is_called & is_win) / (weights @ is_win)
            specificity = weights @ (~is_called & ~is_win) / (weights @ ~is_win)
            draws = {
                "auc": aucs[name],
                "balanced_accuracy": (recall + specificity) / 2,
                "precision": weights @ (is_called & is_win) / (weights @ is_called),
                "recall": recall,
                "brier": weights @ (chance - outcomes) ** 2 / count,
            }
        if name in CLASSIFIERS:
            draws["auc_minus_brand_history"] = aucs[name] - aucs[BRAND_HISTORY]
        figures += [figure(name, m, d, count) for m, d in draws.items() if np.isfinite(d[0])]
    return figures


def fit_feature_score(inputs: np.ndarray, scores: np.ndarray, reviews: np.ndarray) -> FeatureScore:
    """Return a ridge fit whose penalty, up to "just the mean", is chosen by leave-one-out."""
    weights, slopes = reviews / (reviews + _FULL_EVIDENCE), np.zeros(inputs.shape[1])
    level = np.average(scores, weights=weights)
    squares = (weights @ (scores - level) ** 2 + 0.25) / weights.sum()  # never certain from a few
    if len(scores) >= 2 * MIN_CLASS and inputs.shape[1]:
        ridge = RidgeCV(_RIDGE_PENALTIES).fit(inputs, scores, weights)
        slopes, squares = ridge.coef_, min(squares, -ridge.best_score_ / weights.mean())
    score = Linear(means=list(np.average(inputs, 0, weights)), slopes=list(slopes), level=level)
    return FeatureScore(score=score, margin=_NORMAL_REACH * np.sqrt(squares))
