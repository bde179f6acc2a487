import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

import robit
from detector import evaluate, export, predict
from detector.evaluation.scoring import Curve
from detector.evaluation.thresholds import threshold_of
from detector.inference.drawing import draw_detections
from detector.inference.proposals import NetworkProposals
from detector.inference.runtimes import load_detector
from detector.inference.video import Video, write_video
from detector.inference.windows import Detector
from detector.modeling.coding import Grid, Outputs
from detector.modeling.recipes import RECIPES
from robit import OutputError
from robit.datasets.format_names import TARGETS
from robit.datasets.images import read_image
from robit.geometry.annotations import Annotation, Annotations
from robit.geometry.boxes import rectangle_corners
from robit.predictions.model import Detections
from robit.reports.drawing import class_colour
from tests.support import read_task1

CPU = torch.device("cpu")


def blob_detector(scale, levels=1, **options):
    """A detector whose network reports each white blob in its window, cut or whole."""
    recipe = replace(RECIPES["default"], scale=scale, pyramid_levels=levels)

    def look(image):
        grid = Grid.of(*image.shape[:2], recipe.cell_strides(), CPU)
        confidence, codes = (
            torch.full((len(grid.strides), 1), -20.0),
            torch.zeros(len(grid.strides), 6),
        )
        blobs = cv2.connectedComponentsWithStats(np.uint8(image[..., 0].numpy() > 127))[2]
        for left, top, width, height, _ in blobs[1:].tolist():
            box = torch.tensor([[left + width / 2, top + height / 2, width, height, 0]])
            cell = (grid.centres - box[:, :2]).norm(dim=1).argmin()[None]
            confidence[cell], codes[cell] = 5, grid.encode(box, cell)
        return confidence, confidence, codes

    def network(images):
        return Outputs(*map(torch.stack, zip(*map(look, images), strict=True)))

    return Detector(
        NetworkProposals(network, recipe.cell_strides()), recipe, ("blob",), CPU, **options
    )


@pytest.mark.parametrize(("scale", "levels"), [(1, 1), (0.625, 2)])
@pytest.mark.parametrize(("height", "width"), [(1013, 777), (30, 1500)])
def test_each_object_is_found_once_wherever_the_seams_fall(scale, levels, height, width):
    image = np.zeros((height, width), np.uint8)
    places = [(x, y) for y in range(3, height - 16, 37) for x in range(1, width - 24, 41)]
    for x, y in places:
        image[y : y + 16, x : x + 24] = 255
    corners = blob_detector(scale, levels, window=256, overlap=64)(image).corners
    gaps = np.abs(corners[:, None, 0] - places).max(2)
    assert len(corners) == len(places)
    assert gaps.min(0).max() < 1 / scale


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (40, 50, 4), (40, 50, 7)])
def test_odd_images_give_no_objects_and_no_error(shape):
    assert blob_detector(0.5, levels=3)(np.zeros(shape, np.uint16)).corners.shape == (0, 4, 2)


def test_small_images_share_batches_and_keep_their_own_objects():
    images, sizes = np.zeros((5, 64, 96), np.uint8), []
    for number, image in enumerate(images):
        image[8:24, 10 * number : 10 * number + 24] = 255
    plain = blob_detector(1)

    def counting(windows, min_score):
        sizes.append(len(windows))
        return plain.propose(windows, min_score)

    found = replace(plain, propose=counting).detect_each([*images[:2], images[0].T, *images[2:]])
    assert [each.corners[..., 0].min().round() for each in found] == [0, 10, 8, 20, 30, 40]
    assert sizes == [5, 1]


def test_folders_pictures_and_bad_files(overfitted, scenes, command, tmp_path):
    shutil.copytree(scenes / "images", tmp_path / "deep" / "er")
    (tmp_path / "._a.png").write_bytes(b"resource fork")
    (tmp_path / "broken.jpg").write_bytes(b"")
    (tmp_path / "broken-too.mp4").write_bytes(b"no video")
    out = tmp_path / "out"
    arguments = overfitted, tmp_path, "--out", out, "--draw"
    result = command(predict.main, *arguments, status=1)
    assert [result.stderr.count(name) for name in ("broken.jpg", "broken-too", "._a")] == [1, 1, 0]
    assert sorted(read_task1(out)) == list("abcd")
    assert sorted(path.stem for path in (out / "drawn").iterdir()) == list("abcd")

    assert "--overwrite" in command(predict.main, *arguments, status=2).stderr
    (out / "Task1_from-another-model.txt").touch()
    command(predict.main, *arguments, "--overwrite", status=1)
    assert sorted(read_task1(out)) == list("abcd")  # Its own pictures are not taken for input.
    assert len(list(out.glob("Task1_*"))) == 2


def test_video_in_and_out(overfitted, scenes, command, tmp_path):
    write_video(tmp_path / "clip.mp4", [read_image(scenes / "images" / "a.png")] * 3, 12)
    command(predict.main, overfitted, tmp_path / "clip.mp4", "--out", tmp_path / "out", "--draw")
    assert sorted(read_task1(tmp_path / "out")) == ["clip_000001", "clip_000002", "clip_000003"]
    drawn = Video(tmp_path / "out" / "drawn" / "clip.mp4")
    assert (drawn.frame_rate, [frame.shape[1:] for frame in drawn]) == (12, [(96, 3)] * 3)


