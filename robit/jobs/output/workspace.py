"""A run's hold on OUT: its locks, and its folder under `.robit-work`.

A task's files are staged in that folder, then noted in a journal, then renamed into OUT. The last
run to end merges all journals into the manifest and removes `.robit-work`.
"""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.errors import UsageError
from robit.jobs.options import Shard
from robit.jobs.output.journal import (
    HEADER_NAME,
    JOURNAL_NAME,
    WORK_FOLDER,
    Journal,
    journals_of,
    latest_header,
    run_folders,
)
from robit.jobs.output.manifest import ManifestHeader, header_line
from robit.jobs.output.manifest_reading import Location, read_each_raw
from robit.jobs.output.ownership import refuse_other_algorithms, refuse_other_options
from robit.jobs.output.placing import Placer

_GATE_NAME, _STAGING_NAME = ".robit-lock", "staging"


class Desk(NamedTuple):
    """Where one worker process stages and places files, without waiting for any other."""

    staging: str
    placer: Placer

    @classmethod
    def open(cls, out: str, run: str) -> "Desk":
        name = uuid.uuid4().hex
        os.mkdir(staging := os.path.join(run, _STAGING_NAME, name))
        return cls(staging, Placer(out, Journal(os.path.join(run, f"{JOURNAL_NAME}-{name}"))))


class Workspace:
    def __init__(self, out: Path, header: ManifestHeader, shard: Shard) -> None:
        self.out = out
        out.mkdir(parents=True, exist_ok=True)
        with self._gate():
            for run in self._live_runs():
                other = Shard(*map(int, run.name.split("-")[1:]))
                if shard.may_overlap(other):
                    raise UsageError(
                        f"another run (shard {other}) is writing to {out} right now; "
                        "wait for it, or give another shard of the same N"
                    )
            self.stored = latest_header(out) if (out / MANIFEST_NAME).exists() else header
            refuse_other_options(out, self.stored, header.options)
            refuse_other_algorithms(out, self.stored, header.algorithms)
            order = max((int(run.name.split("-")[0]) for run in run_folders(out)), default=0) + 1
            self.run = out / WORK_FOLDER / f"{order:08}-{shard.number}-{shard.total}"
            self.staging = self.run / _STAGING_NAME
            self.staging.mkdir(parents=True)
            self._lock = FileLock(self.run / "lock")
            self._lock.acquire()
            self._journal = Journal(str(self.run / JOURNAL_NAME))
            self.placer = Placer(str(out), self._journal)
            if not (out / MANIFEST_NAME).exists():
                self.write_manifest(header, ())

    @contextmanager
    def _gate(self) -> Iterator[None]:
        """Runs start and end one at a time."""
        with FileLock(self.out / _GATE_NAME):
            try:
                yield
            finally:
                # filelock notices that a file it waited on is gone, and locks a new one.
                with suppress(OSError):
                    (self.out / _GATE_NAME).unlink()

    def _live_runs(self) -> list[Path]:
        """Also clears what dead runs had staged."""
        live = []
        for run in run_folders(self.out):
            if run == getattr(self, "run", None) or not (run / _STAGING_NAME).exists():
                continue
            try:
                with FileLock(run / "lock", timeout=0):
                    shutil.rmtree(run / _STAGING_NAME, ignore_errors=True)
            except Timeout:
                live.append(run)
        return live

    def note_header(self, header: ManifestHeader) -> None:
        """Before any output, so that a run that resumes this one keeps to its decisions."""
        if header != self.stored._replace(records=None):
            self._write(self.run / HEADER_NAME, header, ())

    def write_manifest(self, header: ManifestHeader, records: Iterable[Location]) -> None:
        self._write(self.out / MANIFEST_NAME, header, records)

    def _write(self, path: Path, header: ManifestHeader, records: Iterable[Location]) -> None:
        with (self.staging / path.name).open("wb") as file:
            file.write(header_line(header))
            file.writelines(read_each_raw(records))
            file.flush()
            os.fsync(file.fileno())  # the journals are about to go
        os.replace(self.staging / path.name, path)

    @contextmanager
    def ending(self) -> Iterator[bool]:
        """Tells whether no other run is alive. None starts or ends until this one has let go."""
        with self._gate():
            try:
                yield not self._live_runs()
            finally:
                self.release()

    def forget_journals(self) -> None:
        """Oldest first: were an older one left by a crash, it would overrule the manifest."""
        self.release()
        for run in run_folders(self.out):
            shutil.rmtree(run, ignore_errors=True)
        shutil.rmtree(self.out / WORK_FOLDER, ignore_errors=True)

    def abandon(self) -> None:
        """Let go after a failure. A run that placed nothing leaves no trace."""
        self.release()
        with suppress(OSError), self._gate():
            if not journals_of(self.run):
                shutil.rmtree(self.run)
                (self.out / WORK_FOLDER).rmdir()

    def release(self, *, hurry: bool = False) -> None:
        self._journal.close()
        if not hurry:
            shutil.rmtree(self.staging, ignore_errors=True)
        self._lock.release()
