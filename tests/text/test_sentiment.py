import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prefspark import SentimentModel
from prefspark.text.context import read
from prefspark.text.sentiment import polarity

MODEL = SentimentModel.default()
with (Path(__file__).parents[1] / "inputs" / "opinions.tsv").open(encoding="utf-8") as file:
    OPINIONS = list(csv.reader(file, delimiter="\t"))[1:]


def opinion(model, text, feature):
    start = text.index(feature)
    return model.score([text], [(start, start + len(feature))])[0]


@pytest.mark.parametrize(("text", "feature", "label"), OPINIONS)
def test_sentences_that_lexicons_get_wrong(text, feature, label):
    sign = polarity(np.array([opinion(MODEL, text, feature)]))[0]
    assert ["neutral", "positive", "negative"][sign] == label


@given(st.lists(st.text(), max_size=5), st.integers(0, 30), st.integers(0, 30))
def test_scores_are_bounded_and_independent(texts, start, length):
    span = (start, start + length)
    scores = MODEL.score(texts, [span] * len(texts))
    assert np.all(np.abs(scores) <= 1)
    assert list(scores) == [MODEL.score([text], [span])[0] for text in texts]


def test_adapting_learns_a_corpus_own_words_and_leaves_the_original():
    texts = [f"the {part} is {word}" for part in ("lid", "fan") for word in ("zorpy", "blarg")] * 60
    before = opinion(MODEL, "the handle is zorpy", "handle")
    adapted = MODEL.adapt(texts, [5, 1] * 120)
    assert opinion(adapted, "the handle is zorpy", "handle") > 0.2
    assert opinion(adapted, "the handle is blarg", "handle") < -0.2
    assert opinion(MODEL, "the handle is zorpy", "handle") == before
    assert np.array_equal(SentimentModel.from_bytes(adapted.to_bytes()).weights, adapted.weights)


@pytest.mark.parametrize("ratings", [[5] * 50, [np.nan] * 50, [3] * 50])
def test_one_sided_ratings_teach_nothing(ratings):
    assert np.array_equal(MODEL.adapt(["the lid is there"] * 50, ratings).weights, MODEL.weights)


def test_a_phrase_can_be_overridden_and_negated():
    model = MODEL.with_phrases({"really sick": 0.9})
    assert opinion(MODEL, "the bass is really sick", "bass") < 0
    assert opinion(model, "the bass is really sick", "bass") > 0.5
    assert opinion(model, "the bass is not really sick", "bass") < -0.5


def test_sentiwordnet():
    scores = SentimentModel.sentiwordnet().score(["excellent lid", "horrible lid", "not excellent"])
    assert list(polarity(scores)) == [1, -1, -1]


def test_other_languages_are_unreadable():
    texts = ["The lid leaks", "Muy buen teléfono, lo recomiendo", "很好", "", "Great"]
    assert list(read(texts).readable) == [True, False, False, False, True]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MODEL.score(["a", "b"], [(0, 1)]), "as many spans"),
        (lambda: MODEL.score(["a"], [(2, 1)]), "start <= end"),
        (lambda: MODEL.score("one text"), "list of texts"),
        (lambda: MODEL.adapt(["a"], [1, 2]), "as many ratings"),
        (lambda: MODEL.adapt(["a"], [10]), "between 1 and 5"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_scoring_needs_no_spark():
    code = (
        "import sys, prefspark, prefspark.models.gain, prefspark.text.discovery;"
        "prefspark.SentimentModel.default().score(['good']); print('pyspark' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
