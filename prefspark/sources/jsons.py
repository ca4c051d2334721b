"""JSON: one value a line, one array, or one object that holds a product and its reviews."""

import ast
import codecs
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import IO, Any, Literal

import ijson
import numpy as np
from pydantic_core import from_json

from prefspark.sources import limits
from prefspark.sources.files import Source, open_bytes
from prefspark.sources.limits import Unreadable
from prefspark.sources.raw import (
    Broken,
    HeaderScore,
    RawBatch,
    Span,
    as_text,
    line_chunks,
    text_array,
)

Row = dict[str, Any]
_NAME_DEPTH = 3  # nested objects give dotted names, this far down
_SNIFFED_VALUES = 200
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


@dataclass(frozen=True)
class Json:
    """`nest` is the key path to the list of reviews, where the top-level values only hold them."""

    shape: Literal["lines", "array", "object"]
    encoding: str
    nest: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"JSON {self.shape}" + (f", rows in {'.'.join(self.nest)}" if self.nest else "")

    @property
    def is_splittable(self) -> bool:
        return self.shape == "lines" and self.encoding == "utf-8"

    def batches(self, source: Source, span: Span = None) -> Iterator[RawBatch]:
        for values in self.values(source, span):
            rows: list[Row] = []
            broken = []
            for value in values:
                for row in _nested_rows(value, self.nest) if self.nest else [value]:
                    if isinstance(row, dict):
                        rows.append(row)
                    elif isinstance(row, Broken):
                        broken.append(row)
                    else:
                        broken.append(Broken(as_text(row) or "", "not a JSON object"))
            yield _batch(rows, broken)

    def holders(self, source: Source) -> Iterator[RawBatch]:
        """Yield a row for each top-level value, without its reviews."""
        for values in self.values(source):
            yield _batch([_product(v, self.nest) for v in values if isinstance(v, dict)], [])

    def values(self, source: Source, span: Span = None) -> Iterator[list[Any]]:
        """Yield the file's top-level values, a batch at a time."""
        with open_bytes(source, self.encoding) as stream:
            if self.shape == "lines":
                for chunk in line_chunks(stream, span):
                    yield [_parse_line(line) for line in chunk.splitlines() if line.strip()]
            elif self.shape == "array":
                yield from _array_items(stream)
            else:
                yield [_whole_object(stream)]


def sniff_json(source: Source, head: bytes, encoding: str, score: HeaderScore) -> Json:
    """Tell lines from one document, and find where the reviews are."""
    lines = [line for line in head.splitlines() if line.strip()][:5]
    if any(line[:1] == b"{" and isinstance(_parse_line(line), dict) for line in lines[:-1]):
        layout = Json("array" if lines[0].strip() == b"[" else "lines", encoding)
    elif head[:1] == b"[":
        layout = Json("array", encoding)
    else:
        is_next_value = len(lines) > 1 and lines[1][:1] == b"{"
        is_literal = head.startswith(b"{'")
        layout = Json("lines" if is_next_value or is_literal else "object", encoding)
    values = next(layout.values(source), [])[:_SNIFFED_VALUES]
    rows = [value for value in values if isinstance(value, dict)]
    scores: dict[tuple[str, ...], int] = {(): score(_names(rows))}
    for row in rows:
        for path, listed in _lists(row):
            inner = [item for item in listed[:_SNIFFED_VALUES] if isinstance(item, dict)]
            is_empty_holder = not listed and path[-1].lower() == "reviews"
            scores[path] = max(scores.get(path, 0), score(_names(inner)), 100 * is_empty_holder)
    return replace(layout, nest=max(scores, key=scores.__getitem__))


def _parse_line(line: bytes) -> Any:
    try:
        return from_json(line.rstrip(b", \t"), cache_strings="keys")
    except ValueError:
        pass
    if line.startswith(b"{'") and len(line) < limits.REVIEW_BYTES:
        try:  # McAuley's files of 2014 hold Python literals
            return ast.literal_eval(line.decode())
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            pass
    return Broken(line.decode(errors="replace"), "not valid JSON")


