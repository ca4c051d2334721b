import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefspark.text.signatures import BANDS, ROWS, band_values, similarities, text_hashes
from prefspark.text.tokens import tokenize

WORDS = st.lists(st.sampled_from(["a", "b", "c", "d"]), min_size=3, max_size=60)


def grams(words):
    return set(zip(words, words[1:], words[2:], strict=False))


@given(WORDS, WORDS)
def test_similarity_is_jaccard(left, right):
    tokens = tokenize([" ".join(left), " ".join(right)])
    expected = len(grams(left) & grams(right)) / len(grams(left) | grams(right))
    assert similarities(tokens, np.array([0]), np.array([1]))[0] == pytest.approx(expected)


def test_the_hash_ignores_style_but_not_order():
    hashes = text_hashes(tokenize(["Very good. Buy!", "VERY GOOD\nbuy", "good very buy"]))
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize("shared", [30, 65, 85])
def test_bands_collide_as_often_as_the_formula_says(shared):
    rng, texts = random.Random(shared), []
    for _ in range(1000):
        words = [str(rng.getrandbits(40)) for _ in range(202 - shared)]
        texts += [" ".join(words[:102]), " ".join(words[-102:])]
    bands = band_values(tokenize(texts))
    similarity = shared / (200 - shared)
    expected = 1 - (1 - similarity**ROWS) ** BANDS
    assert (bands[::2] == bands[1::2]).any(axis=1).mean() == pytest.approx(expected, abs=0.06)
