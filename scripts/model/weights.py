"""Train the shipped sentiment weights on openly licensed corpora and the phrases beside this."""

import html
import re
import tomllib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.sparse
from nltk.corpus import pros_cons, sentence_polarity

from prefspark.text.context import BITS, POLARITY, WORD, read
from prefspark.text.lexicon import Role, english
from prefspark.text.sentiment import SentimentModel
from prefspark.text.training import design_matrix, fit_weights

PHRASES = tomllib.loads((Path(__file__).parent / "phrases.toml").read_text(encoding="utf-8"))
FILLERS = ("lid", "screen", "motor", "handle", "battery", "service")
NO_CONS = re.compile(
    r"\W*(none|nothing|no (real )?(cons|complaints|problems)|n/?a\b|not (any|a thing)"
    r"|(i )?(can't|haven't|have not) (think|found|find))",
    re.IGNORECASE,
)
PENALTY, ITERATIONS = 0.5, 150
# A feature's freedom is the spread of its prior. All polar words share the polarity weights.
POLARITY_FREEDOM, GRAMMAR_FREEDOM, STYLE_FREEDOM = 5.0, 0.3, 3.0


class Example(NamedTuple):
    text: str
    target: float
    weight: float
    is_listed: bool = False


def pros_and_cons() -> list[Example]:
    """Return the lists of pros and cons, without the cons that say that there are none."""
    examples = []
    for target, name in ((1, "IntegratedPros.txt"), (0, "IntegratedCons.txt")):
        for line in pros_cons.raw(name).splitlines():
            text = html.unescape(re.sub(r"</?(Pros|Cons)>", "", line)).strip()
            if target or not NO_CONS.match(text):
                examples.append(Example(text, target, 1.0, is_listed=True))
    return examples


def other_examples() -> list[Example]:
    words = english().table.select(["word", "polarity"]).to_pylist()
    examples = [Example(w["word"], w["polarity"] > 0, 1.0) for w in words if w["polarity"]]
    for target, kind in ((1, "positive"), (0, "negative"), (0.5, "neutral")):
        for phrase in filter(str.strip, re.split(r"[|\n]", PHRASES[kind])):
            examples += [Example(phrase.replace("_", noun), target, 2.0) for noun in FILLERS]
    for target, name in ((1, "rt-polarity.pos"), (0, "rt-polarity.neg")):
        examples += [Example(s, target, 0.25) for s in sentence_polarity.raw(name).splitlines()]
    return examples


def train() -> SentimentModel:
    """Fit the weights, with the style of the lists held apart from their sentiment.

    People write cons as sentences and pros as fragments, so a plain fit learns that "to", "be" and
    length are complaints. Three extra columns absorb that, and are dropped after the fit.
    """
    texts, targets, weights, is_listed = zip(*pros_and_cons(), *other_examples(), strict=True)
    reading = read(texts)
    tokens, roles = reading.tokens, english().entries["role"][reading.words]
    is_grammar = np.isin(roles, (Role.FUNCTION, Role.JOIN, Role.CONTRAST))
    freedom = np.ones(1 << BITS)
    freedom[reading.features[is_grammar, WORD]] = GRAMMAR_FREEDOM
    freedom[reading.features[:, POLARITY]] = POLARITY_FREEDOM
    size = np.sqrt(tokens.counts + 1)
    style = np.column_stack([np.ones(len(texts)), tokens.sum_by_text(is_grammar) / size, size])
    matrix = scipy.sparse.hstack(
        [
            design_matrix(reading, tokens.offsets) @ scipy.sparse.diags_array(freedom),
            scipy.sparse.csr_array(style * STYLE_FREEDOM * np.array(is_listed)[:, None]),
        ],
        format="csr",
    )
    fitted = fit_weights(matrix, np.array(targets, float), np.array(weights), PENALTY, ITERATIONS)
    return SentimentModel(fitted[: 1 << BITS] * freedom)
