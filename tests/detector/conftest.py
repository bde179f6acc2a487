import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from robit.geometry.boxes import rectangle_corners

# Everything here needs the [detector] extra.
pytest.importorskip("torch")

COLOURS = {"red bar": (230, 40, 40), "cyan": (40, 220, 220)}


def paint_scene(seed, side=96):
    """Four bars at any angle on a noisy ground: (RGB image, corners, names)."""
    rng = np.random.default_rng(seed)
    image = rng.integers(60, 110, (side, side, 3), dtype=np.uint8)
    centres = side * np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) / 4 + rng.uniform(-4, 4, (4, 2))
    shapes = rng.uniform((26, 10, 0), (36, 14, np.pi), (4, 3))
    corners, names = (
        rectangle_corners(np.hstack([centres, shapes])),
        rng.permutation([*COLOURS] * 2),
    )
    for box, name in zip(corners, names, strict=True):
        cv2.fillConvexPoly(image, np.round((box - 0.5) * 16).astype(int), COLOURS[name], shift=4)
    return image, corners, [name.replace(" ", "-") for name in names]


@pytest.fixture(scope="session")
def write_scenes():
    """write_scenes(folder, stems): a DOTA folder of painted scenes, the same for equal places."""

    def write(folder, stems, first_seed=0):
        (folder / "images").mkdir(parents=True)
        (folder / "labelTxt").mkdir()
        for seed, stem in enumerate(stems, first_seed):
            image, corners, names = paint_scene(seed)
            cv2.imwrite(str(folder / "images" / f"{stem}.png"), image[..., ::-1])
            rows = zip(corners.reshape(-1, 8).round(2), names, strict=True)
            text = "".join(f"{' '.join(map(str, row))} {name} 0\n" for row, name in rows)
            (folder / "labelTxt" / f"{stem}.txt").write_text(text)
        return folder

    return write


@pytest.fixture(scope="session")
def scenes(write_scenes, tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"), "abcd")


@pytest.fixture(scope="session")
def command():
    """command(main, *arguments, status=0): run it, check its exit status, return the result."""

    def run(main, *arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def quick():
    """Options for a small model that needs no download."""
    return ["--backbone", "mobile", "--weights", "none", "--crop", 96, "--batch", 4, "--scale", 1]


@pytest.fixture(scope="session")
def overfitted(scenes, command, quick, tmp_path_factory):
    """A run that has learnt `scenes` by heart."""
    from detector import train

    run = tmp_path_factory.mktemp("run")
    options = "--steps", 150, "--augment", "none", "--val-fraction", 0, "--learning-rate", 0.003
    command(train.main, scenes, "--out", run, *quick, *options)
    return run
