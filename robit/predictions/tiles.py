"""A folder of tiles: which scene each was cut from, and where in it each lies."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.datasets.discovery.opening import open_dataset
from robit.datasets.discovery.splits import TRAIN, VAL
from robit.datasets.model import Sample
from robit.datasets.names import parse_name
from robit.datasets.scenes.areas import area_key
from robit.errors import DataError, UsageError
from robit.geometry.tiling import Window
from robit.jobs.output.manifest_reading import read_manifest_header, read_records
from robit.jobs.planning.by_area import stored_splits
from robit.jobs.written import enclosing_out, path_prefix

_LEAST_SIZE = 16  # other tilers write a tile's size where the DOTA devkit writes its scale


class Tile(NamedTuple):
    sample: Sample
    scene: Path  # where its image is, or was when the tile was cut
    scale: float
    corner: tuple[float, float]  # in the scaled scene
    size_wh: tuple[int, int] | None  # if it is known without opening the image
    area: Window | None = None  # the part of the scene that was tiled, if it was split by area


class TileSet(NamedTuple):
    samples: Sequence[Sample]
    tiles: Sequence[Tile | None]  # each sample's. An augmented copy is no tile of its scene


def open_tiles(folder: Path, scenes: Path | None = None) -> TileSet:
    """`folder` is what a job wrote, or a folder within that; or any tiles with DOTA's names.

    `scenes` is the job's IN, if it has moved since.
    """
    folder = Path(os.path.abspath(folder))
    if folder.suffix.lower() in (".yaml", ".yml") and folder.is_file():
        folder = folder.parent
    root = (enclosing_out(folder) if folder.is_dir() else None) or folder
    inside = path_prefix(folder, root)
    samples = [sample for sample in open_dataset(root).samples if sample.key.startswith(inside)]
    if not samples:
        raise UsageError(f"{folder} holds no images; give the tiles that were predicted on")
    recorded = _recorded(root, samples, scenes) if (root / MANIFEST_NAME).is_file() else {}
    tiles = [recorded[s.key] if s.key in recorded else _named(s, scenes) for s in samples]
    return TileSet(samples, tiles)


def _recorded(root: Path, samples: list[Sample], scenes: Path | None) -> dict[str, Tile | None]:
    header, by_key = read_manifest_header(root / MANIFEST_NAME), {s.key: s for s in samples}
    source = scenes or Path(header.source)
    source = source.parent if source.suffix.lower() in (".yaml", ".yml") else source
    tiles: dict[str, Tile | None] = {}
    areas = {
        area_key(key, side): (key, window)
        for key, split in stored_splits(header.decisions).items()
        for side, window in ((TRAIN, split.train), (VAL, split.val))
    }
    for record, _ in read_records(root / MANIFEST_NAME):
        key, area = areas.get(record.source, (record.source, None))
        scene = source / key
        for line in record.files:
            if (sample := by_key.get(line["path"])) is None:
                continue
            if line.get("copy"):
                tiles[sample.key] = None
            elif "window" in line and not parse_name(sample.stem).copy:
                tiles[sample.key] = _from_line(sample, scene, area, line)
            elif not (name := parse_name(sample.stem)).copy and not name.tile:
                tiles[sample.key] = Tile(sample, scene, 1, (0, 0), None)
    return tiles


def _from_line(sample: Sample, scene: Path, area: Window | None, line: dict[str, object]) -> Tile:
    with suppress(KeyError, OverflowError, TypeError, ValueError):
        (x, y, width, height), scale = map(int, line["window"]), float(line["scale"])  # type: ignore[call-overload, arg-type]
        if scale > 0:
            corner = (x + scale * area.x, y + scale * area.y) if area else (x, y)
            return Tile(sample, scene, scale, corner, (width, height), area)
    raise DataError(f"{sample.source.root / MANIFEST_NAME}: the line of {sample.key} is damaged")


def _named(sample: Sample, scenes: Path | None) -> Tile | None:
    name = parse_name(sample.stem)
    if name.copy:
        return None
    if not name.tile:
        return Tile(sample, sample.image, 1, (0, 0), None)
    scale, x, y = name.tile
    scene = (scenes or sample.image.parent) / f"{name.scene}{sample.image.suffix}"
    return Tile(sample, scene, scale if 0 < scale < _LEAST_SIZE else 1, (x, y), None)
