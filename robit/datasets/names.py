"""Names of copies and tiles, in the form that the DOTA mergers parse."""

import re
from typing import NamedTuple

ADDED_PREFIX = "added-"  # starts the name of whatever `--add` brought
_TILE = re.compile(r"__(\d+(?:\.\d+)?)__(\d+)___(\d+)")
_COPY = re.compile(r"(?:-aug([1-9]\d*))+$")


class Name(NamedTuple):
    scene: str
    copy: int  # 0 for an original
    tile: tuple[float, int, int] | None  # scale (or size, from other tilers), x, y


def parse_name(stem: str) -> Name:
    """
    >>> parse_name("P0001-aug2__1__824___0")
    Name(scene='P0001', copy=2, tile=(1.0, 824, 0))
    """
    tile = _TILE.search(stem)
    scene = stem[: tile.start()] if tile else stem
    copy = _COPY.search(scene)
    return Name(
        scene[: copy.start()] if copy else scene,
        int(copy[1]) if copy else 0,
        (float(tile[1]), int(tile[2]), int(tile[3])) if tile else None,
    )


def copy_name(stem: str, copy: int) -> str:
    """The tag ends the scene id, so that each copy merges as a scene of its own.

    >>> copy_name("P0001__1__824___0", 1)
    'P0001-aug1__1__824___0'
    """
    if copy == 0:
        return stem
    tile = _TILE.search(stem)
    end = tile.start() if tile else len(stem)
    return f"{stem[:end]}-aug{copy}{stem[end:]}"


def tile_scene_id(stem: str) -> str:
    """Mergers end the id at the first `__`, so it can hold none and cannot end in `_`."""
    return re.sub(r"_+$", "-", re.sub(r"__+", "_", stem))


def tile_name(stem: str, scale: float, x: int, y: int) -> str:
    return f"{tile_scene_id(stem)}__{scale:.15g}__{x}___{y}"
