"""What online windows need to know of a dataset: the same as a job on disk would."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path

from robit.datasets.discovery.opening import open_dataset
from robit.jobs.options import Options
from robit.jobs.planning.classes import choose_classes
from robit.jobs.planning.plan import Plan, make_plan
from robit.jobs.rendering.lending import cut_bank
from robit.policies.donors.bank import Bank


def plan_online(folder: str | os.PathLike[str], options: Options) -> tuple[Plan, tuple[str, ...]]:
    """The plan, and the classes in the order of their indices."""
    dataset = open_dataset(folder, **options.reading)
    if dataset.source.format.label_suffix:
        options.to = "dota"  # the target that holds nothing out, and converts no pixels
    classes: Sequence[str] = choose_classes(dataset, options, None, None)
    return make_plan(dataset, options), tuple(classes)


def lasting_bank(plan: Plan) -> Bank | None:
    """In a temporary folder that goes when the bank does, in the process that cut it."""
    if not plan.lenders:
        return None
    folder = tempfile.mkdtemp(prefix="robit-")
    try:
        bank = cut_bank(plan.lenders, Path(folder), None)
    except BaseException:
        _remove(folder, os.getpid())
        raise
    weakref.finalize(bank, _remove, folder, os.getpid())
    return bank


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
