"""Hazards, breakdowns and wishes in the text of reviews."""

import functools
import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from prefspark.text.lexicon import shipped
from prefspark.text.phrases import PhraseTable
from prefspark.text.sentences import sentence_around
from prefspark.text.tokens import SENTENCE, tokenize

KINDS = ("hazard", "breakdown", "wish")
_HAZARD, _BREAKDOWN, _WISH, _DENIAL, _OTHER = range(5)
_REACHES = {_DENIAL: 3, _OTHER: 14}  # in words
_NUMERALS = "one two three four five six seven eight nine ten eleven twelve"
_COUNTS = {word: count for count, word in enumerate(_NUMERALS.split(), 1)}
_COUNTS |= {"a": 1, "an": 1, "first": 1, "couple": 2, "few": 3, "several": 4, "eighteen": 18}
_MONTHS = {"day": 1 / 30.44, "week": 7 / 30.44, "month": 1, "year": 12, "yr": 12}
_DURATION = re.compile(
    r"\b(?:after|within|in|lasted|for|than|at|only|just|about)(?: (?:only|just|about|around|barely"
    r"|less than|under|over|almost|exactly|the|a))*? "
    rf"(\d{{1,3}}(?:\.\d)?|{'|'.join(_COUNTS)})( and a half| 1/2)?(?: of)?[ -]?"
    rf"({'|'.join(_MONTHS)})s?\b( and a half)?(?! (?:ago|warranty))"
)


class Incident(NamedTuple):
    """The first of its kind in a text. `months` is the stated time to a breakdown."""

    text: int
    kind: str
    quote: str
    words: str
    months: float | None


def find_incidents(texts: pa.Array) -> Iterator[Incident]:
    """Yield what the texts tell of, unless it is denied, or told of another product."""
    tokens, (table, kinds, regrets) = tokenize(texts), _phrases()
    first, last, phrase = table.find(tokens)
    kind = kinds[phrase]
    sentence = np.cumsum(tokens.breaks == SENTENCE, dtype=np.int32)[first]
    is_told = kind <= _WISH
    for guard, reach in _REACHES.items():
        latest = np.maximum.accumulate(np.where(kind == guard, np.arange(len(kind)), -1))
        is_near = (latest >= 0) & (sentence[latest] == sentence) & (first - last[latest] < reach)
        is_told &= ~is_near | (kind == _WISH)
    following = tokens.hashes.take(last, mode="clip")
    is_told &= ~((kind == _WISH) & np.isin(following, regrets))
    first, last, kind = first[is_told], last[is_told], kind[is_told]
    owner = tokens.text_of(first)
    chosen = np.unique(owner * len(KINDS) + kind, return_index=True)[1]
    places = (
        owner[chosen],
        kind[chosen],
        tokens.starts[first[chosen]],
        tokens.ends[last[chosen] - 1],
    )
    for text, number, own, start, stop in zip(
        texts.take(places[0]).to_pylist(), *(each.tolist() for each in places), strict=True
    ):
        parts = sentence_around(text, start, stop)
        quote = "".join(parts)
        months = stated_months(quote) if own == _BREAKDOWN else None
        yield Incident(number, KINDS[own], quote, parts[1], months)


def stated_months(sentence: str) -> float | None:
    """Return the time that a sentence names, as in "died after two and a half years"."""
    if not (match := _DURATION.search(sentence.lower())):
        return None
    count = _COUNTS.get(match[1]) or float(match[1])
    return (count + 0.5 * bool(match[2] or match[4])) * _MONTHS[match[3]]


@functools.cache
def _phrases() -> tuple[PhraseTable, np.ndarray, np.ndarray]:
    listed = tomllib.loads(shipped("incidents.toml").decode())
    lists = [listed[name].split(",") for name in (*KINDS, "denials", "others")]
    phrases = [" ".join(phrase.split()) for own in lists for phrase in own]
    kinds = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    return PhraseTable(phrases), kinds, tokenize([listed["regrets"]]).hashes
