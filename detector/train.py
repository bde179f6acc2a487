"""`python -m detector.train`"""

from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import click

from detector.cli.options import (
    CONTEXT,
    COUNT,
    EXISTING,
    FOLDER,
    POSITIVE,
    SHARE,
    Between,
    classes_option,
    device_option,
    float32_option,
)
from detector.cli.reporting import running
from detector.cli.score_table import format_scores
from detector.modeling.recipes import BACKBONES, FROM_SCRATCH, GPU_STEPS, RECIPES, Augmentation
from detector.training.runs import Resources, Settings, stored_identity
from robit import UsageError
from robit_cli.options import reading_options
from robit_cli.reporting import say

DEFAULT_EPOCHS = 12


@click.command(context_settings=CONTEXT)
@click.argument("data", type=EXISTING)
@click.option("--out", required=True, type=FOLDER, help="The run's folder.")
@click.option(
    "--epochs", type=POSITIVE, help=f"Passes over the images' area.  [default: {DEFAULT_EPOCHS}]"
)
@click.option("--steps", type=COUNT, help="Optimiser steps, in place of --epochs.")
@click.option("--minutes", type=POSITIVE, help="Training time, in place of --epochs.")
@classes_option
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), default=0, help="Decides every draw.")
@click.option(
    "--val-fraction",
    type=Between(0, 1, max_open=True),
    default=Settings.val_fraction,
    help="Share of the scenes to hold out when DATA has no validation split.",
)
@click.option(
    "--recipe",
    type=click.Choice(RECIPES),
    default="default",
    help="Targets, loss, and the defaults of the options down to --learning-rate.",
)
@click.option("--backbone", type=click.Choice(BACKBONES), help="[default: resnet18]")
@click.option(
    "--augment",
    "augmentation",
    type=click.Choice(get_args(Augmentation)),
    help="The trainer's own augmentation.",
)
@click.option("--gamma", type=Between(0, 10), help="Exponent of the angle loss's weight.")
@click.option(
    "--scale",
    type=Between(0.05, 4),
    help="Resize images by this. By default it is chosen from the objects' sizes.",
)
@click.option(
    "--pyramid-levels",
    type=click.IntRange(1, 4),
    help="Passes at that scale, half of it and so on, for long objects. Chosen likewise.",
)
@click.option("--crop", type=click.IntRange(64, 4096), help="Side of a crop; a multiple of 32.")
@click.option("--batch", type=COUNT, help="Crops per step.")
@click.option("--learning-rate", type=POSITIVE, help="At its peak.")
@click.option(
    "--weights",
    default=Settings.weights,
    help="The backbone's: hub, none, or a .safetensors file.",
)
@click.option("--online", is_flag=True, help="Apply ROBIT afresh each time an image is used.")
@click.option("--policy", help="For --online.  [default: omega4]")
@click.option("--planes", type=int, help="For --online.  [default: 7]")
@click.option("--probability", type=SHARE, help="For --online.  [default: 0.5]")
@reading_options
@device_option
@float32_option
@click.option(
    "--cuda-graph", is_flag=True, help="Replay each step as one CUDA graph. Not yet run on a GPU."
)
@click.option("--workers", type=click.IntRange(0), help="Loader processes.  [default: automatic]")
@click.option(
    "--save-every",
    type=Between(0),
    default=Resources.save_every,
    metavar="SECONDS",
    help="Time between checkpoints.",
)
@click.option("--score-every", type=COUNT, metavar="STEPS", help="Also score along the way.")
def main(data: Path, out: Path, recipe: str, online: bool, **options: Any) -> None:
    """Train a detector on the dataset DATA, then score it. The same command resumes a run.

    \b
    Example:
      python -m detector.train dota-augmented --out run --minutes 15
    """

    def take(*names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := options.pop(name)) is not None}

    with running("detector") as failures:
        from detector.training.trainer import train
        from robit import open_dataset

        changes = _own_defaults(recipe, out, options["device"])
        changes |= take("backbone", "augmentation", "gamma", "scale", "crop", "batch")
        changes |= take("pyramid_levels", "learning_rate")
        if options["weights"] == "none":
            changes |= FROM_SCRATCH
        transform = take("policy", "planes", "probability")
        if transform and not online:
            raise UsageError(f"--{next(iter(transform))} needs --online")
        settings = Settings(
            replace(RECIPES[recipe], **changes),
            online=transform if online else None,
            **(take("epochs", "steps", "minutes") or {"epochs": DEFAULT_EPOCHS}),
            **take("classes", "seed", "weights", "val_fraction"),
        )
        dataset = open_dataset(data, **take("format", "labels", "class_property"))
        metrics = train(dataset, out, settings, Resources(**options), failures)
        say("No validation objects to score." if metrics["map"] is None else format_scores(metrics))
        say(f"The model, curves and sample detections are in {out}.")


def _own_defaults(recipe: str, run: Path, device: str) -> dict[str, Any]:
    """The crop and batch that suit the device. A run keeps the defaults that it began with."""
    from detector.modeling.devices import choose_device

    if stored := stored_identity(run):
        return {name: stored["recipe"][name] for name in ("crop", "batch", "nms_iou")}
    return dict(GPU_STEPS.get(recipe, {})) if choose_device(device).type == "cuda" else {}


if __name__ == "__main__":
    main()
