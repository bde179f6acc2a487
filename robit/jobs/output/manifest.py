"""`robit-manifest.jsonl`: a header, then each source's record. docs/manifest.md has the format."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

VERSION = 2
INDEXES = ""  # stands for the source of `data.yaml` and the split lists
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class ManifestHeader(NamedTuple):
    robit: str  # the version that wrote it
    begun: int  # the format version that OUT was begun with
    options: dict[str, Any]
    algorithms: dict[str, int]
    source: str
    records: int | None  # None until the job has finished
    decisions: dict[str, Any]


class Input(NamedTuple):
    path: str
    size: int
    mtime_ns: int
    xxh128: str


@dataclass(slots=True)
class Record:
    source: str
    plan: str
    inputs: list[Input] = field(default_factory=list)
    counts: dict[str, int] = field(default_factory=dict)
    notes: dict[str, int] = field(default_factory=dict)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    error: str | None = None
    edited: list[str] = field(default_factory=list)  # files that the user has changed since
    files: list[dict[str, Any]] = field(default_factory=list)  # filled when read

    def first_line(self, file_count: int) -> bytes:
        optional = {
            "notes": self.notes,
            "skipped": self.skipped,
            "error": self.error,
            "edited": self.edited,
        }
        return json_line(
            {
                "source": self.source,
                "plan": self.plan,
                "files": file_count,
                "inputs": [item._asdict() for item in self.inputs],
                "counts": self.counts,
                **{key: value for key, value in optional.items() if value},
            }
        )


def json_line(value: object) -> bytes:
    return _ENCODER.encode(value).encode() + b"\n"


def header_line(header: ManifestHeader) -> bytes:
    return json_line({"format": "robit-manifest", "version": VERSION, **header._asdict()})
