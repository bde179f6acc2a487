"""What its manifest tells of a dataset that an earlier job wrote."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robit.datasets.discovery.listing import MANIFEST_NAME
from robit.datasets.model import Sample
from robit.jobs.output.manifest_reading import read_records
from robit.wording import counted

_LEVELS_BELOW_OUT = 2  # as in OUT/images/train


def enclosing_out(folder: Path) -> Path | None:
    """The OUT that an absolute folder is, or is a split of."""
    above = (folder, *folder.parents[:_LEVELS_BELOW_OUT])
    return next((each for each in above if (each / MANIFEST_NAME).is_file()), None)


def path_prefix(folder: Path, root: Path) -> str:
    """What the `/` paths of files in `folder` start with, from `root`."""
    return "".join(f"{name}/" for name in folder.relative_to(root).parts)


def borrowers_from(held: Sequence[Sample], training: Sequence[Sample]) -> set[str]:
    """The keys of the training copies into which objects of the held-out scenes were pasted."""
    copies = {sample.key for sample in training if "-aug" in sample.key}
    if not (held and copies and (out := enclosing_out(held[0].source.root))):
        return set()
    prefix = path_prefix(held[0].source.root, out)
    held_paths, lenders, donors_of = {prefix + sample.key for sample in held}, set(), {}
    for record, _ in read_records(out / MANIFEST_NAME):
        for line in record.files:
            if line["path"] in held_paths:
                lenders.add(record.source)
            elif donors := _donors(line):
                donors_of[line["path"]] = donors
    return {key for key in copies if not lenders.isdisjoint(donors_of.get(prefix + key, ()))}


def borrowers_note(count: int) -> str:
    what = counted(count, "copies are left out, since held-out scenes lent objects to them")
    return f"{what}. To lose none, give --val-fraction to the job that makes the copies"


def _donors(line: dict[str, Any]) -> set[str]:
    donors = set()
    for edit in line["edits"] if isinstance(line.get("edits"), list) else ():
        match edit:
            case {"paste": [*rows]} | {"swap": [*rows]}:
                donors |= {str(row.get("source")) for row in rows if isinstance(row, dict)}
    return donors
