"""From a GeoTIFF and labels drawn on a map, through tiles, back to the map."""

import json
import re
import shlex
import shutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import robit
from robit.datasets.images import read_image
from robit.geometry.boxes import rectangle_corners
from tests.ground import ground, put_sample
from tests.support import corner_distance, manifest_lines, put, robit_command

rasterio = pytest.importorskip("rasterio")
warp = pytest.importorskip("rasterio.warp")

UTM = "EPSG:32633"
TRANSFORM = rasterio.Affine(0.5, -0.06, 500_000, -0.06, -0.5, 4_650_000)
GUESS = "0 .1 .1 .2 .1 .2 .15 .1 .15 0.9"
BOXES = rectangle_corners(
    [(x + y / 20, y, 28, 9, x + y) for x in range(25, 670, 45) for y in range(25, 400, 47)]
)
NAMES = [("ship", "buoy")[index % 2] for index in range(len(BOXES))]


def write_raster(path, crs=UTM, gain=1):
    path.parent.mkdir(exist_ok=True)
    bands = ground(0, 720, 420).transpose(2, 0, 1).astype(np.float32) * gain / 700
    profile = {"driver": "GTiff", "width": 720, "height": 420, "count": 3, "dtype": "float32"}
    with rasterio.open(path, "w", crs=crs, transform=TRANSFORM, **profile) as file:
        file.write(bands)


@pytest.fixture
def survey(tmp_path):
    write_raster(tmp_path / "survey/bay.tif")
    features = []
    for name, box in zip(NAMES, BOXES, strict=True):
        on_map = rasterio.transform.xy(TRANSFORM, box[:, 1], box[:, 0], offset="ul")
        ring = np.transpose(warp.transform(UTM, "EPSG:4326", *on_map)).tolist()
        shape = {"type": "Polygon", "coordinates": [ring + ring[:1]]}
        features.append({"type": "Feature", "properties": {"class": name}, "geometry": shape})
    layer = {"type": "FeatureCollection", "features": features}
    return put(tmp_path / "survey/bay.geojson", json.dumps(layer)).parent


def assert_each_object_is_back(layer, raster):
    nearest, names = [], []
    with rasterio.open(raster) as file:
        for feature in json.loads(layer.read_text())["features"]:
            [ring] = np.array(feature["geometry"]["coordinates"])
            x, y = (ring - ring[0]).T
            assert ring[0].tolist() == ring[-1].tolist()
            assert x[:-1] @ y[1:] > x[1:] @ y[:-1]  # anticlockwise
            on_map = np.array(warp.transform("EPSG:4326", file.crs, *ring[:4].T))
            box = np.transpose(rasterio.transform.rowcol(file.transform, *on_map, op=float))[
                :, ::-1
            ]
            nearest.append(np.linalg.norm(BOXES.mean(axis=1) - box.mean(axis=0), axis=1).argmin())
            names.append(feature["properties"]["class"])
            assert corner_distance(BOXES[nearest[-1]], box) < 0.5
    assert sorted(nearest) == list(range(len(BOXES)))
    assert names == [NAMES[index] for index in nearest]


@pytest.mark.parametrize("job", [["convert"], ["augment", "--policy", "recommended", "--rate", 1]])
def test_a_float_geotiff_goes_to_yolo_tiles_and_back_to_the_map(survey, tmp_path, job):
    tiles, out = tmp_path / "tiles", tmp_path / "map"
    robit_command(*job, "--tile", 192, "--overlap", 48, "--to", "yolo-obb", survey, tiles)
    samples = robit.open_dataset(tiles).samples
    assert {sample.read_image().dtype.name for sample in samples} == {"uint8"}
    assert {s.split for s in samples if len(s.read_annotations())} == {"train", "val"}
    shutil.copytree(tiles / "labels", tmp_path / "predicted")
    robit_command("merge", tmp_path / "predicted", tiles, "--out", out, "--to", "geojson")
    assert_each_object_is_back(out / "bay.geojson", survey / "bay.tif")


@pytest.mark.parametrize("to", ["dota", "yolo-obb"])
def test_tiles_find_their_place_when_the_scene_has_moved(survey, tmp_path, to):
    robit.convert_dataset(survey, tmp_path / "tiles", tile=192, overlap=48, to=to, val_fraction=0.3)
    survey.rename(tmp_path / "moved")
    for name, options in {"own": [], "told": ["--scenes", tmp_path / "moved"]}.items():
        words = [tmp_path / "tiles"] * 2 + ["--out", tmp_path / name, "--to", "geojson", *options]
        robit_command("merge", *words)
        assert_each_object_is_back(tmp_path / name / "bay.geojson", tmp_path / "moved/bay.tif")


@pytest.mark.parametrize("cause", ["is not georeferenced", "has no coordinate system", "--scenes"])
def test_a_scene_with_no_place_on_the_map_gets_one_line(tmp_path, cause):
    put_sample(tmp_path / "in", "bay", ground(0))
    if "coordinate" in cause:
        (tmp_path / "in/images/bay.png").unlink()
        write_raster(tmp_path / "in/images/bay.tif", crs=None)
    robit.convert_dataset(tmp_path / "in", tmp_path / "tiles", tile=192)
    if cause == "--scenes":
        shutil.rmtree(tmp_path / "in")
    words = [tmp_path / "tiles"] * 2 + ["--out", tmp_path / "map", "--to", "geojson"]
    [line] = robit_command("merge", *words, status=2).stderr.splitlines()
    assert cause in line
    assert not (tmp_path / "map").exists()


def test_the_pages_examples_run(survey, tmp_path, monkeypatch):
    """The tiles' own labels stand in for a trained model's predictions."""
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/geotiff.md").read_text()

    def run_blocks(kind, first=0):
        blocks = re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)
        for program, *words in map(shlex.split, "".join(blocks[first:]).splitlines()):
            given = dict(word.split("=") for word in words if "=" in word)
            if program == "robit":
                robit_command(*words)
            elif words[:2] == ["obb", "predict"]:
                labels = Path("runs/obb", given.get("name", "predict"), "labels")
                labels.mkdir(parents=True)
                for tile in Path(given["source"]).glob("*.tif"):
                    true = Path(str(tile).replace("images", "labels")).with_suffix(".txt")
                    put(labels / true.name, true.read_text() if true.exists() else GUESS)
            elif program == "python" and find_spec("torch"):
                assert "100.0" in CliRunner().invoke(import_module(words[1]).main, words[2:]).stdout

    run_blocks("sh")
    assert_each_object_is_back(Path("map/bay.geojson"), survey / "bay.tif")
    trained, mapped = (manifest_lines(Path(out))[0]["decisions"] for out in ("tiles", "whole"))
    assert trained["images"]["stretches"] == mapped["images"]["stretches"]

    write_raster(survey / "test/new.tif", gain=0.5)
    robit_command(*shlex.split(re.search(r"robit (augment.*)", page)[1]))
    new, scored = (read_image(min(Path("tiles/images", s).glob("*.tif"))) for s in ("test", "val"))
    assert new.max() < 0.6 * scored.max()
    run_blocks("text", first=1)
    assert json.loads(Path("new-map/new.geojson").read_text())["features"]
