"""A rerun replaces only what robit wrote, for the same dataset, with the same algorithms."""

import json
import os
import shutil
from dataclasses import replace

import pytest

import robit
from robit.policies.catalogue import POLICIES
from tests.support import (
    DOTA_ROWS,
    MANIFEST,
    digests,
    make_dota,
    make_hrsc,
    make_yolo,
    manifest_lines,
    put,
    robit_command,
    scene,
)

LABEL = "labels/train/P0001-aug1.txt"


@pytest.fixture
def source(tmp_path):
    return make_dota(tmp_path / "in")


def assert_refused(source, out, cause, **options):
    before = digests(out)
    for dry_run in False, True:
        with pytest.raises(robit.UsageError, match=cause):
            robit.augment_dataset(source, out, dry_run=dry_run, **options)
    assert digests(out) == before


def change_header(out, change):
    lines = manifest_lines(out)
    change(lines[0])
    put(out / MANIFEST, "".join(f"{json.dumps(line)}\n" for line in lines))


def test_labels_that_are_all_gone_delete_nothing(source, out):
    robit.augment_dataset(source, out)
    for split in "train", "val":
        shutil.rmtree(source / split / "labelTxt")
    assert_refused(source, out, r"labelTxt/P0001\.txt is no longer in IN")


@pytest.mark.parametrize(
    ("make", "lost"),
    [
        (make_dota, "train/labelTxt/P0002.txt"),
        (make_yolo, "labels/train/1.txt"),
        (make_yolo, "data.yaml"),
        (lambda root: make_hrsc(root, lists={"train": "1\n2", "val": "3\n4"}), "ImageSets/val.txt"),
    ],
)
def test_one_input_that_is_gone_deletes_nothing(tmp_path, out, make, lost):
    robit.augment_dataset(source := make(tmp_path / "other"), out)
    (source / lost).unlink()
    assert_refused(source, out, "restore it")


def test_a_label_that_goes_bad_keeps_its_files_and_their_class_indices(source, out):
    put(source / "train/labelTxt/P0001.txt", DOTA_ROWS.replace("ship", "boat"))
    robit.augment_dataset(source, out, to="yolo-obb")
    before = digests(out) | {MANIFEST: None}
    put(source / "train/labelTxt/P0001.txt", "1 2 3")
    for _ in range(2):
        assert len(robit.augment_dataset(source, out, to="yolo-obb").failed) == 1
        assert digests(out) | {MANIFEST: None} == before


@pytest.mark.parametrize("first_is", ["still there", "gone", "replaced"])
def test_another_dataset_with_the_same_names_is_refused(source, out, first_is):
    robit.augment_dataset(source, out, to="yolo-obb")
    planes = make_dota(
        source.with_name("planes"), rows=DOTA_ROWS.replace("ship", "plane"), width=99
    )
    if first_is != "still there":
        shutil.rmtree(source)
    if first_is == "replaced":
        planes = planes.rename(source)
    assert_refused(planes, out, "belongs to another dataset", to="yolo-obb")


def test_other_labels_for_the_same_images_are_another_dataset(source, out):
    robit.augment_dataset(source, out)
    other = shutil.copytree(source, source.with_name("other"))
    put(other / "train/labelTxt/P0001.txt", "")
    assert_refused(other, out, "belongs to another dataset")


def test_in_may_move_or_be_copied_and_go_on_changing(source, out):
    robit.augment_dataset(source, out)
    copy = shutil.copytree(source, source.with_name("copy"), copy_function=shutil.copyfile)
    assert robit.augment_dataset(copy, out).already_done == 3
    put(copy / "train/labelTxt/P0001.txt", "")
    assert (
        robit.augment_dataset(moved := copy.rename(copy.with_name("moved")), out).already_done == 2
    )
    assert manifest_lines(out)[0]["source"] == str(moved)


EDITS = {
    "a row added": lambda text: text + text.splitlines(keepends=True)[0],
    "the last row deleted": lambda text: "".join(text.splitlines(keepends=True)[:-1]),
    "the last row deleted with its newline": lambda text: "\n".join(text.splitlines()[:-1]),
    "every row deleted": lambda text: "",
    "one character changed": lambda text: "3" + text[1:],
}


