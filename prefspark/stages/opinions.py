"""The opinions packed in `review_scores`, as one score for each review and feature."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prefspark.tables import OPINION, SCORE_UNIT
from prefspark.text.buffers import unpack


class Verdicts(NamedTuple):
    """A review's mean score on a feature, in thousandths, and its number of mentions."""

    review: np.ndarray
    aspect: np.ndarray
    units: np.ndarray
    mentions: np.ndarray

    @property
    def score(self) -> np.ndarray:
        return self.units / SCORE_UNIT


def verdicts(reviews: pa.RecordBatch, column: str) -> Verdicts:
    """Average `column` ("score" or "base_score"), so that a review counts once for a feature."""
    opinions, review = unpack(reviews["opinions"], OPINION)
    cells, cell, mentions = np.unique(
        review << 16 | opinions["aspect"], return_inverse=True, return_counts=True
    )
    means = np.rint(np.bincount(cell, opinions[column], len(cells)) / mentions).astype(np.int64)
    return Verdicts(cells >> 16, cells & 0xFFFF, means, mentions)
