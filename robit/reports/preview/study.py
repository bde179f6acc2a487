"""Everything that a preview shows of one image. Its copies are those that the job would write."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import cv2
import numpy as np

from robit.arrays import Bytes
from robit.geometry.tiling import Window, tile_windows
from robit.jobs.planning.tasks import Task
from robit.jobs.rendering.labels import read_objects
from robit.jobs.rendering.outputs import Piece, Tally, TurnedWindow, batches_of, context_of
from robit.pixels.regions import blocks, regions_of_block, with_margin
from robit.pixels.saliency import saliency_map
from robit.policies.donors.bank import Bank
from robit.policies.labelled_image import LabelledImage
from robit.policies.specs import OutputSpec, materialise
from robit.policies.views import Scene, TileView
from robit.reports.preview.coverage import Coverage, measure_coverage
from robit.reports.preview.similarity import WINDOW, structural_similarity

_MAX_SIDE, _PART_SIDE = 2560, 2048  # shown whole, a larger scene would hide its small objects
_COPIES_SHOWN = 4


class Comparison(NamedTuple):
    """For a policy that edits bitplanes or regions, and moves nothing."""

    heat: Bytes
    coverage: Coverage
    psnr: float | None  # means over the copies
    ssim: float | None


@dataclass(frozen=True)
class Study:
    name: str
    picture: LabelledImage
    part: str  # which part of its scene this is, if it is not the whole
    copies: list[LabelledImage]
    comparison: Comparison | None


def study_task(task: Task, bank: Bank | None) -> Study:
    source, policy = task.open_image(), task.job.options.chain
    task.check_image(source)
    scene = Scene(source.read(read_objects(task, source.header.size_wh)))
    piece = _busiest_piece(task, scene, bank)
    picture, view, part = materialise(piece.spec, scene).picture, piece.spec.view, ""
    if isinstance(view, TileView):
        part = "{2} x {3} px from ({0}, {1})".format(*view.window)
    if task.cuts_windows:
        windows = (TurnedWindow(task, n + 1, piece.context) for n in range(_COPIES_SHOWN))
        copies = [copy.picture for each in windows for _, copy in each.outputs(scene, Tally())]
        return Study(task.sample.key, picture, part, copies, None)
    drawn = (copy.picture for _, copy in piece.copies(picture, Tally()))
    if policy.moves_boxes or not any(s.edits_bitplanes or s.finds_regions for s in policy.steps):
        return Study(task.sample.key, picture, part, list(islice(drawn, _COPIES_SHOWN)), None)
    return Study(task.sample.key, picture, part, *_compare(picture, drawn))


def _busiest_piece(task: Task, scene: Scene, bank: Bank | None) -> Piece:
    """The whole image, or else the tile or the part with the most objects."""
    size_wh, context = scene.picture.size_wh, context_of(task, bank)
    if task.is_tiled and not task.cuts_windows:
        pieces = [
            each for each in next(batches_of(task, scene, Tally(), bank)) if isinstance(each, Piece)
        ]
    elif max(size_wh) > _MAX_SIDE:
        windows = tile_windows(size_wh, _PART_SIDE, _PART_SIDE // 2)
        specs = (OutputSpec(task.sample.key, TileView(1, w, context.min_inside)) for w in windows)
        pieces = [Piece(task, task.place.stem, spec, context) for spec in specs]
    else:
        return Piece(task, task.place.stem, OutputSpec(task.sample.key), context)
    centres = scene.picture.objects.corners.mean(axis=1)

    def count(window: Window) -> int:
        return int(((centres >= window[:2]) & (centres - window[:2] < window[2:])).all(1).sum())

    views = (piece.spec.view for piece in pieces)
    counts = [count(view.window) for view in views if isinstance(view, TileView)]
    return pieces[int(np.argmax(counts)) if any(counts) else len(pieces) // 2]


def _compare(
    picture: LabelledImage, drawn: Iterator[LabelledImage]
) -> tuple[list[LabelledImage], Comparison]:
    heat, source, (width, height) = _heat(picture), picture.rgb8(), picture.size_wh
    # One at a time, so that each copy is made in memory that the cache still holds.
    copies, errors, scores = list(islice(drawn, 1)), [], []
    for copy in (each.rgb8()[:height, :width] for each in chain(copies, drawn)):  # less padding
        if error := cv2.norm(source, copy, cv2.NORM_L2SQR):
            errors.append(error / source.size)
            scores += [structural_similarity(source, copy)] if min(width, height) >= WINDOW else []
    psnr = float(np.mean(10 * np.log10(255**2 / np.array(errors)))) if errors else None
    coverage = measure_coverage(picture.regions(), picture.objects.corners, picture.size_wh)
    return copies, Comparison(heat, coverage, psnr, float(np.mean(scores)) if scores else None)


def _heat(picture: LabelledImage) -> Bytes:
    """The saliency, from which the picture is given its regions too, so it is found only once."""
    image, regions = picture.searched_pixels(), []
    heat = np.zeros(image.shape[:2], np.uint8)
    for block in blocks(image):
        searched = with_margin(block)
        saliency = saliency_map(image[searched], alpha=picture.alpha)
        regions.append(regions_of_block(saliency, block))
        white = float(np.percentile(saliency[::5, ::5], 99.5) or saliency.max() or 1)
        np.maximum(
            heat[searched], cv2.convertScaleAbs(saliency, alpha=255 / white), out=heat[searched]
        )
    picture.known_regions = np.concatenate(regions)
    return heat
