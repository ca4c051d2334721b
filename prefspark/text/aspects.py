"""Product features (aspects), and where texts mention them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prefspark.text.phrases import Matches, PhraseTable
from prefspark.text.tokens import Tokens


@dataclass(frozen=True)
class Aspect:
    """A feature, the words and phrases that mention it, and who proposed it."""

    name: str
    terms: tuple[str, ...]
    origin: str


def plural(term: str) -> str:
    """Return the regular plural of a term's last word."""
    if re.search("[^aeiou]y$", term):
        return term[:-1] + "ies"
    return term + ("es" if term.endswith(("s", "x", "ch", "sh")) else "s")


class AspectFinder:
    """Finds the terms of a list of aspects, in the singular and the plural."""

    def __init__(self, aspects: Sequence[Aspect]) -> None:
        terms = [term for aspect in aspects for term in aspect.terms]
        owners = [index for index, aspect in enumerate(aspects) for _ in aspect.terms]
        self._table = PhraseTable([*terms, *map(plural, terms)])
        self._owners = np.array(owners * 2, np.int32)

    def find(self, tokens: Tokens) -> Matches:
        """Return the mentions, each with the index of its aspect as `phrase`."""
        first, last, term = self._table.find(tokens)
        aspect = self._owners[term]
        # Terms of one aspect side by side ("LCD screen") are one mention.
        continues = np.zeros(len(first), bool)
        continues[1:] = (first[1:] == last[:-1]) & (aspect[1:] == aspect[:-1])
        continues &= tokens.breaks[first] == 0
        return Matches(first[~continues], last[~np.roll(continues, -1)], aspect[~continues])

    def reviews_by_aspect(self, tokens: Tokens, aspects: int) -> np.ndarray:
        """Count the texts that mention each aspect."""
        found = self.find(tokens)
        pairs = np.unique(tokens.text_of(found.first) * aspects + found.phrase)
        return np.bincount(pairs % max(aspects, 1), minlength=aspects)
