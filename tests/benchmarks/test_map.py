import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

pytest.importorskip("torch")

import robit
from benchmarks.map import report
from benchmarks.map.__main__ import main
from benchmarks.map.cutout import write_cutout
from benchmarks.map.protocols import PRESETS, Protocol
from benchmarks.map.results import read_runs
from benchmarks.map.scenes import choose_samples, stratified_scenes
from tests.support import DOTA_ROWS, make_dota, put

ROOT = Path(__file__).parents[2]
TOY = "--steps", 1, "--seeds", 1, "--jobs", 1, "--weights", "none"


@pytest.fixture
def data(tmp_path):
    return make_dota(tmp_path / "toy", {"train": 4, "val": 1, "test": 1})


def compare(data, *words, status=0):
    words = [data, "--work", data.with_name("work"), *words]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output, read_runs(data.with_name("work") / "map.json")


def run(arm, seed, score):
    return {
        "dataset": "d", "protocol": "equal-steps", "arm": arm, "seed": seed, "steps": 5,
        "map": score, "map_small": None, "ap": {"<b>|x": score},
    }  # fmt: skip


def test_arms_get_equal_steps_and_a_second_command_only_adds_what_is_missing(data):
    _, first = compare(data, *TOY, "--arms", "none,recommended")
    output, runs = compare(data, *TOY, "--arms", "none,recommended,cutout,omega4-online")
    assert "Runs to do: 2." in output
    assert all(each in runs for each in first)
    assert [(each["protocol"], each["steps"]) for each in runs] == [("equal-steps", 1)] * 4
    assert "| `omega4-online` | 1 | 1 |" in output
    assert not list(data.with_name("work").rglob("*-aug1.png"))

    output, _ = compare(data, *TOY, "--steps", 2, status=2)
    assert "other steps" in output


def test_equal_epochs_give_the_copies_seven_times_the_steps(data):
    options = "--preset", "equal-epochs", "--epochs", 30, "--seeds", 1, "--weights", "none"
    _, (none, omega4) = compare(data, *options, "--jobs", 2)
    assert none["steps"] == math.ceil(omega4["steps"] / 7) < omega4["steps"]


def test_yolo_gets_the_steps_that_are_asked_for(data):
    pytest.importorskip("ultralytics")
    _, (only,) = compare(data, *TOY, "--preset", "yolo11n-obb", "--arms", "none", "--steps", 2)
    assert only["steps"] == 2


@pytest.mark.parametrize(
    "preset",
    ["own-augmentation", "search", "dota", "hrsc2016", "ucas-aod", "dlr3k", "ppd-ablation"],
)
def test_each_preset_runs_at_toy_size(data, monkeypatch, preset):
    # Its first and last protocols, each with its last arm. The model tests build every backbone.
    ends = {each.name: each for each in (PRESETS[preset][0], PRESETS[preset][-1])}
    monkeypatch.setitem(PRESETS, preset, [replace(p, arms=p.arms[-1:]) for p in ends.values()])
    _, runs = compare(data, *TOY, "--preset", preset, "--backbone", "mobile")
    assert {each["protocol"] for each in runs} == set(ends)


def test_a_wrong_arm_is_refused_before_any_run(data):
    output, runs = compare(data, "--arms", "none,omega9", status=2)
    assert "omega9" in output
    assert runs == []


def test_the_subset_takes_in_a_rare_class(tmp_path):
    root = make_dota(tmp_path, {"train": 20}, width=32, height=32)
    put(root / "train/labelTxt/P0013.txt", DOTA_ROWS.replace("ship", "harbor"))
    samples = robit.open_dataset(root).samples
    assert "P0013" in stratified_scenes(samples, 2, ())
    assert stratified_scenes(samples, 3, ()) < stratified_scenes(samples, 6, ())


@pytest.mark.parametrize("scenes", [0, 2, 7])
def test_a_search_scores_neither_val_nor_what_it_trains_on(tmp_path, scenes):
    root = make_dota(tmp_path, {"train": 8, "val": 2}, width=32, height=32)
    trained, scored = choose_samples(root, Protocol(scenes=scenes, scored="held-out"))
    assert {sample.split for sample in scored} == {"train"}
    assert trained
    assert not {s.scene for s in trained} & {s.scene for s in scored}


def test_cutout_blacks_out_holes_and_keeps_labels(tmp_path):
    pytest.importorskip("albumentations")
    write_cutout(make_dota(tmp_path / "in", {"": 1}, width=400, height=400), tmp_path / "out", 0)
    *copies, source = robit.open_dataset(tmp_path / "out").samples
    assert len({copy.read_image().tobytes() for copy in copies}) == 6
    for copy in copies:
        changed = (copy.read_image() != source.read_image()).any(axis=2)
        assert 0.05 < changed.mean() < 0.25
        assert not copy.read_image()[changed].any()
        assert np.array_equal(copy.read_annotations().corners, source.read_annotations().corners)


def test_the_gain_pairs_runs_by_seed():
    none = [run("none", 0, 0.40), run("none", 1, 0.50), run("none", 2, 0.45)]
    other = [run("a", 2, 0.48), run("a", 1, 0.52), run("a", 0, 0.41), run("a", 3, 0.99)]
    gain = report.paired_gain(other, none)
    # The differences are 1, 2 and 3, and t is 4.303 with two degrees of freedom.
    assert (gain.mean, gain.margin) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert str(report.paired_gain(other[:1], none)) == "+3.0"


def test_a_class_name_stays_text_in_the_table():
    assert r"| \<b\>\|x |" in report.tables([run("none", 0, 0.4)])


def test_the_docs_show_the_stored_results():
    stored = json.loads((ROOT / "benchmarks/results/map.json").read_text())["runs"]
    assert report.tables(stored) in (ROOT / "docs/map.md").read_text()
