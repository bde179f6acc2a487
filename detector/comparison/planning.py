"""Settling what a comparison leaves open, from the data and from the time that it may take."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import torch

from detector.comparison.folds import Fold
from detector.comparison.setup import NONE, Arm, Setup
from detector.comparison.trial import Trial
from detector.comparison.ultralytics_trainer import OWN_MODEL_SUFFIXES
from detector.data.training_set import TrainingSet, fit_recipe
from detector.evaluation.validation import score_samples
from detector.failures import refuse
from detector.modeling.recipes import GPU_STEPS, Recipe
from robit import UsageError
from robit.datasets.model import Sample

_ULTRALYTICS_STEPS = {"cpu": {"crop": 224, "batch": 6}, "cuda": {"crop": 512, "batch": 16}}
_PLAIN_TILE = 512
_PROBED_STEPS = {"cpu": 20, "cuda": 200}  # Enough to outweigh the start of the loader.
_PROBED_SCENES = 4
_SPARE_SHARE = 0.1  # Of a run's time, for writing its copies and loading them.
MIN_STEPS = 200  # Fewer learn too little to tell one arm from another.


def refuse_misfits(setup: Setup) -> None:
    is_own = setup.weights.lower().endswith(OWN_MODEL_SUFFIXES)
    if setup.weights not in ("hub", "none") and not Path(setup.weights).is_file():
        raise UsageError(f"--weights {setup.weights}: no such file")
    if setup.trainer == "ppd":
        if is_own:
            raise UsageError(f"--weights {setup.weights} needs --trainer ultralytics")
    elif setup.augment or setup.backbone or setup.pyramid_levels or setup.tile == 0:
        raise UsageError(
            "--augment, --backbone, --pyramid-levels and --tile 0 are for --trainer ppd"
        )
    elif setup.tile and setup.scale:
        raise UsageError("Ultralytics shrinks a --tile to --crop, so give --tile or --scale")
    elif not find_spec("ultralytics"):
        raise UsageError(
            "--trainer ultralytics needs Ultralytics (AGPL): "
            "pip install ultralytics-opencv-headless"
        )


def fit_setup(setup: Setup, training: TrainingSet, device: torch.device) -> Setup:
    """Fixed once, since a trainer would choose anew from each arm's own objects."""
    is_ppd = setup.trainer == "ppd"
    sizes = _ULTRALYTICS_STEPS[device.type]
    if is_ppd:
        sizes = {"crop": Recipe.crop, "batch": Recipe.batch}
        sizes |= GPU_STEPS["default"] if device.type == "cuda" else {}
    crop, batch = setup.crop or sizes["crop"], setup.batch or sizes["batch"]
    recipe = Recipe(scale=setup.scale, pyramid_levels=setup.pyramid_levels, crop=crop)
    recipe = fit_recipe(recipe, training)
    setup = replace(setup, crop=crop, batch=batch)
    if not is_ppd:
        tile = setup.tile or round(crop / recipe.working_scales()[0])
        return replace(setup, tile=tile, scale=round(crop / tile, 4))
    augment = setup.augment or "plain"
    # A trainer that crops anywhere sees rare classes more often only if the files hold them so.
    largest = max(max(image.size_wh) for image in training.images)
    usual_tile = _PLAIN_TILE if augment == "plain" and largest > 2 * _PLAIN_TILE else 0
    return replace(
        setup,
        augment=augment,
        backbone=setup.backbone or Recipe.backbone,
        tile=usual_tile if setup.tile is None else setup.tile,
        scale=recipe.scale,
        pyramid_levels=recipe.pyramid_levels,
    )


def steps_within(minutes: float, rounds: int, trial: Trial) -> int:
    """How many steps let `rounds` runs, one after another, end in time. It times a tiny one."""
    if trial.device.type == "cuda":
        _time_probe(trial)  # A GPU's libraries take seconds to start.
    each, scoring = _time_probe(trial)
    steps = int(((1 - _SPARE_SHARE) * 60 * minutes / rounds - scoring) / each) // 50 * 50
    if steps < MIN_STEPS:
        least = math.ceil(1.1 * rounds * (MIN_STEPS * each + scoring) / 60 / (1 - _SPARE_SHARE))
        raise UsageError(
            f"--minutes {minutes:g} is too little to learn anything; give {least} or more, "
            "or fewer --policies or --folds"
        )
    return steps


def _time_probe(trial: Trial) -> tuple[float, float]:
    """The seconds of one step, and of scoring the whole fold."""
    (trained, pool, scored), classes = trial.fold, trial.setup.classes
    useful = [s for s in trained if not set(classes).isdisjoint(s.read_annotations().names)]
    steps = _PROBED_STEPS[trial.device.type]
    probe = replace(
        trial,
        setup=replace(trial.setup, steps=steps),
        arm=Arm(NONE),
        fold=Fold(useful[: _PROBED_SCENES * 2], [], []),
    )
    with tempfile.TemporaryDirectory(dir=trial.store.root, prefix=".") as folder:
        detector, seconds = probe.train(Path(folder))
    started, some = time.perf_counter(), scored[:_PROBED_SCENES]
    # A model that has learnt nothing would spend its time on merging nonsense.
    score_samples(replace(detector, min_score=1), some, classes, refuse)
    scoring = (time.perf_counter() - started) * _pixels([*scored, *pool]) / _pixels(some)
    return seconds / steps, scoring


def _pixels(samples: Sequence[Sample]) -> int:
    return sum(math.prod(sample.size()) for sample in samples)
