from dataclasses import replace

import numpy as np
import pytest
import torch

import robit
from detector.data.atlas import Atlas
from detector.data.colours import recolour
from detector.data.crops import CropBatches
from detector.data.placement import CropPlacer, object_weights
from detector.data.resampling import cut_view
from detector.data.training_set import (
    TrainingImage,
    TrainingSet,
    fit_recipe,
    read_training_set,
    split_samples,
)
from detector.modeling.recipes import RECIPES
from detector.structures.boxes import box_corners

RECIPE = replace(RECIPES["default"], crop=64, batch=4, scale=1.0, pyramid_levels=1)


@pytest.fixture(scope="module")
def training(scenes):
    return read_training_set(robit.open_dataset(scenes).samples, (), pytest.fail)


def labels_only(*images):
    """A training set from (count, length, breadth, label) per image."""
    return TrainingSet(
        tuple(
            TrainingImage(None, (99, 99), np.tile([0.0, 0, *sides, 0], (n, 1)), np.full(n, label))
            for n, *sides, label in images
        ),
        ("a", "b"),
    )


def test_no_copy_or_tile_of_a_training_scene_is_scored(write_scenes, tmp_path):
    endings = "__1__0___0", "__1__80___0", "-aug1__1__0___0", "-aug2__1__80___0"
    stems = [f"P{scene}{ending}" for scene in range(5) for ending in endings]
    dataset = robit.open_dataset(write_scenes(tmp_path / "data", stems))
    for seed in range(5):
        training, validation = split_samples(dataset, 0.4, seed)
        assert (len(training), len(validation)) == (3 * 4, 2 * 2)
        assert not {each.name[:2] for each in training} & {each.name[:2] for each in validation}
        assert not any("aug" in each.name for each in validation)


def test_what_a_model_labelled_is_never_held_out(write_scenes, tmp_path):
    dataset = robit.open_dataset(
        write_scenes(tmp_path, ["a", "b", *(f"added-{n}" for n in "cdef")])
    )
    for seed in range(3):
        assert [sample.name for sample in split_samples(dataset, 0.5, seed)[1]] in (["a"], ["b"])


def test_given_splits_are_kept_and_unlabelled_images_left_out(write_scenes, tmp_path):
    for split, stems in ("train", "abc"), ("val", "d"), ("test", "e"):
        write_scenes(tmp_path / split, stems)
    (tmp_path / "train" / "labelTxt" / "c.txt").unlink()
    splits = split_samples(robit.open_dataset(tmp_path), 0.5, seed=0)
    assert [[sample.name for sample in split] for split in splits] == [["a", "b"], ["d"]]


@pytest.mark.parametrize(
    ("objects", "scale", "levels"),
    [
        ([(50, 12, 5, 0)], 1, 1),
        ([(50, 40, 13, 0)], 0.5, 1),
        ([(500, 12, 5, 0), (40, 400, 90, 1)], 1, 3),
        ([(500, 12, 5, 0), (3, 600, 90, 1)], 1, 1),
    ],
)
def test_scale_and_pyramid_follow_the_objects(objects, scale, levels):
    recipe = fit_recipe(RECIPES["default"], labels_only(*objects))
    assert (recipe.scale, recipe.pyramid_levels) == (scale, levels)


def test_classes_share_the_crops_and_crowds_are_discounted():
    images = labels_only((100, 9, 9, 0), (25, 9, 9, 0), (0, 9, 9, 0), (50, 9, 9, 1))
    shares = [each.sum() for each in object_weights(images.images)]
    assert shares == pytest.approx([1 / 3, 1 / 6, 0, 1 / 2])


@pytest.mark.parametrize(
    ("augmentation", "stems", "shares"),
    [
        ("full", "a a-aug1 a-aug2 a-aug3", [2 / 3, 1 / 9, 1 / 9, 1 / 9]),
        ("plain", "a a-aug1 a-aug2 a-aug3", [1 / 4] * 4),
        ("full", "a b c a-aug1", [1 / 4] * 4),
        ("full", "a-aug1 a-aug2", [1 / 2] * 2),
        ("full", "a a-aug1 added-b added-c", [1 / 3, 1 / 6, 1 / 4, 1 / 4]),
    ],
)
def test_copies_get_at_most_a_third_of_the_crops_of_a_trainer_that_turns(
    write_scenes, tmp_path, augmentation, stems, shares
):
    samples = robit.open_dataset(write_scenes(tmp_path, stems.split())).samples
    in_order = sorted(samples, key=lambda sample: stems.split().index(sample.name))
    training = read_training_set(in_order, (), pytest.fail)
    placer = CropPlacer(training, replace(RECIPE, augmentation=augmentation))
    rng = np.random.default_rng(0)
    drawn = np.bincount([placer.draw_image(rng) for _ in range(5000)])
    assert drawn / 5000 == pytest.approx(shares, abs=0.02)


