"""Where training crops lie: which image, and which view of it."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from detector.data.augmentations import AUGMENTATIONS
from detector.data.training_set import TrainingImage, TrainingSet, pyramid_level
from detector.modeling.recipes import Recipe
from robit.arrays import Floats, Integers
from robit.datasets.names import parse_name
from robit.geometry.balance import class_weights, object_chances

_FREE_TURN_SHARE = 0.7


def object_weights(images: Sequence[TrainingImage]) -> list[Floats]:
    """The chance that a crop is placed on each object, image by image, as in robit's windows."""
    labels = [image.labels.tolist() for image in images]
    weights = class_weights(Counter[int](own) for own in labels)
    return [object_chances(own, weights) for own in labels]


def _groups(
    images: Sequence[TrainingImage], areas: Floats, most_on_copies: float
) -> Iterator[tuple[Integers, float]]:
    """Sets of images that balance their classes apart, each with its share of the crops."""
    if most_on_copies == 1:
        yield np.arange(len(images)), 1
        return
    is_copy = np.array([parse_name(image.sample.name).copy > 0 for image in images])
    is_added = np.array([image.sample.is_added for image in images])
    for kind in filter(np.any, (~is_added, is_added)):
        originals, copies = np.flatnonzero(kind & ~is_copy), np.flatnonzero(kind & is_copy)
        share, on_copies = areas[kind].sum() / areas.sum(), areas[copies].sum() / areas[kind].sum()
        if len(originals):
            on_copies = min(on_copies, most_on_copies)
            yield originals, share * (1 - on_copies)
        if len(copies):
            yield copies, share * on_copies


class CropPlacer:
    """Draws crops round class-balanced objects, and some anywhere."""

    def __init__(self, training: TrainingSet, recipe: Recipe) -> None:
        self._images, self._recipe = training.images, recipe
        self._changes = AUGMENTATIONS[recipe.augmentation]
        areas = np.array([np.prod(image.size_wh) for image in self._images], float)
        self._weights, self._background = [np.zeros(0)] * len(areas), np.zeros(len(areas))
        for members, share in _groups(self._images, areas, self._changes.most_on_copies):
            anywhere = share * (1 - self._changes.on_objects)
            self._background[members] = anywhere * areas[members] / areas[members].sum()
            weights = object_weights([self._images[index] for index in members])
            for index, own in zip(members, weights, strict=True):
                self._weights[index] = share * own
        self._foreground = self._changes.on_objects * np.array([w.sum() for w in self._weights])
        self._cumulative = np.cumsum(self._background + self._foreground)

    def draw_image(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1]))

    def draw_view(self, index: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """The `linear` and `shift` of `cut_view`, for a crop of that image."""
        image, recipe, changes = self._images[index], self._recipe, self._changes
        scale, levels = recipe.working_scales()[0], len(recipe.working_scales())
        foreground, weights = self._foreground[index], self._weights[index]
        if rng.random() * (foreground + self._background[index]) < foreground:
            x, y, length, *_ = image.boxes[rng.choice(len(weights), p=weights / weights.sum())]
            level = min(pyramid_level(length * scale, recipe.crop), levels - 1)
        else:
            (x, y), length = rng.random(2) * image.size_wh, None
            level = int(rng.integers(levels)) if rng.random() < changes.coarse_share else 0
        zoom = rng.uniform(-1, 1)
        scale *= changes.zoom**zoom * (1 + changes.zoom_spread * zoom) / 2**level

        linear = np.diag(np.where(changes.flips & (rng.random(2) < 0.5), -1.0, 1.0))
        if changes.turns:
            # Quarter turns keep the upright edges that maps and radar sidelobes have.
            free = rng.random() < _FREE_TURN_SHARE
            angle = rng.uniform(0, 2 * np.pi) if free else rng.integers(4) * np.pi / 2
            linear = linear @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]

        half = recipe.crop / scale / 2
        slack = 0 if length is None else max(0.8 * half - length / 2, 0.1 * half)
        centre = np.array([x, y]) + rng.uniform(-slack, slack, 2)
        # Black beyond the edge teaches nothing, so slide the crop back in.
        margin = np.minimum(half, np.array(image.size_wh) / 2)
        centre = np.clip(centre, margin, image.size_wh - margin)
        return linear * scale, np.round(recipe.crop / 2 - scale * linear @ centre)
