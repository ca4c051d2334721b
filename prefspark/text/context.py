"""The sentiment model's view of text: hashed features of each word, and each word's reach.

    logit(span) = Σ_t k_t · c_t / (Σ_t k_t + 1)^0.5

c_t is the sum of the weights of word t's features. k_t is 1 inside the span, and shrinks with every
word, comma, "and" and "but" between t and the span, to 0 beyond its sentence. The other
clauses count for less the more the span's own clause says: half, where its sum reaches DECIDED.
"""

from typing import NamedTuple

import numpy as np

from prefspark.compiled import kernel
from prefspark.text.buffers import GOLDEN, Strings
from prefspark.text.lexicon import Role, english, readable
from prefspark.text.tokens import NO_BREAK, SENTENCE, Tokens, tokenize

BITS = 20
# A word's features: itself, with the word before it, its lexicon polarity, that polarity's sign
# with the word before it, and itself with the last word that is not grammatical.
WORD, PAIR, POLARITY, POLAR_PAIR, CONTENT_PAIR = range(5)
FEATURES_A_WORD = 5
NO_FEATURE = 0  # its weight is always 0
# Scopes. "Could not" has its own, because "could not be better" is praise.
PLAIN, WISHED, NEGATED, UNABLE = range(4)
SCOPE_WORDS, WISH_WORDS = 6, 8
REACH_WORDS = 40
WORD_DECAY, PAUSE_DECAY, JOIN_DECAY, CONTRAST_DECAY = 0.96, 0.6, 0.8, 0.15

DECIDED = 10.0

_SAME_CLAUSE = (WORD_DECAY + JOIN_DECAY) / 2
_FUNCTION = Role.FUNCTION.value
_NOUN, _JOIN, _CONTRAST = Role.NOUN.value, Role.JOIN.value, Role.CONTRAST.value
_NEGATOR, _WISH, _CANNOT = Role.NEGATOR.value, Role.WISH.value, Role.CANNOT.value


class Reading(NamedTuple):
    """Texts as the model sees them. Every array but `readable` has a row for each word."""

    tokens: Tokens
    words: np.ndarray  # the row in the lexicon
    features: np.ndarray
    scopes: np.ndarray
    links: np.ndarray  # how much of an opinion passes between a word and the one before it
    readable: np.ndarray


def read(texts: Strings) -> Reading:
    """Tokenize texts and compute their features."""
    tokens, lexicon = tokenize(texts), english()
    words = lexicon.index_of(tokens.hashes)
    features, scopes, links = _features(tokens.hashes, tokens.breaks, words, lexicon.entries)
    return Reading(tokens, words, features, scopes, links, readable(tokens, words))


@kernel
def _feature(template: int, first: np.uint64, second: np.uint64, present: bool) -> np.uint64:
    state = ((first + (np.uint64(template) << np.uint64(40))) * GOLDEN ^ second) * GOLDEN
    return (state >> np.uint64(64 - BITS)) * np.uint64(present)


@kernel
def _features(
    hashes: np.ndarray, breaks: np.ndarray, words: np.ndarray, entries: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    features = np.empty((len(hashes), FEATURES_A_WORD), np.uint32)
    scopes, links = np.empty(len(hashes), np.uint8), np.empty(len(hashes), np.float32)
    previous = content = np.uint64(0)
    scope, scope_left = PLAIN, 0
    for at in range(len(hashes)):
        entry = entries[words[at]]
        role, polarity = entry["role"], entry["polarity"]
        stem = np.uint64(entry["stem"]) if words[at] >= 0 else hashes[at]
        link = WORD_DECAY
        if breaks[at] != NO_BREAK:
            previous, content, scope_left = np.uint64(0), np.uint64(0), 0
            link = 0.0 if breaks[at] == SENTENCE else PAUSE_DECAY
        if role == _CONTRAST:
            link, scope_left = min(link, CONTRAST_DECAY), 0
        elif role == _JOIN:
            link, scope_left = min(link, JOIN_DECAY), min(scope_left, 2)
        scope = scope if scope_left > 0 else PLAIN

        # A plain noun has no weight of its own: "battery" is a topic, not an opinion.
        is_topic, is_polar = (role == _NOUN) & (polarity == 0), polarity != 0
        is_pair = (role < _FUNCTION) & (content != 0)
        features[at, WORD] = _feature(WORD, stem, np.uint64(scope), not is_topic)
        features[at, PAIR] = _feature(PAIR, previous, stem, True)
        features[at, POLARITY] = _feature(
            POLARITY, np.uint64(polarity + 4), np.uint64(scope), is_polar
        )
        features[at, POLAR_PAIR] = _feature(POLAR_PAIR, previous, np.uint64(polarity > 0), is_polar)
        features[at, CONTENT_PAIR] = _feature(CONTENT_PAIR, content, stem, is_pair)
        scopes[at], links[at], previous = scope, link, stem

        content = stem if role < _FUNCTION or role >= _NEGATOR else content
        follows_wish = scope == WISHED and scope_left == WISH_WORDS
        scope_left -= 1
        if role == _CANNOT or (role == _NEGATOR and follows_wish):
            scope, scope_left = UNABLE, SCOPE_WORDS
        elif role == _NEGATOR:
            scope, scope_left = NEGATED, SCOPE_WORDS
        elif role == _WISH and scope < NEGATED:
            scope, scope_left = WISHED, WISH_WORDS
        elif is_polar and scope >= NEGATED:
            scope_left = min(scope_left, 2)  # the negation has found its object
    return features, scopes, links


@kernel
def word_values(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return c_t for each word."""
    values = np.empty(len(features), np.float32)
    for at in range(len(features)):
        total = np.float32(0)
        for slot in range(FEATURES_A_WORD):
            total += weights[features[at, slot]]
        values[at] = total
    return values


@kernel
def pool(
    values: np.ndarray, links: np.ndarray, first: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each span's logit, and its strongest single word, max_t k_t · |c_t|."""
    logits, peaks = np.zeros(len(first)), np.zeros(len(first))
    for span in range(len(first)):
        if first[span] >= last[span]:
            continue
        own, beyond, peak, mass = 0.0, 0.0, 0.0, float(last[span] - first[span])
        for at in range(first[span], last[span]):
            value = values[np.uint64(at)]
            own, peak = own + value, max(peak, abs(value))
        for step, at in ((-1, first[span] - 1), (1, last[span])):
            reach, inside = 1.0, True
            for _ in range(min(REACH_WORDS, at + 1 if step < 0 else len(values) - at)):
                link = links[np.uint64(at + (step < 0))]
                if link == 0:
                    break
                reach, inside = reach * link, inside & (link > _SAME_CLAUSE)
                value = reach * values[np.uint64(at)]
                own, beyond = own + value * inside, beyond + value * (not inside)
                peak, mass = max(peak, abs(value)), mass + reach
                at += step
        total = own + beyond / (1 + (own / DECIDED) ** 2)
        logits[span], peaks[span] = total / np.sqrt(mass + 1), peak
    return logits, peaks
