import cv2
import numpy as np
import pytest
from skimage.morphology import reconstruction

import robit
from robit.datasets.images import read_image
from robit.pixels.features import feature_channels
from robit.pixels.saliency import sample_thresholds
from tests.pixels import oracle
from tests.support import scene


def spiral(side, closed):
    """A corridor three pixels wide, which winds from the border to the middle."""
    y, x = np.mgrid[:side, :side] - side / 2
    image = np.where((np.hypot(x, y) + 3 * np.arctan2(y, x) / np.pi) % 6 < 3, 255, 0)
    return np.pad(image, 3 * closed).astype(np.uint8)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def assert_equals_oracle(image, **settings):
    expected = oracle.saliency(feature_channels(image), **settings)
    found = robit.saliency_map(image, **settings)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=0)


IMAGES = {
    "scene": scene(),
    "open spiral": spiral(201, False),
    "closed spiral": spiral(150, True),
    "colour noise": noise(70, 130, 3),
    "flat": np.full((40, 70, 3), 9, np.uint8),
    "checkerboard": (np.indices((66, 131)).sum(axis=0) % 2 * 255).astype(np.uint8),
    **{
        f"{h}x{w}": noise(h, w)
        for h, w in [(1, 1), (1, 70), (70, 1), (3, 500), (9, 63), (9, 64), (9, 65), (31, 128)]
    },
}


@pytest.mark.parametrize("name", IMAGES)
def test_saliency_equals_the_oracle(name):
    assert_equals_oracle(IMAGES[name])


@pytest.mark.parametrize("seed", range(30))
def test_saliency_equals_the_oracle_for_random_sizes_and_settings(seed):
    rng = np.random.default_rng(seed)
    image = cv2.blur(noise(*rng.integers(2, 200, 2), seed=seed), (1 + seed % 6,) * 2)
    assert_equals_oracle(
        image, step=int(rng.integers(3, 90)), dilation=int(rng.integers(32)) * 2 + 1
    )


def test_saliency_equals_the_oracle_on_real_tiles(real_data):
    assert_equals_oracle(read_image(real_data / "dota-png/images/P0706.png")[:1024, :1024])
    assert_equals_oracle(read_image(real_data / "ssdd/val/images/000001.png"))


@pytest.mark.parametrize(
    "image", [scene(), scene()[..., 0], noise(50, 60, 5), noise(40, 50, 1).repeat(3, 2)]
)
def test_features_equal_the_oracle_up_to_rounding_ties(image):
    found, expected = np.array(feature_channels(image), int), np.array(oracle.features(image))
    assert np.abs(found - expected).max() <= 1
    assert (found != expected).mean() < 0.005


def test_active_pixels_are_those_above_their_reconstruction_from_the_border():
    (feature,) = feature_channels(grey := cv2.blur(noise(60, 90), (3, 3)))
    seed = feature.copy()
    seed[1:-1, 1:-1] = 0
    hills = feature > reconstruction(seed, feature)
    seed[1:-1, 1:-1] = 255
    pits = feature < reconstruction(seed, feature, method="erosion")
    assert np.array_equal(robit.saliency_map(grey, step=1, dilation=1) > 0, hills | pits)


def test_random_thresholds_are_seeded_and_equal_the_oracle():
    channels, rng = feature_channels(scene()), np.random.default_rng(5)
    thresholds = [sample_thresholds(channel, 8, rng) for channel in channels]
    found = robit.saliency_map(scene(), threshold_seed=5)
    np.testing.assert_allclose(found, oracle.saliency(channels, thresholds=thresholds), rtol=1e-5)
    assert not np.array_equal(found, robit.saliency_map(scene(), threshold_seed=6))


def test_alpha_is_left_out_unless_it_is_a_band():
    with_alpha = np.dstack([scene(), noise(96, 128)])
    assert np.array_equal(robit.saliency_map(with_alpha), robit.saliency_map(scene()))
    assert not np.array_equal(
        robit.saliency_map(with_alpha, alpha=False), robit.saliency_map(scene())
    )


def test_a_two_colour_image_has_one_feature_and_no_amplified_rounding():
    image = np.where(noise(30, 30, 1) > 128, [200, 30, 90], [10, 120, 60]).astype(np.uint8)
    assert [bool(channel.any()) for channel in feature_channels(image)] == [True, False, False]


@pytest.mark.parametrize("function", [robit.saliency_map, robit.focus_regions, robit.augment_image])
@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((9, 9), np.float32), "not float32"),
        (np.zeros(9, np.uint8), "H x W"),
        (np.zeros((0, 9), np.uint8), "not empty"),
        (np.zeros((3, 64, 64), np.uint8), "channels-first"),
        ([[1, 2]], "numpy array"),
    ],
)
def test_a_wrong_image_is_refused(function, image, cause):
    with pytest.raises(ValueError, match=cause):
        function(image)


@pytest.mark.parametrize("settings", [{"step": 0}, {"dilation": 4}, {"dilation": 65}])
def test_wrong_settings_are_refused(settings):
    with pytest.raises(robit.UsageError, match=next(iter(settings))):
        robit.saliency_map(scene(), **settings)


@pytest.mark.parametrize("bands", [1, 3, 5])
def test_a_missing_value_does_not_flatten_a_sensors_data(bands):
    image = np.random.default_rng(0).integers(900, 1000, (40, 40, bands)).astype(np.uint16)
    image[10:16, 10:16], image[30, 30] = 1040, 2047
    brightest = robit.saliency_map(image)
    image[30, 30] = 65535
    assert np.array_equal(robit.saliency_map(image), brightest)
