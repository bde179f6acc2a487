"""`robit saliency-preview`: a picture for an image, a page for a dataset."""

import io
import os
import re
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from robit.datasets.discovery.opening import open_dataset
from robit.datasets.discovery.recognising import LABEL_SUFFIXES
from robit.datasets.discovery.splits import TRAIN
from robit.datasets.images import IMAGE_SUFFIXES
from robit.datasets.images.writing import write_image
from robit.datasets.model import Dataset
from robit.datasets.remembering import remembering_labels
from robit.errors import DataError, UsageError, require_whole
from robit.files import write_atomically
from robit.jobs.options import Options
from robit.jobs.planning.tasks import Task
from robit.jobs.rendering.lending import temporary_bank
from robit.jobs.rendering.render import failure
from robit.policies.donors.bank import Bank
from robit.policies.warming import load_policy_kernels
from robit.reports.preview.figure import draw_figure
from robit.reports.preview.page import Entry, render_page
from robit.reports.preview.planning import dataset_of_one, plan_preview
from robit.reports.preview.study import study_task
from robit.runtime.capacity import Capacity
from robit.runtime.executors import Work, local_executor
from robit.seeds import derive_seed
from robit.wording import counted

_MAX_COUNT = 200
_SECONDS_PER_IMAGE = 0.05
_LABEL_FOLDER = re.compile(r"label|ann", re.IGNORECASE)


@remembering_labels()
def write_preview(
    source: Path,
    out: Path | None = None,
    *,
    count: int = 8,
    seed: int = 0,
    tile: int | None = None,
    format: str | None = None,
    labels: str | None = None,
    class_property: str | None = None,
    progress: Callable[[int, int], None] | None = None,
    **chain_settings: Any,
) -> tuple[Path, list[str]]:
    """The file that was written, and a line for each image that could not be read."""
    options = Options(seed=seed, tile=tile, val_fraction=0, **chain_settings)
    require_whole("count", count, 1, _MAX_COUNT)
    failures: list[str] = []
    reading: dict[str, Any] = {"format": format, "labels": labels, "class_property": class_property}
    if source.is_file() and source.suffix.lower() in IMAGE_SUFFIXES:
        dataset = _dataset_around(source, reading)
        samples = dataset.samples if dataset else ()
        out = _output_path(source, out, ".png", [source, *(sample.image for sample in samples)])
        shown = [sample for sample in samples if sample.image == Path(os.path.abspath(source))]
        if not (dataset and shown):
            dataset = dataset_of_one(source)
        (task,), lenders = plan_preview(dataset, shown or dataset.samples, options)
        with temporary_bank(lenders, None) as bank:
            figure = draw_figure(study_task(task, bank), options.policy)
        write_image(file := io.BytesIO(), ".png", figure)
        data = file.getvalue()
    else:
        out = _output_path(source, out, ".html", [])
        dataset = open_dataset(source, **reading)
        data = _page(dataset, count, options, failures, progress)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, data)
    return out, failures


def _output_path(source: Path, out: Path | None, suffix: str, images: list[Path]) -> Path:
    if out is None or out.is_dir() or not out.suffix:
        out = (out or Path()) / f"{Path(os.path.abspath(source)).stem}-preview{suffix}"
    elif out.suffix.lower() != suffix:
        raise UsageError(f"the preview of {source} is a {suffix} file, so it cannot be {out}")
    elif out.exists() and any(map(out.samefile, images)):
        raise UsageError(f"{out} is one of the dataset's own images; choose another file")
    return out


def _dataset_around(image: Path, reading: dict[str, Any]) -> Dataset | None:
    """Only a folder that shows signs of labels is searched: any other may be a whole disk."""
    folders = Path(os.path.abspath(image)).parents
    if any(
        p.suffix.lower() in LABEL_SUFFIXES and p.stem.startswith(image.stem)
        for p in folders[0].iterdir()
    ):
        return open_dataset(folders[0], **reading)
    for inner, folder in pairwise(folders[:5]):
        if "image" in inner.name.lower() and any(map(_LABEL_FOLDER.match, os.listdir(folder))):
            return open_dataset(folder, **reading)
    return None


def _entry(bank: Bank | None, task: Task, capacity: Capacity) -> Entry | str:
    try:
        with capacity.admit(task.peak_bytes(task.open_image())):
            study = study_task(task, bank)
    except DataError as error:
        return str(failure(task, str(error)).record.error)
    return Entry.of(study, draw_figure(study, task.job.options.policy))


def _page(
    dataset: Dataset, count: int, options: Options, failures: list[str],
    progress: Callable[[int, int], None] | None,
) -> bytes:  # fmt: skip
    pool = [sample for sample in dataset.samples if sample.split == TRAIN] or dataset.samples
    if not pool:
        raise UsageError(f"{dataset.root} holds no images")
    chosen = sorted(pool, key=lambda s: derive_seed(options.seed, "preview", s.key))[:count]
    tasks, lenders = plan_preview(dataset, sorted(chosen, key=lambda s: s.key), options)
    outcomes: dict[int, Entry | str] = {}
    with temporary_bank(lenders, None) as bank:
        work = Work(
            partial(_entry, bank), tasks, warm_up=partial(load_policy_kernels, options.chain)
        )
        with closing(local_executor(None, len(tasks), _SECONDS_PER_IMAGE).run(work)) as finished:
            for number, outcome in finished:
                outcomes[number] = outcome
                if progress:
                    progress(len(outcomes), len(tasks))
    in_order = [outcomes[number] for number in sorted(outcomes)]
    failures += [outcome for outcome in in_order if isinstance(outcome, str)]
    entries = [outcome for outcome in in_order if isinstance(outcome, Entry)]
    settings = [f"Policy {options.policy}", *([f"tile {options.tile}"] if options.tile else [])]
    if options.chain.edits_bitplanes:
        settings += [f"{options.planes} planes", f"probability {options.probability}"]
    subtitle = (
        f"{len(tasks)} of {counted(len(dataset.samples), 'images')} ({dataset.format}). "
        f"{', '.join(settings)}, seed {options.seed}."
    )
    return render_page(f"ROBIT preview of {dataset.root.name}", subtitle, entries, failures)
