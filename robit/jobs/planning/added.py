"""`--add`: a second dataset, such as a model-labelled one, that joins the training split."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robit.datasets.discovery.opening import open_dataset
from robit.datasets.discovery.splits import TEST, TRAIN, VAL
from robit.datasets.model import Dataset, Problem, Sample
from robit.datasets.names import ADDED_PREFIX
from robit.datasets.scenes.overlaps import overlapping_samples
from robit.errors import DataError, UsageError
from robit.geometry.balance import whole_shares
from robit.jobs.planning.classes import names_in
from robit.jobs.planning.earlier import Earlier
from robit.jobs.planning.tasks import Task
from robit.seeds import derive_seed
from robit.wording import counted

REPEATS_SCORED = "it repeats a scene that is or may be held out; left out"
_MEASURED_IMAGES = 200  # of each dataset, for its mean area


@dataclass
class Added:
    tasks: list[Task] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)


def plan_added(
    dataset: Dataset, own: Sequence[Task], earlier: Earlier | None, workers: int | None
) -> Added:
    """Tasks that make about as much of the added images as `own` make of IN's training split."""
    training = [task for task in own if task.split == TRAIN]
    if not training:
        raise UsageError("--add joins the training split, and IN has none")
    job, result = training[0].job, Added()
    samples = _open(dataset, str(job.options.add), job.options.classes, result.skipped)
    if job.classes and not job.options.classes:
        _refuse_other_classes(samples, job.classes)
    # With no validation split yet, a trainer or a later job may hold out any scene.
    has_val = any(task.split == VAL for task in own)
    scored = [task.sample for task in own if task.split in (VAL, TEST) or not has_val]
    # Two folders may both number their images from 1, so only scored scenes count by name.
    scenes = {task.sample.scene for task in own if task.split in (VAL, TEST)}
    repeats = _repeats(samples, scored, scenes, earlier, workers, result.decisions)
    result.skipped += [Problem(key, REPEATS_SCORED) for key in sorted(repeats)]
    samples = [sample for sample in samples if sample.key not in repeats]
    if not samples:
        raise UsageError(f"every image of {job.options.add} repeats a scene of IN")

    made = sum(task.rate + task.keeps_original for task in training)
    ratio = _mean_area([task.sample for task in training]) / _mean_area(samples)
    keeps = job.options.originals
    # More of an added image than of a labelled one would teach its mistakes by heart.
    each = min(made * ratio / len(samples), job.options.rate + keeps)
    samples.sort(key=lambda sample: derive_seed(job.options.seed, "added", sample.name))
    recorded = earlier.sources() if earlier else set()
    home = next((task for task in training if task.sample.labels), training[0]).place
    names = Counter(sample.name for sample in samples)
    for sample, count in zip(samples, whole_shares(np.full(len(samples), each)), strict=True):
        if count := count or int(sample.key in recorded):  # what OUT holds of an image stays
            folder = f"{sample.folder.replace('/', '-')}-" if names[sample.name] > 1 else ""
            place = home._replace(stem=ADDED_PREFIX + folder + sample.name)
            result.tasks.append(
                Task(job, sample, TRAIN, place, count - keeps, keeps, is_added=True)
            )
    result.tasks.sort(key=lambda task: task.sample.key)
    share = each * len(samples) / (each * len(samples) + made * ratio)
    note = (
        f"{counted(len(result.tasks), 'added images are')} about {share:.0%} of the training data"
    )
    if unused := len(samples) - len(result.tasks):
        note += f"; a higher --rate would make room for the other {unused:,}"
    result.notes.append(note)
    return result


def _open(
    dataset: Dataset, path: str, classes: Sequence[str], skipped: list[Problem]
) -> list[Sample]:
    """Its labelled samples. Their keys start with its folder's name, so none is one of IN's."""
    added = open_dataset(path, classes=classes)
    real_in, real_added = dataset.root.resolve(), added.root.resolve()
    if real_in.is_relative_to(real_added) or real_added.is_relative_to(real_in):
        raise UsageError(f"--add {path} overlaps IN ({dataset.root}); keep it in a folder apart")
    taken = {sample.key.partition("/")[0] for sample in dataset.samples}
    folders = [added.root, *added.root.parents]
    root = next((folder.parent for folder in folders if folder.name not in taken), folders[-1])
    source, prefix = added.source._replace(root=root), f"{added.root.relative_to(root).as_posix()}/"
    samples = []
    for sample in added.samples:
        key, labels = prefix + sample.key, tuple(prefix + label for label in sample.labels)
        if not sample.labelled:
            skipped.append(Problem(key, "no label file; left out"))
        elif sample.split in (VAL, TEST) and added.has_splits:
            skipped.append(Problem(key, f"in the added dataset's {sample.split} split; left out"))
        else:
            entry = sample.entry and sample.entry._replace(path=prefix + sample.entry.path)
            samples.append(replace(sample, source=source, key=key, labels=labels, entry=entry))
    if not samples:
        raise UsageError(
            f"--add {path} holds no labelled training image; detector.predict --to labels images"
        )
    return samples


def _refuse_other_classes(samples: Sequence[Sample], classes: Sequence[str]) -> None:
    if others := {name for sample in samples for name in names_in(sample) or ()} - set(classes):
        raise UsageError(
            f"--add has the class {min(others)}, which IN lacks; name those to keep with --classes"
        )


def _repeats(
    samples: Sequence[Sample], scored: Sequence[Sample], scenes: set[str],
    earlier: Earlier | None, workers: int | None, decisions: dict[str, Any],
) -> set[str]:  # fmt: skip
    """The keys of those named as `scenes`, or on scored ground. Pixels are read once for an OUT."""
    keys = {sample.key for sample in scored}
    named = {sample.key for sample in samples if sample.scene in scenes}
    everything = [*(sample for sample in samples if sample.key not in named), *scored]
    among = f"{derive_seed(*(f'{s.key} {_file_size(s)}' for s in everything)):016x}"
    match earlier.decisions.get("added") if earlier else None:
        case {"among": digest, "repeats": [*stored]} if digest == among:
            found = set(map(str, stored))
        case _:
            overlaps = overlapping_samples(everything, workers) if scored else []
            pairs = [{one.key, other.key} for one, other in overlaps]
            found = {key for pair in pairs if pair & keys for key in pair - keys}
    decisions["added"] = {"among": among, "repeats": sorted(found)}
    return named | found


def _file_size(sample: Sample) -> int:
    with suppress(OSError):  # reported when the sample's turn comes
        return os.stat(sample.image).st_size
    return 0


def _mean_area(samples: Sequence[Sample]) -> float:
    areas = []
    for sample in samples[:: math.ceil(len(samples) / _MEASURED_IMAGES)]:
        with suppress(DataError):
            areas.append(math.prod(sample.size()))
    return float(np.mean(areas or 1))
