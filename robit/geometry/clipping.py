"""Which objects an image shows, and cutting them to it."""

from dataclasses import replace

import numpy as np
import shapely
from numpy.typing import NDArray

from robit.arrays import Floats
from robit.geometry.annotations import Annotations
from robit.geometry.boxes import (
    NO_AREA,
    areas,
    outside,
    untangle,
)
from robit.geometry.polygons import box_around, polygon_from, shape_of
from robit.geometry.sliding import fit_inside, visible_parts

_FEW = 64
_MIN_THICKNESS = 0.02  # pixels; labels have two decimals
_PLAIN = 10 * _MIN_THICKNESS  # a box this thick, with its middle this far in, shows enough


def visible_shapes(objects: Annotations, size_wh: tuple[int, int]) -> np.ndarray:
    """The same for objects: of its polygon where an object has one, and else of its box."""
    shapes = visible_parts(objects.corners, size_wh)
    if rows := [row for row, polygon in enumerate(objects.polygons) if polygon]:
        shapes[rows] = [shape_of(objects.polygons[row]) for row in rows]
        crossing = outside(shapely.bounds(shapes).reshape(-1, 2, 2), size_wh)
        crossing = np.intersect1d(rows, np.flatnonzero(crossing))
        shapes[crossing] = shapely.intersection(shapes[crossing], shapely.box(0, 0, *size_wh))
    return shapes


def plain_crossings(objects: Annotations, size_wh: tuple[int, int]) -> int | None:
    """How many boxes cross the edge, in the common case: a few convex ones, plainly in view.

    In plain Python, since numpy's calls cost more than this arithmetic. None means "look closer".
    """
    if len(objects) > _FEW or objects.polygons:
        return None
    (width, height), crossing = size_wh, 0
    for (ax, ay), (bx, by), (cx, cy), (dx, dy) in objects.corners.tolist():
        left, right = min(ax, bx, cx, dx), max(ax, bx, cx, dx)
        top, bottom = min(ay, by, cy, dy), max(ay, by, cy, dy)
        # Twice the areas of the four triangles, which a convex box has all of one sign.
        abc = (bx - ax) * (cy - ay) - (by - ay) * (cx - ax)
        acd = (cx - ax) * (dy - ay) - (cy - ay) * (dx - ax)
        abd = (bx - ax) * (dy - ay) - (by - ay) * (dx - ax)
        triangles = abc, acd, abd, abc + acd - abd
        is_thick = abs(abc + acd) > 2 * _PLAIN * (right - left + bottom - top)
        if not is_thick or min(triangles) <= 0 <= max(triangles):
            return None
        if left < 0 or top < 0 or right > width or bottom > height:
            x, y = (ax + bx + cx + dx) / 4, (ay + by + cy + dy) / 4
            if min(x, y, width - x, height - y) < _PLAIN:
                return None
            crossing += 1
    return crossing


def usable(objects: Annotations, size_wh: tuple[int, int]) -> Annotations:
    """The objects that have some area inside the image, with bow ties undone.

    A sliver has none, since it would have none once its corners are rounded for a label.
    """
    if plain_crossings(objects, size_wh) is not None:
        return objects
    corners = untangle(objects.corners)
    objects = replace(objects, corners=corners)
    outlines = np.linalg.norm(corners - corners[:, [1, 2, 3, 0]], axis=2).sum(axis=1)
    keep = _is_thick(areas(corners), outlines)
    crossing = keep & outside(corners, size_wh)
    if crossing.any():
        shapes = visible_shapes(objects.select(crossing), size_wh)
        keep[crossing] = _is_thick(shapely.area(shapes), shapely.length(shapes))
    return objects if keep.all() else objects.select(keep)


def _is_thick(area: Floats, outline: Floats) -> NDArray[np.bool_]:
    return 2 * area > _MIN_THICKNESS * outline + NO_AREA


def cut_to(objects: Annotations, size_wh: tuple[int, int]) -> Annotations:
    """Each object's part inside the image, where each must have some area.

    A polygon is cut exactly and gets a new box. A horizontal box stays horizontal.
    """
    if plain_crossings(objects, size_wh) == 0:
        return objects
    corners, polygons = objects.corners.copy(), list(objects.polygons)
    for row, polygon in enumerate(polygons):
        if any(part.min() < 0 or (part > size_wh).any() for part in polygon):
            visible = shapely.intersection(shape_of(polygon), shapely.box(0, 0, *size_wh))
            polygons[row] = polygon_from(visible)
            corners[row] = box_around(polygons[row] or polygon)
    if objects.horizontal:
        upright = np.array(objects.horizontal)
        corners[upright] = corners[upright].clip(0, size_wh)
    return replace(objects, corners=fit_inside(corners, size_wh), polygons=tuple(polygons))
