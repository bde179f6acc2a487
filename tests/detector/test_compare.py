import shutil

import pytest

import robit
from detector import compare
from detector.comparison import planning, report, setup, trial
from detector.comparison.folds import (
    classes_by_scene,
    comparable_samples,
    draw_fold,
    stratified_scenes,
)
from detector.comparison.gains import Gain, paired_gain, verdict
from detector.comparison.setup import Arm
from detector.comparison.store import Store

TOY = "--scenes", 3, "--weights", "none", "--crop", 64, "--batch", 2, "--rate", 1, "--jobs", 1
PPD = *TOY, "--backbone", "mobile"


@pytest.fixture(scope="module")
def data(write_scenes, tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("compared") / "bars", "abcdefgh")


def run(arm, fold, score):
    return {
        "dataset": "d", "protocol": "plain", "arm": arm, "fold": fold, "seed": fold, "steps": 5,
        "map": score, "map_small": None, "ap": {"<b>|x": score},
    }  # fmt: skip


def test_arms_get_equal_steps_and_later_commands_add_only_what_is_missing(data, command, tmp_path):
    words = data, "--out", tmp_path, *PPD, "--steps", 2
    command(compare.main, *words, "--policies", "none", "--fold", 1)
    (first,) = Store(tmp_path).runs()
    result = command(compare.main, *words, "--policies", "none,rotate", "--folds", 2)
    runs = Store(tmp_path).runs()
    assert "Runs to do: 3," in result.stderr
    assert first in runs
    assert [(r["protocol"], r["steps"], r["scored"]) for r in runs] == [("plain", 2, 5)] * 4
    assert "against none on 2 folds" in result.stdout.splitlines()[-1]
    assert (tmp_path / "gains.png").exists()
    assert not list((tmp_path / "work").iterdir())
    assert "other steps" in command(compare.main, *words, "--steps", 3, status=2).stderr


def test_a_run_is_left_to_whoever_holds_it_and_redone_when_the_trainer_changes(
    data, command, tmp_path, monkeypatch
):
    words = data, "--out", tmp_path, *PPD, "--steps", 1, "--policies", "none"
    command(compare.main, *words, "--folds", 1)
    with Store(tmp_path).claim(Arm("none"), 1, wait=False):
        assert "1 run is not done" in command(compare.main, *words, "--folds", 2).stderr
    monkeypatch.setattr(setup, "TRAINER_VERSION", 99)
    assert Store(tmp_path).runs() == []
    assert "Runs to do: 1," in command(compare.main, *words, "--folds", 1).stderr


def test_a_pool_is_labelled_by_the_policys_own_model_and_never_scored(
    data, command, tmp_path, monkeypatch
):
    taught, train = [], trial._TRAINERS["ppd"]

    def noting(lesson):
        taught.append({sample.scene for sample in lesson.data.samples})
        return train(lesson)

    monkeypatch.setitem(trial._TRAINERS, "ppd", noting)
    words = "--steps", 1, "--folds", 1, "--pool", 2, "--policies", "rotate+model-labelled"
    result = command(compare.main, data, "--out", tmp_path, *PPD, *words)
    teacher, pupil = taught
    assert [name[:6] for name in pupil - teacher] == ["added-"] * 2
    assert [each["scored"] for each in Store(tmp_path).runs()] == [3, 3]
    assert "mAP against rotate on 1 fold" in result.stdout


def test_runs_still_compare_after_the_data_is_renamed(data, command, tmp_path):
    words = "--out", tmp_path / "out", *PPD, "--steps", 1, "--folds", 1, "--policies"
    command(compare.main, data, *words, "none")
    moved = shutil.copytree(data, tmp_path / "renamed")
    assert "against none on 1 fold" in command(compare.main, moved, *words, "none,rotate").stdout


def test_added_images_are_not_compared(write_scenes, tmp_path):
    dataset = robit.open_dataset(write_scenes(tmp_path, ["a", "added-b"]))
    assert [sample.name for sample in comparable_samples(dataset)] == ["a"]


def test_the_timing_trial_finds_the_scenes_that_have_objects(write_scenes, command, tmp_path):
    data = write_scenes(tmp_path / "data", "abcdefghijklmn")
    for stem in "abcdefghij":
        (data / "labelTxt" / f"{stem}.txt").write_text("")
    words = "--out", tmp_path / "out", *PPD, "--scenes", 12, "--minutes", 0.001
    assert "too little to learn" in command(compare.main, data, *words, status=2).stderr


def test_processes_side_by_side_make_every_run(data, command, tmp_path):
    words = "--steps", 1, "--policies", "none", "--folds", 2, "--jobs", 2
    command(compare.main, data, "--out", tmp_path, *PPD, *words)
    assert [each["fold"] for each in Store(tmp_path).runs()] == [0, 1]


