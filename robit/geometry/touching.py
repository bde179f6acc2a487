"""Which upright regions meet oriented boxes."""

import numpy as np
import shapely
from numpy.typing import NDArray

from robit.arrays import Floats, Integers


def touch_boxes(regions: Integers, corners: Floats) -> NDArray[np.bool_]:
    """For each of N x 4 regions, whether it meets any of the M x 4 x 2 boxes."""
    touching = np.zeros(len(regions), bool)
    if len(corners):
        x, y, width, height = regions.T
        boxes = shapely.STRtree(shapely.convex_hull(shapely.multipoints(corners)))
        touching[boxes.query(shapely.box(x, y, x + width, y + height), "intersects")[0]] = True
    return touching
