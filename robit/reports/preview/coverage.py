"""How well regions cover an image's small objects, and at what cost in area."""

from typing import NamedTuple

import numpy as np
import shapely

from robit.arrays import Floats, Integers
from robit.geometry.boxes import NO_AREA, SMALL_OBJECT_AREA, areas
from robit.geometry.sliding import visible_parts
from robit.geometry.touching import region_shapes


class Coverage(NamedTuple):
    small_objects: int
    covered: int  # more than half inside the regions, taken together
    covered_by_one: int  # more than half inside a single region
    area_share: float


def measure_coverage(regions: Integers, corners: Floats, size_wh: tuple[int, int]) -> Coverage:
    area_share = _area_in(regions) / (size_wh[0] * size_wh[1])
    small = corners[areas(corners) < SMALL_OBJECT_AREA]
    if not len(small):
        return Coverage(0, 0, 0, area_share)
    frames, shapes = region_shapes(regions), visible_parts(small, size_wh)
    shapes = shapes[shapely.area(shapes) > NO_AREA]
    halves = shapely.area(shapes) / 2
    shape_of, frame_of = shapely.STRtree(frames).query(shapes)
    parts = shapely.intersection(shapes[shape_of], frames[frame_of])
    by_one = np.unique(shape_of[shapely.area(parts) > halves[shape_of]])
    rest = np.setdiff1d(shape_of, by_one)
    union = shapely.union_all(frames[np.unique(frame_of[np.isin(shape_of, rest)])])
    by_several = shapely.area(shapely.intersection(shapes[rest], union)) > halves[rest]
    return Coverage(len(shapes), len(by_one) + int(by_several.sum()), len(by_one), area_share)


def _area_in(regions: Integers) -> int:
    """Of their union, on the uneven grid that their edges make."""
    (xs, columns), (ys, rows) = (
        np.unique([regions[:, axis], regions[:, axis] + regions[:, axis + 2]], return_inverse=True)
        for axis in (0, 1)
    )
    inside = np.zeros((len(ys), len(xs)), bool)
    for left, right, top, bottom in np.reshape([columns, rows], (4, -1)).T.tolist():
        inside[top:bottom, left:right] = True
    return int(np.diff(ys) @ inside[:-1, :-1] @ np.diff(xs))