@pytest.mark.parametrize("path", [LABEL, "data.yaml"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_in_out_survives_and_is_named(source, out, path, edit):
    robit.augment_dataset(source, out, to="yolo-obb")
    put(out / path, text := EDITS[edit]((out / path).read_text()))
    (out / "images/train/P0001-aug2.png").unlink()
    for _ in range(2):
        said = robit_command("augment", "--to", "yolo-obb", source, out).stderr
        assert f"{path}: was edited in OUT, and is kept" in said
        assert (out / path).read_text() == text
    (out / path).unlink()
    assert not robit.augment_dataset(source, out, to="yolo-obb").skipped
    assert robit.verify_output(out).ok


def test_a_retouched_image_survives(source, out):
    robit.augment_dataset(source, out)
    retouched = put(out / "train/images/P0001-aug1.png", scene() * 0).read_bytes()
    assert len(robit.augment_dataset(source, out).skipped) == 1
    assert (out / "train/images/P0001-aug1.png").read_bytes() == retouched


def test_a_label_that_was_cut_within_a_row_is_written_again(source, out):
    robit.augment_dataset(source, out, to="yolo-obb")
    before = digests(out)
    os.truncate(out / LABEL, 9)
    robit.augment_dataset(source, out, to="yolo-obb")
    assert digests(out) == before


@pytest.mark.parametrize("path", [LABEL, "data.yaml"])
def test_an_edited_file_that_is_out_of_date_fails_until_it_is_moved(source, out, path):
    robit.augment_dataset(source, out, to="yolo-obb")
    put(out / path, text := (out / path).read_text() + "\n")
    put(source / "train/labelTxt/P0001.txt", DOTA_ROWS.replace("ship", "boat"))
    for _ in range(2):
        said = robit_command("augment", "--to", "yolo-obb", source, out, status=1).stderr
        assert f"{path} was edited in OUT, and" in said
        assert (out / path).read_text() == text
    (out / path).unlink()
    assert not robit.augment_dataset(source, out, to="yolo-obb").failed
    assert robit.verify_output(out).ok


@pytest.mark.parametrize("names", [("a", "A"), ("caf\u00e9", "cafe\u0301")])
def test_names_that_some_disks_take_for_one_are_refused(tmp_path, out, names):
    put(tmp_path / "plain" / f"{names[0]}.jpg", scene())
    put(tmp_path / "plain" / f"{names[1]}.png", scene(1))
    with pytest.raises(robit.UsageError, match="same name on a disk that ignores case"):
        robit.augment_dataset(tmp_path / "plain", out)
    assert not out.exists()


def test_an_option_that_is_newer_than_out_has_its_default(source, out):
    robit.augment_dataset(source, out, tile=96)
    change_header(out, lambda header: [header["options"].pop(n) for n in ("keep_empty", "overlap")])
    assert_refused(source, out, r"keep-empty 1\.0, not 0\.5", tile=96, keep_empty=0.5)
    assert robit.augment_dataset(source, out, tile=96).already_done == 3


def test_an_option_that_is_newer_than_robit_asks_for_an_upgrade(source, out):
    robit.augment_dataset(source, out)
    change_header(out, lambda header: header["options"].update(novelty=1))
    assert "upgrade robit" in robit_command("augment", source, out, status=2).stderr


def test_outputs_of_two_algorithms_never_mix(source, out, monkeypatch):
    robit.augment_dataset(source, out, shard="1/2")
    header = manifest_lines(out)[0]
    assert (header["robit"], header["algorithms"]) == (robit.__version__, {"omega4": 1})
    monkeypatch.setitem(POLICIES, "omega4", (replace(POLICIES["omega4"][0], version=2),))
    assert_refused(source, out, "algorithm of `omega4` has changed", shard="2/2")


def test_a_few_equal_labels_do_not_make_another_dataset_the_same(source, out):
    put(source / "train/labelTxt/P0001.txt", "")
    robit.augment_dataset(source, out)
    make_dota(source, rows=DOTA_ROWS.replace("ship", "plane"), width=99)
    put(source / "train/labelTxt/P0001.txt", "")
    assert_refused(source, out, "belongs to another dataset")


def test_another_added_dataset_with_the_same_names_is_refused(tmp_path, out):
    source = make_dota(tmp_path / "own", {"train": 2})
    pool = make_dota(tmp_path / "pool", {"train": 2}, width=99)
    robit.augment_dataset(source, out, add=pool, rate=1)
    make_dota(pool, {"train": 2}, rows=DOTA_ROWS.replace("10", "11"), width=98)
    assert_refused(source, out, "another dataset: it was made from .*pool", add=pool, rate=1)


def test_an_edited_label_never_ends_up_beside_another_image(source, out):
    robit.augment_dataset(source, out, to="yolo-obb")
    put(out / LABEL, "")
    put(source / "train/images/P0001.png", scene(9))
    before = digests(out) | {MANIFEST: None}
    (failure,) = robit.augment_dataset(source, out, to="yolo-obb").failed
    assert f"{LABEL} was edited in OUT" in failure
    assert digests(out) | {MANIFEST: None} == before


@pytest.mark.parametrize("has_labels", [True, False])
def test_a_world_file_is_an_input_like_any_other(tmp_path, out, has_labels):
    pytest.importorskip("rasterio")
    source = make_dota(tmp_path / "own", {"": 2})
    if not has_labels:
        shutil.rmtree(source / "labelTxt")
    world = put(source / "images/P0001.pgw", "1\n0\n0\n-1\n500\n900\n")
    robit.augment_dataset(source, out, rate=1)
    assert robit.augment_dataset(source, out, rate=1).already_done == 2
    put(world, world.read_text().replace("500", "600"))
    assert "changed since" in robit.verify_output(out).problems[0].reason
    assert robit.augment_dataset(source, out, rate=1).already_done == 1
    assert "600" in (out / "images/P0001-aug1.pgw").read_text()
    world.unlink()
    assert_refused(source, out, "its world file is no longer in IN", rate=1)


def test_an_added_image_that_comes_to_repeat_validation_is_named(tmp_path, out):
    source = make_dota(tmp_path / "own", {"train": 4})
    pool = make_dota(tmp_path / "pool", {"": 6}, width=99)
    robit.augment_dataset(source, out, add=pool, rate=1)
    put(source / "val/images/P0006.png", scene(6, width=99))
    put(source / "val/labelTxt/P0006.txt", DOTA_ROWS)
    assert_refused(source, out, "it now repeats a scene that is", add=pool, rate=1)
