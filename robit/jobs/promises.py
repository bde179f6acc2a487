"""The method's own promises, checked by rebuilding each image from its source."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from robit.arrays import Image, channel_count
from robit.datasets.images import read_header, read_image, read_raster
from robit.datasets.listing import join, stem_of
from robit.datasets.model import Problem
from robit.errors import DataError
from robit.geometry.tiling import Window
from robit.jobs.labels import Labels
from robit.jobs.manifest import Record
from robit.jobs.pieces import scaled
from robit.jobs.resume import is_unchanged
from robit.jobs.tasks import Task
from robit.machine import Machine
from robit.policies.edits import RegionEdit, edit_from_json
from robit.policies.picture import Picture

_ROWS_AT_ONCE = 256


def broken_promises(
    out: Path, record: Record, task: Task | None, machine: Machine
) -> list[Problem]:
    if task is None:
        return [Problem(record.source, "has files in OUT, but is no longer in the source")]
    if not all(is_unchanged(item, f"{task.sample.source.root}{os.sep}") for item in record.inputs):
        return [Problem(record.source, "changed since the job ran; run its command again")]
    if not task.rate and (copies := [file for file in record.files if file.get("copy")]):
        reason = f"a copy of a {task.split} image, which should have none"
        return [Problem(file["path"], reason) for file in copies]
    try:
        header = read_header(task.sample.image)
        with machine.admit(2 * task.peak_bytes(header)):
            scene = Picture.of(read_raster(task.sample.image, header).pixels, alpha=header.alpha)
            return list(_check_images(out, record, task, scene))
    except DataError as error:
        return [Problem(record.source, str(error))]


def _check_images(out: Path, record: Record, task: Task, scene: Picture) -> Iterator[Problem]:
    source_digests = {item.sha256 for item in record.inputs}
    at_scale = {1.0: scene}
    for file, labels in _images_with_labels(record):
        is_source = not file["copy"] and file["sha256"] in source_digests
        if not is_source:
            rebuilt = rebuild(at_scale, file, task.job.options.planes)
            if not _equal(rebuilt, read_image(out / file["path"])):
                yield Problem(file["path"], "is not its source with just the stated edits")
            del rebuilt
        if not _labels_are_kept(out, task, scene, file, labels):
            yield Problem(file["path"], "its labels are not its source's")


def _images_with_labels(record: Record) -> list[tuple[dict[str, Any], list[str]]]:
    """An image's label files follow it in the manifest."""
    images: list[tuple[dict[str, Any], list[str]]] = []
    for file in record.files:
        if "copy" in file:
            images.append((file, []))
        elif images:
            images[-1][1].append(file["path"])
    return images


def rebuild(at_scale: dict[float, Picture], file: dict[str, Any], planes: int) -> Image:
    """The pixels that a manifest line describes. `at_scale` starts as {1.0: the source}."""
    from robit.pixels.bitplanes import plane_masks  # numba loads only when needed

    picture = at_scale[1.0]
    if "window" in file:
        scale, window = _tile_of(file)
        if scale not in at_scale:
            at_scale.clear()
            at_scale.update({1.0: picture, scale: scaled(picture, scale)})
        picture = at_scale[scale].cropped(window, picture.objects)
        if picture.size_wh != window[2:]:
            raise DataError("the manifest holds a tile that does not fit its scene")
    edits = file.get("edits", [])
    for stored in edits if isinstance(edits, list) else [None]:
        edit = edit_from_json(stored, picture.size_wh)
        is_mask = isinstance(edit, RegionEdit) and edit.operation == "mask"
        if is_mask and not np.isin(edit.values, plane_masks(planes)).all():  # type: ignore[union-attr]
            raise DataError(f"the manifest holds a mask that does not keep {planes} planes")
        picture = edit.apply(picture)
    return picture.image


def _tile_of(file: dict[str, Any]) -> tuple[float, Window]:
    try:
        scale, window = float(file["scale"]), Window(*map(int, file["window"]))
        if 0 < scale < 100 and min(window) >= 0 and min(window[2:]) > 0:
            return scale, window
    except (KeyError, OverflowError, TypeError, ValueError):
        pass
    raise DataError("the manifest holds a damaged tile")


def _equal(one: Image, other: Image) -> bool:
    tops = range(0, len(one), _ROWS_AT_ONCE)
    return one.shape == other.shape and all(
        np.array_equal(one[top : top + _ROWS_AT_ONCE], other[top : top + _ROWS_AT_ONCE])
        for top in tops
    )


def _labels_are_kept(
    out: Path, task: Task, scene: Picture, file: dict[str, Any], labels: list[str]
) -> bool:
    """Labels that the job wrote anew must be the same for a tile and each of its unmoved copies."""
    name, stem = file["path"].rpartition("/")[2], stem_of(file["path"])
    found = {path: (out / path).read_bytes() for path in labels}
    if not task.job.rewrites_labels:
        channels = channel_count(scene.image)
        return found == Labels(task).files(
            stem, name[len(stem) :], scene.objects, scene.size_wh, channels
        )
    if task.job.options.recipe.moves_boxes or not file["copy"] or not task.keeps_original:
        return True
    head, _, tail = stem.rpartition(f"-aug{file['copy']}")
    for path, data in found.items():
        ending = path.rpartition("/")[2][len(stem) :]
        original = out / join(task.place.label_folder, head + tail + ending)
        if not original.is_file() or task.job.target.renamed(original.read_bytes(), name) != data:
            return False
    return True
