"""Running a job and telling how it went, for `augment` and `convert`."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from robit.wording import counted, size_text
from robit_cli.options import given
from robit_cli.reporting import SOME_FAILED, print_json, progress_bar, say, say_some

if TYPE_CHECKING:
    from robit.jobs.summary import Summary


def run_job(
    job: Callable[..., "Summary"],
    source: str,
    destination: str,
    as_json: bool = False,
    **settings: Any,
) -> None:
    with progress_bar() as progress:
        summary = job(source, destination, progress=progress, **given(settings))
    if as_json:
        print_json(summary.to_json())
    for failure in summary.failed:
        say(f"Failed: {failure}")
    say_some("Skipped", summary.skipped)
    for note in summary.notes + [counted(n, what) for what, n in sorted(summary.changes.items())]:
        say(f"Note: {note}")
    say(_closing_line(summary, destination))
    if summary.train_command and not summary.failed:
        say(f"Train on it with: {summary.train_command}")
    if summary.failed:
        sys.exit(SOME_FAILED)


def _closing_line(summary: "Summary", destination: str) -> str:
    done = f" ({summary.already_done:,} already done)" if summary.already_done else ""
    images = counted(summary.images, "images") + done
    if estimate := summary.estimate:
        fit = "" if estimate.bytes <= estimate.free_bytes else " It will not fit."
        return (
            f"Dry run: {images} would give {counted(estimate.files, 'files')}, about "
            f"{size_text(estimate.bytes)}, in about {_duration(estimate.seconds)}. "
            f"{destination} has {size_text(estimate.free_bytes)} free.{fit}"
        )
    regions = f"{counted(summary.regions, 'regions')}, " if summary.regions else ""
    return (
        f"{images} -> {counted(summary.originals, 'originals')} and "
        f"{counted(summary.copies, 'copies')}, "
        f"{regions}{size_text(summary.bytes)} of {summary.format} "
        f"in {destination}, {_duration(summary.seconds)}."
        + f" {len(summary.failed):,} failed; mend that and run this again." * bool(summary.failed)
        + " The last shard to end writes the lists and the manifest." * (not summary.complete)
    )


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
