"""What each value of `--augment` does to a crop."""

from typing import NamedTuple

from detector.modeling.recipes import Augmentation


class CropChanges(NamedTuple):
    on_objects: float = 0.85  # The share of crops placed on class-balanced objects.
    coarse_share: float = 0.5  # Of the other crops, those whose pyramid level is drawn at random.
    flips: tuple[bool, bool] = (False, False)  # Left to right, and top to bottom.
    turns: bool = False
    zoom: float = 1  # From its inverse to it, evenly in the logarithm,
    zoom_spread: float = 0  # or evenly from 1 less this to 1 plus this.
    grey_share: float = 0
    light: float = 0  # The most that the logarithms of the gain and the power change.
    hsv: tuple[float, float, float] = (0, 0, 0)  # Radians of hue; shares of the other two.
    # Most objects in copies may be pasted, and crops placed on them would learn a few by heart.
    most_on_copies: float = 1  # The largest share of crops that copies get beside their originals.


AUGMENTATIONS: dict[Augmentation, CropChanges] = {
    "none": CropChanges(),
    "flips": CropChanges(flips=(True, True)),
    # Ultralytics' defaults, less its mosaic.
    "plain": CropChanges(0, 0.3, (True, False), zoom_spread=0.5, hsv=(0.1, 0.7, 0.4)),
    "paper": CropChanges(turns=True, zoom=1.5, grey_share=0.1),
    "full": CropChanges(
        flips=(True, True), turns=True, zoom=1.25, grey_share=0.1, light=0.2, most_on_copies=1 / 3
    ),
}
