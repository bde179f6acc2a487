"""Rotation and scaling, as 2 x 3 matrices that move pixels and corners alike."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from robit.arrays import Floats, Image, channel_count, size_wh
from robit.errors import DataError
from robit.limits import MAX_DECODED_BYTES

_OPENCV_MAX_WARP_SIDE = 32_766


class Warp(NamedTuple):
    matrix: Floats  # 2 x 3, from source to result coordinates
    size_wh: tuple[int, int]


def rotation(source_wh: tuple[int, int], angle: float, factor: float = 1) -> Warp:
    """Turn clockwise on screen by `angle` radians, onto a canvas that holds the whole image."""
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    turn *= factor
    canvas = np.ceil(np.abs(turn) @ source_wh - 1e-6)
    shift = (canvas - turn @ source_wh) / 2
    return Warp(np.column_stack([turn, shift]), (int(canvas[0]), int(canvas[1])))


def scaling(source_wh: tuple[int, int], factor: float) -> Warp:
    """Scale by exactly `factor`, which is what DOTA mergers divide by. Sizes are rounded."""
    width, height = (max(1, round(side * factor)) for side in source_wh)
    return Warp(np.array([[factor, 0, 0], [0, factor, 0]], np.float64), (width, height))


def move_points(points: Floats, matrix: Floats) -> Floats:
    return points @ matrix[:, :2].T + matrix[:, 2]


def between_centres(matrix: Floats) -> Floats:
    """The same move where whole coordinates are pixel centres, as in OpenCV, and not corners."""
    centred = matrix.copy()
    centred[:2, 2] += matrix[:2, :2].sum(axis=1) / 2 - 0.5
    return centred


def warp_image(image: Image, warp: Warp) -> Image:
    if math.prod(warp.size_wh) * image[0, 0].nbytes > MAX_DECODED_BYTES:
        raise DataError(f"at that scale it would pass the limit of {MAX_DECODED_BYTES >> 30} GiB")
    factor = float(warp.matrix[0, 0])
    only_scales = np.array_equal(warp.matrix, [[factor, 0, 0], [0, factor, 0]])
    if only_scales and min(size_wh(image)) * factor >= 1:
        # Area averaging keeps small objects that bilinear sampling would skip over.
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_LINEAR
        return _by_four_bands(
            image, lambda bands: cv2.resize(bands, None, fx=factor, fy=factor, interpolation=method)
        )
    if max(size_wh(image)) > _OPENCV_MAX_WARP_SIDE:
        raise DataError("too large to rotate whole; use --tile")
    centred = between_centres(warp.matrix)
    return _by_four_bands(image, lambda bands: cv2.warpAffine(bands, centred, warp.size_wh))


def _by_four_bands(image: Image, resample: Callable[[Image], Image]) -> Image:
    """OpenCV resamples at most four channels at once, and drops a channel axis of length one."""
    if image.ndim == 2 or 1 < channel_count(image) <= 4:
        return resample(image)
    starts = range(0, channel_count(image), 4)
    return np.dstack([resample(np.ascontiguousarray(image[..., at : at + 4])) for at in starts])
