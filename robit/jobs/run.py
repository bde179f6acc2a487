"""A whole job, as `robit augment` and `robit convert` run it."""

import os
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from robit.datasets.discovery.opening import open_dataset
from robit.datasets.remembering import remembering_labels
from robit.errors import OutputError, UsageError
from robit.jobs.dispatch import dispatch
from robit.jobs.estimate import estimate, may_not_fit
from robit.jobs.next_step import trainer_command
from robit.jobs.options import Options, Shard
from robit.jobs.output.finish import finish
from robit.jobs.output.manifest import VERSION as MANIFEST_VERSION
from robit.jobs.output.manifest import ManifestHeader
from robit.jobs.output.ownership import (
    dataset_indexes,
    earlier_runs,
    refuse_lost_indexes,
    refuse_other_algorithms,
    refuse_other_options,
    stored_header,
)
from robit.jobs.output.resume import Survey, survey
from robit.jobs.output.workspace import Workspace
from robit.jobs.planning.plan import Plan, make_plan
from robit.jobs.planning.tasks import Task
from robit.jobs.summary import Summary
from robit.runtime.executors.dask import Dask
from robit.runtime.machine import usable_cpus, worker_count
from robit.version import VERSION

AnyPath = str | os.PathLike[str]
ProgressCallback = Callable[[int, int], None]  # images done, and in all


@remembering_labels()
def run_job(
    source: AnyPath,
    destination: AnyPath,
    *,
    workers: int | None = None,
    shard: str | tuple[int, int] | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    progress: ProgressCallback | None = None,
    **settings: Any,
) -> Summary:
    """`settings` are the fields of Options."""
    started = time.monotonic()
    options, part = Options(**settings), Shard.parse(shard)
    workers = worker_count(workers)
    dataset = open_dataset(source, **options.reading)
    out = Path(os.path.abspath(destination))
    if options.add and out.resolve().is_relative_to(Path(options.add).resolve()):
        raise UsageError(f"OUT ({out}) lies in --add {options.add}; choose a separate folder")
    if stored := stored_header(dataset, out):
        refuse_other_options(out, stored, options.to_json())
        refuse_lost_indexes(out, stored, dataset)
    plan = make_plan(dataset, options, stored and earlier_runs(out, stored), workers)
    header = ManifestHeader(
        robit=VERSION,
        begun=stored.begun if stored else MANIFEST_VERSION,
        options=options.to_json(),
        algorithms=plan.job.algorithms,
        source=os.path.abspath(source),
        records=None,
        decisions={**plan.decisions, "indexes": dataset_indexes(dataset)},
    )
    refuse_other_algorithms(out, stored or header, header.algorithms)
    summary = Summary(plan.job.target.name, skipped=list(plan.skipped), notes=list(plan.notes))
    run = _Run(plan, plan.tasks[part.number - 1 :: part.total], out, header, workers, summary)

    if dry_run:
        run.rehearse((stored or header).source)
    else:
        with ExitStack() as cleanup:
            cluster = cleanup.enter_context(closing(Dask(scheduler))) if scheduler else None
            run.write(part, cluster, progress)
    if summary.complete:
        summary.train_command = trainer_command(plan, os.fspath(destination))
    summary.failed = sorted(set(summary.failed))  # both areas of a scene fail for one cause
    summary.skipped.sort()
    summary.seconds = time.monotonic() - started
    return summary


class _Run(NamedTuple):
    plan: Plan
    own: list[Task]  # this shard's
    out: Path
    header: ManifestHeader
    workers: int
    summary: Summary

    def rehearse(self, made_from: str) -> None:
        pending = self._pending(survey(self.plan, self.out, self.own, made_from, running=False))
        summary, cores = self.summary, min(self.workers, usable_cpus())
        summary.estimate = estimate(pending, self.out, cores, summary.failed)
        summary.images += len(pending) - len(summary.failed)

    def write(self, shard: Shard, cluster: Dask | None, progress: ProgressCallback | None) -> None:
        out = self.out
        if is_new := not out.exists() or not any(out.iterdir()):
            self._require_room(self.own)
        try:
            workspace = Workspace(out, self.header, shard)
        except OSError as error:
            raise UsageError(f"cannot write to {out}: {error.strerror}") from None
        try:
            state = survey(self.plan, out, self.own, workspace.stored.source)
            pending = self._pending(state)
            if not is_new:
                self._require_room([t for t in pending if t.sample.key not in state.receipts])
            workspace.note_header(self.header)
            with closing(
                dispatch(pending, workspace, state, self.workers, cluster, self.plan.lenders)
            ) as receipts:
                for done, receipt in enumerate(receipts, self.summary.already_done + 1):
                    self.summary.add(receipt.record)
                    if progress:
                        progress(done, len(self.own))
            if indexes := finish(self.plan, workspace, self.header, state, self.own):
                self.summary.add(indexes)
                self.summary.complete = True
        except KeyboardInterrupt:
            workspace.release(hurry=True)
            raise
        except OSError as error:
            workspace.abandon()
            raise OutputError(
                f"cannot write to {out}: {error.strerror or error}. "
                "Fix that, then run the same command to go on"
            ) from None
        except BaseException:
            workspace.abandon()
            raise

    def _pending(self, state: Survey) -> list[Task]:
        pending = []
        for task in self.own:
            if task.sample.key in state.finished:
                self.summary.add(state.receipts[task.sample.key].record)
            else:
                pending.append(task)
        self.summary.already_done = len(self.own) - len(pending)
        if pending and (refusal := self.plan.job.images.refusal):
            raise UsageError(refusal)
        return pending

    def _require_room(self, tasks: list[Task]) -> None:
        if may_not_fit(tasks, self.out):
            estimate(tasks, self.out, self.workers, []).refuse_if_hopeless(self.out)
