"""Fitting the sentiment model's weights: penalised logistic regression over runs of words."""

import numpy as np
import scipy.optimize
import scipy.sparse
from scipy.special import expit
from threadpoolctl import threadpool_limits

from prefspark.text.context import BITS, FEATURES_A_WORD, NO_FEATURE, Reading
from prefspark.text.tokens import SENTENCE

# How far each rating is trusted to tell the polarity of a review's sentences.
_TRUST = {1: 1.0, 2: 1.0, 3: 0.0, 4: 0.3, 5: 1.0}
_STAR_PENALTY, _STAR_ITERATIONS = 1.0, 20
MIN_REVIEWS_A_SIDE = 20


def design_matrix(reading: Reading, edges: np.ndarray) -> scipy.sparse.csr_array:
    """Return a row for each run of words between two edges; times the weights, it is the logit."""
    lengths = np.diff(edges)
    columns = reading.features.ravel().astype(np.int32)
    values = np.repeat(1 / np.sqrt(lengths + 1), lengths * FEATURES_A_WORD)
    values[columns == NO_FEATURE] = 0
    starts = (edges * FEATURES_A_WORD).astype(np.int32)
    matrix = scipy.sparse.csr_array((values, columns, starts), shape=(len(lengths), 1 << BITS))
    matrix.eliminate_zeros()
    return matrix


def fit_weights(
    matrix: scipy.sparse.csr_array,
    targets: np.ndarray,
    row_weights: np.ndarray,
    penalty: float,
    iterations: int,
) -> np.ndarray:
    """Minimise Σ_i row_weight_i · log-loss_i + penalty / 2 · |weights|². Targets may be soft."""
    used = np.flatnonzero(np.bincount(matrix.indices, minlength=matrix.shape[1]) >= 2)
    rows = matrix[:, used]
    # Scaling each column by its curvature lets L-BFGS settle in few steps.
    scale = 1 / np.sqrt(
        np.bincount(
            rows.indices, rows.data**2 * np.repeat(row_weights, np.diff(rows.indptr)), len(used)
        )
        / 6
        + penalty
    )

    def loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        trial = scaled * scale
        logits = rows @ trial
        value = row_weights @ (np.logaddexp(0, logits) - targets * logits)
        slope = rows.T @ (row_weights * (expit(logits) - targets)) + penalty * trial
        return value + penalty / 2 * trial @ trial, slope * scale

    weights = np.zeros(matrix.shape[1])
    if len(used):
        with threadpool_limits(1):  # sums in one order, whatever the machine's cores
            options = {"maxiter": iterations, "maxcor": 4}
            best = scipy.optimize.minimize(
                loss, weights[used], jac=True, method="L-BFGS-B", options=options
            )
        weights[used] = best.x * scale
    return weights


def weights_from_stars(reading: Reading, ratings: np.ndarray) -> np.ndarray:
    """Fit weights that tell the sentences of liked reviews from those of disliked ones.

    Both sides weigh the same, so a corpus of mostly happy customers shifts no score. With too few
    reviews on either side there is nothing to learn, and the weights are zero.
    """
    tokens = reading.tokens
    stars = np.floor(np.nan_to_num(ratings, nan=3) + 0.5)
    trust = np.select([stars == star for star in _TRUST], list(_TRUST.values())) * reading.readable
    liked = stars >= 4
    if min(np.count_nonzero(trust[side]) for side in (liked, ~liked)) < MIN_REVIEWS_A_SIDE:
        return np.zeros(1 << BITS)
    edges = np.append(np.flatnonzero(tokens.breaks == SENTENCE), len(tokens.breaks))
    review = tokens.text_of(edges[:-1])
    weights, targets = trust[review] / np.sqrt(np.bincount(review)[review]), liked[review]
    weights *= weights.sum() / 2 / np.bincount(targets, weights)[targets.astype(int)]
    matrix = design_matrix(reading, edges)
    return fit_weights(matrix, targets, weights, _STAR_PENALTY, _STAR_ITERATIONS)
