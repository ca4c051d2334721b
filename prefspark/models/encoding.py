"""From products' attributes, which are text, to a model's inputs. It is stored as plain data."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel

from prefspark.text.attributes import LONGEST_LABEL, NO, YES, format_number, parse_number

Spec = Mapping[str, str]
MAX_ATTRIBUTES, _MAX_LEVELS = 40, 30
_SUPPORT = 5  # products on each side of a distinction; fewer in a small category
_NUMERIC_SHARE, _FENCE, _SMALL_COUNT = 0.8, 3.0, 20
_number = functools.lru_cache(1 << 16)(parse_number)


def spec_of(product: Mapping[str, Any]) -> dict[str, str]:
    """Return what models may know of a row of `products`: short cells, named in lower case."""
    brand = {"brand": product["brand"]} if product.get("brand") else {}
    cells = {**(product.get("attributes") or {}), **brand}
    spec = {" ".join(name.casefold().split()): cell for name, cell in cells.items() if cell}
    return {
        name: cell.strip()
        for name, cell in spec.items()
        if len(cell) <= LONGEST_LABEL and not ("price" in name and _number(cell) == 0)
    }


class Attribute(BaseModel):
    """A number, a flag (absent means no), or a choice among `levels`. `names` are its aliases."""

    names: list[str]
    kind: Literal["number", "flag", "choice"]
    levels: list[str] = []
    low: float = 0
    high: float = 1
    typical: float = 0
    seen: tuple[float, float] = (0, 1)  # with the outliers that `low` and `high` leave out
    is_whole: bool = True
    steps: list[float] = []  # of a small count, such as cylinders: the values that exist

    @property
    def name(self) -> str:
        return self.names[0]

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def cell(self, spec: Spec) -> str | None:
        """Return this attribute's text in a specification."""
        return next((spec[name] for name in self.names if name in spec), None)

    def values(self, specs: Sequence[Spec]) -> np.ndarray:
        """Return a column for each label, in the attribute's own unit, with NaN where unknown."""
        cells = [self.cell(spec) for spec in specs]
        if self.kind == "choice":
            given = np.array([(cell or "").casefold() for cell in cells], object)[:, None]
            return (given == np.array([v.casefold() for v in self.levels], object)).astype(float)
        absent = NO if self.kind == "flag" else ""
        return np.array([_number(cell or absent) for cell in cells], float).reshape(-1, 1)

    def fault(self, spec: Spec) -> str | None:
        """Say how a specification lies outside the products that were seen."""
        cell, values = self.cell(spec), self.values([spec])[0]
        if cell is None:
            return None
        if self.kind == "choice":
            return None if values.any() else f"{self.name} {cell} is new or rare"
        if values[0] < self.seen[0] or values[0] > self.seen[1]:
            return "{} {} is outside {} to {}".format(
                self.name, *map(format_number, (values[0], *self.seen))
            )
        return None


class Encoder(BaseModel):
    """The attributes that tell a set of training products apart."""

    attributes: list[Attribute]

    @classmethod
    def fit(
        cls, specs: Sequence[Spec], limit: int = MAX_ATTRIBUTES, support: int = _SUPPORT
    ) -> Self:
        """Keep the `limit` attributes that split the products best, numbers and choices first."""
        support, cells = min(support, max(2, len(specs) // 5)), defaultdict(list)
        for spec in specs:
            for name, cell in spec.items():
                cells[name].append(cell)
        found = (_attribute(name, cells[name], len(specs), support) for name in sorted(cells))
        ranked = sorted(filter(None, found), key=lambda e: (e[0].kind == "flag", -e[1]))
        kept: list[tuple[Attribute, np.ndarray]] = []
        for attribute, _ in ranked[:limit]:
            values = attribute.values(specs)
            if twin := next((a for a, other in kept if _agree(values, other)), None):
                twin.names += attribute.names
            else:
                kept.append((attribute, values))
        return cls(attributes=[attribute for attribute, _ in kept])

    @property
    def labels(self) -> list[str]:
        return [label for attribute in self.attributes for label in attribute.labels]

    @property
    def owners(self) -> np.ndarray:
        """The position of each column's attribute."""
        return np.array([n for n, each in enumerate(self.attributes) for _ in each.labels], int)

    def values(self, specs: Sequence[Spec]) -> np.ndarray:
        """Return the columns in their own units. A missing number is the typical one."""
        columns = (
            np.clip(np.nan_to_num(each.values(specs), nan=each.typical), each.low, each.high)
            for each in self.attributes
        )
        return np.hstack([np.empty((len(specs), 0)), *columns])

    def scale(self, values: np.ndarray) -> np.ndarray:
        """Bring columns to [0, 1]."""
        low, high = np.reshape([(a.low, a.high) for a in self.attributes], (-1, 2))[self.owners].T
        return (values - low) / (high - low)

    def transform(self, specs: Sequence[Spec]) -> np.ndarray:
        """Return the scaled columns."""
        return self.scale(self.values(specs))


def _attribute(
    name: str, cells: list[str], products: int, support: int
) -> tuple[Attribute, int] | None:
    """Return an attribute, and the number of products that differ from its commonest value."""
    if len(cells) < support:
        return None
    numbers = np.array([n for n in map(_number, cells) if n is not None])
    if len(numbers) < _NUMERIC_SHARE * len(cells) or name == "brand":
        spelling = {cell.casefold(): cell for cell in sorted(cells, reverse=True)}
        counts = Counter(sorted(cell.casefold() for cell in cells)).most_common(_MAX_LEVELS)
        levels = [spelling[level] for level, count in counts if count >= support]
        attribute = Attribute(names=[name], kind="choice", levels=levels)
        differing = min(products - counts[0][1], sum(n for _, n in counts[: len(levels)]))
    elif all(cell.lower() in (YES, NO, "true", "false", "y", "n") for cell in cells):
        having = int(numbers.sum())
        attribute = Attribute(names=[name], kind="flag", typical=2 * having > products)
        differing = min(having, products - having)
    else:
        least, lower, typical, upper, most = np.quantile(
            numbers, [0, 0.1, 0.5, 0.9, 1], method="nearest"
        )
        reach, is_whole = _FENCE * (upper - lower) or np.inf, bool((numbers % 1 == 0).all())
        attribute = Attribute(
            names=[name],
            kind="number",
            low=max(least, lower - reach),
            high=min(most, upper + reach),
            typical=typical,
            seen=(least, most),
            is_whole=is_whole,
            steps=sorted(set(numbers)) if is_whole and least >= 0 and most <= _SMALL_COUNT else [],
        )
        differing = len(numbers) - int(np.unique(numbers, return_counts=True)[1].max())
    return (attribute, differing) if differing >= support else None


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Tell whether two attributes are one, as a catalogue's "power" and a title's watts are."""
    if first.shape != second.shape or first.shape[1] > 1:
        return False
    both = np.isfinite(first + second)
    return (
        both.sum() >= _SUPPORT
        and np.ptp(first[both]) > 0
        and np.allclose(first[both], second[both], 1e-3)
    )
