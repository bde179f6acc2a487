"""Checking a finished OUT against its manifest, and against its source where that is at hand."""

import os
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from robit.datasets.discovery.listing import MANIFEST_NAME, Listing
from robit.datasets.discovery.opening import open_dataset
from robit.datasets.model import Problem
from robit.errors import DataError, RobitError, UsageError
from robit.files import file_digest
from robit.jobs.dispatch import load_kernels
from robit.jobs.estimate import rough_seconds
from robit.jobs.options import Options
from robit.jobs.output.journal import journals_of, run_folders
from robit.jobs.output.manifest import INDEXES, ManifestHeader, Record
from robit.jobs.output.manifest_reading import (
    Location,
    locate_records,
    read_manifest_header,
    read_record,
)
from robit.jobs.output.ownership import earlier_runs
from robit.jobs.planning.plan import Plan, make_plan
from robit.jobs.planning.tasks import Task
from robit.jobs.rendering.lending import temporary_bank
from robit.jobs.run import AnyPath, ProgressCallback
from robit.jobs.verify.rebuilding import differences_from_source
from robit.policies.donors.bank import Bank
from robit.runtime.capacity import Capacity
from robit.runtime.executors import Work, local_executor
from robit.runtime.executors.protocol import WORKER_DIED
from robit.runtime.machine import worker_count
from robit.wording import counted

_SECONDS_PER_RECORD = 0.002  # for digests alone


@dataclass
class Verdict:
    files: int = 0
    source_checked: bool = False
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems


def verify_output(
    folder: AnyPath,
    source: AnyPath | None = None,
    *,
    workers: int | None = None,
    progress: ProgressCallback | None = None,
) -> Verdict:
    """`source` is where IN is now, if it has moved since the job ran."""
    out = Path(folder)
    if not (out / MANIFEST_NAME).is_file():
        raise UsageError(f"{out} has no {MANIFEST_NAME}, so robit did not write it")
    workers = worker_count(workers)
    verdict = Verdict()
    try:
        header = read_manifest_header(out / MANIFEST_NAME)
        if header.records is None or any(map(journals_of, run_folders(out))):
            reason = "the job is unfinished; run its command again, with every shard"
            return Verdict(problems=[Problem(MANIFEST_NAME, reason)])
        plan = _plan_again(out, header, source, workers, verdict)
        with temporary_bank(plan.lenders if plan else (), workers) as bank:
            _check_records(out, header, plan, bank, workers, verdict, progress)
    except DataError as error:
        verdict.problems.append(
            Problem(MANIFEST_NAME, str(error).partition(f"{MANIFEST_NAME}: ")[2])
        )
    verdict.problems.sort()
    return verdict


def _plan_again(
    out: Path, header: ManifestHeader, source: AnyPath | None, workers: int, verdict: Verdict
) -> Plan | None:
    options = Options.from_json(header.options, header.robit)
    try:
        if not os.path.exists(source or header.source):
            raise UsageError(f"{source or header.source} does not exist")
        dataset = open_dataset(source or header.source, **options.reading)
        plan = make_plan(dataset, options, earlier_runs(out, header), workers)
    except RobitError as error:
        if source:
            raise UsageError(str(error)) from None
        remedy = "" if os.path.exists(header.source) else ". Name the source with --source"
        verdict.notes.append(f"only digests were checked: {error}{remedy}")
        return None
    verdict.source_checked = True
    return plan


class _Entry(NamedTuple):
    source: str
    location: Location
    line: int
    task: Task | None


def _check_records(
    out: Path, header: ManifestHeader, plan: Plan | None, bank: Bank | None, workers: int,
    verdict: Verdict, progress: ProgressCallback | None,
) -> None:  # fmt: skip
    unclaimed = set(Listing(out).paths())
    tasks = {task.sample.key: task for task in plan.tasks} if plan else {}
    entries = [_Entry(*found, tasks.get(found[0])) for found in locate_records(out / MANIFEST_NAME)]
    work = Work(
        partial(_check_entry, os.path.join(out, ""), plan is not None, bank),
        entries,
        if_killed=_unchecked,
        warm_up=partial(load_kernels, plan.job) if plan else None,
    )
    seconds = rough_seconds(plan.tasks) / 2 if plan and plan.tasks else _SECONDS_PER_RECORD
    with closing(local_executor(workers, len(entries), seconds).run(work)) as outcomes:
        for done, (_, (paths, problems)) in enumerate(outcomes, 1):
            unclaimed.difference_update(paths)
            verdict.files += len(paths)
            verdict.problems += problems
            if progress:
                progress(done, len(entries))
    if len(entries) != header.records:
        reason = f"it holds {counted(len(entries), 'records')}, and should hold {header.records}"
        verdict.problems.append(Problem(MANIFEST_NAME, reason))
    unrecorded = tasks.keys() - {entry.source for entry in entries}
    verdict.problems += [Problem(path, "not in the manifest") for path in unclaimed]
    verdict.problems += [Problem(key, "in the source, but not in OUT") for key in unrecorded]


def _unchecked(entry: _Entry) -> tuple[list[str], list[Problem]]:
    paths = [file["path"] for file in read_record(entry.location, entry.line).files]
    return paths, [Problem(entry.source, f"could not be checked: {WORKER_DIED}")]


def _check_entry(
    prefix: str, has_source: bool, bank: Bank | None, entry: _Entry, capacity: Capacity
) -> tuple[list[str], list[Problem]]:
    record = read_record(entry.location, entry.line)
    problems = _changed_files(prefix, record)
    if has_source and not problems and record.source != INDEXES:
        problems = differences_from_source(prefix, record, entry.task, capacity, bank)
    return [file["path"] for file in record.files], problems


def _changed_files(prefix: str, record: Record) -> list[Problem]:
    if record.error:
        return [Problem(record.source or "OUT", f"failed when the job ran ({record.error})")]
    problems = []
    for file in record.files:
        path = prefix + file["path"]
        try:
            found = os.stat(path).st_size, file_digest(path), record.source
            if found != (file["size"], file["xxh128"], file.get("source")):
                problems.append(Problem(file["path"], "differs from the manifest"))
        except OSError as error:
            missing = isinstance(error, FileNotFoundError)
            problems.append(Problem(file["path"], "missing" if missing else str(error.strerror)))
    return problems
