"""The tables and the plot of a results file."""

import io
import math
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from statistics import mean, stdev
from typing import NamedTuple

import click
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.map.protocols import ALL_ARMS, MAIN, NONE
from benchmarks.map.results import Run, read_runs
from benchmarks.recording import markdown_table, write_between
from robit.files import write_atomically


class Gain(NamedTuple):
    """In points of mAP, with the half-width of its 95% interval. One pair gives no interval."""

    pairs: list[float]
    mean: float
    margin: float | None

    def __str__(self) -> str:
        if self.margin is None:
            return f"{self.mean:+.1f}"
        low, high = self.mean - self.margin, self.mean + self.margin
        return f"{self.mean:+.1f} ({low:+.1f} to {high:+.1f})"


def paired_gain(runs: Sequence[Run], baseline: Sequence[Run]) -> Gain | None:
    """Student's t interval on the differences between runs of the same seed."""
    base = {run["seed"]: run["map"] for run in baseline}
    pairs = [100 * (run["map"] - base[run["seed"]]) for run in runs if run["seed"] in base]
    if len(pairs) < 2:
        return Gain(pairs, pairs[0], None) if pairs else None
    margin = stats.t.ppf(0.975, len(pairs) - 1) * stdev(pairs) / math.sqrt(len(pairs))
    return Gain(pairs, mean(pairs), float(margin))


def comparisons(runs: Sequence[Run]) -> dict[tuple[str, str], dict[str, list[Run]]]:
    """By (dataset, protocol), then by arm. The main protocol comes first."""

    def order(run: Run) -> tuple[bool, str, str, int, str]:
        place = ALL_ARMS.index(run["arm"]) if run["arm"] in ALL_ARMS else len(ALL_ARMS)
        return run["protocol"] != MAIN, run["protocol"], run["dataset"], place, run["arm"]

    groups = groupby(sorted(runs, key=order), lambda run: (run["dataset"], run["protocol"]))
    return {
        name: {arm: list(each) for arm, each in groupby(group, lambda run: run["arm"])}
        for name, group in groups
    }


def tables(runs: Sequence[Run]) -> str:
    return "\n".join(
        f"**{_text(dataset)}, {_text(protocol)}**\n\n{_table(arms)}"
        for (dataset, protocol), arms in comparisons(runs).items()
    )


def _table(arms: dict[str, list[Run]]) -> str:
    classes = list(next(iter(arms.values()))[0]["ap"])
    titles = ["Arm", "Seeds", "Steps", "mAP", "Gain on `none` (95%)", "Small", *map(_text, classes)]
    rows = []
    for arm, runs in arms.items():
        gain = None if arm == NONE else paired_gain(runs, arms.get(NONE, ()))
        overall, small = ([run[key] for run in runs] for key in ("map", "map_small"))
        rows.append(
            [
                f"`{arm}`",
                str(len(runs)),
                f"{mean(run['steps'] for run in runs):,.0f}",
                _percent(overall),
                str(gain or ""),
                _percent(small),
                *(_percent([run["ap"][name] for run in runs]) for name in classes),
            ]
        )
    return markdown_table(titles, rows)


def _percent(values: Sequence[float]) -> str:
    return "" if None in values else f"{100 * mean(values):.1f}"


def _text(name: str) -> str:
    """A user's name for a class or folder, kept from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_<>\[\]|&])", r"\\\1", name)


def plot(runs: Sequence[Run], path: Path) -> None:
    """Each arm's gain on `none`: a dot per seed, and the mean with its interval."""
    panels = {}
    for name, arms in comparisons(runs).items():
        gains = {a: paired_gain(each, arms.get(NONE, ())) for a, each in arms.items() if a != NONE}
        if paired := {arm: gain for arm, gain in gains.items() if gain}:
            panels[", ".join(name)] = paired
    if not panels:
        return
    heights = [len(gains) + 0.5 for gains in panels.values()]
    figure = Figure((7.5, 0.6 + 0.3 * sum(heights) + 0.45 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
    for axes, (title, paired) in zip(grid[:, 0], panels.items(), strict=True):
        axes.axvline(0, color="grey", linewidth=1)
        for row, gain in enumerate(paired.values()):
            axes.errorbar(gain.mean, row, xerr=gain.margin, fmt="o", color="C0", capsize=3)
            axes.plot(gain.pairs, [row] * len(gain.pairs), ".", color="C1", zorder=3)
        axes.set_yticks(range(len(paired)), list(paired))
        axes.set_ylim(len(paired) - 0.5, -0.5)
        axes.set_title(title, loc="left", fontsize=10, parse_math=False)
    grid[-1, 0].set_xlabel("mAP gained on none: each seed (orange), mean and 95% interval (blue)")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(path, picture.getvalue())


@click.command()
@click.argument("results", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("page", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(results: Path, page: Path) -> None:
    """Put the tables of RESULTS between the markers in PAGE, and map.png beside it."""
    runs = read_runs(results)
    write_between(page, "map tables", tables(runs))
    plot(runs, page.with_name("map.png"))


if __name__ == "__main__":
    main()
