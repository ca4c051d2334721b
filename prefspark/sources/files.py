"""From the paths that users name to streams of bytes: folders, globs and archives."""

import bz2
import contextlib
import glob
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from prefspark.errors import UserError
from prefspark.sources import limits
from prefspark.sources.limits import Unreadable

_PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
_DATA = (".tsv", ".csv", ".txt", ".tab", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xls")
_PAPERWORK = re.compile(r"(readme|licen[cs]e|notice|changelog)\b|~\$", re.IGNORECASE)


class Origin(NamedTuple):
    """Where a copied file came from, and how an executor finds its own copy."""

    uri: str
    size: int
    modified: int
    locate: Callable[[Path], Path]


@dataclass(frozen=True)
class Source:
    """A file, a member of a zip file, or the folder of a Delta table."""

    place: Path
    member: str | None = None
    origin: Origin | None = None

    @property
    def path(self) -> Path:
        if self.origin and not self.place.exists():
            return self.origin.locate(self.place)
        return self.place

    @property
    def name(self) -> str:
        file = self.origin.uri if self.origin else str(self.place)
        return f"{file}!{self.member}" if self.member else file

    @property
    def leaf(self) -> PurePath:
        return PurePath(self.member or PurePath(self.name).name)

    @property
    def stem(self) -> str:
        """The name without its endings, which names the product of a one-product file."""
        leaf = PurePath(self.leaf.stem) if self.leaf.suffix.lower() in _PACKED else self.leaf
        return leaf.stem if leaf.suffix.lower() in _DATA else leaf.name

    @property
    def is_packed(self) -> bool:
        return bool(self.member) or self.leaf.suffix.lower() in _PACKED

    def stamp(self) -> tuple[int, int]:
        """Return the size and the time of the last change, in nanoseconds."""
        if self.origin:
            return self.origin.size, self.origin.modified
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        stats = [file.stat() for file in files if file.is_file()]
        return sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)


def find_sources(inputs: Sequence[str], warehouse: Path | None = None) -> list[Source]:
    """Return the sources that the inputs name, each once, in order of name."""
    found: dict[str, Source] = {}
    for text in inputs:
        path = Path(text.removeprefix("file://")).expanduser()
        named = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        sources = [s for p in named for s in _walk(p.resolve(), path.exists(), warehouse)]
        if not sources:
            cause = "holds no review files" if path.exists() else "no such file"
            raise UserError(f"{text}: {cause}.")
        found |= {source.name: source for source in sources}
    return [found[name] for name in sorted(found)]


def is_data(path: PurePath) -> bool:
    """Tell whether a file that was not named itself is worth reading."""
    is_known = path.suffix.lower() in (*_DATA, *_PACKED, ".zip") or path.name.startswith("part-")
    return is_known and not path.name.startswith(".") and not _PAPERWORK.match(path.name)


def _walk(path: Path, is_named: bool, warehouse: Path | None) -> Iterator[Source]:
    if path.is_dir() and not is_named and (path == warehouse or is_clutter(path.name)):
        return
    if (path / "_delta_log").is_dir():
        yield Source(path)
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            yield from _walk(child, False, warehouse)
    elif is_named or is_data(path):
        yield from members(Source(path))


def is_clutter(folder: str) -> bool:
    """Tell whether a folder is one that tools leave behind."""
    return folder.startswith(".") or folder == "__MACOSX"


def members(archive: Source) -> list[Source]:
    """Return the data files in a zip file, or any other file itself."""
    if archive.leaf.suffix.lower() != ".zip":
        return [archive]
    with naming(archive), zipfile.ZipFile(archive.path) as opened:
        paths = {name: PurePath(name) for name in opened.namelist()}
        names = [
            name
            for name, path in paths.items()
            if is_data(path) and not any(map(is_clutter, path.parent.parts))
        ]
        if any(paths[name].suffix.lower() == ".zip" for name in names):
            raise Unreadable("holds another zip file. Unpack the outer one first.")
        check_expansion(sum(opened.getinfo(name).file_size for name in names), archive)
        if any(opened.getinfo(name).flag_bits & 1 for name in names):
            raise Unreadable("is protected by a password. Unpack it first.")
    return [replace(archive, member=name) for name in names]


@contextlib.contextmanager
def naming(source: Source) -> Iterator[None]:
    """Turn whatever keeps a source from being read into one message that names it."""
    try:
        yield
    except Unreadable as error:
        raise UserError(f"{source.name}: {error}") from None
    except RecursionError:
        raise UserError(f"{source.name}: is nested more deeply than the limit.") from None
    except UnicodeError:
        raise UserError(
            f"{source.name}: its bytes are not text in the expected encoding. Name the right one, "
            "for example with --set input.encoding=cp1252 (Windows) or input.encoding=utf-16."
        ) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowInvalid) as error:
        raise UserError(f"{source.name}: is damaged or cut short ({error}).") from None
    except (OSError, NotImplementedError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{source.name}: cannot be read ({cause}).") from None


def check_expansion(size: int, source: Source) -> None:
    """Refuse an archive that unpacks to far more than any real text does."""
    if size > limits.FREE_EXPANSION_BYTES and size > limits.EXPANSION * source.path.stat().st_size:
        raise Unreadable(
            f"unpacks to over {limits.EXPANSION} times its size, which is the limit for archives."
        )


class _Metered(io.RawIOBase):
    def __init__(self, stream: Any, source: Source) -> None:
        self._stream, self._source, self._size = stream, source, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._size += count
        check_expansion(self._size, self._source)
        return count


@contextlib.contextmanager
def open_bytes(source: Source, encoding: str = "utf-8") -> Iterator[IO[bytes]]:
    """Open a source as its unpacked bytes. Text in another encoding comes as UTF-8."""
    with contextlib.ExitStack() as stack:
        stream: Any = stack.enter_context(source.path.open("rb"))
        if source.member:
            stream = stack.enter_context(zipfile.ZipFile(stream).open(source.member))
        if unpack := _PACKED.get(source.leaf.suffix.lower()):
            stream = stack.enter_context(unpack(stream))
        if encoding != "utf-8":
            stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        if source.is_packed or encoding != "utf-8":
            stream = io.BufferedReader(_Metered(stream, source), limits.MB)
        yield stream
