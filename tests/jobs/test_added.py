import shutil

import pytest

import robit
from tests.ground import ground, put_sample, saved_again
from tests.support import digests, dota_rows, manifest_lines, robit_command


@pytest.fixture
def folders(tmp_path):
    for seed, split in enumerate(["train"] * 3 + ["val"]):
        put_sample(tmp_path / "in" / split, f"own{seed}", ground(seed))
    for seed in range(6):
        put_sample(tmp_path / "pool", f"new{seed}", ground(10 + seed))
    return tmp_path / "in", tmp_path / "pool", tmp_path / "out"


def names_by_split(out):
    found = {}
    for sample in robit.open_dataset(out).samples:
        assert sample.labelled
        found.setdefault(sample.split, []).append(sample.name)
    return found


@pytest.mark.parametrize(
    "options",
    [
        {"policy": "bird"},
        {"policy": "rotate", "to": "hrsc"},
        {"policy": "recommended", "to": "yolo-obb", "tile": 128},
        {"policy": "windows", "to": "coco"},
    ],
)
def test_added_images_are_about_half_of_training_and_verify(folders, options):
    source, pool, out = folders
    assert not robit.augment_dataset(source, out, add=pool, rate=3, **options).failed
    names = names_by_split(out)
    added = [name for name in names["train"] if name.startswith("added-")]
    assert 0.4 <= len(added) / len(names["train"]) <= 0.65
    assert all(name.startswith("own3") for name in names["val"])
    verdict = robit.verify_output(out)
    assert (verdict.problems, verdict.source_checked) == ([], True)


def test_nothing_added_is_held_out_or_lent(folders):
    source, pool, out = folders
    robit.augment_dataset(source / "train", out, add=pool, policy="paste", rate=3, val_fraction=0.4)
    assert not any("added" in name for name in names_by_split(out)["val"])
    edits = [str(line["edits"]) for line in manifest_lines(out) if "edits" in line]
    assert any("own" in each for each in edits)
    assert not any("new" in each for each in edits)


def test_a_validation_scene_is_left_out_by_its_name_or_its_pixels(folders):
    source, pool, out = folders
    put_sample(pool, "own3__1__0___0", ground(99))
    put_sample(pool, "renamed", saved_again(ground(3)[16:, 32:]))
    summary = robit.augment_dataset(source, out, add=pool, rate=3, policy="bird")
    assert [problem.path for problem in summary.skipped] == [
        "pool/images/own3__1__0___0.png",
        "pool/images/renamed.png",
    ]
    assert not [name for name in names_by_split(out)["train"] if "own3" in name or "ren" in name]


def test_with_no_validation_yet_no_labelled_scene_comes_back_as_an_added_one(folders):
    source, pool, out = folders
    put_sample(pool, "own0", ground(99))
    put_sample(pool, "renamed", saved_again(ground(1)[16:, 32:]))
    summary = robit.convert_dataset(source / "train", out, add=pool)
    assert [problem.path for problem in summary.skipped] == ["pool/images/renamed.png"]


def test_a_later_job_holds_nothing_added_out(folders, tmp_path):
    source, pool, out = folders
    robit.convert_dataset(source / "train", out, add=pool)
    robit.convert_dataset(out, tmp_path / "later", val_fraction=0.6)
    names = names_by_split(tmp_path / "later")
    assert {name[:3] for name in names["val"]} == {"own"}
    assert {name[:3] for name in names["train"]} == {"own", "add"}


def test_a_rerun_redoes_only_an_added_image_that_changed(folders):
    source, pool, out = folders
    pool = pool.rename(pool.with_name("train"))  # as one of IN's own folders is called
    options = {"add": pool, "policy": "bird", "rate": 3}
    robit.augment_dataset(source, out, **options)
    before = digests(out)
    assert robit.augment_dataset(source, out, **options).already_done == 10
    assert digests(out) == before
    put_sample(pool, "new0", ground(10), dota_rows([(90, 90, 30, 12, 0)]))
    assert not robit.verify_output(out).ok
    assert robit.augment_dataset(source, out, **options).already_done == 9
    assert robit.verify_output(out).ok

    before = digests(out)
    shutil.rmtree(pool / "labelTxt")
    with pytest.raises(robit.UsageError, match="no labelled training image"):
        robit.augment_dataset(source, out, **options)
    assert digests(out) == before


def test_a_larger_pool_than_there_is_room_for_is_used_in_part(folders):
    source, pool, out = folders
    summary = robit.convert_dataset(source, out, add=pool)
    assert len(names_by_split(out)["train"]) == 3 + 3
    assert "room for the other 3" in summary.notes[-1]


def test_wrong_usage(folders):
    source, pool, out = folders
    put_sample(pool, "odd", ground(50), dota_rows([(40, 40, 30, 12, 0)], "whale"))
    for words, message in [
        ([out, "--add", source / "val"], "overlaps IN"),
        ([pool / "out", "--add", pool], "lies in --add"),
        ([out, "--add", pool, "--to", "yolo-obb"], "class whale"),
        ([out, "--add", pool / "absent"], "absent"),
    ]:
        assert message in robit_command("augment", source, *words, status=2).stderr
    assert not out.exists()
