"""What the benchmarks share: where data is, timing a process, and saving figures."""

import json
import os
import platform
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click

from robit.files import write_atomically
from robit.machine import usable_cpus

RESULTS = Path(__file__).parent / "results"
SHARED = Path(__file__).parents[2] / "shared"
ROBIT = (sys.executable, "-m", "robit_cli")

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=SHARED / "data",
    envvar="ROBIT_TEST_DATA",
    help="The folder that holds dota-subset and dota-png.",
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run_process(command: Sequence[object], status: int = 0, says: str = "") -> Cost:
    """A whole process, start-up included. Earlier writes are flushed first, so none slows it."""
    os.sync()
    # A child's peak memory starts from its parent's, so a small go-between does the measuring.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "code = subprocess.call(sys.argv[1:], stdout=sys.stderr);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "cpu, megabytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6;"
        "print(time.perf_counter() - start, cpu, megabytes);"
        "sys.exit(code)"
    )
    words = [sys.executable, "-c", script, *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode != status or says not in done.stderr:
        raise click.ClickException(f"{' '.join(words[3:])} failed:\n{done.stderr[-2000:]}")
    return Cost(*(round(float(figure), 3) for figure in done.stdout.split()))


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{usable_cpus()} cores of {models[0] if models else platform.processor()}"


def save(name: str, section: str, figures: Any) -> None:
    """Print one section's figures, and store them beside the other sections'."""
    path = RESULTS / f"{name}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    stored[section] = {"hardware": hardware(), "date": time.strftime("%Y-%m-%d"), **figures}
    write_atomically(path, (json.dumps(stored, indent=2) + "\n").encode())
    click.echo(f"{section}: {json.dumps(figures, indent=2)}")
