"""What a product's title, description and catalogue cells say about it."""

import functools
import math
import re
import tomllib
from collections.abc import Mapping
from fractions import Fraction
from importlib import resources
from typing import NamedTuple

YES, NO = "yes", "no"
LONGEST_LABEL = 40  # characters; a longer cell is a description

_NUMBER = (
    r"(?:\d{1,4}[- ])?\d\d?/[1-9]\d?|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d{1,9}(?:[.,]\d{1,20})?|\.\d+"
)
_MONEY = r"[$€£¥₹]|usd|eur|gbp"
_PLAIN = re.compile(rf"(-?)(?:{_MONEY})? ?({_NUMBER})(e[-+]?\d\d?)? ?(?:{_MONEY}|%)?")
_SPACED_THOUSANDS = re.compile(r"(?<=\d)['\xa0\u202f ](?=\d{3}\b)|\.(?=\d{3}(?:\.\d{3})*,\d)")
_TRUTHS = {YES: 1.0, "y": 1.0, "true": 1.0, NO: 0.0, "n": 0.0, "false": 0.0}
_WORD = re.compile(r"\b[^\W\d_]{3,}(?:-[^\W\d_]+)*\b")
_EXTRAS = re.compile(r" \+ | includes?\b| bundle\b| comes with\b")  # what follows is thrown in


class Vocabulary(NamedTuple):
    descriptors: frozenset[str]
    colours: frozenset[str]
    parts: frozenset[str]
    filler: frozenset[str]
    units: list[tuple[str, float]]  # in the order of the pattern's groups
    quantity: re.Pattern[str]


@functools.cache
def vocabulary() -> Vocabulary:
    """Return the shipped word lists and units."""
    file = resources.files("prefspark.text") / "data" / "attributes.toml"
    listed = tomllib.loads(file.read_text(encoding="utf-8"))
    units = [(p, name, factor) for name, us in listed["units"].items() for p, factor in us.items()]
    units.sort(key=lambda unit: not unit[0].endswith(")?"))  # "cu in" before a bare "cu"
    spellings = "|".join(f"({pattern})" for pattern, _, _ in units)
    descriptors, colours, parts, filler = (
        frozenset(listed[name].split()) for name in Vocabulary._fields[:4]
    )
    quantity = re.compile(rf"(?<![\w.])({_NUMBER})[- ]?(?:{spellings})(?!\w)")
    return Vocabulary(descriptors, colours, parts, filler, [u[1:] for u in units], quantity)


def quantities(text: str) -> dict[str, float]:
    """Return the first quantity of each kind, in that kind's unit: 0.7 cu ft is 19.82 litres."""
    found: dict[str, float] = {}
    for match in vocabulary().quantity.finditer(_plain(text)):
        found.setdefault(*_quantity(match))
    return found


def parse_number(text: str) -> float | None:
    """Read a cell that is one number, price, quantity, or yes or no."""
    cell = _SPACED_THOUSANDS.sub("", text.strip().lower()).replace("−", "-")
    if cell in _TRUTHS:
        return _TRUTHS[cell]
    if match := _PLAIN.fullmatch(cell):
        return _number(match[2]) * float(f"{match[1]}1{match[3] or ''}")
    match = vocabulary().quantity.fullmatch(cell) or vocabulary().quantity.fullmatch(cell[:-1])
    return _quantity(match)[1] if match else None


def words_of(text: str) -> list[str]:
    """Return the words that could describe a product."""
    return _WORD.findall(_plain(text))


def own_part(title: str) -> str:
    """Return a title without the extras of a bundle."""
    return _EXTRAS.split(_plain(title), maxsplit=1)[0]


def read_attributes(title: str | None, listed: Mapping[str, str]) -> dict[str, str]:
    """Return a catalogue's cells, and the quantities and known descriptors that the texts add."""
    long = (text for _, text in sorted(listed.items()) if len(text) > LONGEST_LABEL)
    known, read = vocabulary().descriptors, dict[str, str]()
    for text in (own_part(title or ""), *long):
        for name, value in quantities(text).items():
            read.setdefault(name, format_number(value))
        read |= dict.fromkeys(known.intersection(words_of(text)), YES)
    given = {name.casefold() for name in listed}
    return {**listed, **{name: value for name, value in read.items() if name not in given}}


def format_number(value: float) -> str:
    """Write a number with four significant digits, or whole, and never an exponent."""
    digits = max(0, 3 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value:.{digits}f}"
    return text.rstrip("0").rstrip(".") if digits else text


def _plain(text: str) -> str:
    return text.lower().replace("wi-fi", "wifi").replace("\xa0", " ")


def _quantity(match: re.Match[str]) -> tuple[str, float]:
    name, factor = vocabulary().units[(match.lastindex or 2) - 2]
    return name, _number(match[1]) * factor


def _number(text: str) -> float:
    if "/" in text:
        return float(sum(map(Fraction, re.split("[- ]", text))))
    return float(re.sub(r"(?<!^0),(?=\d{3}\b)", "", text).replace(",", "."))
