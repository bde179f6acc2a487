"""Reading a manifest or a journal, of any released version, and refusing a damaged one."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

from robit.errors import DataError, blaming
from robit.jobs.output.manifest import VERSION, Input, ManifestHeader, Record
from robit.limits import MAX_MANIFEST_LINE_BYTES

_IN_NO_FILE_NAME = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")
_MAX_OPEN_FILES = 128
_DAMAGE = (AttributeError, KeyError, TypeError, ValueError)
_HEADER_TYPES = (str, int, dict, dict, str, int | None, dict)


class Location(NamedTuple):
    path: str
    start: int
    stop: int


def read_manifest_header(path: Path) -> ManifestHeader:
    with blaming(path), path.open("rb") as file:
        try:
            stored = _next_object(file) or {}
        except ValueError:
            stored = {}
        if stored.get("format") != "robit-manifest":
            raise DataError("line 1: not the header of a robit manifest")
        if stored.get("version") == 1:
            stored = _from_version_1(stored)
        elif stored.get("version") != VERSION:
            raise DataError(
                f"its format is version {str(stored.get('version'))[:20]}, "
                f"and this robit reads up to {VERSION}; upgrade robit"
            )
        header = ManifestHeader(*map(stored.get, ManifestHeader._fields))  # type: ignore[arg-type]
        if not all(map(isinstance, header, _HEADER_TYPES)) or not all(
            isinstance(version, int) for version in header.algorithms.values()
        ):
            raise DataError("line 1: the header is damaged")
        return header


def _from_version_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Only the header differs. Release 0.1.0 had the first version of every algorithm."""
    options = stored["options"] if isinstance(stored.get("options"), dict) else {}
    names = str(options.get("policy")).split("+") if options.get("rate") else []
    names += ["tiling"] if options.get("tile") else []
    algorithms = dict.fromkeys(names, 1)
    return {**stored, "robit": "0.1.0", "begun": 1, "algorithms": algorithms, "decisions": {}}


def read_records(path: Path, *, is_journal: bool = False) -> Iterator[tuple[Record, Location]]:
    """A journal has no header, and ends at a record that a crash cut short."""
    with blaming(path), path.open("rb") as file, suppress(*[DataError] * is_journal):
        line = 1 if is_journal else 1 + bool(file.readline(MAX_MANIFEST_LINE_BYTES))
        name, start = str(path), file.tell()
        while record := _next_record(file, line):
            stop, line = file.tell(), line + 1 + len(record.files)
            yield record, Location(name, start, stop)
            start = stop


def locate_records(path: Path) -> Iterator[tuple[str, Location, int]]:
    """Each record's source, place and line. Parsing its files is left to whoever reads it."""
    with blaming(path), path.open("rb") as file:
        line, name = 1 + bool(file.readline(MAX_MANIFEST_LINE_BYTES)), str(path)
        start = file.tell()
        while True:
            try:
                if (first := _next_object(file)) is None:
                    return
                source, count = _typed(first["source"], str), _typed(first["files"], int)
                if not all(file.readline(MAX_MANIFEST_LINE_BYTES) for _ in range(count)):
                    raise ValueError
            except _DAMAGE:
                raise _damaged(line) from None
            yield source, Location(name, start, file.tell()), line
            start, line = file.tell(), line + 1 + count


def read_record(location: Location, line: int = 1) -> Record:
    """`line` is where the record starts, for the error if it is damaged."""
    with blaming(location.path):
        if record := _next_record(io.BytesIO(b"".join(read_each_raw([location]))), line):
            return record
        raise _damaged(line)


def _next_record(file: IO[bytes], line: int) -> Record | None:
    try:
        if (first := _next_object(file)) is None:
            return None
        record = _parse_record(first)
        for _ in range(_typed(first["files"], int)):
            line += 1
            record.files.append(_parse_file(_next_object(file)))
    except _DAMAGE:
        raise _damaged(line) from None
    return record


def _damaged(line: int) -> DataError:
    return DataError(
        f"line {line}: damaged, cut short or over the limits; run the job into a new OUT"
    )


def read_each_raw(locations: Iterable[Location]) -> Iterator[bytes]:
    with ExitStack() as opened:
        files: dict[str, IO[bytes]] = {}
        for path, start, stop in locations:
            if len(files) == _MAX_OPEN_FILES and path not in files:
                opened.close()
                files.clear()
            if path not in files:
                files[path] = opened.enter_context(open(path, "rb"))
            files[path].seek(start)
            yield files[path].read(stop - start)


def _next_object(file: IO[bytes]) -> dict[str, Any] | None:
    line = file.readline(MAX_MANIFEST_LINE_BYTES)
    if not line:
        return None
    try:
        value = json.loads(line.decode()) if line.endswith(b"\n") else None
    except RecursionError:
        value = None
    if not isinstance(value, dict):
        raise ValueError
    return value


def _typed(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _inner_path(value: Any) -> str:
    """Resuming deletes outdated files, so no path may lead out of OUT."""
    parts = value.replace("\\", "/").split("/")
    is_absolute = not parts[0] or parts[0][1:] == ":"
    if is_absolute or ".." in parts or _IN_NO_FILE_NAME.search(value):
        raise ValueError
    return str(value)


def _counts(value: Any) -> dict[str, int]:
    return {name: _typed(count, int) for name, count in value.items()}


def _parse_record(stored: dict[str, Any]) -> Record:
    return Record(
        _typed(stored["source"], str),
        _typed(stored["plan"], str),
        [
            Input(
                _inner_path(item["path"]),
                _typed(item["size"], int),
                item["mtime_ns"],
                item["xxh128"],
            )
            for item in stored["inputs"]
        ],
        _counts(stored["counts"]),
        _counts(stored.get("notes", {})),
        [(str(path), str(reason)) for path, reason in stored.get("skipped", ())],
        _typed(stored.get("error"), str | None),
        [_inner_path(path) for path in _typed(stored.get("edited", []), list)],
    )


def _parse_file(stored: Any) -> dict[str, Any]:
    _inner_path(stored["path"])
    if not (isinstance(stored["size"], int) and isinstance(stored["xxh128"], str)):
        raise TypeError
    _typed(stored.get("copy", 0), int)
    return stored  # type: ignore[no-any-return]
