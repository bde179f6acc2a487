"""Reading a model's predictions, in whichever format it wrote them."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from robit.datasets.model import Sample
from robit.errors import UsageError
from robit.jobs.written import path_prefix
from robit.predictions.ids import ids_among
from robit.predictions.model import Detections, Predictions
from robit.predictions.task1 import PREFIX, read_task1, task1_files
from robit.predictions.yolo_text import read_yolo_text
from robit.runtime.capacity import Capacity
from robit.runtime.executors import Work, local_executor

ONE_SPLIT = "give the folder of one split's images"
_SECONDS_EACH = 5e-4


def read_predictions(
    path: Path, samples: Sequence[Sample], classes: Sequence[str] = (), workers: int | None = None
) -> Predictions:
    """Task 1 files, a JSON list, Ultralytics' text files, or the samples' own labels.

    `path` is a file or a folder, and `samples` are the images that were predicted on. `classes`
    names the model's class indices, where the samples' dataset does not.
    """
    if not path.exists():
        raise UsageError(f"{path} does not exist")
    given = classes.split(",") if isinstance(classes, str) else classes
    classes = tuple(name.strip() for name in given if name.strip()) or samples[0].source.classes
    if task1 := task1_files(path) if path.is_dir() else [path] * path.name.startswith(PREFIX):
        return read_task1(task1)
    if own := _labelled_by(path, samples):
        found = local_executor(workers, len(own), _SECONDS_EACH).map(Work(_own_labels, own))
        return Predictions.of(zip(map(_full_id, own), found, strict=True), classes)
    if results := _results_file(path):
        from robit.predictions.results_json import read_results

        return read_results(results, samples, classes)
    return _read_texts(path, samples, classes, workers)


def _full_id(sample: Sample) -> str:
    return sample.key.rpartition(".")[0]


def _labelled_by(path: Path, samples: Sequence[Sample]) -> list[Sample]:
    """The samples whose own labels are at `path`."""
    root, path = samples[0].source.root.resolve(), path.resolve()
    if not path.is_relative_to(root):
        return []
    inside = path_prefix(path, root)
    return [
        sample
        for sample in samples
        for label in ([sample.entry.path] if sample.entry else sample.labels[:1])
        if f"{label}/".startswith(inside)
    ]


def _own_labels(sample: Sample, _: Capacity) -> Detections:
    objects = sample.read_annotations()
    return Detections(objects.corners, np.ones(len(objects)), np.array(objects.names, str))


def _results_file(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() == ".json" else None
    if (path / "predictions.json").exists():  # an Ultralytics run
        return path / "predictions.json"
    files = sorted(path.glob("*.json"))
    return files[0] if len(files) == 1 and not any(path.rglob("*.txt")) else None


def _read_texts(
    path: Path, samples: Sequence[Sample], classes: Sequence[str], workers: int | None
) -> Predictions:
    folder = path / "labels" if (path / "labels").is_dir() else path
    paths = sorted(folder.rglob("*.txt")) if path.is_dir() else [path] * (path.suffix == ".txt")
    files: dict[str, Path] = {}
    for file in paths:
        if file.name == "classes.txt" or file.name.startswith("."):
            continue
        if files.setdefault(file.stem, file) != file:
            raise UsageError(f"{files[file.stem]} and {file} are for one image; give one folder")
    if not files:
        raise UsageError(
            f"{path} holds no predictions: expected {PREFIX}<class>.txt files, a JSON list, "
            "or a .txt file for each image, which Ultralytics writes only with save_txt, "
            "and only where it finds something"
        )
    ids = ids_among([sample.image for sample in samples], files, ONE_SPLIT)
    items = [(files.pop(i), sample) for i, sample in zip(ids, samples, strict=True) if i in files]
    if items and not classes:
        raise UsageError(
            f"{path} gives classes by index, and {samples[0].source.root} does not name them; "
            "give the model's own, in order, with --model-classes"
        )
    work = Work(partial(read_yolo_text, classes=classes), items)
    found = local_executor(workers, len(items), _SECONDS_EACH).map(work)
    read = Predictions.of(zip((file.stem for file, _ in items), found, strict=True), classes)
    return read._replace(ids=[*read.ids, *files])  # for the caller to say what became of those
