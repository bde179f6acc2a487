"""Keeping GeoTIFF tags true when an image is cut, scaled or turned."""

from typing import Any

import numpy as np

from robit.arrays import Floats
from robit.errors import DataError
from robit.geometry.warp import between_centres, move_points

PIXEL_SCALE, TIEPOINTS, TRANSFORMATION, GEO_KEYS, RPC = 33550, 33922, 34264, 34735, 50844
# Each tag's TIFF type. The last four: key parameters, and GDAL's metadata and no-data value.
GEO_TAGS = {
    PIXEL_SCALE: "d", TIEPOINTS: "d", TRANSFORMATION: "d", GEO_KEYS: "H", RPC: "d",
    34736: "d", 34737: "s", 42112: "s", 42113: "s",
}  # fmt: skip
_RASTER_TYPE_KEY, _PIXEL_IS_POINT = 1025, 2
_RPC_OFFSETS_XY, _RPC_SCALES_XY = [3, 2], [8, 7]


def moved_tags(tags: dict[int, Any], placement: Floats) -> dict[int, Any]:
    """The tags of an image that `placement` (3 x 3) made from the one that had `tags`."""
    if not tags or np.array_equal(placement, np.eye(3)):
        return tags
    try:
        return _moved(dict(tags), placement)
    except (IndexError, TypeError, ValueError):
        raise DataError("the GeoTIFF tags are damaged, so they cannot follow the pixels") from None


def _moved(tags: dict[int, Any], placement: Floats) -> dict[int, Any]:
    upright = placement[0, 1] == placement[1, 0] == 0
    centred = between_centres(placement)
    if RPC in tags:
        rpc = np.array(tags.pop(RPC))
        if upright:  # rational polynomials cannot be turned
            rpc[_RPC_OFFSETS_XY] = move_points(rpc[_RPC_OFFSETS_XY], centred[:2])
            rpc[_RPC_SCALES_XY] *= placement.diagonal()[:2]
            tags[RPC] = rpc
    keys = np.reshape(tags.get(GEO_KEYS, ()), (-1, 4))[1:]
    if any(key[0] == _RASTER_TYPE_KEY and key[3] == _PIXEL_IS_POINT for key in keys):
        placement = centred

    back = np.eye(4)
    back[np.ix_([0, 1, 3], [0, 1, 3])] = np.linalg.inv(placement)
    if TRANSFORMATION in tags:
        tags[TRANSFORMATION] = (np.reshape(tags[TRANSFORMATION], (4, 4)) @ back).ravel()
    elif TIEPOINTS in tags and PIXEL_SCALE in tags:
        tie, scale = np.array(tags.pop(TIEPOINTS)[:6]), np.array(tags.pop(PIXEL_SCALE))
        to_world = np.diag([*(scale * (1, -1, 1)), 1])
        to_world[:3, 3] = tie[3:] - to_world[:3, :3] @ tie[:3]
        to_world = to_world @ back
        if upright:
            tags[PIXEL_SCALE] = to_world.diagonal()[:3] * (1, -1, 1)
            tags[TIEPOINTS] = [0, 0, 0, *to_world[:3, 3]]
        else:
            tags[TRANSFORMATION] = to_world.ravel()
    elif TIEPOINTS in tags:  # ground control points
        points = np.array(tags[TIEPOINTS], np.float64).reshape(-1, 6)
        points[:, :2] = move_points(points[:, :2], placement[:2])
        tags[TIEPOINTS] = points.ravel()
    return tags
