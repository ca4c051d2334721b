"""The specifications that a user allows, and the search among them."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.optimize import linprog
from scipy.spatial import KDTree

from prefspark.config import DesignSettings
from prefspark.errors import UserError
from prefspark.models import swarm
from prefspark.models.encoding import Attribute, Encoder
from prefspark.text.attributes import NO, YES, format_number, parse_number

_TERM = re.compile(r"([-+]?)\s*(?:(\d*\.?\d+)\s*\*?)?\s*(.+)")
_LEAST_REACH, _DISTINCT, _TOLERANCE = 0.2, 0.3, 1e-9  # distances between scaled specifications
_PARTICLES, _ITERATIONS = 80, 60


class Space:
    """Bounds on the encoder's columns, and constraints `matrix @ values <= limits`."""

    def __init__(self, encoder: Encoder, settings: DesignSettings) -> None:
        self.encoder, self.named = encoder, set[int]()
        ranges = [(each.low, each.high) for each in encoder.attributes]
        self.low, self.high = np.reshape(ranges, (-1, 2))[encoder.owners].T.astype(float)
        for name, (least, most) in settings.bounds.items():
            self._narrow(self._number(name), least, most, f"design.bounds.{name}")
        for name, cell in settings.fixed.items():
            self._fix(name, {"True": YES, "False": NO}.get(str(cell), str(cell)))
        parsed = [self._constraint(text) for text in settings.constraints]
        self.matrix = np.reshape([row for row, _ in parsed], (len(parsed), len(self.low)))
        self.limits = np.array([limit for _, limit in parsed])
        self._check(settings.constraints)

    def search(
        self,
        gain: Callable[[np.ndarray], np.ndarray],
        columns: Iterable[int],
        real: np.ndarray,
        count: int,
        seed: int,
    ) -> tuple[np.ndarray, list[int]]:
        """Return distinct specifications near `real` ones, best first, and the attributes set.

        Only those of `columns` and those that the user has named are searched.
        """
        owners = self.encoder.owners
        searched = sorted({*owners[list(columns)].tolist(), *self.named})
        free = np.isin(owners, searched)
        known = self.encoder.scale(real)[:, free]
        tree, seen = KDTree(known), []
        reach = max(_LEAST_REACH, float(np.quantile(tree.query(known, 2)[0][:, 1], 0.8)))

        def cost(positions: np.ndarray) -> np.ndarray:
            values = np.tile(real[0], (len(positions), 1))
            values[:, free] = positions
            values = self._valid(values)
            distance = tree.query(self.encoder.scale(values)[:, free])[0]
            size = np.abs(self.matrix) @ (self.high - self.low) + _TOLERANCE
            excess = np.maximum(values @ self.matrix.T - self.limits - _TOLERANCE, 0) / size
            violation = excess.sum(axis=1) + np.maximum(distance - reach, 0)
            costs = 1e-3 * distance - gain(values) + 10 * violation + 2 * (violation > 0)
            seen.append((values[violation == 0], costs[violation == 0]))
            return costs

        starts = np.clip(real, self.low, self.high)[:, free]
        swarm.minimise(
            cost,
            self.low[free],
            self.high[free],
            particles=_PARTICLES,
            iterations=_ITERATIONS,
            patience=None,
            rng=np.random.default_rng(seed),
            starts=starts[np.argsort(cost(starts), kind="stable")[: _PARTICLES // 2]],
        )
        values, costs = map(np.concatenate, zip(*seen, strict=True))
        values, chosen = values[np.argsort(costs, kind="stable")], list[np.ndarray]()
        while len(values) and len(chosen) < count:
            chosen.append(values[0])
            scaled = self.encoder.scale(values)[:, np.isin(owners, owners[list(columns)])]
            values = values[np.linalg.norm(scaled - scaled[0], axis=1) >= _DISTINCT]
        return np.reshape(chosen, (-1, len(owners))), searched

    def describe(self, values: np.ndarray, searched: Sequence[int]) -> dict[str, str]:
        """Return a specification as text."""
        spec = {}
        for number in searched:
            attribute, own = self.encoder.attributes[number], values[self.encoder.owners == number]
            if attribute.kind == "choice":
                spec[attribute.name] = attribute.levels[own.argmax()]
            else:
                spec[attribute.name] = (
                    format_number(own[0]) if attribute.kind == "number" else YES if own[0] else NO
                )
        return spec

    def _valid(self, values: np.ndarray) -> np.ndarray:
        """Round as the attributes are written, and give each choice one level."""
        for number, attribute in enumerate(self.encoder.attributes):
            own = np.flatnonzero(self.encoder.owners == number)
            if attribute.kind == "choice":
                allowed = np.where(self.high[own] > 0, values[:, own], -1)
                values[:, own] = np.eye(len(own))[allowed.argmax(axis=1)]
            else:
                if steps := attribute.steps:
                    nearest = np.abs(values[:, own] - steps).argmin(axis=1)
                    values[:, own] = np.array(steps)[nearest, None]
                size = max(abs(attribute.low), abs(attribute.high))
                digits = 0 if attribute.is_whole else max(0, 2 - int(np.floor(np.log10(size))))
                values[:, own] = np.clip(
                    values[:, own].round(digits), self.low[own], self.high[own]
                )
        return values

    def _find(self, name: str) -> tuple[Attribute, np.ndarray]:
        plain, attributes = " ".join(name.casefold().split()), self.encoder.attributes
        for number, attribute in enumerate(attributes):
            if plain in attribute.names:
                self.named.add(number)
                return attribute, np.flatnonzero(self.encoder.owners == number)
        names = [attribute.name for attribute in attributes]
        close = "".join(f" Did you mean {c}?" for c in difflib.get_close_matches(plain, names, 1))
        raise UserError(
            f"{name!r} is no attribute in which the products differ.{close} "
            f"They differ in: {', '.join(names) or 'nothing known'}."
        )

    def _number(self, name: str) -> int:
        attribute, columns = self._find(name)
        if attribute.kind == "choice":
            raise UserError(f"{name} is not a number, but one of {', '.join(attribute.levels)}.")
        return columns[0]

    def _narrow(self, column: int, least: float, most: float, setting: str) -> None:
        low, high = max(self.low[column], least), min(self.high[column], most)
        if self.encoder.attributes[self.encoder.owners[column]].is_whole:
            low, high = np.ceil(low), np.floor(high)
        if low > high:
            span = " to ".join(map(format_number, (self.low[column], self.high[column])))
            raise UserError(
                f"{setting} allows nothing within {span}, as real products and other settings do."
            )
        self.low[column], self.high[column] = low, high

    def _fix(self, name: str, cell: str) -> None:
        attribute, columns = self._find(name)
        values = attribute.values([{attribute.name: cell}])[0]
        if np.isnan(values).any() or (attribute.levels and not values.any()):
            wanted = (
                f"one of {', '.join(attribute.levels)}"
                if attribute.levels
                else "a number, yes or no"
            )
            raise UserError(f"design.fixed.{name} is {cell!r}, not {wanted}.")
        for column, value in zip(columns, values, strict=True):
            self._narrow(column, value, value, f"design.fixed.{name}")

    def _constraint(self, text: str) -> tuple[np.ndarray, float]:
        """Read a sum against a number, such as "watts + 500 * litres <= 2500"."""
        sides, row = re.fullmatch(r"([^<>=]+)([<>])=?([^<>=]+)", text), np.zeros(len(self.low))
        limit = parse_number(sides[3]) if sides else None
        if not sides or limit is None:
            raise UserError(f"design.constraints: write {text!r} like 'price + 2 * litres <= 50'.")
        for part in re.split(r"(?=\+)|(?<= )(?=-)", sides[1].strip()):
            if term := _TERM.fullmatch(part.strip()):
                row[self._number(term[3])] += float(term[1] + (term[2] or "1"))
        return (row, limit) if sides[2] == "<" else (-row, -limit)

    def _check(self, texts: Sequence[str]) -> None:
        """Name the smallest set of constraints that no specification meets."""
        whole = [self.encoder.attributes[owner].is_whole for owner in self.encoder.owners]

        def is_possible(rows: list[int]) -> bool:
            box = np.column_stack([self.low, self.high])
            rules = self.matrix[rows], self.limits[rows]
            return not rows or linprog(0 * self.low, *rules, bounds=box, integrality=whole).success

        clash = list(range(len(texts)))
        if not is_possible(clash):
            for number in range(len(texts)):
                rest = [other for other in clash if other != number]
                clash = clash if is_possible(rest) else rest
            raise UserError(
                f"No specification meets {' and '.join(repr(texts[n]) for n in clash)}, within "
                "the bounds, the fixed values and the range of real products."
            )
