"""Quotes in delimited text: which convention a file follows, and what to do with a stray one."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from prefspark.sources import limits
from prefspark.sources.limits import Unreadable

_INSIDE = {"doubled": rb'(?:[^"]++|"")*+', "backslash": rb'(?:[^"\\]++|\\.|"")*+'}


def judge_quoting(sample: bytes, delimiter: str, columns: int) -> str:
    """Return "doubled", "backslash" or "none", for lines that hold quotes.

    A writer that quotes leaves no stray quote: each opens a field, closes one, or is escaped.
    Amazon's own TSV never quotes, so there nearly all are stray.
    """
    strays, fields = {}, {}
    for quoting in _INSIDE:
        rest, fields[quoting] = _grammar(delimiter, quoting).field.subn(b"", sample)
        strays[quoting] = rest.count(b'"')
    best = "backslash" if 2 * strays["backslash"] < strays["doubled"] else "doubled"
    if delimiter != "\t":
        return best
    # Two stray quotes can pair up across lines. Then the lines are whole rows as they stand.
    spans_lines = any(b"\n" in field for field in _grammar("\t", best).field.findall(sample))
    are_whole = spans_lines and all(
        line.count(b"\t") == columns - 1 for line in sample.splitlines()
    )
    return "none" if strays[best] >= fields[best] or are_whole else best


@dataclass(frozen=True)
class _Grammar:
    field: re.Pattern[bytes]  # a well-formed quoted field
    run: re.Pattern[bytes]  # everything up to a quote that opens an ill-formed one
    unclosed: re.Pattern[bytes]
    loose: re.Pattern[bytes]  # an ill-formed field, up to the likeliest end on its line


@functools.cache
def _grammar(delimiter: str, quoting: str) -> _Grammar:
    edge, inside = re.escape(delimiter).encode() + rb"\n", _INSIDE[quoting]
    field = rb'"(?<![^%b]")%b"(?=[%b])' % (edge, inside, edge)
    patterns = (
        field,
        rb'(?:[^"]++|%b|"(?<=[^%b]"))*+' % (field, edge),
        rb'"%b\Z' % inside,
        rb'"([^\n]*?)"(?=[%b])|([^%b]*)' % (edge, edge),
    )
    return _Grammar(*(re.compile(pattern, re.DOTALL) for pattern in patterns))


def whole_records(chunks: Iterator[bytes], delimiter: str, quoting: str) -> Iterator[bytes]:
    """Regroup lines so that no quoted field is cut, and keep a stray quote on its own line.

    Left alone, a quote that is never closed would swallow the rows below it.
    """
    grammar = _grammar(delimiter, quoting)
    for chunk in chunks:
        parts, at = [], 0
        while (stop := _end(grammar.run, chunk, at)) < len(chunk):
            is_open = grammar.unclosed.match(chunk, stop)
            if is_open and len(chunk) - stop < limits.RECORD_BYTES and (more := next(chunks, b"")):
                parts.append(chunk[at:stop])
                chunk, at = chunk[stop:] + more, 0
                continue
            if is_open and chunk.count(b"\n", stop) == 1:
                raise Unreadable("ends inside a quoted field, so it is probably cut short.")
            loose = grammar.loose.match(chunk, stop)
            assert loose  # its second branch matches anything
            text = loose[loose.lastindex or 0]
            parts += [chunk[at:stop], b'"', text.replace(b'""', b'"').replace(b'"', b'""'), b'"']
            at = loose.end()
        yield b"".join([*parts, chunk[at:]])


def _end(pattern: re.Pattern[bytes], text: bytes, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
