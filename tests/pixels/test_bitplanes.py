import numpy as np
import pytest

from robit.pixels.bitplanes import brighten, plane_masks, recombine


@pytest.mark.parametrize("planes", [4, 5, 6, 7])
def test_masks_drop_a_cyclic_run_of_low_planes_or_the_run_that_ends_at_plane_5(planes):
    dropped = 8 - planes
    runs = [[(first + step) % 5 for step in range(dropped)] for first in range(5)]
    runs.append(range(6 - dropped, 6))
    assert set(plane_masks(planes)) == {255 - sum(1 << plane for plane in run) for run in runs}


def test_three_planes_are_the_top_two_and_each_other_one():
    assert plane_masks(3).tolist() == [0xC0 | 1 << plane for plane in range(6)]


@pytest.mark.parametrize("seed", range(10))
def test_each_pixel_gets_the_mask_of_its_smallest_region_once(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, (30, 40, 4), dtype=np.uint8)
    sizes = [(width, width + 1) for width in rng.choice(range(1, 20), 6, replace=False)]
    regions = np.hstack([rng.integers(0, 10, (6, 2)), sizes])
    masks = plane_masks(5)
    expected = image.copy()
    for row, column in np.ndindex(30, 40):
        over = [
            (w * h, mask)
            for (x, y, w, h), mask in zip(regions, masks, strict=True)
            if x <= column < x + w and y <= row < y + h
        ]
        expected[row, column, :3] &= np.uint8(min(over)[1] if over else 255)
    assert np.array_equal(recombine(image, regions, masks, 3, 0), expected)


def test_with_12_bits_the_mask_takes_the_top_eight_and_spares_missing_data():
    image = np.array([[0xFFF, 0xFFFF]], np.uint16)
    copy = recombine(image, np.array([[0, 0, 2, 1]]), np.array([0xFE]), 1, 4)
    assert copy.tolist() == [[0xFEF, 0xFFFF]]


def test_brightening_clips():
    regions = np.array([[0, 0, 2, 1], [2, 0, 2, 1]])
    copy = brighten(np.array([[250, 9, 3, 9]], np.uint8), regions, np.array([8, -8]), 1, 0)
    assert copy.tolist() == [[255, 17, 0, 1]]
