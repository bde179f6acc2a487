"""The real Ultralytics trainer. It is AGPL, so nothing else in the package imports it."""

import json
import os
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib
import numpy as np
import torch
from torch import Tensor, nn

import robit
from detector.comparison.trainers import Lesson
from detector.inference.proposals import Candidates, scoring_cells
from detector.inference.windows import Detector
from detector.modeling.devices import has_bfloat16, mixed_precision
from detector.modeling.network import create_backbone
from detector.modeling.recipes import Recipe
from detector.training.learner import rate_factor
from robit.files import write_atomically

OWN_MODEL_SUFFIXES = (".pt", ".yaml")
NMS_IOU = 0.3  # As in its own merging of DOTA tiles.
_MIN_SCORE = 0.02
_LEARNING_RATE = 8e-4
_TURNS = {"degrees": 180.0, "flipud": 0.5}
_UP = [-1, 1, "nn.Upsample", [None, 2, "nearest"]]
# YOLO11n-obb's neck and head on ResNet-18. Its published weights have seen DOTA.
_RESNET_YOLO = {
    "backbone": [
        [-1, 1, "TorchVision", [512, "resnet18", None, True, 2, True]],
        [0, 1, "Index", [128, 6]], [0, 1, "Index", [256, 7]], [0, 1, "Index", [512, 8]],
    ],
    "head": [
        _UP, [[-1, 2], 1, "Concat", [1]], [-1, 1, "C3k2", [128, False]],
        _UP, [[-1, 1], 1, "Concat", [1]], [-1, 1, "C3k2", [64, False]],
        [-1, 1, "Conv", [64, 3, 2]], [[-1, 6], 1, "Concat", [1]], [-1, 1, "C3k2", [128, False]],
        [-1, 1, "Conv", [128, 3, 2]], [[-1, 3], 1, "Concat", [1]], [-1, 1, "C3k2", [256, True]],
        [[9, 12, 15], 1, "OBB", ["nc", 1]],
    ],
}  # fmt: skip
_RESNET_PLACES = {"conv1": 0, "bn1": 1, "layer1": 4, "layer2": 5, "layer3": 6, "layer4": 7}
_STEM = ["0.m.0", "0.m.1", "0.m.4"]


def keep_offline(settings: Path) -> None:
    """Call before Ultralytics is imported. It then fetches nothing, and writes only `settings`."""
    settings.mkdir(parents=True, exist_ok=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(settings))
    threads = torch.get_num_threads()
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    from ultralytics.utils import USER_CONFIG_DIR, torch_utils

    # Left alone it downloads a font, and gives up one of the cores.
    font = Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
    USER_CONFIG_DIR.mkdir(parents=True, exist_ok=True)
    for name in "Arial.ttf", "Arial.Unicode.ttf":
        write_atomically(USER_CONFIG_DIR / name, font.read_bytes())
    torch_utils.NUM_THREADS = threads


@cache
def _settings_folder() -> TemporaryDirectory[str]:
    """Ultralytics keeps to its first for as long as the process lives."""
    return TemporaryDirectory(prefix="robit-ultralytics-")


def train_ultralytics(lesson: Lesson) -> tuple[Detector, float]:
    """With its loader, augmentation and loss as they come. A stopped run starts again."""
    setup, device = lesson.setup, lesson.device
    assert setup.steps and setup.batch and setup.crop and setup.tile  # noqa: PT018
    os.environ.setdefault("YOLO_VERBOSE", "false")
    keep_offline(Path(_settings_folder().name))
    lesson.folder.mkdir(exist_ok=True)
    is_own = setup.weights.lower().endswith(OWN_MODEL_SUFFIXES)
    model = Path(setup.weights) if is_own else lesson.folder / "resnet-yolo.yaml"
    if not is_own:
        model.write_text(json.dumps({"nc": len(lesson.classes), **_RESNET_YOLO}))
    # The defaults suit hundreds of epochs: three of warm-up, and a step per 64 images.
    options = dict(
        model=str(model), data=str(_describe(lesson, setup.steps * setup.batch)), imgsz=setup.crop,
        batch=setup.batch, nbs=setup.batch, epochs=1, warmup_epochs=0, close_mosaic=0,
        optimizer="AdamW", momentum=0.9, amp=False, val=False, plots=False, seed=lesson.seed,
        device="cpu" if device.type == "cpu" else device.index or 0, project=str(lesson.folder),
        name="run", exist_ok=True, augmentations=[],
        freeze=None if is_own or setup.weights == "none" else _STEM,
        **(_TURNS if lesson.turns else {}),
    )  # fmt: skip
    trainer = _trainer_class(None if is_own else setup.weights)(overrides=options)
    steps, started = setup.steps, list[float]()

    def follow_schedule(_: object) -> None:
        if trainer.batch_size != setup.batch:  # It has run out of memory, and begun again.
            raise robit.UsageError("out of memory; give a lower --batch, and a new --out")
        for group in trainer.optimizer.param_groups:
            group["lr"] = _LEARNING_RATE * rate_factor(len(started) / steps)
        started.append(time.perf_counter())

    trainer.add_callback("on_train_start", _spare_work)
    trainer.add_callback("on_train_batch_start", follow_schedule)
    trainer.train()
    if len(started) != steps:
        raise robit.RobitError(f"Ultralytics made {len(started)} of {steps} steps")
    recipe = Recipe(scale=setup.crop / setup.tile, nms_iou=NMS_IOU, vote=False)
    propose = _proposals(trainer.model.eval())
    detector = Detector(propose, recipe, lesson.classes, device, min_score=_MIN_SCORE)
    return detector, float(np.median(np.diff(started))) * steps if steps > 1 else 0


