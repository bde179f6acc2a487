"""A fast reader for PNGs with no palette or interlacing. libpng's zlib is most of its time."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip_lib, isal_zlib

from robit.arrays import Image
from robit.datasets.images.headers import Header
from robit.datasets.images.png_filters import unfilter_rows

_SIGNATURE_BYTES, _ZLIB_HEADER_BYTES = 8, 2
_PIECE_BYTES, _BAND_BYTES = 2**18, 2**19
_DAMAGE: Any = (EOFError, StopIteration, ValueError, isal_zlib.error, struct.error)


def read_png(path: Path, header: Header) -> Image | None:
    """None if the file is damaged."""
    width, height = header.stored_wh
    shape = (height, width, header.channels) if header.channels > 1 else (height, width)
    pixels = np.empty(shape, f"u{header.sample_bytes}")
    with path.open("rb", buffering=_PIECE_BYTES) as file:
        try:
            _fill(pixels, _compressed_pieces(file))
        except _DAMAGE:
            return None
    return pixels if np.dtype(f">u{pixels.itemsize}").isnative else pixels.byteswap(inplace=True)


def _fill(pixels: Image, pieces: Iterator[bytes]) -> None:
    rows = pixels.reshape(len(pixels), -1).view(np.uint8)
    pixel_bytes, step = np.uint64(pixels[0, :1].nbytes), max(1, _BAND_BYTES // rows.shape[1])
    # Raw deflate, as the chunks' own checksums cover these bytes already.
    inflater, above = igzip_lib.IgzipDecompressor(), np.zeros_like(rows[0])
    inflater.decompress(next(pieces)[_ZLIB_HEADER_BYTES:], 0)
    for top in range(0, len(rows), step):
        band, data = rows[top : top + step], bytearray()
        while lacking := band.size + len(band) - len(data):
            data += inflater.decompress(next(pieces) if inflater.needs_input else b"", lacking)
        filtered = np.frombuffer(data, np.uint8).reshape(len(band), -1)
        if not unfilter_rows(filtered, above, band, pixel_bytes):
            raise ValueError
        above = band[-1]
    for _ in pieces:  # the last checksum may be still to come
        pass


def _compressed_pieces(file: IO[bytes]) -> Iterator[bytes]:
    """The IDAT chunks' data, in pieces of even size: chunks range from a few bytes to it all."""
    file.seek(_SIGNATURE_BYTES)
    piece = bytearray()
    while (start := file.read(8))[4:] != b"IEND":
        length, kind = struct.unpack(">I4s", start)
        crc = isal_zlib.crc32(kind)
        for done in range(0, length, _PIECE_BYTES):
            if not (data := file.read(min(length - done, _PIECE_BYTES))):
                raise EOFError
            crc = isal_zlib.crc32(data, crc)
            piece += data if kind == b"IDAT" else b""
            if len(piece) >= _PIECE_BYTES:
                yield bytes(piece)
                piece.clear()
        if file.read(4) != struct.pack(">I", crc):
            raise ValueError
    yield bytes(piece)
