"""The stored launch model, and what it says of planned products. It needs only NumPy."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from prefspark.models.encoding import Attribute, Encoder, Spec
from prefspark.text.attributes import format_number, parse_number

NEIGHBOURS = 300  # the latest launches, among which similar ones are sought
PLANNER = "planner"  # its name in `models`
FIRST_RATING = "first_rating"
_SHARPNESS = 3
_TELLING_EFFECT, _DRIVERS, _COMPARABLES = 0.01, 4, 3


class Standing(NamedTuple):
    """How earlier products stand against the category's mean, for each planned product."""

    brand: np.ndarray
    line: np.ndarray
    similar: np.ndarray
    first: np.ndarray  # the product's own first reviews, where those are used


_STANDING_NAMES = ("brand record", "line record", "record of similar products", "first reviews")


def tokens_of(spec: Spec) -> frozenset[str]:
    """Return a specification as a set that others can be compared with."""
    numbers = {name: parse_number(cell) for name, cell in spec.items()}
    return frozenset(
        f"{name}={spec[name] if number is None else format_number(number)}".casefold()
        for name, number in numbers.items()
        if number != 0  # to lack something is the same as not to list it
    )


def similar_standing(
    tokens: frozenset[str], others: Sequence[frozenset[str]], standings: np.ndarray
) -> np.ndarray:
    """Return the other launches' standings, averaged by their likeness (Jaccard)."""
    shared = np.array([len(tokens & other) / (len(tokens | other) or 1) for other in others])
    weights = shared**_SHARPNESS * (standings[:, -1] > 0)
    return weights @ standings[:, :2] / (weights.sum() + 0.5**_SHARPNESS)


class Linear(BaseModel):
    """A linear function of inputs, from their training means."""

    means: list[float]
    slopes: list[float]
    level: float

    def parts(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.means) * self.slopes

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return self.level + self.parts(inputs).sum(axis=1)


class Classifier(BaseModel):
    """Calibrated log-odds, from the standings and then the attributes."""

    name: str
    encoder: Encoder
    odds: Linear

    def inputs(self, specs: Sequence[Spec], standing: Standing) -> np.ndarray:
        return np.hstack([*standing, self.encoder.transform(specs)])

    def chances(self, specs: Sequence[Spec], standing: Standing) -> np.ndarray:
        return _logistic(self.odds(self.inputs(specs, standing)))

    def drivers(self, spec: Spec, standing: Standing) -> list[tuple[str, float]]:
        """Return what moves one product's chance most, each against an average product's."""
        inputs = self.inputs([spec], standing)
        names = [
            name if own.any() else f"no {name}"
            for name, own in zip(_STANDING_NAMES, standing, strict=True)
            for _ in own[0]
        ]
        for attribute in self.encoder.attributes:
            cell = attribute.cell(spec)
            label = f"{attribute.name} {cell}" if cell else ""
            names += [label] * len(attribute.labels)
        parts: dict[str, float] = dict.fromkeys(names, 0.0)
        for name, part in zip(names, self.odds.parts(inputs)[0], strict=True):
            parts[name] += part
        odds = self.odds(inputs)[0]
        effects = [(n, float(_logistic(odds) - _logistic(odds - p))) for n, p in parts.items() if n]
        effects.sort(key=lambda effect: -abs(effect[1]))
        return [effect for effect in effects[:_DRIVERS] if abs(effect[1]) >= _TELLING_EFFECT]


class FeatureScore(BaseModel):
    """A feature's expected score, and the half-width of its 80% interval."""

    score: Linear
    margin: float


class Product(BaseModel):
    parent_id: str
    title: str | None
    spec: dict[str, str]
    rating: float | None
    reviews: int


