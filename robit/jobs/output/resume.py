"""What OUT holds already: which tasks are finished, and whether anything there is not ours."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from robit.datasets.discovery.listing import Listing, join
from robit.datasets.formats.yolo_config import CONFIG_NAME
from robit.datasets.images.georeference import is_side_file
from robit.datasets.model import Problem
from robit.datasets.names import parse_name, tile_scene_id
from robit.errors import UsageError
from robit.files import file_digest
from robit.jobs.output.journal import all_records, run_folders
from robit.jobs.output.manifest import INDEXES, Input, Record
from robit.jobs.output.manifest_reading import Location
from robit.jobs.output.placing import Receipt, images_of
from robit.jobs.planning.added import REPEATS_SCORED
from robit.jobs.planning.plan import Plan
from robit.jobs.planning.tasks import Signature, Task
from robit.jobs.rendering.labels import ENTRY
from robit.wording import counted


@dataclass
class Survey:
    receipts: dict[str, Receipt] = field(default_factory=dict)  # from each source's latest record
    finished: set[str] = field(default_factory=set)

    def location(self, source: str) -> Location | None:
        return self.receipts[source].location if source in self.receipts else None


def survey(
    plan: Plan, out: Path, tasks: list[Task], made_from: str, *, running: bool = True
) -> Survey:
    """Judge the records of `tasks`. `made_from` is where IN was when OUT was last written.

    Refuses an OUT that is another dataset's, or holds files that this job would not write.
    """
    has_other_runs = len(run_folders(out)) > running
    # Listed before the journals are read, since other shards note a file before they place it.
    unclaimed = set(Listing(out).paths() if out.exists() else ())
    own = {task.sample.key: task for task in tasks}
    planned = {task.sample.key: task for task in plan.tasks}
    result, root, prefix = Survey(), os.path.join(plan.dataset.root, ""), os.path.join(out, "")
    has_moved = not (os.path.exists(made_from) and os.path.samefile(made_from, root))
    written_at = cache(lambda path: os.stat(path).st_mtime_ns)
    orphans: dict[str, tuple[str, list[str]]] = {}
    unchanged: dict[str, list[bool]] = {}
    for record, location in all_records(out):
        source, paths = record.source, [file["path"] for file in record.files]
        home = os.path.join(planned[source].sample.source.root, "") if source in planned else root
        if record.inputs and (has_moved or source in own):
            unchanged[source] = [is_unchanged(item, home) for item in record.inputs]
            if (entry := Signature.parse(record.plan).entry) and source in planned:
                unchanged[source].append(entry == planned[source].entry_digest)
        result.finished.discard(source)
        orphans.pop(source, None)
        if source != INDEXES and (lost := _lost_input(record, planned.get(source), home)):
            orphans[source] = lost, paths
            result.receipts.pop(source, None)
            continue
        unclaimed.difference_update(paths)
        task = own.get(source)
        is_current = task and record.plan == task.signature() and all(unchanged.get(source, ()))
        if (is_current or source == INDEXES) and _is_intact(
            record, prefix, written_at(location.path)
        ):
            result.finished.add(source)
        images, record.files, record.inputs = images_of(record.files), [], []
        result.receipts[source] = Receipt(record, location, images)

    added = [
        unchanged.pop(t.sample.key) for t in plan.tasks if t.is_added and t.sample.key in unchanged
    ]
    _refuse_other_dataset(out, made_from, list(unchanged.values()), has_moved)
    _refuse_other_dataset(out, str(plan.job.options.add), added, has_moved=False)
    for source, (lost, paths) in orphans.items():
        if left := sorted(unclaimed.intersection(paths)):
            cause = f"{lost}; restore it,"
            if Problem(source, REPEATS_SCORED) in plan.skipped:
                cause = "it now repeats a scene that is or may be held out;"
            raise UsageError(
                f"{out} holds {counted(len(left), 'files')} made from {source}, such as {left[0]}, "
                f"but {cause} delete them from OUT, or choose another OUT"
            )
    # A lost machine, or one that shares OUT over a network, may not have flushed its journal.
    if unclaimed and has_other_runs:
        unclaimed -= _named_like_outputs(plan, unclaimed)
    if unclaimed:
        raise UsageError(
            f"OUT ({out}) holds {counted(len(unclaimed), 'other files')}, "
            f"such as {min(unclaimed)}; move {'it' if len(unclaimed) == 1 else 'them'} away, "
            "or choose another OUT"
        )
    return result


def _lost_input(record: Record, task: Task | None, root: str) -> str | None:
    """Why a record's files cannot be made again. A label that only moved is not lost."""
    if task is None or len(task.sample.labels) < len(record.inputs) - 1:
        for item in record.inputs:
            if not os.path.exists(root + item.path):
                return f"{item.path} is no longer in IN"
    if task is None:
        return f"{record.source} is no longer in IN, or has lost its label"
    if len(record.inputs) > 1 and not task.sample.labels:
        return f"{record.inputs[1].path} is no longer read as its label"
    if not task.sample.labelled and any(
        ENTRY in file or not ("copy" in file or is_side_file(file["path"])) for file in record.files
    ):
        return f"no label file in IN lists {record.source} any more"
    if Signature.parse(record.plan).world_file and not task.world_digest:
        return "its world file is no longer in IN, or the tiff extra that reads it has gone"
    return None


def _refuse_other_dataset(
    out: Path, made_from: str, unchanged: list[list[bool]], has_moved: bool
) -> None:
    """Names prove nothing, since many datasets number their images alike.

    `unchanged` has a list for each source: its image, and then its labels.
    """
    count = len(unchanged)
    if has_moved:
        is_other = sum(map(all, unchanged)) < (count if os.path.exists(made_from) else count / 2)
    else:  # any two datasets may have a few equal labels: empty ones
        has_same_image = any(same[0] for same in unchanged)
        is_other = count > 1 and not has_same_image and sum(map(any, unchanged)) < count / 2
    if is_other:
        now = "" if has_moved else ", and every image there has changed since"
        raise UsageError(
            f"{out} belongs to another dataset: it was made from {made_from}{now}; "
            "choose another OUT"
        )


def _named_like_outputs(plan: Plan, paths: set[str]) -> set[str]:
    scenes = {
        join(folder, name)
        for place in (task.place for task in plan.tasks)
        for folder in (place.image_folder, place.label_folder)
        for name in (parse_name(place.stem).scene, tile_scene_id(place.stem))
    }
    return {
        path
        for path in paths
        if path in plan.lists
        or path == CONFIG_NAME
        or any(path[: end.start()] in scenes for end in re.finditer(r"[._]|-aug", path))
    }


def _is_intact(record: Record, prefix: str, recorded_at: int) -> bool:
    """Only a file that was touched after its record was written needs its digest checked."""
    if record.error or record.edited:
        return False
    try:
        for file in record.files:
            status = os.stat(prefix + file["path"])
            if status.st_size != file["size"] or (
                status.st_mtime_ns >= recorded_at
                and file_digest(prefix + file["path"]) != file["xxh128"]
            ):
                return False
    except OSError:
        return False
    return True


def is_unchanged(item: Input, root: str) -> bool:
    try:
        status = os.stat(root + item.path)
        if status.st_size != item.size:
            return False
        return status.st_mtime_ns == item.mtime_ns or file_digest(root + item.path) == item.xxh128
    except OSError:
        return False