def test_the_time_decides_the_steps_once(data, command, tmp_path, monkeypatch):
    train = planning.Trial.train
    monkeypatch.setattr(planning, "_PROBED_STEPS", {"cpu": 1, "cuda": 1})
    monkeypatch.setattr(planning.Trial, "train", lambda *given: (train(*given)[0], 1.0))
    monkeypatch.setattr(planning.Trial, "run", lambda _: None)
    words = data, "--out", tmp_path, *PPD, "--folds", 2
    assert "too little" in command(compare.main, *words, "--minutes", 5, status=2).stderr
    # Four runs of 20 minutes, less a tenth, at a second a step.
    assert "1,050 steps" in command(compare.main, *words, "--minutes", 80).stderr
    assert "1,050 steps" in command(compare.main, *words, "--minutes", 10).stderr


@pytest.mark.parametrize("model", [None, "yolo11n-obb.yaml", "yolo26n-obb.yaml"])
def test_ultralytics_trains_on_what_robit_wrote(data, command, tmp_path, model, monkeypatch):
    pytest.importorskip("ultralytics")
    from ultralytics.models.yolo.obb import OBBTrainer
    from ultralytics.utils import ROOT

    seen, train = [], OBBTrainer.train
    monkeypatch.setattr(OBBTrainer, "train", lambda self: seen.append(self.args) or train(self))
    words = ["--trainer", "ultralytics", "--steps", 2, "--folds", 1, "--tile", 96, "--policies"]
    if model:
        shutil.copy(next(ROOT.rglob(model.replace("n-", "-"))), tmp_path / model)
    words += ["none", "--weights", tmp_path / model] if model else ["rotate,trainer-turns"]
    command(compare.main, data, "--out", tmp_path / "out", *TOY, *words)
    assert {each["protocol"] for each in Store(tmp_path / "out").runs()} == {"ultralytics"}
    expected = [(1, 0, 0)] if model else [(1, 0, 0), (1, 180, 0.5)]
    assert [(each.mosaic, each.degrees, each.flipud) for each in seen] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--policies", "none,omega9"], "omega9"),
        (["--policies", "trainer-turns"], "needs --trainer ultralytics"),
        (["--policies", "rotate+model-labelled"], "needs --pool"),
        (["--scenes", 8], "fewer --scenes"),
        (["--weights", "absent.pt"], "no such file"),
        (["--classes", "boat"], "no training objects of boat"),
    ],
)
def test_wrong_usage_is_refused_before_any_run(data, command, tmp_path, options, message):
    words = data, "--out", tmp_path, *PPD, "--steps", 1, *options
    assert message in command(compare.main, *words, status=2).stderr
    assert not list(tmp_path.glob("[!.]*"))


def test_a_fold_takes_in_a_rare_class_and_leaves_half_of_it():
    holds = {f"s{n}": {"ship", "plane"} if n < 4 else {"ship"} for n in range(40)}
    for seed in range(5):
        assert sum("plane" in holds[scene] for scene in stratified_scenes(holds, 10, seed)) == 2
    assert stratified_scenes(holds, 10, 0) != stratified_scenes(holds, 10, 1)


def test_a_fold_scores_nothing_that_shares_ground_with_what_it_saw(data):
    samples = robit.open_dataset(data).samples
    for seed in range(10):
        fold = draw_fold(samples, classes_by_scene(samples), [("a", "b")], (2, 2), seed)
        trained, pool, scored = ({sample.scene for sample in side} for side in fold)
        assert len(trained | pool) == 4
        shown = trained | pool | ({"a", "b"} if {"a", "b"} & (trained | pool) else set())
        assert scored == set("abcdefgh") - shown


def test_the_gain_pairs_runs_by_fold():
    none = [run("none", 0, 0.40), run("none", 1, 0.50), run("none", 2, 0.45)]
    other = [run("a", 2, 0.48), run("a", 1, 0.52), run("a", 0, 0.41), run("a", 3, 0.99)]
    gain = paired_gain(other, none)
    # The differences are 1, 2 and 3, and t is 4.303 with two degrees of freedom.
    assert (gain.mean, gain.margin) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)
    assert str(paired_gain(other[:1], none)) == "+3.0"


@pytest.mark.parametrize(
    ("mean", "margin", "start"),
    [(3, 2, "a helps: +3.0"), (-3, 2, "a hurts: -3.0"), (3, 4, "Cannot"), (30, None, "Cannot")],
)
def test_only_an_interval_that_excludes_zero_decides(mean, margin, start):
    assert verdict("a", "none", Gain([mean] * 2, mean, margin)).startswith(start)


def test_a_class_name_stays_text_in_the_table():
    assert r"| \<b\>\|x |" in report.tables([run("none", 0, 0.4)])
