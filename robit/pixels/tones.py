"""Another light and other colours for a whole image."""

import cv2
import numpy as np

from robit.arrays import Floats, Image, with_channel_axis

_BYTES_AT_ONCE = 2**22


def colour_mix(hue: float, saturation: float) -> Floats:
    """A 3 x 3 matrix that turns RGB by `hue` radians round the greys, which it leaves alone.

    >>> (colour_mix(2 * np.pi / 3, 1) @ [9, 0, 0]).round(6) + 0
    array([0., 9., 0.])
    """
    grey = np.full((3, 3), 1 / 3)
    quarter_turn = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    turned = np.cos(hue) * (np.eye(3) - grey) + np.sin(hue) * quarter_turn
    mix: Floats = grey + saturation * turned
    return mix


def retone(image: Image, curve: Floats, mix: Floats, colours: int, low_bits: int) -> Image:
    """A copy with three colours mixed, and then every colour sent through `curve`.

    The curve is its values, from 0 to 1, at evenly spaced levels from black to the brightest.
    """
    brightest = (256 << low_bits) - 1
    levels = np.arange(np.iinfo(image.dtype).max + 1) / brightest
    table = np.interp(levels, np.linspace(0, 1, len(curve)), curve)
    table = np.round(brightest * table).astype(image.dtype)
    result = image.copy()
    rows = max(1, _BYTES_AT_ONCE // image[0].nbytes)
    for top in range(0, len(image), rows):
        part = with_channel_axis(result)[top : top + rows, :, :colours]
        mixed = cv2.transform(part, mix) if colours == 3 else part
        if image.itemsize == 1:
            part[:] = cv2.LUT(mixed.reshape(len(part), -1), table).reshape(part.shape)
        else:  # a value above the sensor's range marks missing data
            np.copyto(part, table.take(mixed.astype(np.intp)), where=part <= brightest)
    return result