@pytest.mark.parametrize("scale", [0.2, 0.4, 0.625, 1, 1.5])
def test_a_view_puts_pixels_where_it_puts_points(scale):
    image = np.zeros((300, 400, 3), np.uint8)
    image[100:130, 200:240] = 255
    linear = scale * np.array([[0.8, 0.6], [0.6, -0.8]])
    shift = (50.3, 40.6) - linear @ (220, 115)
    view = cut_view(image, linear, shift, (110, 90))[..., 0]
    rows, columns = np.indices(view.shape) + 0.5
    centre = np.average(columns, weights=view), np.average(rows, weights=view)
    assert centre == pytest.approx((50.3, 40.6), abs=0.1)


@pytest.mark.parametrize("augmentation", ["none", "flips", "plain", "paper", "full"])
def test_boxes_stay_on_their_objects(training, augmentation):
    batches = CropBatches(training, replace(RECIPE, augmentation=augmentation), 0, 1 << 20)
    colourful = []
    for batch in map(batches.__getitem__, range(15)):
        for number, view in enumerate(batch.pixels.int()):
            boxes = batch.objects.boxes[batch.objects.present & (batch.objects.crops == number)]
            points = box_corners(boxes * torch.tensor([1, 1, 0.8, 0.5, 1])).flatten(0, 1)
            x, y = points[((points > 0) & (points < 64)).all(1)].long().T
            colourful += ((view[y, x, 0] - view[y, x, 1]).abs() > 80).tolist()
    assert len(colourful) > 150
    assert all(colourful)


@pytest.mark.parametrize(("augmentation", "variants"), [("none", 1), ("flips", 4)])
def test_without_resampling_every_bit_reaches_the_network(training, augmentation, variants):
    one = replace(training, images=training.images[:1])
    batches = CropBatches(one, replace(RECIPE, augmentation=augmentation, crop=96), 0, 0)
    image = one.images[0].sample.read_image()
    flipped = [image, image[::-1], image[:, ::-1], image[::-1, ::-1]]
    views = [recolour(batches[step].pixels, batches[step].colours) for step in range(8)]
    seen = {view.round().byte().numpy().tobytes() for view in torch.cat(views)}
    assert seen == {each.tobytes() for each in flipped[:variants]}


def test_a_batch_depends_on_seed_and_step_alone(training):
    warm, cold = CropBatches(training, RECIPE, 0, 1 << 20), CropBatches(training, RECIPE, 0, 0)
    in_order = [warm[step].pixels for step in range(4)]
    assert torch.equal(cold[3].pixels, in_order[3])
    assert not torch.equal(in_order[2], in_order[3])
    assert not torch.equal(CropBatches(training, RECIPE, 1, 0)[3].pixels, in_order[3])


def test_the_online_transform_only_clears_bits_and_draws_afresh(training):
    one = replace(training, images=training.images[:1])
    recipe = replace(RECIPE, augmentation="none", crop=96)
    plain = CropBatches(one, recipe, 0, 0)[0].pixels
    online = CropBatches(one, recipe, 0, 1 << 20, robit.RobitTransform())
    first, second = online[0].pixels, online[1].pixels
    assert torch.equal(first & plain, first)
    assert not torch.equal(first, second)
    assert torch.equal(first, online[0].pixels)


def test_the_plain_trainer_neither_turns_nor_seeks_objects():
    placer = CropPlacer(
        labels_only((90, 9, 9, 0), (0, 9, 9, 0)), replace(RECIPE, augmentation="plain")
    )
    rng = np.random.default_rng(0)
    assert np.mean([placer.draw_image(rng) for _ in range(1000)]) == pytest.approx(0.5, abs=0.05)
    (across, shear), (_, down) = np.stack([placer.draw_view(0, rng)[0] for _ in range(200)], 2)
    assert not shear.any()
    assert set(np.sign(across)) == {-1, 1}
    assert (down.min(), down.max()) == pytest.approx((0.5, 1.5), abs=0.05)


@pytest.mark.parametrize(("scale", "tolerance"), [(1.0, 0.5), (0.3, 2)])
def test_crops_cut_on_the_device_are_those_that_workers_cut(training, scale, tolerance):
    recipe, atlas = replace(RECIPE, scale=scale), Atlas(training, torch.device("cpu"))
    for step in range(4):
        by_worker = CropBatches(training, recipe, 0, 0)[step]
        located = CropBatches(training, recipe, 0, 0, atlas=atlas.index)[step]
        assert (atlas.cut(located.views, 64) - by_worker.pixels).abs().mean() < tolerance
        torch.testing.assert_close(located[2:4], by_worker[2:4])
