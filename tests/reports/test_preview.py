import base64
import io
import json
import re

import numpy as np
import pytest
from PIL import Image
from skimage import metrics

import robit
from robit.geometry.boxes import rectangle_corners
from robit.reports.preview import run
from robit.reports.preview.coverage import measure_coverage
from robit.reports.preview.figure import draw_figure
from robit.reports.preview.similarity import structural_similarity
from tests.support import (
    DOTA_ROWS,
    digests,
    make_dota,
    make_hrsc,
    put,
    read_with_opencv,
    region_mask,
    robit_command,
    scene,
)


def greenish_pixels(path):
    red, green, blue = np.array(Image.open(path), int)[:450, :570].transpose(2, 0, 1)
    return ((green > red + 100) & (green > blue + 100)).sum()


@pytest.mark.parametrize(("shape", "tolerance"), [((7, 7), 1e-4), ((400, 300), 0.003)])
@pytest.mark.parametrize("low", [0, 250])
def test_ssim_agrees_with_scikit_images(shape, tolerance, low):
    rng = np.random.default_rng(low)
    one = rng.integers(low, 256, (*shape, 3), dtype=np.uint8)
    for other in one, one & 0xDF, ~one:
        wanted = metrics.structural_similarity(one, other, channel_axis=2)
        assert structural_similarity(one, other) == pytest.approx(wanted, abs=tolerance)


@pytest.mark.parametrize("count", [0, 1, 5, 60])
def test_the_area_in_regions_is_that_of_their_mask(count):
    regions = np.random.default_rng(count).integers([0, 0, 1, 1], [60, 30, 20, 20], (count, 4))
    share = measure_coverage(regions, np.zeros((0, 4, 2)), (80, 50)).area_share
    assert share == pytest.approx(region_mask((50, 80), regions).mean())


def test_coverage_by_hand():
    regions = np.array([[0, 0, 10, 10], [10, 0, 10, 10]])
    inside, between, outside, large = (
        [4, 5, 4, 4, 0],
        [10, 5, 4, 4, 0],
        [21, 5, 4, 4, 0],
        [9, 9, 40, 40, 0],
    )
    corners = rectangle_corners([inside, between, outside, large])
    assert measure_coverage(regions, corners, (40, 20)) == (3, 2, 1, 0.25)


def test_an_images_preview_shows_the_labels_of_its_dataset(tmp_path):
    image = make_dota(tmp_path / "in") / "train/images/P0001.png"
    robit_command("saliency-preview", image, "-o", tmp_path / "labelled.png")
    robit_command("saliency-preview", put(tmp_path / "alone/a.png", scene(1)), "-o", tmp_path)
    assert (
        greenish_pixels(tmp_path / "labelled.png")
        > greenish_pixels(tmp_path / "a-preview.png") + 300
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 5000), (50, 50, 4)])
def test_odd_images_have_previews(tmp_path, shape):
    robit_command(
        "saliency-preview", put(tmp_path / "a.png", np.zeros(shape, np.uint8)), "-o", tmp_path
    )
    assert Image.open(tmp_path / "a-preview.png").width > 1000


def test_a_preview_never_replaces_a_datasets_image(tmp_path):
    images = make_dota(tmp_path) / "train/images"
    robit_command("saliency-preview", images / "P0001.png", "-o", images / "P0002.png", status=2)


def test_the_page_is_self_contained_and_keeps_names_as_text(tmp_path):
    source = make_dota(tmp_path / "<b>in", {"": 1})
    put(source / "images/<script>.png", scene())
    put(source / "images/<i>broken.png", b"")
    robit_command("saliency-preview", source, "-o", tmp_path / "page.html", status=1)
    page = (tmp_path / "page.html").read_text()
    assert not re.search("<script>|<b>|<i>", page)
    assert "&lt;script&gt;.png" in page
    assert re.search(r"PSNR</dt><dd>\d+\.\d dB.*SSIM</dt><dd>0\.\d+", page)
    for address in (addresses := re.findall('src="([^"]*)"', page)):
        Image.open(
            io.BytesIO(base64.b64decode(address.removeprefix("data:image/jpeg;base64,")))
        ).load()
    assert len(addresses) == 2


def test_inspect_reports_contents_and_leaks(tmp_path):
    make_dota(tmp_path)
    put(tmp_path / "val/images/renamed.bmp", scene(2))
    put(tmp_path / "val/images/P0001__1__0___0.png", scene(8))
    put(tmp_path / "val/labelTxt/P0001__1__0___0.txt", DOTA_ROWS)
    put(tmp_path / "val/labelTxt/lost.txt", DOTA_ROWS)
    report = json.loads(robit_command("inspect", "--json", tmp_path).stdout)
    assert report["splits"]["val"] == {"images": 3, "objects": 4, "unlabelled": 1}
    assert report["classes"]["ship"]["side"]["median"] == pytest.approx(600**0.5, abs=0.1)
    assert report["problems"] == {
        "images with no label file": ["val/images/renamed.bmp"],
        "labels or list entries with no image": [
            "val/labelTxt/lost.txt: a label file with no image"
        ],
        "scenes in both train and val or test": [
            "train/images/P0001.png and val/images/P0001__1__0___0.png"
        ],
        "identical images in both train and val or test": [
            "train/images/P0002.png and val/images/renamed.bmp"
        ],
    }
    put(tmp_path / "val/images/P0003.png", b"")
    assert "P0003.png: the file is empty" in robit_command("inspect", tmp_path, status=1).stdout


def test_inspect_finds_an_id_in_both_lists(tmp_path):
    make_hrsc(tmp_path, lists={"train": "1\n2", "val": "2\n3", "trainval": "1\n2\n3"})
    report = json.loads(robit_command("inspect", "--json", tmp_path).stdout)
    assert list(report["problems"].values()) == [["FullDataSet/AllImages/2.bmp"]]


def test_the_demo_overwrites_nothing(tmp_path):
    before = digests(make_dota(tmp_path / "source").parent)
    robit_command("demo", tmp_path, status=2)
    assert digests(tmp_path) == before
    with pytest.raises(robit.UsageError, match=r"no robit-manifest\.jsonl"):
        robit.verify_output(tmp_path)


@pytest.mark.parametrize("tile", [None, 96])
@pytest.mark.parametrize("policy", ["omega4", "rotate+omega4", "recommended", "swap+sensor"])
def test_the_copies_shown_are_those_that_the_job_writes(tmp_path, monkeypatch, policy, tile):
    source, out, studies = make_dota(tmp_path / "in"), tmp_path / "out", []
    monkeypatch.setattr(run, "draw_figure", lambda s, p: studies.append(s) or draw_figure(s, p))
    run.write_preview(source, tmp_path / "page.html", count=1, policy=policy, tile=tile)
    robit.augment_dataset(source, out, policy=policy, tile=tile)
    written = {read_with_opencv(path).tobytes() for path in out.rglob("*-aug*.png")}
    assert len(studies[0].copies) == (1 if policy == "omega4" else 4)
    assert all(copy.image.tobytes() in written for copy in studies[0].copies)
    figure = Image.fromarray(draw_figure(studies[0], policy))
    figure.crop((0, figure.height // 2, 570, figure.height)).save(tmp_path / "copy.png")
    assert greenish_pixels(tmp_path / "copy.png") > 100
