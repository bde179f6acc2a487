"""Bitplane recombination inside rectangles: equations 19 to 26 of the ROBIT paper."""

import numpy as np
from numpy import uint64

from robit.arrays import Image, Integers, channel_count
from robit.kernels import kernel


def plane_masks(planes: int) -> Integers:
    """The six masks that keep `planes` of the eight bitplanes, always with planes 6 and 7.

    >>> [f"{mask:02X}" for mask in plane_masks(5)]
    ['F8', 'F1', 'E3', 'E6', 'EC', 'C7']
    """
    if planes == 3:
        return 0xC0 | (1 << np.arange(6))
    dropped = 8 - planes
    runs = [[(first + offset) % 5 for offset in range(dropped)] for first in range(5)]
    runs.append(list(range(6 - dropped, 6)))
    return np.array([0xFF - sum(1 << plane for plane in run) for run in runs])


def recombine(
    image: Image, regions: Integers, masks: Integers, colours: int, low_bits: int
) -> Image:
    """A copy with `pixel & mask` in each region, on the first `colours` channels.

    Masks apply above `low_bits`. Where regions overlap the smaller wins.

    >>> recombine(np.full((1, 3), 7, np.uint8), np.array([[0, 0, 2, 1]]), np.array([0xFE]), 1, 0)
    array([[6, 6, 7]], dtype=uint8)
    """
    kept = (masks << low_bits) | ((1 << low_bits) - 1)
    return _edit(image, regions, kept, np.zeros_like(masks), colours, low_bits)


def brighten(
    image: Image, regions: Integers, offsets: Integers, colours: int, low_bits: int
) -> Image:
    """Like `recombine`, but adds each region's offset, in 8-bit steps, and clips."""
    kept = np.full(len(regions), 0xFFFF)
    return _edit(image, regions, kept, offsets << low_bits, colours, low_bits)


def _edit(
    image: Image, regions: Integers, kept: Integers, added: Integers, colours: int, low_bits: int
) -> Image:
    largest_first = np.argsort(-regions[:, 2] * regions[:, 3], kind="stable")
    changes = np.column_stack([regions, kept, added]).astype(np.int64)[largest_first]
    source = np.ascontiguousarray(image).reshape(len(image), -1)
    target = source.copy()
    _edit_regions(source, target, changes, channel_count(image), colours, (256 << low_bits) - 1)
    return target.reshape(image.shape)


@kernel
def _edit_regions(
    source: Image, target: Image, changes: Integers, channels: int, colours: int, brightest: int
) -> None:
    """Each pixel is taken from `source`, so the last region over it is the only one to count."""
    for change in changes:
        x, y, width, height, kept, added = change
        start, stop = x * channels, (x + width) * channels
        for row in range(uint64(y), uint64(y + height)):
            if added:
                for at in range(uint64(start), uint64(stop)):
                    target[row, at] = max(0, min(source[row, at] + added, brightest))
            else:
                for at in range(uint64(start), uint64(stop)):
                    target[row, at] = source[row, at] & kept
            if source.itemsize > 1:  # a value above the sensor's range marks missing data
                for at in range(uint64(start), uint64(stop)):
                    if source[row, at] > brightest:
                        target[row, at] = source[row, at]
            for alpha in range(start + colours, stop if colours < channels else 0, channels):
                target[row, alpha] = source[row, alpha]
