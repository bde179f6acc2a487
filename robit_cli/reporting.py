"""How commands talk: messages and progress on stderr, JSON on stdout, and the exit status."""

import atexit
import errno
import gc
import io
import json
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click

from robit.errors import DataError, RobitError, UsageError

SOME_FAILED, NOT_STARTED, INTERRUPTED = 1, 2, 130
_MAX_LISTED = 20
# These blame a path that was given. Any other OSError means that the disk or network gave out.
_WRONG_PATH = {
    errno.EACCES, errno.EEXIST, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG, errno.ENOENT,
    errno.ENOTDIR, errno.EPERM, errno.EROFS,
}  # fmt: skip

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        import logging

        from robit.runtime.machine import tune_own_process

        logging.getLogger("robit").addHandler(logging.StreamHandler())
        logging.getLogger("robit").setLevel(logging.INFO)
        tune_own_process()
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # our errors name the file
        atexit.register(gc.freeze)
        try:
            with errors_as_statuses():
                return super().invoke(context)
        except KeyboardInterrupt:
            resumes = context.invoked_subcommand in ("augment", "convert")
            say("\nStopped." + " Run the same command again to go on." * resumes)
            os._exit(INTERRUPTED)  # a normal exit would wait for threads that are deep in a scene


@contextmanager
def errors_as_statuses() -> Iterator[None]:
    """The body of any command, robit's or the detector's: an error is one line and a status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as stderr does with a foreign name
    try:
        yield
    except RobitError as error:
        say(f"Error: {error}")
        sys.exit(NOT_STARTED if isinstance(error, UsageError | DataError) else SOME_FAILED)
    except OSError as error:
        say(f"Error: {error.filename or 'output'}: {error.strerror or error}")
        sys.exit(NOT_STARTED if error.errno in _WRONG_PATH else SOME_FAILED)
    except Exception as error:
        if not _is_out_of_memory(error):
            raise
        say("Error: out of memory. Free some, or use fewer workers or smaller images.")
        sys.exit(SOME_FAILED)


def _is_out_of_memory(error: Exception) -> bool:
    """OpenCV and PyTorch raise errors of their own for it."""
    signs = "Insufficient memory", "std::bad_alloc", "DefaultCPUAllocator", "CUDA out of memory"
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in signs)


def printable(text: str) -> str:
    """Names come from users' files, and must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    click.echo(printable(text), err=True)


def say_some(label: str, items: Sequence[object]) -> None:
    for item in items[:_MAX_LISTED]:
        say(f"{label}: {item}")
    if len(items) > _MAX_LISTED:
        say(f"{label}: {len(items) - _MAX_LISTED:,} more; --json lists all {len(items):,}")


def print_json(document: object) -> None:
    click.echo(json.dumps(document, indent=2))


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """In a log file, it writes a line every half minute."""
    bar, pause = None, 0.1 if sys.stderr.isatty() else 30
    first_line_at = time.monotonic() + (0 if sys.stderr.isatty() else pause)

    def update(done: int, total: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif time.monotonic() >= first_line_at:
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, unit="image", leave=False, mininterval=pause,
                       maxinterval=max(pause, 10))  # fmt: skip

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
