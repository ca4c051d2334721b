"""Ratings, counts, flags, ids and text as people write them."""

import html
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"\d{1,3}(?:[.,]\d+)?(?:e[-+]?\d\d?)?"
_RATING = re.compile(
    rf"(?:rated|rating|score)?:?\s*({_NUMBER})\s*-?\s*(?:stars?|[★⭐*]\ufe0f?)?\s*"
    rf"(?:(%)|(?:/|out of|of|von|sur|de|su)\s*({_NUMBER}))?"
    r"\s*(?:stars?|sternen|étoiles|estrellas|stelle|bubbles)?(?: rating)?\.?"
)
_SPELLED = {"one": "1", "two": "2", "three": "3", "four": "4", "five": "5"}
_TRUE = re.compile(r"y|yes|t|true|1|1\.0|x|verified( purchase| buyer)?|vine.*")
_FALSE = re.compile(r"n|no|f|false|0|0\.0|(not |un)verified.*")
_ABSENT = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None", r"\N"])
_ANONYMOUS = pa.array([
    "anonymous", "anon", "amazon customer", "kindle customer", "a customer", "customer", "guest",
    "unknown", "a google user", "verified buyer", "verified customer", "-",
])  # fmt: skip

# Only what HTML names counts as a tag: "<3 days but >2" is text.
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+))*\s*/?>"""
_BREAK = rf"(?i)</?(?:br|p|div|li|ul|ol|tr|h\d|hr|blockquote){_ATTRIBUTES}|\r\n?"
_INLINE = rf"(?i)</?(?:a|b|i|u|em|strong|span|font|img|input|sup|sub|table|td){_ATTRIBUTES}"
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")


def by_value(column: pa.Array, parse: Callable[[str], Any], kind: pa.DataType) -> pa.Array:
    """Parse each distinct value of a column once."""
    coded = column.dictionary_encode()
    parsed = [parse(text.strip().lower()) for text in coded.dictionary.to_pylist()]
    return pa.array(parsed, kind).take(coded.indices)


def parse_rating(text: str, scale: float) -> float | None:
    """Return a rating as stars out of 5. One beyond its scale comes back above 5, or as 0."""
    if re.fullmatch("[★⭐*\ufe0f]+☆*", text):
        return len(re.findall("[★⭐*]", text))
    first, space, rest = text.partition(" ")
    if not (match := _RATING.fullmatch(_SPELLED.get(first, first) + space + rest)):
        return None
    value = float(match[1].replace(",", "."))
    top = 100 if match[2] else float(match[3].replace(",", ".")) if match[3] else scale
    if value < 1 or top == 0:
        return 0.0
    return value if top == 5 else max(1.0, value * 5 / top)


def parse_count(text: str, position: int = 0) -> int | None:
    """Read "1,234", "12 people found this helpful", or one number of "[13, 14]" or "3 of 4"."""
    if re.fullmatch(r"\d(\.\d+)?e\+?0?[0-8]", text):
        return round(float(text))
    text = re.sub(r"^one\b", "1", text)
    if not text.startswith("["):
        text = re.sub(r"(?<=\d)[,.' \xa0\u202f](?=\d{3}\b)", "", text)
        text = re.sub(r"[.,]0+$", "", text)
    numbers = re.findall(r"(?<![\d-])\d{1,9}(?!\d)", text)
    return int(numbers[position]) if position < len(numbers) else None


def parse_flag(text: str) -> bool | None:
    """Read yes or no."""
    return True if _TRUE.fullmatch(text) else False if _FALSE.fullmatch(text) else None


def clean_name(column: pa.Array) -> pa.Array:
    """Trim ids and names, and blank the usual marks for a missing value."""
    trimmed = pc.utf8_trim_whitespace(column)
    return _blank(trimmed, pc.is_in(trimmed, _ABSENT))


def clean_id(column: pa.Array) -> pa.Array:
    """As `clean_name`, for ids that may have passed through a column of floats.

    "77.0" is 77. A spreadsheet's "1.23457E+11" stands for many ids, so it is blanked.
    """
    ids = clean_name(column)
    if not pc.match_substring(ids, ".").true_count:
        return ids
    ids = pc.replace_substring_regex(ids, r"^(\d+)\.0+$", r"\1")
    return _blank(ids, pc.match_substring_regex(ids, r"^\d\.\d{1,5}E\+\d\d$").fill_null(False))


def clean_customer(column: pa.Array) -> pa.Array:
    """As `clean_id`. A name that shops give to everyone names no one."""
    names = clean_id(column)
    return _blank(names, pc.is_in(pc.ascii_lower(names), _ANONYMOUS))


def clean_text(column: pa.Array) -> pa.Array:
    """Turn HTML into plain text, trim it, and blank what is then empty."""
    marked = _may_need_cleaning(column)
    if marked.any():
        texts = pc.replace_substring(column.filter(marked), "<br />", "\n")  # by far the commonest
        texts = _rewrite(texts, pc.match_substring_regex(texts, r"<|\r"), _without_tags)
        texts = _rewrite(texts, pc.match_substring_regex(texts, _ENTITY.pattern), _unescaped)
        column = pc.replace_with_mask(column, pa.array(marked), pc.utf8_trim_whitespace(texts))
    return _blank(column, pc.equal(pc.binary_length(column), 0))


def _blank(column: pa.Array, where: pa.Array) -> pa.Array:
    return pc.if_else(where, None, column) if where.true_count else column


def _may_need_cleaning(column: pa.Array) -> np.ndarray:
    """Mark the texts that hold <, & or a carriage return, or may have white space at an end."""
    _, offsets, content = column.buffers()
    ends = np.frombuffer(offsets, np.int32)[column.offset : column.offset + len(column) + 1]
    data = np.frombuffer(content or b" ", np.int8)  # so bytes beyond ASCII are negative
    marks = np.flatnonzero((data == ord("<")) | (data == ord("&")) | (data == ord("\r")))
    edges = np.minimum(data.take(ends[:-1], mode="clip"), data.take(ends[1:] - 1, mode="clip"))
    return ((np.diff(np.searchsorted(marks, ends)) > 0) | (edges <= ord(" "))) & (np.diff(ends) > 0)


def _rewrite(texts: pa.Array, where: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    return (
        pc.replace_with_mask(texts, where, change(texts.filter(where)))
        if where.true_count
        else texts
    )


def _without_tags(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.replace_substring_regex(texts, _BREAK, "\n"), _INLINE, "")


def _unescaped(texts: pa.Array) -> pa.Array:
    plain = [_ENTITY.sub(lambda entity: html.unescape(entity[0]), t) for t in texts.to_pylist()]
    return pa.array(plain, pa.string())
