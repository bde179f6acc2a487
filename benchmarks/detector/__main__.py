"""Train each model for the same time, then score and time them. A repeated command resumes.

PARTS are the names of runs, `speed` and `nms`; by default all, which takes about 90 minutes.
Keep the machine idle meanwhile.
"""

from pathlib import Path

import click

from benchmarks.detector import accuracy, speed
from benchmarks.measuring import data_option
from benchmarks.recording import save

PARTS = [*accuracy.RUNS, "speed", "nms"]


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@data_option
@click.option(
    "--work",
    type=click.Path(file_okay=False, path_type=Path, resolve_path=True),
    required=True,
    help="Where the runs are kept.",
)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=15, help="Per run.")
def main(parts: tuple[str, ...], data: Path, work: Path, minutes: float) -> None:
    for part in parts or PARTS:
        if part == "speed":
            save("detector", part, speed.measure_prediction(data, work))
        elif part == "nms":
            save("detector", part, speed.measure_nms())
        else:
            save("detector", part, accuracy.measure(part, data, work / part, minutes))


if __name__ == "__main__":
    main()
