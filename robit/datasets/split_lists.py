"""Splits from folders and from lists of ids, such as `ImageSets/train.txt`."""

from collections import defaultdict
from pathlib import Path

from robit.datasets.listing import Listing, stem_of
from robit.datasets.model import Problem, Sample
from robit.datasets.splits import TEST, TRAIN, UNLISTED, VAL, split_of_folder, split_of_name
from robit.datasets.text import decode, read_limited
from robit.errors import blaming

_LIST_STEMS = {"train", "trainval", "val", "valid", "test"}
_LIST_FOLDERS = {"", "imagesets", "main"}


def find_lists(listing: Listing, image_stems: set[str]) -> dict[str, str]:
    """The path and split of each file that is named like a split list and is no image's label."""
    return {
        path: split
        for folder, paths in listing.by_folder({".txt"}).items()
        if folder.rpartition("/")[2].lower() in _LIST_FOLDERS
        for path in paths
        if stem_of(path).lower() in _LIST_STEMS and stem_of(path) not in image_stems
        if (split := split_of_name(stem_of(path)))
    }


def read_entries(root: Path, path: str) -> list[tuple[int, str]]:
    """Line numbers and entries, with `/` between folders."""
    with blaming(root / path):
        lines = decode(read_limited(root / path)).splitlines()
    return [(n, line.strip().replace("\\", "/")) for n, line in enumerate(lines, 1) if line.strip()]


def unknown_entry(path: str, line: int, entry: str) -> Problem:
    return Problem(f"{path}: line {line}", f"{entry[:200]!r} names no image in the dataset")


def join_id_lists(root: Path, lists: dict[str, str], samples: list[Sample]) -> list[Problem]:
    """Note on each sample the lists that hold it. Entries are looked up, never used as paths."""
    by_stem = defaultdict(list)
    for sample in samples if lists else ():
        by_stem[sample.stem].append(sample)
    problems = []
    for path in lists:
        for line, entry in read_entries(root, path):
            named = by_stem.get(entry) or by_stem.get(stem_of(entry))
            if not named:
                problems.append(unknown_entry(path, line, entry))
            for sample in named or ():
                if path not in sample.lists:
                    sample.lists += (path,)
    return problems


def strongest(splits: set[str | None]) -> str:
    """An image that is named for training and for scoring must never get copies."""
    return next((split for split in (TEST, VAL, TRAIN) if split in splits), UNLISTED)


def assign_splits(samples: list[Sample], lists: dict[str, str]) -> None:
    """Where there is a training list, a folder's name does not make an image a training one."""
    overruled = {TRAIN} & set(lists.values())
    for sample in samples:
        by_folder = {split_of_folder(sample.folder)} - overruled
        sample.split = strongest({lists[path] for path in sample.lists} | by_folder)
        in_train = TRAIN in (stem_of(path).lower() for path in sample.lists)
        sample.also_listed_for_training = in_train and sample.split != TRAIN
    splits = {sample.split for sample in samples}
    if not lists and TRAIN not in splits and len(splits) > 1:  # `images` beside `val/images`
        for sample in samples:
            sample.split = TRAIN if sample.split == UNLISTED else sample.split
