"""What a case measures, and the table that ranks the cases."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from benchmarks.recording import markdown_table
from benchmarks.timing.inputs import Inputs


class Timing(NamedTuple):
    """In seconds. A command also pays for importing its libraries, and so does its floor."""

    floor: float
    library: float | None = None
    command: float | None = None
    peer: str = ""  # What the floor is, where that is not decoding and encoding.
    imports: float = 0

    def ratios(self) -> tuple[float | None, float | None]:
        return (
            self.library and self.library / self.floor,
            self.command and self.command / (self.floor + self.imports),
        )


Case = Callable[[Inputs, Path], Timing]  # The path is free for its output.


def table(timings: Mapping[str, Timing]) -> str:
    """The furthest from its floor comes first."""
    ranked = sorted(timings.items(), key=lambda row: -max(filter(None, row[1].ratios())))
    rows = [[title, *_cells(timing)] for title, timing in ranked]
    return markdown_table(["Case", "Floor", "Library", "Command"], rows)


def _cells(timing: Timing) -> Iterator[str]:
    yield ", ".join(filter(None, [_duration(timing.floor), timing.peer]))
    for taken, ratio in zip((timing.library, timing.command), timing.ratios(), strict=True):
        yield f"{_duration(taken)}, {ratio:.{2 if ratio < 1 else 1}f}x" if taken and ratio else ""


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"