def _describe(lesson: Lesson, count: int) -> Path:
    """Ultralytics counts only epochs, so one epoch lists the images as often as the steps take."""
    images = [sample.image for sample in lesson.data.samples]
    order = np.resize(np.random.default_rng(lesson.seed).permutation(len(images)), count)
    for name, listed in ("train.txt", order), ("unused.txt", order[:1]):
        lines = "".join(f"{images[index]}\n" for index in listed)
        (lesson.folder / name).write_text(lines, encoding="utf-8")
    description = {"train": "train.txt", "val": "unused.txt", "names": lesson.classes}
    (lesson.folder / "data.yaml").write_text(json.dumps(description))
    return lesson.folder / "data.yaml"


def _trainer_class(resnet_weights: str | None) -> Any:
    from ultralytics.models.yolo.obb import OBBTrainer

    class Trainer(OBBTrainer):  # type: ignore[misc]
        """The model stays in memory, and is scored on whole scenes afterwards."""

        def get_model(self, *arguments: Any, **options: Any) -> Any:
            model = super().get_model(*arguments, **options)
            if resnet_weights is not None:
                _load_resnet(model.model[0], resnet_weights)
            return model.to(memory_format=torch.channels_last)

        def validate(self) -> tuple[dict[str, float], float]:
            return {}, 0.0

        def save_model(self) -> bool:
            return False

        def final_eval(self) -> None:
            return None

    return Trainer


def _load_resnet(layer: Any, weights: str) -> None:
    state = {}
    for key, value in create_backbone("resnet18", weights).state_dict().items():
        part, _, rest = key.partition(".")
        state[f"{_RESNET_PLACES[part]}.{rest}"] = value
    layer.m.load_state_dict(state)
    layer.register_forward_pre_hook(lambda _, given: ((given[0] - 0.45) / 0.225,))  # As ImageNet.


def _spare_work(trainer: Any) -> None:
    """Use the fast kernels that Ultralytics keeps for GPUs. Boxes and losses stay in float32."""
    trainer.ema.enabled = False  # The rate ends near zero, which settles the weights as well.
    for group in trainer.optimizer.param_groups:
        group["fused"] = True
    *body, head = trainer.model.model
    trainer.model.model[0].register_forward_pre_hook(
        lambda _, given: (given[0].contiguous(memory_format=torch.channels_last),)
    )
    if has_bfloat16(trainer.device):
        lists = [each for each in head.children() if isinstance(each, nn.ModuleList)]
        branches: list[Any] = [branch for each in lists for branch in each]
        for layer in *body, *(layer for branch in branches for layer in branch[:-1]):
            layer.forward = mixed_precision(trainer.device, True)(layer.forward)
        for branch in branches:
            branch[-1].register_forward_pre_hook(lambda _, given: (given[0].float(),))


def _proposals(model: Any) -> Callable[[Tensor, float], list[Candidates]]:
    def decode(rows: Tensor, min_score: float) -> Candidates:
        if model.model[-1].end2end:  # Rows of a box's place and sides, score, label and angle.
            rows = rows[rows[:, 4] >= min_score]
            return Candidates(rows[:, [0, 1, 2, 3, 6]], rows[:, 4], rows[:, 5].long())
        cells, scores, labels = scoring_cells(rows[4:-1].T, min_score)
        return Candidates(rows[[0, 1, 2, 3, -1]].T[cells], scores, labels)

    def propose(windows: Tensor, min_score: float) -> list[Candidates]:
        return [decode(rows, min_score) for rows in model(windows.permute(0, 3, 1, 2) / 255)[0]]

    return propose
