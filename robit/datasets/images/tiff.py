"""Multi-band and georeferenced TIFF, through the optional tifffile."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np

from robit.arrays import Image, channel_count
from robit.datasets.images.georeference import GEO_TAGS
from robit.errors import DataError

INSTALL_HINT = 'multi-band and GeoTIFF images need the tiff extra: pip install ".[tiff]"'
_STRIP_BYTES = 2**18


@cache
def has_tiff_extra() -> bool:
    return bool(find_spec("tifffile") and find_spec("imagecodecs"))


def read_tiff(path: Path) -> Image:
    if not has_tiff_extra():
        raise DataError(INSTALL_HINT)
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            page = file.pages.first
            pixels = page.asarray(maxworkers=1)
    except MemoryError:
        raise
    except Exception as error:  # each codec has its own error type
        raise DataError(f"the image is truncated or damaged ({error})") from None
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * 255
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and pixels.ndim == 2:
        pixels = ~pixels
    return np.ascontiguousarray(np.moveaxis(pixels, 0, -1) if page.axes[0] == "S" else pixels)


def write_tiff(file: IO[bytes], pixels: Image, alpha: bool, geo_tags: dict[int, Any]) -> None:
    if not has_tiff_extra():
        raise DataError(INSTALL_HINT)
    import tifffile

    channels = channel_count(pixels)
    base = 3 if channels - alpha == 3 else 1
    extras = ["unspecified"] * (channels - base - alpha) + ["unassalpha"] * alpha
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if base == 3 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=extras or None,
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        rowsperstrip=max(1, _STRIP_BYTES // pixels[0].nbytes),
        bigtiff=pixels.nbytes > 2**31,
        metadata=None,
        software=False,
        maxworkers=1,
        extratags=[_extra_tag(code, value) for code, value in geo_tags.items()],
    )


def _extra_tag(code: int, value: Any) -> tuple[int, str, int, Any, bool]:
    if isinstance(value, str):
        return code, "s", 0, value.encode("latin-1"), True  # the bytes that Pillow decoded
    values = np.atleast_1d(value).tolist()
    return code, GEO_TAGS[code], len(values), values, True
