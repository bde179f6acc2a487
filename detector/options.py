"""What the four commands share. It needs only the core dependencies."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from robit import RobitError, UsageError
from robit.machine import reuse_freed_memory


class Between(click.FloatRange):
    """A range that also refuses "nan", which passes click's own comparisons."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return self.fail("nan is not a number.", param, ctx) if math.isnan(number) else number


EXISTING = click.Path(exists=True, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
SHARE = Between(0, 1)
POSITIVE = Between(0, 1e6, min_open=True)
CONTEXT = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}

_EXTRAS = {
    "detector": ("torch", "timm", "safetensors", "matplotlib"),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
}

device_option = click.option(
    "--device", default="auto", help="auto, cpu, cuda or cuda:N. CUDA uses mixed precision."
)
classes_option = click.option(
    "--classes",
    metavar="A,B",
    callback=lambda _context, _option, text: tuple(
        name for name in map(str.strip, (text or "").split(",")) if name
    ),
    help="Only these classes.",
)


def say(message: str) -> None:
    click.echo(message, err=True)


class Failures:
    """Bad input files: each is named once, and the command goes on and ends with status 1."""

    def __init__(self) -> None:
        self.messages: set[str] = set()

    def __call__(self, error: object) -> None:
        if str(error) not in self.messages:
            self.messages.add(str(error))
            say(f"Failed: {error}")


@contextmanager
def running(*extras: str) -> Iterator[Failures]:
    """A command's body: checks that `extras` are installed, and turns errors into one line."""
    failures = Failures()
    try:
        if missing := [name for extra in extras for name in _EXTRAS[extra] if not find_spec(name)]:
            raise UsageError(
                f"this command needs {', '.join(missing)}. In robit's source folder, run: "
                f'pip install ".[{",".join(extras)}]"'
            )
        reuse_freed_memory()
        yield failures
    except (RobitError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
    if failures.messages:
        say(f"{len(failures.messages)} failed.")
        sys.exit(1)


def format_scores(summary: dict[str, Any]) -> str:
    """An evaluation's summary as a table, in percent."""

    def row(name: str, objects: object, *values: float | None) -> str:
        cells = ("-" if value is None else f"{100 * value:.1f}" for value in values)
        return f"{name:{width}}{objects:>9}" + "".join(f"{cell:>11}" for cell in cells)

    width = max(map(len, [*summary["ap"], "mean (VOC12)"]))
    columns = {"ap": "AP", "ap_small": "AP small", "precision": "precision", "recall": "recall"}
    columns["f1"] = "F1"
    lines = [row("class", "objects") + "".join(f"{title:>11}" for title in columns.values())]
    for name, objects in summary["objects"].items():
        lines.append(row(name, objects, *(summary[key].get(name) for key in columns)))
    mean = f"mean ({summary['metric'].upper()})"
    lines.append(row(mean, "", summary["map"], summary["map_small"]))
    lines.append(f"Precision, recall and F1 count scores from {summary['threshold']:g} up.")
    return "\n".join(lines)
