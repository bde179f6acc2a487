"""A PyTorch dataset of fresh windows, over any folder that robit reads."""

import math
import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from robit.arrays import with_channel_axis
from robit.errors import UsageError
from robit.jobs.online.lenders import lasting_bank, plan_online
from robit.jobs.online.transform import fresh_window, window_options
from robit.jobs.rendering.labels import read_objects
from robit.jobs.rendering.outputs import context_of
from robit.policies.randomness import WorkerRandomness

Item = tuple[Any, dict[str, Any]]


class WindowDataset:
    """An item is a C x `size` x `size` tensor, and its "boxes" (N x 4 x 2) and "labels" (N).

    Alpha is left out and grey becomes RGB, so that mixed images make one batch.
    Labels index `classes`. Each read draws a new window from the training split, whatever the
    index, as `robit augment` would. An epoch covers `rate` times the area of the scenes.
    The other keywords are those of `robit.augment_dataset` that bear on reading and on policies.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        size: int,
        policy: str = "recommended",
        *,
        rate: int = 1,
        seed: int | None = None,
        classes: Sequence[str] = (),
        difficult: str = "keep",
        splits: Sequence[str] = ("train",),
        min_inside: float = 0.7,
        planes: int = 7,
        probability: float = 0.5,
        format: str | None = None,
        labels: str | None = None,
        class_property: str | None = None,
    ) -> None:
        _torch()
        self._randomness = WorkerRandomness(seed)
        self._options = window_options(
            size, policy, rate=rate, seed=seed or 0, classes=classes, difficult=difficult,
            splits=splits, min_inside=min_inside, planes=planes, probability=probability,
            format=format, labels=labels, class_property=class_property,
        )  # fmt: skip
        plan, self.classes = plan_online(folder, self._options)
        self._tasks = [task for task in plan.tasks if task.rate]
        for task in self._tasks:
            if not task.quota.expected:  # the plan could not read it, and this says why
                read_objects(task, task.open_image().header.size_wh)
        self._totals = np.cumsum([task.quota.expected for task in self._tasks])
        self._indices = {name: index for index, name in enumerate(self.classes)}
        self._bank = lasting_bank(plan)

    def __len__(self) -> int:
        return math.ceil(float(self._totals[-1]) - 1e-6)

    def __getitem__(self, index: int) -> Item:
        if not -len(self) <= index < len(self):
            raise IndexError(index)
        torch, rng = _torch(), self._randomness.generator()
        task = self._tasks[np.searchsorted(self._totals, rng.random() * self._totals[-1])]
        source = task.open_image()
        scene = source.read(read_objects(task, source.header.size_wh))
        window = fresh_window(self._options, scene, context_of(task, self._bank), rng)
        target = {
            "boxes": torch.from_numpy(window.objects.corners.astype(np.float32)),
            "labels": torch.tensor(
                [self._indices[n] for n in window.objects.names], dtype=torch.int64
            ),
        }
        bands = torch.from_numpy(with_channel_axis(window.image)).permute(2, 0, 1)[: window.colours]
        return bands.repeat(3, 1, 1) if window.colours == 1 else bands, target

    @staticmethod
    def collate(items: Sequence[Item]) -> tuple[Any, list[dict[str, Any]]]:
        """For a DataLoader's `collate_fn`: B x C x H x W images, and a list of their targets."""
        return _torch().stack([image for image, _ in items]), [target for _, target in items]


def _torch() -> Any:
    """Only this class needs it."""
    try:
        return import_module("torch")
    except ImportError:
        raise UsageError("WindowDataset needs PyTorch: pip install torch") from None
