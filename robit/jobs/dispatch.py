"""Handing tasks to an executor, and getting their files into OUT."""

import io
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import partial

import numpy as np

from robit.datasets.images.writing import write_image
from robit.errors import DataError
from robit.jobs.estimate import rough_seconds
from robit.jobs.output.journal import journals_of
from robit.jobs.output.manifest_reading import Location, read_records
from robit.jobs.output.placing import Receipt
from robit.jobs.output.resume import Survey
from robit.jobs.output.workspace import Desk, Workspace
from robit.jobs.planning.tasks import Job, Task
from robit.jobs.planning.training_set import Lender
from robit.jobs.rendering.lending import cut_bank
from robit.jobs.rendering.render import Result, failure, run_task
from robit.policies.donors.bank import Bank
from robit.policies.warming import load_policy_kernels
from robit.runtime.capacity import Capacity
from robit.runtime.executors import Work, local_executor
from robit.runtime.executors.dask import Dask
from robit.runtime.executors.protocol import WORKER_DIED


def dispatch(
    tasks: Sequence[Task],
    workspace: Workspace,
    state: Survey,
    workers: int,
    cluster: Dask | None,
    lenders: Sequence[Lender],
) -> Generator[Receipt, None, None]:
    """Workers place their own files, so that the coordinator does next to nothing for each.

    A thread or a Dask worker could outlive the run and its lock, so those only stage theirs.
    """
    if not tasks:
        return
    seconds = rough_seconds(tasks)
    executor = cluster or local_executor(workers, len(tasks), seconds)
    if cluster:
        cluster.seconds_each = seconds
        cluster.shared_folders = [str(workspace.staging), str(tasks[0].sample.source.root)]
    bank = (
        cut_bank(lenders, workspace.staging, workers)
        if lenders and any(t.rate for t in tasks)
        else None
    )
    function = partial(_stage, str(workspace.staging), bank)
    work: Work[Task, Result | Receipt] = Work(
        _StageAndPlace(workspace, state, bank) if executor.stops_workers else function,
        tasks,
        if_killed=partial(failure, reason=WORKER_DIED),
        warm_up=partial(load_kernels, tasks[0].job),
    )
    with closing(executor.run(work)) as outcomes:
        for _, outcome in outcomes:
            if isinstance(outcome, Result):
                source = outcome.record.source
                begun = _noted_by_a_worker(workspace, source) if executor.stops_workers else None
                outcome = workspace.placer.commit(*outcome, begun or state.location(source))
            state.receipts[outcome.record.source] = outcome
            yield outcome


def load_kernels(job: Job) -> None:
    """numba takes a third of a second to load its first kernel, and little for any other."""
    chip = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    if job.options.rate:
        load_policy_kernels(job.options.chain)
    with suppress(DataError):
        write_image(io.BytesIO(), job.images.suffix, chip)


def _stage(staging: str, bank: Bank | None, task: Task, capacity: Capacity) -> Result:
    return run_task(task, staging, capacity, bank)


class _StageAndPlace:
    """Each worker process gets a copy of this, and so a desk of its own."""

    def __init__(self, workspace: Workspace, state: Survey, bank: Bank | None) -> None:
        self._out, self._run, self._bank = str(workspace.out), str(workspace.run), bank
        redone = state.receipts.keys() - state.finished
        self._earlier = {source: state.receipts[source].location for source in redone}
        self._desk: Desk | None = None

    def __call__(self, task: Task, capacity: Capacity) -> Receipt:
        desk = self._desk = self._desk or Desk.open(self._out, self._run)
        result = run_task(task, desk.staging, capacity, self._bank)
        return desk.placer.commit(*result, self._earlier.get(task.sample.key))


def _noted_by_a_worker(workspace: Workspace, source: str) -> Location | None:
    """A worker may have been killed while it placed files, which must stay on record."""
    for path in journals_of(workspace.run):
        for record, location in read_records(path, is_journal=True):
            if record.source == source:
                return location
    return None
