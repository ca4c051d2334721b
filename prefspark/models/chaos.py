"""Polynomial structures from chaotic orbits."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

Term = tuple[int, ...]  # the variables that are multiplied, counted from 0
Structure = tuple[Term, ...]  # sorted, with the intercept () first
_TRAPS = np.array([0, 0.25, 0.5, 0.75, 1])  # from these an orbit ends in a fixed point


def orbits(starts: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the steps of c ← 4c(1 - c), one orbit for each start, reseeded near a trap."""
    state = starts
    while True:
        state = 4 * state * (1 - state)
        is_trapped = np.abs(state[:, None] - _TRAPS).min(axis=1) < 1e-9
        state[is_trapped] = rng.random(is_trapped.sum())
        yield state


def genes_of(state: np.ndarray, variables: int) -> list[int]:
    """Flatten with u = (2/π)·arcsin √c. Odd genes name a variable from 1, even ones + (0) or ×."""
    flat = np.minimum(2 / np.pi * np.arcsin(np.sqrt(state)), 1 - 1e-12)
    is_variable = np.arange(len(state)) % 2 == 0
    return np.where(is_variable, flat * variables + 1, flat * 2).astype(int).tolist()


def decode(genes: Sequence[int]) -> Structure:
    """Return the structure that genes spell."""
    terms = [[genes[0] - 1]]
    for is_product, variable in zip(genes[1::2], genes[2::2], strict=True):
        if is_product:
            terms[-1].append(variable - 1)
        else:
            terms.append([variable - 1])
    return tidy(terms)


def tidy(terms: Iterable[Iterable[int]]) -> Structure:
    """Sort, drop repeated terms, and add an intercept."""
    distinct = {(), *(tuple(sorted(term)) for term in terms)}
    return tuple(sorted(distinct, key=lambda term: (len(term), term)))


def neighbours(structure: Structure, terms: Iterable[Term]) -> Iterator[Structure]:
    """Yield a structure less one term, and with one more, alone or with its factors."""
    for at in range(1, len(structure)):
        yield structure[:at] + structure[at + 1 :]
    for term in terms:
        factors = (f for n in range(len(term)) for f in itertools.combinations(term, n + 1))
        yield tidy([*structure, term])
        yield tidy([*structure, *factors])
