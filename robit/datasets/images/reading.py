"""Decoding an image file to upright RGB, or failing: never a half-grey image."""

import io
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import TiffImagePlugin

from robit.arrays import Image, channel_count, size_wh
from robit.datasets.images.headers import Header, read_header
from robit.datasets.images.tiff import has_tiff_extra, read_tiff
from robit.errors import DataError, blaming

_DAMAGED = "the image is truncated or damaged"
_JPEG_LOST_PIXELS = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")
_OPENCV_MAX_BUFFER = 2**31 - 1
# EXIF orientation: mirror first?, then how many quarter turns anticlockwise.
_UPRIGHT = {2: (1, 0), 3: (0, 2), 4: (1, 2), 5: (1, 1), 6: (0, 3), 7: (1, 3), 8: (0, 1)}
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # our errors name the file


class Raster(NamedTuple):
    pixels: Image
    header: Header


def read_image(path: Path | str) -> Image:
    """H x W or H x W x C, uint8 or uint16."""
    return read_raster(path).pixels


def read_raster(path: Path | str, header: Header | None = None) -> Raster:
    header = header or read_header(path)
    with blaming(path):
        pixels = _decode(Path(path), header)
        if size_wh(pixels) != header.size_wh:
            raise DataError(_DAMAGED)
    return Raster(pixels, header)


def _decode(path: Path, header: Header) -> Image:
    if header.container == "tiff":
        return _decode_tiff(path, header)
    if header.container == "jpeg":
        return _upright(_decode_jpeg(path, header), header)
    if header.plain_png:
        from robit.datasets.images.png_reading import read_png  # numba loads only when needed

        if (pixels := read_png(path, header)) is None:
            raise DataError(_DAMAGED)
        return _upright(pixels, header)
    if header.container == "png":
        _require_png_end(path)
    return _upright(_decode_with_opencv(path, header), header)


def _upright(pixels: Image, header: Header) -> Image:
    if header.orientation == 1:
        return pixels
    mirror, turns = _UPRIGHT[header.orientation]
    return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if mirror else pixels, turns))


def _require_png_end(path: Path) -> None:
    """libpng would say the same, but on the terminal and without the file's name."""
    with path.open("rb") as file:
        file.seek(max(file.seek(0, io.SEEK_END) - 12, 0))
        if b"IEND" not in file.read() and b"IEND\xaeB`\x82" not in path.read_bytes():
            raise DataError(_DAMAGED)


def _decode_jpeg(path: Path, header: Header) -> Image:
    """OpenCV fills lost rows with grey and carries on, so a strict decoder goes first."""
    try:
        pixels: Image = simplejpeg.decode_jpeg(
            path.read_bytes(), "GRAY" if header.channels == 1 else "RGB", strict=True
        )
    except ValueError as error:
        if any(sign in str(error).lower() for sign in _JPEG_LOST_PIXELS):
            raise DataError(f"{_DAMAGED} ({error})") from None
        return _decode_with_opencv(path, header)  # harmless padding, or unusual subsampling
    if header.indexed_or_cmyk:
        return _decode_with_opencv(path, header)  # for the colours that trainers see
    return pixels[..., 0] if header.channels == 1 else pixels


def _decode_tiff(path: Path, header: Header) -> Image:
    if header.indexed_or_cmyk or (header.plain_tiff and not has_tiff_extra()):
        return _decode_with_opencv(path, header)  # it turns a TIFF upright by itself
    if not has_tiff_extra() and (header.channels, header.sample_bytes, header.alpha) == (4, 1, 1):
        with TiffImagePlugin.TiffImageFile(path) as image:  # OpenCV would premultiply the alpha
            return np.array(image)
    return _upright(read_tiff(path), header)


def _decode_with_opencv(path: Path, header: Header) -> Image:
    try:
        if path.stat().st_size > _OPENCV_MAX_BUFFER:
            pixels = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        else:  # from memory, because OpenCV cannot open every path that Python can
            pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise DataError(_DAMAGED)
    found = channel_count(pixels)
    if found == header.channels and found >= 3:
        return cv2.cvtColor(
            pixels, cv2.COLOR_BGR2RGB if found == 3 else cv2.COLOR_BGRA2RGBA, pixels
        )
    if found == header.channels:
        return pixels
    if found == 1:  # a palette of greys
        return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB)
    # OpenCV spreads grey over three channels, and makes an alpha of a transparent colour.
    wanted: dict[int, int | list[int]] = {1: 0, 2: [0, 3], 3: [2, 1, 0], 4: [2, 1, 0, 0]}
    pixels = np.ascontiguousarray(pixels[..., wanted[header.channels]])
    if header.channels == 4:
        pixels[..., 3] = 255
    return pixels