class Records(BaseModel):
    """The standings on the day after the last review."""

    brand: dict[str, list[float]]
    line: dict[str, list[float]]
    latest: list[tuple[list[str], list[float]]]
    width: int
    rating: float | None

    def standing(self, specs: Sequence[Spec], first_ratings: Sequence[float | None]) -> Standing:
        others = [frozenset(tokens) for tokens, _ in self.latest]
        standings = np.reshape([standing for _, standing in self.latest], (-1, 3))
        brand, line = (
            np.array([known.get(s.get(kind, "").casefold(), [0] * self.width) for s in specs])
            for kind, known in (("brand", self.brand), ("line", self.line))
        )
        similar = np.array([similar_standing(tokens_of(s), others, standings) for s in specs])
        first = [
            [rating - self.rating if rating and self.rating else 0] for rating in first_ratings
        ]
        return Standing(brand, line, similar, np.array(first))


class Planner(BaseModel):
    """All that `predict` needs of a category. Without classifiers there are only comparables."""

    encoder: Encoder
    features: dict[str, FeatureScore]
    products: list[Product]
    records: Records | None = None
    classifiers: dict[str, Classifier] = {}

    @property
    def attributes(self) -> list[Attribute]:
        """The attributes that any of the models uses."""
        encoders = [self.encoder, *(model.encoder for model in self.classifiers.values())]
        return [attribute for encoder in encoders for attribute in encoder.attributes]

    @functools.cached_property
    def names(self) -> dict[str, list[str]]:
        """The brands and the lines of the real products."""
        specs = [product.spec for product in self.products]
        return {k: sorted({spec[k] for spec in specs if k in spec}) for k in ("brand", "line")}

    def chances(self, outcome: str, specs: Sequence[Spec]) -> np.ndarray:
        """Return each specification's chance, or NaN where there is no model."""
        if not self.records or outcome not in self.classifiers:
            return np.full(len(specs), np.nan)
        return self.classifiers[outcome].chances(specs, self._standing(specs))

    def drivers(self, spec: Spec) -> list[tuple[str, float]]:
        success = self.classifiers.get("success")
        return success.drivers(spec, self._standing([spec])) if success else []

    def scores(self, specs: Sequence[Spec]) -> dict[str, np.ndarray]:
        """Return each feature's expected score, low and high, as [3, product]."""
        inputs = self.encoder.transform(specs)
        return {
            name: np.clip(model.score(inputs) + model.margin * np.c_[[0, -1, 1]], -1, 1)
            for name, model in self.features.items()
        }

    def faults(self, spec: Spec) -> list[str]:
        """Say where a specification lies outside the products that were seen."""
        faults = [each.fault(spec) for each in self.encoder.attributes if each.name != "brand"]
        brands = set(map(str.casefold, self.names["brand"]))
        is_new = brands and "brand" in spec and spec["brand"].casefold() not in brands
        return [*filter(None, faults), *([f"brand {spec['brand']} is new"] if is_new else [])]

    def comparables(self, specs: Sequence[Spec]) -> list[list[Product]]:
        """Return the real products nearest to each specification, in what it gives."""
        real = self.encoder.transform([product.spec for product in self.products])
        is_given = np.array(
            [[a.cell(s) is not None for a in self.encoder.attributes] for s in specs], bool
        ).reshape(len(specs), -1)
        is_unknown = np.isnan(
            np.hstack(
                [
                    real[:, :0],
                    *(a.values([p.spec for p in self.products]) for a in self.encoder.attributes),
                ]
            )
        )
        found, reviews = [], np.array([product.reviews for product in self.products])
        for inputs, given in zip(self.encoder.transform(specs), is_given, strict=True):
            gaps = np.where(is_unknown, 0.5, np.abs(real - inputs))
            distance = gaps @ np.where(given, 1, 0.05)[self.encoder.owners] + 1 / (1 + reviews)
            found.append(
                [self.products[n] for n in np.argsort(distance, kind="stable")[:_COMPARABLES]]
            )
        return found

    def _standing(self, specs: Sequence[Spec]) -> Standing:
        assert self.records
        first = [float(spec[FIRST_RATING]) if FIRST_RATING in spec else None for spec in specs]
        return self.records.standing(specs, first)


def _logistic(odds: np.ndarray) -> np.ndarray:
    return 0.5 + np.tanh(odds / 2) / 2
