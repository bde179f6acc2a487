"""A picture of where a problem is."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from robit.arrays import Bytes, Floats, Image
from robit.datasets.images import Header, ImageFile
from robit.datasets.images.windows import WindowReader, is_read_by_windows
from robit.errors import DataError
from robit.pixels.model import PixelModel
from robit.pixels.no_data import NoData
from robit.reports.drawing import class_colour, draw_bold_boxes, draw_boxes
from robit.reports.inspection.cases import Evidence
from robit.runtime.capacity import Capacity

SIDE = 320
_MIN_VIEW, _MAX_WINDOW = 64, 8192  # px of the image
_BEYOND_THE_EDGE = 40
_FAULTY, _OTHER = class_colour(1), class_colour(2)

_Read = Callable[[slice, slice], tuple[Image, NoData]]


def pictures_of(evidence: Sequence[Evidence], capacity: Capacity) -> list[bytes | None]:
    """Square JPEGs of one image, which is decoded only once. None where it cannot be read."""
    sample = evidence[0].sample
    try:
        file = ImageFile(sample.image)
        header, corners = file.header, np.zeros((0, 4, 2))
        if any(each.objects for each in evidence):
            corners = sample.read_annotations().corners
        with capacity.admit(0 if is_read_by_windows(header) else 2 * header.decoded_bytes):
            read = _reader(file)
            return [_picture(each, corners[list(each.objects)], header, read) for each in evidence]
    except (DataError, MemoryError):
        return no_pictures(evidence)


def no_pictures(evidence: Sequence[Evidence]) -> list[bytes | None]:
    return [None] * len(evidence)


def _picture(evidence: Evidence, boxes: Floats, header: Header, read: _Read) -> bytes | None:
    """With the objects or the part at fault outlined."""
    corner, side = _view(boxes, header.size_wh)
    if side > _MAX_WINDOW and is_read_by_windows(header):
        return None
    picture = _shown(header, read, corner, side)
    if evidence.part:
        left, top, right, bottom = evidence.part
        boxes = np.array([[(left, top), (right, top), (right, bottom), (left, bottom)]])
        boxes *= header.size_wh
    boxes = ((boxes - corner) * SIDE / side).clip(-(2**20), 2**20)
    draw_bold_boxes(picture, boxes[1:], _OTHER, 6)  # wider, as a duplicate lies on top of it
    (draw_boxes if len(boxes) > 1 else draw_bold_boxes)(picture, boxes[:1], _FAULTY, 2)
    return cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def _view(boxes: Floats, size_wh: tuple[int, int]) -> tuple[Floats, float]:
    """The corner and side of a square round the boxes, or round the whole image."""
    if not len(boxes):
        return (np.array(size_wh) - max(size_wh)) / 2, max(size_wh)
    low, high = boxes.min(axis=(0, 1)), boxes.max(axis=(0, 1))
    side = max(1.8 * float((high - low).max()), _MIN_VIEW)
    return (low + high - side) / 2, side


def _shown(header: Header, read: _Read, corner: Floats, side: float) -> Bytes:
    picture = np.full((SIDE, SIDE, 3), _BEYOND_THE_EDGE, np.uint8)
    seen = np.array([corner, corner + side]).round().clip(0, header.size_wh).astype(int)
    (left, top), (right, bottom) = ((seen - corner) * SIDE / side).round().clip(0, SIDE).astype(int)
    if right > left and bottom > top:
        pixels, no_data = read(slice(*seen[:, 1].tolist()), slice(*seen[:, 0].tolist()))
        part = PixelModel().to_rgb8(pixels, header.alpha, no_data)
        way = cv2.INTER_AREA if side > SIDE else cv2.INTER_CUBIC
        picture[top:bottom, left:right] = cv2.resize(
            part, (right - left, bottom - top), None, 0, 0, way
        )
    return picture


def _reader(file: ImageFile) -> _Read:
    if is_read_by_windows(file.header):
        return WindowReader(Path(file.path), file.header)
    pixels, _, no_data = file.read()
    return lambda rows, columns: (pixels[rows, columns], no_data.cropped(rows, columns))
