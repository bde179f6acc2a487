"""Objects that are outlined by polygons, and the boxes that go with them."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike

from robit.arrays import Floats
from robit.geometry.annotations import Annotations, Polygon
from robit.geometry.boxes import NO_AREA, rectangle_corners


def polygon_of(parts: Iterable[ArrayLike]) -> Polygon:
    """From each part's K x 2 points, or the same in a row. A repeated first point is dropped."""
    rings = (np.asarray(part, np.float64).reshape(-1, 2) for part in parts)
    return tuple(
        ring[:-1] if len(ring) > 3 and ring[0].tolist() == ring[-1].tolist() else ring
        for ring in rings
    )


def box_around(polygon: Polygon) -> Floats:
    """4 x 2: the smallest rectangle that holds every part."""
    points = np.concatenate(polygon)
    local = (points - points[0]).astype(np.float32)  # coarse far from the origin
    centre, sides, degrees = cv2.minAreaRect(local)
    corners: Floats = rectangle_corners([*centre, *sides, np.radians(degrees)])[0] + points[0]
    return corners


def box_or_polygon(parts: Iterable[ArrayLike]) -> tuple[Floats, Polygon]:
    """An object's corners and polygon, for formats that store a box as four points."""
    polygon = polygon_of(parts)
    if len(polygon) == 1 and len(polygon[0]) == 4:
        return polygon[0], ()
    return box_around(polygon), polygon


def shape_of(polygon: Polygon) -> Any:
    """As shapely geometry. Outlines drawn by hand often cross themselves, and are mended."""
    rings = [shapely.polygons(part) for part in polygon if len(part) >= 3]
    if len(rings) == 1 and rings[0].is_valid:
        return rings[0]
    return shapely.union_all([area for ring in rings for area in _areas(shapely.make_valid(ring))])


def polygon_from(shape: Any) -> Polygon:
    """The outer rings of shapely geometry. No label format that robit writes has holes."""
    return tuple(shapely.get_coordinates(area.exterior)[:-1] for area in _areas(shape))


def _areas(shape: Any) -> list[Any]:
    parts = shapely.get_parts(shapely.get_parts(shape))  # a collection may hold a multipolygon
    return list(parts[shapely.area(parts) > NO_AREA])


def one_ring(polygon: Polygon) -> Floats:
    """K x 2: all parts in one outline, joined by lines of no width between their nearest points."""
    ring = polygon[0]
    for part in polygon[1:]:
        tree = shapely.STRtree(shapely.points(ring))
        pairs, distances = tree.query_nearest(shapely.points(part), return_distance=True)
        start, at = pairs[:, distances.argmin()]
        ring = np.concatenate([ring[: at + 1], part[start:], part[: start + 1], ring[at:]])
    return ring


def outlined(objects: Annotations) -> Annotations:
    """With each turned box as its own polygon, so that a cut leaves exactly its visible part."""
    if objects.horizontal and all(objects.horizontal):
        return objects
    polygons = (item.polygon or (box,) for item, box in zip(objects, objects.corners, strict=True))
    return replace(objects, polygons=tuple(polygons))


def hulls(objects: Annotations) -> Floats:
    """N x 4: the left, top, right and bottom of each polygon, or else of each box."""
    bounds = np.concatenate([objects.corners.min(axis=1), objects.corners.max(axis=1)], axis=1)
    sizes = np.array([sum(map(len, polygon)) for polygon in objects.polygons], np.int64)
    if len(rows := np.flatnonzero(sizes)):
        points = np.concatenate([part for polygon in objects.polygons for part in polygon])
        starts = (sizes.cumsum() - sizes)[rows]
        bounds[rows, :2] = np.minimum.reduceat(points, starts)
        bounds[rows, 2:] = np.maximum.reduceat(points, starts)
    return bounds
