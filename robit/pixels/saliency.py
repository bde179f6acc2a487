"""Boolean-map saliency: equations 13 to 16 of the ROBIT paper."""

import numpy as np

from robit.arrays import Bytes, Image, Integers, Singles, check_image
from robit.errors import UsageError, require_whole
from robit.pixels.features import feature_channels
from robit.pixels.surroundedness import MAX_DILATION, SurroundednessSum


def saliency_map(
    image: Image,
    step: int = 8,
    dilation: int = 7,
    *,
    threshold_seed: int | None = None,
    alpha: bool | None = None,
) -> Singles:
    """How strongly each pixel is surrounded, as an H x W float32 array.

    `image` is H x W or H x W x C, uint8 or uint16. The last of two or four channels is alpha
    and is left out, unless `alpha` is False. Thresholds lie `step` apart; with `threshold_seed`
    as many are drawn at random. `dilation` is the side of the dilating square.

    >>> image = np.zeros((5, 9), np.uint8)
    >>> image[1:4, 2:5] = 200
    >>> (saliency_map(image, dilation=1) > 0).astype(int)[1:4]
    array([[0, 0, 0, 1, 0, 0, 0, 0, 0],
           [0, 0, 1, 1, 1, 0, 0, 0, 0],
           [0, 0, 0, 1, 0, 0, 0, 0, 0]])
    """
    check_image(image)
    require_whole("step", step, 1, 255)
    require_whole("dilation", dilation, 1, MAX_DILATION)
    if dilation % 2 == 0:
        raise UsageError(f"dilation must be odd, so that its square has a centre, not {dilation}")
    if threshold_seed is not None:
        require_whole("threshold_seed", threshold_seed, 0)
    rng = None if threshold_seed is None else np.random.default_rng(threshold_seed)

    total = SurroundednessSum(image.shape[0], image.shape[1], int(dilation))
    count = 0
    for feature in feature_channels(image, alpha):
        thresholds = sample_thresholds(feature, step, rng)
        total.add(feature, thresholds)
        count += len(thresholds)
    return total.mean(count)


def sample_thresholds(feature: Bytes, step: int, rng: np.random.Generator | None) -> Integers:
    """Rising thresholds, from the feature's minimum to below its maximum."""
    low, high = int(feature.min()), int(feature.max())
    stepped = np.arange(low, high, step)
    if rng is None or low == high:
        return stepped
    return np.sort(rng.integers(low, high, len(stepped)))
