"""The occlusion baseline: six copies with black holes, written with Albumentations."""

import os
import shutil
from pathlib import Path

import robit
from robit.datasets.images.writing import write_image
from robit.datasets.names import copy_name
from robit.seeds import derive_seed

_COPIES = 6
_HOLE_SIDES = (16, 64)
_HIDDEN_SHARE = 0.14  # About what omega4 changes: half of the regions' 28%.


def write_cutout(source: Path, out: Path, seed: int) -> None:
    """`source` is a DOTA folder with no splits. Labels stay, even on hidden objects."""
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations

    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(source, out, symlinks=True)
    for sample in robit.open_dataset(source).samples:
        image = sample.read_image()
        hidden = _HIDDEN_SHARE * image.shape[0] * image.shape[1]
        holes = max(1, round(hidden / (sum(_HOLE_SIDES) / 2) ** 2))
        dropout = albumentations.CoarseDropout((holes, holes), _HOLE_SIDES, _HOLE_SIDES, p=1)
        dropout.set_random_seed(derive_seed(seed, sample.key))
        for number in range(1, _COPIES + 1):
            stem = copy_name(sample.stem, number)
            with (out / "images" / f"{stem}.png").open("wb") as file:
                write_image(file, ".png", dropout(image=image)["image"])
            shutil.copyfile(source / sample.labels[0], out / "labelTxt" / f"{stem}.txt")
