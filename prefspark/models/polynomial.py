"""Fuzzy polynomial regression, with its structure found by chaos search."""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import KFold
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from prefspark.models import chaos
from prefspark.models.chaos import Structure, Term
from prefspark.models.fuzzy_regression import credibility, least_squares, solve_programme

_FOLDS, _SHORTLIST, _MOST_TERMS, _REFINED_DEGREE = 3, 8, 12, 3
_TERM_COST = 3.0  # in rows' worth of squared error: the search tries many, and some fit by chance
_SHOWN_SPREAD = 1e-4
_POWERS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Member(NamedTuple):
    """A structure of the Pareto set."""

    structure: Structure
    error: float
    msc: float


class FuzzyPolynomial(RegressorMixin, BaseEstimator):
    """A polynomial with triangular coefficients. Their spreads are not prediction intervals.

    `centres` come from the paper's linear programme, which follows outliers, or from least squares,
    after which the search also refines the best structure term by term. `structure` lists each
    term's variables, counted from 0, and skips the search; "linear" is one term for each.
    """

    def __init__(
        self,
        h: float = 0.5,
        *,
        centres: Literal["programme", "least_squares"] = "programme",
        structure: Sequence[Sequence[int]] | Literal["linear"] | None = None,
        iterations: int = 100,
        genes: int = 13,
        random_state: int | None = 0,
    ) -> None:
        self.h, self.centres, self.structure = h, centres, structure
        self.iterations, self.genes, self.random_state = iterations, genes, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, evidence: ArrayLike | None = None) -> Self:
        """Choose the structure with the least cross-validated error, then the fewest terms."""
        if not 0 <= self.h < 1 or self.genes % 2 == 0:
            raise ValueError("h must lie in [0, 1), and genes must be odd")
        if self.centres not in ("programme", "least_squares"):
            raise ValueError(f"centres must be 'programme' or 'least_squares': {self.centres!r}")
        inputs, targets = validate_data(
            self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2
        )
        weights = _check_sample_weight(evidence, inputs, dtype=float, ensure_non_negative=True)
        self.scale_ = np.where(np.abs(inputs).max(axis=0) > 0, np.abs(inputs).max(axis=0), 1)
        search = _Search(
            self, inputs / self.scale_, np.array(targets, float), weights / weights.mean()
        )
        self.pareto_, fits = list[Member](), {}
        for structure in search.best_first():
            terms = search.terms(structure)
            fits[structure] = search.coefficients(terms)
            msc = credibility(terms, search.targets, *fits[structure])
            if not self.pareto_ or msc > self.pareto_[-1].msc:
                self.pareto_.append(Member(structure, search.error(structure), msc))
        self.structure_, self.error_, self.msc_ = self.pareto_[0]
        self.centres_, self.spreads_ = fits[self.structure_]
        return self

    def terms(self, X: ArrayLike) -> np.ndarray:
        """Return the value of each term, on inputs divided by their largest training magnitude."""
        check_is_fitted(self)
        scaled = validate_data(self, X, reset=False, dtype=float) / self.scale_
        return np.column_stack([scaled[:, list(term)].prod(axis=1) for term in self.structure_])

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.terms(X) @ self.centres_

    def predict_spread(self, X: ArrayLike) -> np.ndarray:
        """Return the half-width of each fuzzy output."""
        return np.abs(self.terms(X)) @ self.spreads_

    def formula(self, names: Sequence[str] | None = None, target: str = "y") -> str:
        """Return the model in the inputs' own units, each coefficient as (centre ± spread)."""
        check_is_fitted(self)
        numbered = [f"x{number + 1}" for number in range(self.n_features_in_)]
        names = list(getattr(self, "feature_names_in_", numbered) if names is None else names)
        parts = []
        for term, centre, spread in zip(self.structure_, self.centres_, self.spreads_, strict=True):
            unit = self.scale_[list(term)].prod()
            value = f"{centre / unit:.4g}"
            powers = ((names[at], str(n).translate(_POWERS)) for at, n in Counter(term).items())
            factors = "".join(f"·{name}{power.removeprefix('¹')}" for name, power in powers)
            parts.append(
                (f"({value} ± {spread / unit:.2g})" if spread > _SHOWN_SPREAD else value) + factors
            )
        return f"{target} = {' + '.join(parts)}".replace("+ -", "- ")


class _Search:
    def __init__(
        self, model: FuzzyPolynomial, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> None:
        self.model, self.targets, self.weights = model, targets, weights
        self.variables, self.is_programme = inputs.shape[1], model.centres == "programme"
        self._flags = set(np.flatnonzero(np.isin(inputs, (0, 1)).all(axis=0)).tolist())
        self._column = functools.cache(lambda term: inputs[:, list(term)].prod(axis=1))
        self._errors: dict[Structure, float] = {}

    def terms(self, structure: Structure) -> np.ndarray:
        return np.array([self._column(term) for term in structure]).T

    def coefficients(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        centres = None if self.is_programme else least_squares(terms, self.targets, self.weights)[0]
        return solve_programme(terms, self.targets, self.model.h, centres)

    def error(self, structure: Structure) -> float:
        """Return the cross-validated error: absolute for the programme, else squared."""
        if structure not in self._errors:
            self._errors[structure] = self._cross_validate(self.terms(structure))
        return self._errors[structure]

    def best_first(self) -> list[Structure]:
        given = self.model.structure
        if given is not None:
            return [chaos.tidy(zip(range(self.variables)) if isinstance(given, str) else given)]
        rng = np.random.default_rng(self.model.random_state)
        states = itertools.islice(
            chaos.orbits(rng.random(self.model.genes), rng), self.model.iterations
        )
        decoded = (chaos.decode(chaos.genes_of(state, self.variables)) for state in states)
        found = {chaos.tidy([]), *(chaos.tidy(map(self._plain, each)) for each in decoded)}
        best = min(found, key=self._rank)
        if self.is_programme:
            return sorted(filter(self._is_allowed, found), key=self._rank)
        degrees = range(1, _REFINED_DEGREE + 1)
        products = (
            itertools.combinations_with_replacement(range(self.variables), d) for d in degrees
        )
        pool = sorted(set(map(self._plain, itertools.chain.from_iterable(products))))
        while (near := min(chaos.neighbours(best, pool), key=self._rank)) and self._rank(
            near
        ) < self._rank(best):
            best = near
        return sorted(self._errors, key=self._rank)[:_SHORTLIST]

    def _plain(self, term: Term) -> Term:
        """A yes or no is the same in any power."""
        return tuple(v for at, v in enumerate(term) if v not in self._flags or v not in term[:at])

    def _is_allowed(self, structure: Structure) -> bool:
        return len(structure) < min(len(self.targets), _MOST_TERMS + 1)

    def _rank(self, structure: Structure) -> tuple[float, int, Structure]:
        error = self.error(structure) if self._is_allowed(structure) else np.inf
        return round(error, 10), len(structure), structure

    def _cross_validate(self, terms: np.ndarray) -> float:
        rows, count = terms.shape
        if not self.is_programme:
            errors = least_squares(terms, self.targets, self.weights)[1]
            return float(self.weights @ errors**2 / rows * np.exp(_TERM_COST * (count - 1) / rows))
        errors = np.empty(rows)
        for train, test in KFold(min(_FOLDS, rows), shuffle=True, random_state=0).split(terms):
            centres, _ = solve_programme(terms[train], self.targets[train], self.model.h)
            errors[test] = np.abs(self.targets[test] - terms[test] @ centres)
        return float(self.weights @ errors / rows)
