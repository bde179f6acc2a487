"""What to train on and what to score: the split, the labels, and sizes drawn from them."""

import hashlib
import io
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from detector.modeling.recipes import Recipe
from detector.structures.objects import MIN_SIDE
from robit import DataError, UsageError
from robit.arrays import Bytes
from robit.datasets.discovery.splits import TRAIN, VAL
from robit.datasets.images import read_rgb8
from robit.datasets.model import Dataset, Sample
from robit.datasets.scenes.grouping import without_copies
from robit.datasets.scenes.hold_out import choose_sides
from robit.geometry.boxes import long_side_rectangles
from robit.jobs.written import borrowers_from, borrowers_note
from robit.pixels.model import PixelModel

THIN_BREADTH = 6.5  # Working pixels that the thinnest tenth of the objects must keep.
FITTING_SHARE = 0.9  # Of a crop's side: a longer object is learnt a pyramid level up.
_FEW_OBJECTS = 30  # A rarer class does not earn a pyramid level, which every image pays for.
_DIGESTED_BYTES = 2**15  # Of each image. Reading them whole could take hours.
_MIN_SCALE = 0.25
_MAX_PYRAMID_LEVELS = 4


@dataclass(frozen=True)
class TrainingImage:
    """An image's labels and size. Its pixels stay on disk."""

    sample: Sample
    size_wh: tuple[int, int]
    boxes: NDArray[np.float64]  # N x 5, length >= breadth
    labels: NDArray[np.int64]


@dataclass(frozen=True)
class TrainingSet:
    images: tuple[TrainingImage, ...]
    classes: tuple[str, ...]
    pixel_model: PixelModel = field(default_factory=PixelModel)

    def read(self, index: int) -> Bytes:
        """That image as `H x W x 3` uint8."""
        return read_rgb8(self.images[index].sample.image, self.pixel_model)

    def digest(self) -> str:
        """Changes with any label, and with the images' names, sizes and a sample of their bytes."""
        digest = hashlib.sha256(repr(self.classes).encode())
        for image in self.images:
            digest.update(repr((image.sample.name, image.size_wh)).encode())
            with image.sample.image.open("rb") as file:
                digest.update(b"%d" % file.seek(file.seek(0, io.SEEK_END) // 2))
                digest.update(file.read(_DIGESTED_BYTES))
            digest.update(image.boxes.round(2).tobytes() + image.labels.tobytes())
        return digest.hexdigest()

    def pixels(self) -> int:
        return sum(width * height for width, height in (image.size_wh for image in self.images))


def split_samples(
    dataset: Dataset, val_fraction: float, seed: int, held_out: Collection[str] = ()
) -> tuple[list[Sample], list[Sample]]:
    """(training, validation). With no labelled validation split, whole scenes are held out.

    A run that resumes gives those that it `held_out` at its start.
    """
    labelled = [sample for sample in dataset.samples if sample.labelled]
    training = [sample for sample in labelled if sample.split == TRAIN]
    validation = [sample for sample in labelled if sample.split == VAL]
    if not training:
        raise UsageError(f"{dataset.root}: no labelled training images; try robit inspect on it")
    if not validation and val_fraction > 0:
        if held_out:
            sides = {s.scene: VAL if s.scene in held_out else TRAIN for s in training}
        else:
            own = [sample for sample in training if not sample.is_added]
            sides = {s.scene: TRAIN for s in training} | choose_sides(own, val_fraction, seed)
        validation = [sample for sample in training if sides[sample.scene] == VAL]
        training = [sample for sample in training if sides[sample.scene] == TRAIN]
        if borrowers := borrowers_from(validation, training):
            logging.getLogger(__name__).info("%s.", borrowers_note(len(borrowers)))
            training = [sample for sample in training if sample.key not in borrowers]
    return training, without_copies(validation)


def read_training_set(
    samples: Sequence[Sample],
    classes: Sequence[str],
    report: Callable[[DataError], None],
    allow_absent: bool = False,
) -> TrainingSet:
    """Read the labels of `classes`, or of every class. A bad sample is reported and left out."""
    readable = []
    for sample in samples:
        try:
            readable.append((sample, sample.size(), sample.read_annotations()))
        except DataError as error:
            report(error)
    found = sorted({name for _, _, annotations in readable for name in annotations.names})
    if not allow_absent and (missing := [name for name in classes if name not in found]):
        raise UsageError(f"no training objects of {', '.join(missing)}; found {', '.join(found)}")
    indices = {name: index for index, name in enumerate(dict.fromkeys(classes or found))}

    images = []
    for sample, size_wh, annotations in readable:
        labels = np.array([indices.get(name, -1) for name in annotations.names], np.int64)
        boxes = long_side_rectangles(annotations.corners)
        usable = (labels >= 0) & (boxes[:, 3] >= MIN_SIDE / 2)
        images.append(TrainingImage(sample, size_wh, boxes[usable], labels[usable]))
    if not any(len(image.labels) for image in images):
        raise UsageError("the training images hold no objects; robit inspect shows what was found")
    return TrainingSet(tuple(images), tuple(indices))


def fit_recipe(recipe: Recipe, training: TrainingSet) -> Recipe:
    """Choose the scale and pyramid that the recipe leaves open.

    Pixels beyond what the thin objects need cost time, and push large objects out of view.
    """
    boxes = np.concatenate([image.boxes for image in training.images])
    labels = np.concatenate([image.labels for image in training.images])
    scale = recipe.scale
    if scale is None:
        wanted = THIN_BREADTH / np.percentile(boxes[:, 3], 10)
        scale = float(np.clip(np.round(wanted * 8) / 8, _MIN_SCALE, 1))
    levels = recipe.pyramid_levels
    if levels is None:
        counts = np.bincount(labels)
        learnable = np.flatnonzero(counts >= min(_FEW_OBJECTS, counts.max()))
        longest = max(np.percentile(boxes[labels == label, 2], 90) for label in learnable)
        levels = min(pyramid_level(longest * scale, recipe.crop) + 1, _MAX_PYRAMID_LEVELS)
    return replace(recipe, scale=scale, pyramid_levels=levels)


def pyramid_level(length: float, crop: int) -> int:
    """How many halvings make an object of `length` working pixels fit a crop."""
    return max(0, int(np.ceil(np.log2(length / (FITTING_SHARE * crop)))))
