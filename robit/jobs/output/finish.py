"""Ending a run: the last one writes the split lists, `data.yaml` and the manifest."""

import hashlib
from dataclasses import replace

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.datasets.discovery.splits import TRAIN
from robit.datasets.formats.base import Written
from robit.jobs.output.journal import all_records
from robit.jobs.output.manifest import INDEXES, ManifestHeader, Record
from robit.jobs.output.manifest_reading import read_manifest_header, read_record
from robit.jobs.output.resume import Survey, survey
from robit.jobs.output.staging import Stage
from robit.jobs.output.workspace import Workspace
from robit.jobs.planning.plan import Plan
from robit.jobs.planning.tasks import Task
from robit.jobs.rendering.labels import ENTRY


def finish(
    plan: Plan, workspace: Workspace, header: ManifestHeader, state: Survey, own: list[Task]
) -> Record | None:
    """The indexes' record, once the whole job is complete. `state` is up to date for `own`."""
    with workspace.ending() as alone:
        if not alone:
            return None
        if len(own) < len(plan.tasks):
            recorded = {record.source for record, _ in all_records(workspace.out)}
            if any(task.sample.key not in recorded for task in plan.tasks):
                return None
            state = survey(plan, workspace.out, plan.tasks, header.source)
            if not all(_is_settled(state, task.sample.key) for task in plan.tasks):
                return None

        header, index_plan = header._replace(records=len(plan.tasks) + 1), _index_plan(plan)
        if not _is_on_disk(workspace, header, state, index_plan):
            stage = Stage(str(workspace.staging), INDEXES)
            files = [stage.put_bytes(*item) for item in sorted(_index_files(plan, state).items())]
            state.receipts[INDEXES] = workspace.placer.commit(
                Record(INDEXES, index_plan), files, state.location(INDEXES)
            )
            sources = [*(task.sample.key for task in plan.tasks), INDEXES]
            workspace.write_manifest(header, (state.receipts[key].location for key in sources))
        workspace.forget_journals()
        return state.receipts[INDEXES].record


def _is_settled(state: Survey, source: str) -> bool:
    """Whether its shard has done all that it can for it."""
    receipt = state.receipts.get(source)
    return source in state.finished or bool(
        receipt and (receipt.record.error or receipt.record.edited)
    )


def _is_on_disk(
    workspace: Workspace, header: ManifestHeader, state: Survey, index_plan: str
) -> bool:
    manifest = workspace.out / MANIFEST_NAME
    stored = read_manifest_header(manifest)
    return (
        INDEXES in state.finished
        and state.receipts[INDEXES].record.plan == index_plan
        and (stored.source, stored.records) == (header.source, header.records)
        and {receipt.location.path for receipt in state.receipts.values()} == {str(manifest)}
    )


def _index_plan(plan: Plan) -> str:
    digest = hashlib.sha256(ascii((plan.lists, plan.job.classes, plan.dataset.settings)).encode())
    digest.update(ascii([(task.split, task.place.lists) for task in plan.tasks]).encode())
    if plan.job.target.covers_split:
        digest.update(ascii(plan.dataset.declared_classes).encode())
    return digest.hexdigest()[:16]


def _index_files(plan: Plan, state: Survey) -> dict[str, bytes]:
    written, target = [], plan.job.target
    for task in plan.tasks if plan.lists or target.indexes_images(plan.dataset) else ():
        receipt, place = state.receipts[task.sample.key], task.place
        training_lists = tuple(path for path in place.lists if plan.lists[path] == TRAIN)
        lines = read_record(receipt.location).files if target.covers_split else []
        entries = {line["path"]: line.get(ENTRY) for line in lines}
        for path, copy in receipt.images:
            lists = training_lists if copy else place.lists
            written.append(Written(path, task.split, lists, place.label_folder, entries.get(path)))
    # A conversion's lists take the target's style, not the source's.
    source = replace(plan.dataset, lists={}) if plan.job.options.to else plan.dataset
    classes = plan.job.classes or plan.job.options.classes
    return target.index_files(written, plan.lists, classes, source)
