"""What a comparison needs of a trainer, and the bundled one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast

import torch

from detector.comparison.setup import Setup
from detector.data.training_set import read_training_set
from detector.failures import refuse
from detector.inference.windows import Detector
from detector.modeling.checkpoint import load_checkpoint
from detector.modeling.recipes import FROM_SCRATCH, Augmentation, Recipe
from detector.training.runs import Resources, Settings
from detector.training.trainer import trained_in
from robit.datasets.model import Dataset
from robit.pixels.model import PixelModel

_NMS_IOU = 0.2  # Part of how every run is scored, so it changes only with TRAINER_VERSION.


class Lesson(NamedTuple):
    """One model to train."""

    setup: Setup
    data: Dataset  # What robit wrote.
    pixel_model: PixelModel
    classes: tuple[str, ...]
    folder: Path  # For the trainer's own files.
    seed: int
    turns: bool  # With the trainer's own turns, which are off by default.
    device: torch.device


Train = Callable[[Lesson], tuple[Detector, float]]  # The model, and the seconds of its steps.


def train_ppd(lesson: Lesson) -> tuple[Detector, float]:
    """A stopped run goes on from its last checkpoint."""
    setup = lesson.setup
    assert setup.backbone and setup.crop and setup.batch  # noqa: PT018
    recipe = Recipe(
        backbone=setup.backbone,
        augmentation=cast(Augmentation, setup.augment),
        scale=setup.scale,
        pyramid_levels=setup.pyramid_levels,
        crop=setup.crop,
        batch=setup.batch,
        nms_iou=_NMS_IOU,
        **(FROM_SCRATCH if setup.weights == "none" else {}),
    )
    settings = Settings(recipe, steps=setup.steps, seed=lesson.seed, weights=setup.weights)
    training = read_training_set(lesson.data.samples, lesson.classes, refuse, allow_absent=True)
    training = replace(training, pixel_model=lesson.pixel_model)
    resources = Resources(str(lesson.device), choose_thresholds=False)
    with trained_in(lesson.folder, training, (), settings, resources, refuse) as detector:
        return detector, load_checkpoint(lesson.folder)[1].progress["seconds"]