def _whole_object(stream: IO[bytes]) -> Any:
    content = bytearray()
    while chunk := stream.read(limits.MB):
        content += chunk
        if len(content) > limits.DOCUMENT_BYTES:
            size = limits.DOCUMENT_BYTES // limits.MB
            raise Unreadable(f"is one JSON object of over {size} MB, the limit. Save JSON lines.")
    try:
        return from_json(content.decode("utf-8-sig"), cache_strings="keys")
    except UnicodeError:
        raise
    except ValueError as error:
        raise Unreadable(f"is not valid JSON, or is nested too deeply ({error}).") from None


def _array_items(stream: IO[bytes]) -> Iterator[list[Any]]:
    items = ijson.sendable_list()
    parser = ijson.items_coro(items, "item", use_float=True)
    decoder, pending = codecs.getincrementaldecoder("utf-8-sig")(), 0
    try:
        while chunk := stream.read(limits.CHUNK_BYTES):
            if _rise_in_depth(chunk) > limits.JSON_ARRAY_DEPTH:
                raise RecursionError
            parser.send(decoder.decode(chunk).encode())
            pending = 0 if items else pending + len(chunk)
            if pending > limits.RECORD_BYTES:
                size = limits.RECORD_BYTES // limits.MB
                raise Unreadable(f"has a JSON value of over {size} MB, the limit.")
            if items:
                yield list(items)
                items.clear()
        parser.close()
    except ijson.JSONError as error:
        cause = str(error).splitlines()[0]
        raise Unreadable(f"is not valid JSON, or is cut short ({cause}).") from None


def _rise_in_depth(chunk: bytes) -> int:
    """Return how much deeper brackets get within a chunk, those inside strings included."""
    brackets = np.frombuffer(chunk.translate(None, _NOT_BRACKETS), np.uint8)
    depth = np.cumsum(np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1))
    return int((depth - np.minimum.accumulate(depth)).max(initial=0))


def _lists(row: Row, above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    for key, value in row.items():
        if isinstance(value, list):
            yield (*above, key), value
        elif isinstance(value, dict) and len(above) < _NAME_DEPTH:
            yield from _lists(value, (*above, key))


def _nested_rows(holder: Any, nest: tuple[str, ...]) -> list[Any]:
    """Return the listed rows, each with the rest of the holder under the key "product"."""
    if not isinstance(holder, dict):
        return [holder]
    listed = _dig(holder, nest) or []
    if not isinstance(listed, list):
        return [listed]
    product = _product(holder, nest)
    return [{"product": product, **row} if isinstance(row, dict) else row for row in listed]


def _product(holder: Row, nest: tuple[str, ...]) -> Row:
    rest = {key: value for key, value in holder.items() if key != nest[0]}
    product = {key: value for key, value in rest.items() if not isinstance(value, dict)}
    for value in rest.values():
        product |= value if isinstance(value, dict) else {}
    return product


def _dig(value: Any, path: tuple[str, ...] | list[str]) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _names(rows: list[Row], depth: int = 1) -> list[str]:
    names = []
    for key in dict.fromkeys(itertools.chain.from_iterable(rows)):
        first = next((row[key] for row in rows if row.get(key) is not None), None)
        if isinstance(first, dict) and depth < _NAME_DEPTH:
            inner = [row[key] for row in rows if isinstance(row.get(key), dict)]
            names += [f"{key}.{name}" for name in _names(inner, depth + 1)]
        else:
            names.append(str(key))
    return names


def _batch(rows: list[Row], broken: list[Broken]) -> RawBatch:
    def column(name: str) -> Any:
        if "." not in name:
            return text_array([row.get(name) for row in rows])
        path = name.split(".")
        return text_array([row[name] if name in row else _dig(row, path) for row in rows])

    return RawBatch(_names(rows), len(rows), column, lambda at: as_text(rows[at]) or "{}", broken)
