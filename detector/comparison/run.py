"""A whole comparison: its rules, then every run that is missing."""

import logging
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict, dataclass, replace
from typing import Any

import cv2
import torch

from detector.comparison.folds import (
    Fold,
    classes_by_scene,
    common_classes,
    comparable_samples,
    draw_fold,
)
from detector.comparison.planning import fit_setup, refuse_misfits, steps_within
from detector.comparison.setup import Arm, Setup
from detector.comparison.store import Run, Store
from detector.comparison.trial import Trial
from detector.data.training_set import read_training_set
from detector.failures import refuse
from detector.modeling.devices import choose_device
from robit.datasets.model import Dataset
from robit.datasets.scenes.overlaps import widespread_overlaps
from robit.runtime.machine import reuse_freed_memory, usable_cpus
from robit.wording import counted

log = logging.getLogger(__name__)

DEFAULT_MINUTES = 30


@dataclass(frozen=True)
class Effort:
    """How a comparison is carried out. These may change when it resumes."""

    minutes: float | None = None
    jobs: int | None = None  # Runs at once.
    threads: int | None = None  # Of each.
    device: str = "auto"


def compare(
    dataset: Dataset,
    store: Store,
    asked: Setup,
    arms: Sequence[Arm],
    folds: Sequence[int],
    effort: Effort,
) -> int:
    """Make the missing runs, fold by fold, so that a stop leaves whole pairs. Returns how many
    are still missing, as the time ran out or other processes are at them."""
    refuse_misfits(asked)
    started, device = time.time(), choose_device(effort.device)
    # On a CPU, runs side by side use the cores better than one run's threads do.
    jobs = effort.jobs or (usable_cpus() // (effort.threads or 1) if device.type == "cpu" else 1)
    jobs = max(min(jobs, len(arms) * len(folds)), 1)
    threads = effort.threads or max(usable_cpus() // jobs, 1)
    _use_threads(threads)
    samples = comparable_samples(dataset)
    classes = asked.classes or common_classes(classes_by_scene(samples))
    everything = read_training_set(samples, classes, refuse)
    holds = classes_by_scene(samples, classes)

    def trial(name: str, setup: Setup, overlaps: list[list[str]], arm: Arm, number: int) -> Trial:
        fold = draw_fold(samples, holds, overlaps, (setup.scenes, setup.pool), (setup.seed, number))
        return Trial(name, setup, arm, number, fold, store, device)

    def decide() -> dict[str, Any]:
        pairs = widespread_overlaps(samples, jobs * threads)
        overlaps = sorted([one.scene, other.scene] for one, other in pairs)
        setup = fit_setup(replace(asked, classes=classes), everything, device)
        name = dataset.root.absolute().name  # Kept, since runs compare only under one name.
        first = trial(name, setup, overlaps, arms[0], folds[0])
        if setup.steps is None:
            minutes, rounds = effort.minutes or DEFAULT_MINUTES, len(arms) * len(folds) / jobs
            setup = replace(setup, steps=steps_within(minutes, math.ceil(rounds), first))
        return {"dataset": name, "setup": asdict(setup), "overlaps": overlaps}

    rules = store.rules(asdict(asked) | {"data": everything.digest()}, decide)
    setup = Setup(**rules["setup"] | {"classes": tuple(rules["setup"]["classes"])})
    trials = [
        trial(rules["dataset"], setup, rules["overlaps"], arm, n) for n in folds for arm in arms
    ]
    missing = [each for each in trials if not store.is_done(each.arm, each.number)]
    log.info(_describe(setup, trials[0].fold, len(missing), jobs))
    # Steps that were fitted to the time are all made, even if the fit was a little off.
    deadline = started + 60 * effort.minutes if effort.minutes and asked.steps else math.inf
    for run in filter(None, _run_all(missing, jobs, threads, deadline)):
        log.info(
            f"Fold {run['fold']}, {run['arm']}: {100 * run['map']:.1f} mAP in {run['seconds']} s."
        )
    return sum(not store.is_done(each.arm, each.number) for each in missing)


def _describe(setup: Setup, fold: Fold, missing: int, jobs: int) -> str:
    return (
        f"Runs to do: {missing}, {jobs} at a time. Each makes {counted(setup.steps or 0, 'steps')} "
        f"on {counted(len(fold.trained), 'images')}, and scores about {len(fold.scored):,}. "
        f"Classes: {', '.join(setup.classes)}."
    )


def _run_all(
    trials: Sequence[Trial], jobs: int, threads: int, deadline: float
) -> Iterator[Run | None]:
    if min(jobs, len(trials)) <= 1:
        yield from (_run_in_time(trial, deadline) for trial in trials)
        return
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        jobs, multiprocessing.get_context("spawn"), _start_worker, (threads,)
    )
    try:
        futures = [pool.submit(_run_in_time, trial, deadline) for trial in trials]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in set(multiprocessing.active_children()) - others:
            worker.terminate()


def _run_in_time(trial: Trial, deadline: float) -> Run | None:
    longest = max((run["seconds"] for run in trial.store.runs()), default=0)
    return trial.run() if time.time() + longest < deadline else None


def _use_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)


def _start_worker(threads: int) -> None:
    def end_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_parent, daemon=True).start()
    _use_threads(threads)
    reuse_freed_memory()
