"""What unfinished runs have noted under `OUT/.robit-work`, beside the manifest."""

from collections.abc import Iterator
from pathlib import Path

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.files import write_whole
from robit.jobs.output.manifest import ManifestHeader, Record
from robit.jobs.output.manifest_reading import Location, read_manifest_header, read_records

WORK_FOLDER = ".robit-work"
JOURNAL_NAME, HEADER_NAME = "journal", "header"


def run_folders(out: Path) -> list[Path]:
    """Oldest first. A folder is named `<order>-<shard>-<of>`."""
    return sorted((out / WORK_FOLDER).glob("[0-9]*-[0-9]*-[0-9]*"))


def journals_of(run: Path) -> list[Path]:
    """The coordinator's comes last, as it has the last word on a killed worker's image."""
    paths = sorted(run.glob(f"{JOURNAL_NAME}*"), reverse=True)
    return [path for path in paths if path.stat().st_size]


def all_records(out: Path) -> Iterator[tuple[Record, Location]]:
    """Oldest first, so a later record of a source replaces an earlier one."""
    if (out / MANIFEST_NAME).exists():
        yield from read_records(out / MANIFEST_NAME)
    for run in run_folders(out):
        for path in journals_of(run):
            yield from read_records(path, is_journal=True)


def latest_header(out: Path) -> ManifestHeader:
    """A run notes a new header beside its journal, since other shards are reading the manifest."""
    header = read_manifest_header(out / MANIFEST_NAME)
    for run in reversed(run_folders(out)):
        if (run / HEADER_NAME).exists():
            return read_manifest_header(run / HEADER_NAME)
    return header


class Journal:
    """One process's records. No other writes to it, so only its last record can be cut short."""

    def __init__(self, path: str) -> None:
        self._path, self._size = path, 0
        self._file = open(path, "xb", buffering=0)  # noqa: SIM115

    def append(self, record: Record, lines: list[bytes]) -> Location:
        data, start = record.first_line(len(lines)) + b"".join(lines), self._size
        write_whole(self._file.fileno(), data)
        self._size += len(data)
        return Location(self._path, start, self._size)

    def close(self) -> None:
        self._file.close()
