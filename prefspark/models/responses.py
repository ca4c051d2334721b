"""How one feature's score goes with the attributes, and whether that holds on other products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.stats import t as student
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from prefspark.models.anfis import Anfis
from prefspark.models.fuzzy_regression import least_squares
from prefspark.models.polynomial import FuzzyPolynomial

MIN_PRODUCTS, FOLDS = 25, 5
MODEL, MEAN = "fuzzy_polynomial", "mean"
FALSE_ALARMS = 0.1  # the chance that any feature of a category passes by luck
_VARIABLES, _FULL_EVIDENCE, _RESAMPLES = 5, 20, 100


class Sample(NamedTuple):
    """Products' attributes in their own units, with their score and its number of reviews."""

    values: np.ndarray
    scores: np.ndarray
    reviews: np.ndarray

    @property
    def evidence(self) -> np.ndarray:
        return self.reviews / (self.reviews + _FULL_EVIDENCE)

    def rows(self, chosen: np.ndarray) -> "Sample":
        return Sample(*(column[chosen] for column in self))


def fit_polynomial(sample: Sample, seed: int) -> tuple[FuzzyPolynomial, np.ndarray]:
    """Return a model on the few columns that explain most by themselves, and those columns."""

    def error(column: np.ndarray) -> float:
        scaled = (column - column.mean()) / (np.ptp(column) or 1)
        terms = np.vander(scaled, min(3, len(np.unique(column))))
        return sample.evidence @ least_squares(terms, sample.scores, sample.evidence)[1] ** 2

    columns = np.sort(np.argsort(list(map(error, sample.values.T)), kind="stable")[:_VARIABLES])
    model = FuzzyPolynomial(centres="least_squares", random_state=seed)
    return model.fit(sample.values[:, columns], sample.scores, sample.evidence), columns


def predict_fold(
    train: Sample, values: np.ndarray, seed: int, compare: bool
) -> dict[str, np.ndarray]:
    """Return each model's scores for held-out products."""
    model, columns = fit_polynomial(train, seed)
    known, asked, weights = train.values[:, columns], values[:, columns], train.evidence
    mean = np.average(train.scores, weights=weights)
    predicted = {MODEL: model.predict(asked), MEAN: np.full(len(values), mean)}
    if compare:
        fuzzy = {
            "fuzzy_polynomial_paper": FuzzyPolynomial(iterations=30, random_state=seed),
            "linear_fuzzy_regression": FuzzyPolynomial(structure="linear"),
            "fuzzy_least_squares": FuzzyPolynomial(centres="least_squares", structure="linear"),
        }
        others = {name: each.fit(known, train.scores, weights) for name, each in fuzzy.items()}
        others["anfis"] = Anfis("grid").fit(known, train.scores)
        others["kmeans_anfis"] = Anfis(max_rules=3, random_state=seed).fit(known, train.scores)
        predicted |= {name: each.predict(asked) for name, each in others.items()}
        ridge = make_pipeline(MinMaxScaler(), RidgeCV(np.logspace(-2, 3, 11)))
        ridge.fit(train.values, train.scores, ridgecv__sample_weight=weights)
        predicted["ridge"] = ridge.predict(values)
    return {name: np.clip(scores, -1, 1) for name, scores in predicted.items()}


@dataclass
class Response:
    """A feature's model. `trust` is the share of its claims that held-out products bore out."""

    model: FuzzyPolynomial
    columns: np.ndarray
    sample: Sample
    skill: float  # the share of the mean's squared error that it removes, held out
    p_value: float
    trust: float
    trust_error: float

    @classmethod
    def of(
        cls,
        sample: Sample,
        held_out: np.ndarray,
        means: np.ndarray,
        fitted: tuple[FuzzyPolynomial, np.ndarray],
    ) -> "Response":
        weights, rows = sample.evidence, len(sample.scores)
        claimed, actual = held_out - means, sample.scores - means
        saved = weights * (actual**2 - (actual - claimed) ** 2)
        is_flat = saved.std() < 1e-12
        p_value = (
            1 if is_flat else student.sf(saved.mean() / saved.std() * np.sqrt(rows - 1), rows - 1)
        )
        size = weights @ claimed**2 + 1e-12
        trust = weights @ (claimed * actual) / size
        error = np.linalg.norm(weights * claimed * (actual - trust * claimed)) / size
        skill = saved.sum() / (weights @ actual**2 + 1e-12)
        return cls(*fitted, sample, skill, p_value, float(np.clip(trust, 0, 1)), error)

    @property
    def used(self) -> list[int]:
        """The columns that the formula holds."""
        return sorted({int(self.columns[at]) for term in self.model.structure_ for at in term})

    @property
    def average(self) -> float:
        return float(np.average(self.sample.scores, weights=self.sample.evidence))

    def gain(self, values: np.ndarray) -> np.ndarray:
        """Return the expected score, less that of the average product."""
        predicted = np.clip(self.model.predict(values[:, self.columns]), -1, 1)
        return self.trust * (predicted - self.average)

    def gain_draws(self, values: np.ndarray, seed: int) -> np.ndarray:
        """Return [draw, product] gains, with the products resampled and the trust uncertain."""
        rng, sample, draws = np.random.default_rng(seed), self.sample, []
        known, asked = (self.model.terms(each[:, self.columns]) for each in (sample.values, values))
        for _ in range(_RESAMPLES):
            weights = sample.evidence * rng.exponential(size=len(known))
            predicted = np.clip(asked @ least_squares(known, sample.scores, weights)[0], -1, 1)
            trust = rng.normal(self.trust, self.trust_error)
            draws.append(trust * (predicted - np.average(sample.scores, weights=weights)))
        return np.array(draws)

    def formula(self, labels: Sequence[str], aspect: str) -> str:
        names = [name if name.isidentifier() else f"[{name}]" for name in labels]
        return self.model.formula([names[at] for at in self.columns], f"{aspect} score")
