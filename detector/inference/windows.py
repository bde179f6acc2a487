"""Detection in images of any size: overlapping windows at each pyramid level, merged."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from detector.data.resampling import cut_view
from detector.inference.proposals import Candidates, Propose
from detector.inference.suppression import rotated_nms, vote
from detector.modeling.recipes import LEVEL_STRIDES, MIN_SCORE, Recipe
from detector.structures.boxes import box_corners
from robit import UsageError
from robit.arrays import Bytes, Image
from robit.datasets.images import read_rgb8
from robit.geometry.tiling import window_starts
from robit.pixels.model import PixelModel
from robit.predictions.model import Detections

_SEAM = 16  # Both windows report a centre this near their seam, so that neither can miss it.
COARSE_MIN_LENGTH = 0.35  # Of a crop. Shorter objects are better seen a level finer.
# In one batch of windows. More would overflow a CPU's cache, or a GPU that training has filled.
_BATCH_PIXELS = {"cpu": 2**18, "cuda": 2**22}
_BATCHES_AHEAD = 8  # Images wait for others until they could fill this many.


class _Span(NamedTuple):
    """A window along one axis, and the stretch whose objects it answers for."""

    start: int
    size: int
    owns_from: float
    owns_to: float


class _Window(NamedTuple):
    image: int
    level: int
    row: _Span
    column: _Span


@dataclass(frozen=True)
class Detector:
    """A trained network, with what surrounds it."""

    propose: Propose
    recipe: Recipe
    classes: tuple[str, ...]
    device: torch.device
    thresholds: dict[str, float] = field(default_factory=dict)  # See Description.
    pixel_model: PixelModel = field(default_factory=PixelModel)
    min_score: float = MIN_SCORE
    window: int = 1024  # Working pixels, as is the overlap.
    overlap: int = 256

    def __post_init__(self) -> None:
        if self.overlap > self.window // 2:
            raise UsageError(f"--overlap must be from 0 to {self.window // 2}, half of --window")

    def read(self, path: Path) -> Bytes:
        """The file as `H x W x 3` uint8, with the depth and bands that the model learnt on."""
        return read_rgb8(path, self.pixel_model)

    def __call__(self, image: Image) -> Detections:
        """Detect in an `H x W` or `H x W x C` image of any depth."""
        return next(self.detect_each([image]))

    def detect_each(self, images: Iterable[Image]) -> Iterator[Detections]:
        """The same for many, in their order. Windows of one size share batches across images."""
        waiting, pixels = [], 0
        for image in images:
            waiting.append(self.pixel_model.to_rgb8(image))
            pixels += image.shape[0] * image.shape[1]
            if pixels >= _BATCHES_AHEAD * _BATCH_PIXELS[self.device.type]:
                yield from self._detect_together(waiting)
                waiting, pixels = [], 0
        yield from self._detect_together(waiting)

    @torch.inference_mode()
    def _detect_together(self, images: Sequence[Image]) -> list[Detections]:
        by_size = defaultdict(list)
        for index, image in enumerate(images):
            for level, scale in enumerate(self.recipe.working_scales()):
                rows, columns = (self._spans(math.ceil(side * scale)) for side in image.shape[:2])
                for row, column in product(rows, columns):
                    by_size[column.size, row.size].append(_Window(index, level, row, column))
        found: list[list[Candidates]] = [[] for _ in images]
        for size, windows in by_size.items():
            count = max(_BATCH_PIXELS[self.device.type] // math.prod(size), 1)
            for start in range(0, len(windows), count):
                batch = windows[start : start + count]
                views = np.stack([self._cut(images[each.image], each) for each in batch])
                proposed = self.propose(torch.from_numpy(views).to(self.device), self.min_score)
                for window, candidates in zip(batch, proposed, strict=True):
                    found[window.image].append(self._owned(candidates, window))
        return [self._merge(each) for each in found]

    def _spans(self, length: int) -> list[_Span]:
        # As few windows as cover the length, each no larger than that takes.
        count = max(1, math.ceil((length - self.overlap) / (self.window - self.overlap)))
        needed = (length + (count - 1) * self.overlap) / count
        size = math.ceil(needed / LEVEL_STRIDES[-1]) * LEVEL_STRIDES[-1]
        starts = window_starts(length, size, self.overlap) if count > 1 else [0]
        seams = [0, *((first + size + second) / 2 for first, second in pairwise(starts)), length]
        return [
            _Span(start, size, low - _SEAM, high + _SEAM)
            for start, (low, high) in zip(starts, pairwise(seams), strict=True)
        ]

    def _cut(self, image: Image, window: _Window) -> Image:
        _, level, row, column = window
        linear = self.recipe.working_scales()[level] * np.eye(2)
        origin = np.array([column.start, row.start], float)
        return cut_view(image, linear, -origin, (column.size, row.size))

    def _owned(self, candidates: Candidates, window: _Window) -> Candidates:
        """Those that the window answers for, in the image's own pixels."""
        (boxes, scores, labels), (_, level, row, column) = candidates, window
        boxes[:, :2] += boxes.new_tensor([column.start, row.start])
        keep = (boxes[:, 0] >= column.owns_from) & (boxes[:, 0] <= column.owns_to)
        keep &= (boxes[:, 1] >= row.owns_from) & (boxes[:, 1] <= row.owns_to)
        if level:
            keep &= boxes[:, 2] >= COARSE_MIN_LENGTH * self.recipe.crop
        boxes[:, :4] /= self.recipe.working_scales()[level]
        return Candidates(boxes[keep], scores[keep], labels[keep])

    def _merge(self, found: Sequence[Candidates]) -> Detections:
        boxes, scores, labels = map(torch.cat, zip(*found, strict=True))
        suppression = rotated_nms(box_corners(boxes), scores, labels, self.recipe.nms_iou)
        if self.recipe.vote:
            boxes = vote(boxes, scores, suppression)
        kept = suppression.kept
        return Detections(
            box_corners(boxes[kept]).cpu().double().numpy(),
            scores[kept].cpu().double().numpy(),
            np.array(self.classes)[labels[kept].cpu().numpy()],
        )
