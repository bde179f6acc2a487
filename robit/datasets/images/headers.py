"""What an image file holds, learnt without decoding it."""

import struct
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from PIL import BmpImagePlugin, Image, JpegImagePlugin, PngImagePlugin, TiffImagePlugin

from robit.datasets.images.georeference import GEO_TAGS
from robit.errors import DataError, blaming
from robit.limits import MAX_BANDS, MAX_DECODED_BYTES, MAX_PIXELS, MAX_SIDE

_ORIENTATION = 274
_TIFF_PALETTE, _TIFF_CMYK = 3, 5
_TIFF_PAGE_KIND, _TIFF_OVERVIEW_OR_MASK = 254, 0b101
_MAX_TIFF_PAGES = 64  # above any pyramid with its masks; a damaged chain may loop
# Pillow warns of odd metadata that has no bearing on the pixels.
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")


@dataclass(frozen=True)
class Header:
    container: str  # png, jpeg, bmp, webp or tiff, by content and not by name
    stored_wh: tuple[int, int]
    channels: int  # as robit reads them
    sample_bytes: int = 1
    alpha: bool = False
    orientation: int = 1  # EXIF
    indexed_or_cmyk: bool = False
    plain_tiff: bool = False  # OpenCV reads it faithfully
    plain_png: bool = False  # whole bytes, with no palette and no interlacing
    geo_tags: dict[int, Any] = field(default_factory=dict)

    @property
    def size_wh(self) -> tuple[int, int]:
        """Upright, as trainers show it."""
        return self.stored_wh[::-1] if self.orientation >= 5 else self.stored_wh

    @property
    def decoded_bytes(self) -> int:
        return self.stored_wh[0] * self.stored_wh[1] * self.channels * self.sample_bytes

    @property
    def is_multiband(self) -> bool:
        return self.channels - self.alpha not in (1, 3)

    @property
    def needs_tiff(self) -> bool:
        return bool(self.geo_tags) or self.is_multiband


def read_header(path: Path | str) -> Header:
    """Raises DataError for a file that is no image, or is past the limits."""
    with blaming(path), open(path, "rb") as file:
        try:
            header = _parse(file)
        except DataError:
            raise
        except Exception as error:  # Pillow's parsers raise whatever a damaged field trips
            raise DataError(f"the image's header is damaged ({error})") from None
        width, height = header.stored_wh
        if (
            not 0 < width * height <= MAX_PIXELS
            or not 0 < max(width, height) <= MAX_SIDE
            or not 0 < header.channels <= MAX_BANDS
            or header.decoded_bytes > MAX_DECODED_BYTES
        ):
            raise DataError(
                f"{width:,} x {height:,} pixels of {header.channels} bands is outside the limits "
                f"({MAX_PIXELS:,} pixels, {MAX_SIDE:,} a side, {MAX_BANDS} bands, "
                f"{MAX_DECODED_BYTES >> 30} GiB); cut it up first, with gdal_retile for example"
            )
        return header


def _parse(file: IO[bytes]) -> Header:
    """The plugins are called directly, since `Image.open` refuses scenes of ordinary size."""
    start = file.read(32)
    file.seek(0)
    if start.startswith(b"\x89PNG"):
        return _png_header(PngImagePlugin.PngImageFile(file), start)
    if start.startswith(b"\xff\xd8"):
        return _header("jpeg", JpegImagePlugin.JpegImageFile(file))
    if start.startswith(b"BM"):
        return _header("bmp", BmpImagePlugin.BmpImageFile(file))
    if start[8:12] == b"WEBP":
        from PIL import WebPImagePlugin

        return _header("webp", WebPImagePlugin.WebPImageFile(file))
    if start[:4] in TiffImagePlugin.PREFIXES:
        return _tiff_header(file, start)
    raise DataError("not a PNG, JPEG, BMP, TIFF or WebP image" if start else "the file is empty")


def _header(container: str, image: Image.Image) -> Header:
    channels = {"1": 1, "L": 1, "RGBA": 4}.get(image.mode, 3)
    return Header(
        container, image.size, channels, 1, channels == 4, _exif_orientation(image),
        indexed_or_cmyk=image.mode in ("P", "CMYK"),
    )  # fmt: skip


def _png_header(image: Image.Image, start: bytes) -> Header:
    bits, colour_type, interlaced = struct.unpack_from("BBxxB", start, 24)
    channels = {0: 1, 4: 2, 6: 4}.get(colour_type, 3)
    sample_bytes = 2 if bits == 16 else 1
    alpha = channels in (2, 4)
    return Header(
        "png", image.size, channels, sample_bytes, alpha, _exif_orientation(image),
        plain_png=bits >= 8 and colour_type != 3 and not interlaced,
    )  # fmt: skip


def _exif_orientation(image: Image.Image) -> int:
    if "exif" not in image.info:
        return 1
    exif = Image.Exif()
    try:
        exif.load(image.info["exif"])
    except (SyntaxError, struct.error):
        return 1  # as OpenCV takes it
    return _valid_orientation(exif.get(_ORIENTATION))


def _valid_orientation(value: Any) -> int:
    return int(value) if value in range(1, 9) else 1


def _tiff_header(file: IO[bytes], start: bytes) -> Header:
    tags = TiffImagePlugin.ImageFileDirectory_v2(start[: 16 if 43 in start[2:4] else 8])
    file.seek(tags.next)
    tags.load(file)
    bits = max(tags.get(TiffImagePlugin.BITSPERSAMPLE, (1,)))
    kind = max(tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,)))
    if kind != 1 or bits > 16:
        found = {1: "unsigned", 2: "signed"}.get(kind, "floating-point")
        raise DataError(
            f"pixels are {bits}-bit {found}, but bitplanes need unsigned integers of 8 or 16 bits; "
            "rescale the image first"
        )
    channels = int(tags.get(TiffImagePlugin.SAMPLESPERPIXEL, 1))
    converted = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) in (_TIFF_PALETTE, _TIFF_CMYK)
    interleaved = channels == 1 or tags.get(TiffImagePlugin.PLANAR_CONFIGURATION, 1) == 1
    alpha = tags.get(TiffImagePlugin.EXTRASAMPLES, (0,))[-1] in (1, 2)
    header = Header(
        "tiff",
        (int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])),
        3 if converted else channels,
        2 if bits > 8 else 1,
        alpha and not converted,
        _valid_orientation(tags.get(_ORIENTATION)),
        indexed_or_cmyk=converted,
        plain_tiff=converted or (channels in (1, 3) and not alpha and interleaved),
        geo_tags={code: tags[code] for code in GEO_TAGS if code in tags},
    )
    for _ in range(_MAX_TIFF_PAGES):
        if not tags.next:
            break
        file.seek(tags.next)
        tags.load(file)
        size = tags.get(TiffImagePlugin.IMAGEWIDTH), tags.get(TiffImagePlugin.IMAGELENGTH)
        if size == header.stored_wh and not tags.get(_TIFF_PAGE_KIND, 0) & _TIFF_OVERVIEW_OR_MASK:
            raise DataError(
                "the TIFF has several pages, which could be bands or separate images; "
                "save bands as samples of one page"
            )
    return header
