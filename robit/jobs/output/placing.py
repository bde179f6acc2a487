"""Moving one source's staged files into OUT, in place of those that robit wrote for it before."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from robit.datasets.images import read_image
from robit.errors import DataError
from robit.files import file_digest
from robit.jobs.output.journal import Journal
from robit.jobs.output.manifest import INDEXES, Record, json_line
from robit.jobs.output.manifest_reading import Location, read_record
from robit.jobs.output.staging import StagedFile

Images = list[tuple[str, int]]  # each one's path in OUT, and its copy number


class Receipt(NamedTuple):
    """All that the coordinator keeps of a source."""

    record: Record  # without its files and inputs
    location: Location
    images: Images


def images_of(files: list[dict[str, Any]]) -> Images:
    return [(file["path"], file["copy"]) for file in files if "copy" in file]


class Placer:
    """Notes a record, then renames its files. So every file in OUT is whole and on record."""

    def __init__(self, out: str, journal: Journal) -> None:
        self._prefix, self._journal = os.path.join(out, ""), journal

    def commit(self, record: Record, files: list[StagedFile], earlier: Location | None) -> Receipt:
        if earlier:
            replaced, new = read_record(earlier), {file.path: file for file in files}
            if record.error:  # these may be all that is left of the source
                return self._keep(replaced, record.error)
            is_journal = not earlier.path.endswith(".jsonl")
            edited = [
                old["path"]
                for old in replaced.files
                if self._is_edited(old, new.get(old["path"]), is_journal)
            ]
            if outdated := _outdated(edited, replaced.files, new):
                return self._keep(replaced, _outdated_edit(outdated, record.source))
            record.edited = edited
            # They go first: a file of the same size could otherwise pass for its replacement.
            for path in {old["path"] for old in replaced.files} - set(edited):
                if os.path.lexists(self._prefix + path):
                    os.unlink(self._prefix + path)
        location = self._journal.append(record, [file.line for file in files])
        for file in files:
            if file.path not in record.edited:
                self._place(file)
        record.inputs = []
        images = [(file.path, file.copy) for file in files if file.copy is not None]
        return Receipt(record, location, images)

    def _keep(self, replaced: Record, error: str) -> Receipt:
        failed = Record(replaced.source, replaced.plan, replaced.inputs, error=error)
        location = self._journal.append(failed, list(map(json_line, replaced.files)))
        return Receipt(replace(failed, inputs=[]), location, images_of(replaced.files))

    def _place(self, file: StagedFile) -> None:
        target = self._prefix + file.path
        try:
            os.replace(file.staged_path, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            os.replace(file.staged_path, target)

    def _is_edited(self, old: dict[str, Any], new: StagedFile | None, is_journal: bool) -> bool:
        """Whether a file is the user's work: neither robit's, nor robit's cut short by a crash."""
        path = self._prefix + old["path"]
        if not os.path.exists(path) or file_digest(path) in (old["xxh128"], new and new.digest):
            return False
        if "copy" in old:
            try:
                read_image(path)
            except DataError:
                return False
            return True
        if os.path.getsize(path) > old["size"]:
            return True
        with open(path, "rb") as file:
            found = file.read()
        if found.endswith(b"\0") or (is_journal and not found):  # what a power cut leaves
            return False
        if new is None or not found or found.endswith(b"\n"):
            return True
        # People delete whole rows, and a failed copy ends within one.
        with open(new.staged_path, "rb") as file:
            return file.read(len(found)) != found or file.read(1) in b"\r\n"


def _outdated(
    edited: list[str], old_files: list[dict[str, Any]], new: dict[str, StagedFile]
) -> str | None:
    """An edited file that would now be written differently, or whose image would."""
    is_new_image = False
    for old in old_files if edited else ():  # each image is followed by its labels
        differs = old["path"] not in new or new[old["path"]].digest != old["xxh128"]
        is_new_image = differs if "copy" in old else is_new_image
        if (differs or is_new_image) and old["path"] in edited:
            return str(old["path"])
    return None


def _outdated_edit(path: str, source: str) -> str:
    cause = "the dataset" if source == INDEXES else source
    return (
        f"{path} was edited in OUT, and {cause} has changed since; the edit was kept. "
        "Move that file away to have it written anew"
    )
