"""Which images a YOLO dataset's folders and lists put in each split."""

import posixpath
from collections import defaultdict
from collections.abc import Container

from robit.datasets.formats.base import Search
from robit.datasets.formats.yolo_config import Config
from robit.datasets.listing import join
from robit.datasets.model import Problem, Sample
from robit.datasets.split_lists import assign_splits, read_entries, strongest, unknown_entry
from robit.datasets.splits import TEST, TRAIN, VAL, split_of_folder


def assign_yolo_splits(
    search: Search, config: Config, samples: list[Sample], problems: list[Problem]
) -> dict[str, str]:
    """Set each sample's split and lists. Returns the lists, and adds to `problems`."""
    text_files = {path for paths in search.listing.by_folder({".txt"}).values() for path in paths}
    by_key = {sample.key: sample for sample in samples}
    entries = {split: own for split, own in config.entries.items() if own}
    if not entries:
        for name, split in search.lists.items():
            entries.setdefault(split, []).append(name)

    members: dict[str, set[str]] = defaultdict(set)
    listed: dict[str, dict[str, set[str]]] = defaultdict(dict)
    for split, own in entries.items():
        for entry in own:
            if path := _locate(entry, "", text_files):
                listed[split][path] = _read_list(search, path, by_key, problems)
                members[split] |= listed[split][path]
            elif (folder := _locate(entry, "", search.listing.folders)) is not None:
                members[split] |= {key for key in by_key if key.startswith(join(folder, ""))}
            elif split != TEST:  # exports often name a test split that they lack
                problems.append(Problem(config.path, f"`{split}: {entry}` is not in the dataset"))
    # Small examples score on their training images. That is no validation split.
    for split, twin in ((TEST, VAL), (TEST, TRAIN), (VAL, TRAIN)):
        if members[split] == members[twin]:
            members[split], listed[split] = set(), {}

    if not members[TRAIN]:
        assign_splits(samples, {})
    for sample in samples:
        named: set[str | None] = {split for split, keys in members.items() if sample.key in keys}
        sample.split = strongest(
            named or {sample.split, *{split_of_folder(sample.folder)} - {TRAIN}}
        )
        sample.also_listed_for_training = TRAIN in named and sample.split != TRAIN
        sample.lists = tuple(p for p, keys in listed[sample.split].items() if sample.key in keys)
    return {path: split for split, paths in listed.items() for path in paths}


def _read_list(
    search: Search, path: str, images: Container[str], problems: list[Problem]
) -> set[str]:
    keys = set()
    for line, entry in read_entries(search.listing.root, path):
        if key := _locate(entry, posixpath.dirname(path), images):
            keys.add(key)
        else:
            problems.append(unknown_entry(path, line, entry))
    return keys


def _locate(entry: str, base: str, known: Container[str]) -> str | None:
    """The known path that `entry` ends with: it may have been written on another machine."""
    parts = posixpath.normpath(posixpath.join(base, entry.replace("\\", "/"))).split("/")
    endings = ["" if parts == ["."] else "/".join(parts[start:]) for start in range(len(parts))]
    return next((path for path in endings if path in known), None)
