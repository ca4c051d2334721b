"""What a category's sample says of stars and words, and which of its reviews go against them."""

import textwrap

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from prefspark.models import stars
from prefspark.models.metrics import mean_figures
from prefspark.stages.fanout import Findings
from prefspark.tables import DISAGREEMENTS, STAR_WORDS
from prefspark.text.counts import word_counts

_LISTED_WORDS, _CLEAR_Z, _CLEAR_GAP = 40, 2.0, 2.5
_RESTATING = {"star", "stars"}


def study_words(category: str, sample: pa.Table, seed: int) -> Findings:
    """Return the star models' held-out errors, the disagreements, and the marking words."""
    findings = Findings("market", category)
    rated = sample.filter(sample["rating"].is_valid()).slice(0, stars.MAX_REVIEWS)
    counts, words = word_counts(rated["text"].combine_chunks())
    if len(rated) < stars.MIN_REVIEWS or not counts[::4].nnz:
        findings.note(f"There is no model of stars: that takes {stars.MIN_REVIEWS} rated reviews.")
        return findings
    ratings = rated["rating"].to_numpy()
    predicted = stars.predict_stars(
        counts, ratings, rated["helpful_votes"].fill_null(0).to_numpy(), seed
    )
    errors = {
        name: np.abs(own - ratings[predicted.held_out]) for name, own in predicted.models.items()
    }
    values = {(name, "mae"): error for name, error in errors.items()}
    values["mlp", "mae_minus_linear"] = errors["mlp"] - errors["linear"]
    findings.figures("stars", mean_figures(values, np.arange(predicted.held_out.sum()), seed))

    at_odds = np.flatnonzero(np.abs(predicted.every - ratings) >= _CLEAR_GAP)
    rows = rated.select(["review_id", "parent_id", "rating", "text"]).take(at_odds).to_pylist()
    findings.add(
        DISAGREEMENTS,
        (
            row | {"predicted": own, "quote": textwrap.shorten(row["text"], 300, placeholder="…")}
            for row, own in zip(rows, predicted.every[at_odds], strict=True)
        ),
    )

    z = stars.marking_words(counts, ratings < 1.5, ratings > 4.5)
    is_word = [
        w.isalpha() and len(w) > 2 and w not in ENGLISH_STOP_WORDS and w not in _RESTATING
        for w in words
    ]
    for side, strength in ((1, -z), (5, z)):
        best = np.argsort(-strength * is_word, kind="stable")[:_LISTED_WORDS]
        listed = (at for at in best if is_word[at] and strength[at] >= _CLEAR_Z)
        findings.add(
            STAR_WORDS,
            ({"stars": side, "word": words[at], "strength": strength[at]} for at in listed),
        )
    return findings