def test_pictures_show_boxes_names_scores_the_truth_and_a_legend():
    image = np.full((200, 300, 3), 90, np.uint8)
    corners = rectangle_corners(
        [(60, 100, 60, 30, 0), (160, 100, 60, 30, 0), (250, 100, 60, 30, 0)]
    )

    def drawn(score=0.9, name="ship", **options):
        found = Detections(corners[:2], np.array([score, 0.1]), np.array([name] * 2))
        return draw_detections(image, found, ["car", name], 0.5, 999, **options)

    picture = drawn(truth=Annotations.of([Annotation(corners[2], "car")]))
    assert (picture[115, 40:80] == class_colour(1)).all()
    assert (picture[:200, 125:195] == 90).all()  # It scores too little.
    assert picture[113:117, 230:270].max(axis=0).min() > 150
    assert (picture[200:] == class_colour(1)).all(axis=2).any()
    assert (drawn(0.8)[:200] != drawn()[:200]).any()
    assert (drawn(name="boat")[200:] != drawn()[200:]).any()
    assert drawn(legend=()).shape == image.shape


def test_onnx_gives_what_pytorch_gives_at_any_size(overfitted, command, tmp_path):
    pytest.importorskip("onnxruntime")
    command(export.main, overfitted, "--out", tmp_path / "model.onnx")
    exported, original = load_detector(tmp_path / "model.onnx"), load_detector(overfitted, "cpu")
    assert (exported.recipe, exported.classes) == (original.recipe, original.classes)
    for shape in (1, 32, 32, 3), (3, 96, 224, 3):
        images = torch.randint(256, shape, dtype=torch.uint8, generator=torch.manual_seed(0))
        expected = original.propose.network(images)
        torch.testing.assert_close(exported.propose.network(images), expected, atol=1e-3, rtol=1e-3)


def test_int8_is_smaller_and_still_finds_the_objects(overfitted, scenes, command, tmp_path):
    pytest.importorskip("onnxruntime")
    model = tmp_path / "small.onnx"
    command(export.main, overfitted, "--int8", scenes, "--out", model)
    command(predict.main, model, scenes, "--out", tmp_path)
    assert json.loads(command(evaluate.main, tmp_path, scenes, "--json").stdout)["map"] > 0.8
    assert model.stat().st_size < (overfitted / "model.safetensors").stat().st_size / 2


def test_wrong_usage(overfitted, scenes, command, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(b"nothing")
    for arguments, message in [
        ([scenes, scenes], "no model.safetensors"),
        ([tmp_path / "bad.onnx", scenes], "not a readable ONNX model"),
        ([overfitted, scenes / "labelTxt"], "no images or videos"),
        ([overfitted, scenes, "--window", 256, "--overlap", 256], "from 0 to 128"),
    ]:
        assert message in command(predict.main, *arguments, "--out", tmp_path, status=2).stderr


def test_a_video_that_the_disk_cannot_hold_is_an_error_and_leaves_no_file(tmp_path):
    resource = pytest.importorskip("resource")
    frames = np.random.default_rng(0).integers(256, size=(30, 96, 96, 3), dtype=np.uint8)
    write_video(tmp_path / "whole.mp4", frames, 12)
    size, limits = (
        (tmp_path / "whole.mp4").stat().st_size,
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    for room in size // 2, size - 300:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OutputError, match="written whole"):
                write_video(tmp_path / "cut.mp4", frames, 12)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["whole.mp4"]


@pytest.mark.parametrize("to", TARGETS)
def test_labels_are_marked_as_a_models_and_can_join_a_training_set(
    overfitted, scenes, write_scenes, command, tmp_path, to
):
    guessed, own = tmp_path / "guessed", write_scenes(tmp_path / "own", "wxyz", first_seed=4)
    command(predict.main, overfitted, scenes / "images", "--out", guessed, "--to", to)
    mark = json.loads((guessed / "model-labelled.json").read_text())
    assert (mark["labelled_by"], set(mark["thresholds"])) == ("a model", {"cyan", "red-bar"})
    summary = robit.convert_dataset(own, tmp_path / "both", add=guessed)
    assert (summary.failed, summary.skipped) == ([], [])
    samples = robit.open_dataset(tmp_path / "both").samples
    added = [sample.read_annotations() for sample in samples if sample.name.startswith("added-")]
    assert [sorted(each.names) for each in added] == [["cyan", "cyan", "red-bar", "red-bar"]] * 4


def test_a_threshold_is_the_lowest_with_nearly_the_best_f1():
    scores = np.array([0.9] * 20 + [0.52] * 5 + [0.37] * 10)
    assert threshold_of(Curve(scores, scores > 0.5, 25)) == 0.4
    assert threshold_of(Curve(scores, scores > 0.6, 25)) == 0.55
    assert threshold_of(Curve(scores, scores > 1, 25)) == 0.6
