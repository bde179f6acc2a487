"""The loop of training steps, with its log and its checkpoints."""

import csv
import io
import logging
import math
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from detector.data.training_set import TrainingSet
from detector.evaluation.plots import plot_curves
from detector.evaluation.thresholds import choose_thresholds
from detector.evaluation.validation import score_samples
from detector.failures import Report
from detector.inference.runtimes import detector_of
from detector.inference.windows import Detector
from detector.modeling.checkpoint import MODEL_NAME, Description, load_checkpoint, save_checkpoint
from detector.modeling.devices import choose_device, has_bfloat16
from detector.modeling.network import PPD
from detector.modeling.recipes import BACKBONES
from detector.training.feeding import atlas_if_it_pays, load_batches
from detector.training.interrupts import deferred_interrupt
from detector.training.learner import Learner
from detector.training.runs import CHECKPOINT_NAME, Resources, Settings
from robit import DataError, UsageError
from robit.datasets.model import Sample
from robit.files import write_atomically

log = logging.getLogger(__name__)

_STEPS_PER_ROW = 20


@dataclass
class TrainedSoFar:
    steps: int = 0
    seconds: float = 0
    cpu_seconds: float = 0  # Of the training process, without its loader's workers.
    history: list[dict[str, float]] = field(default_factory=list)


class TrainingLoop:
    """One stretch of a run: from its checkpoint, if any, to its end or to Ctrl-C."""

    def __init__(
        self,
        run: Path,
        settings: Settings,
        resources: Resources,
        training: TrainingSet,
        validation: Sequence[Sample],
        failures: Report,
    ) -> None:
        self.run, self.settings, self.resources = run, settings, resources
        self.training, self.validation, self.failures = training, validation, failures
        self.device, recipe = choose_device(resources.device), settings.recipe
        torch.manual_seed(settings.seed)
        if (run / CHECKPOINT_NAME).exists():
            model, description, moments = load_checkpoint(run / CHECKPOINT_NAME)
            self.progress = TrainedSoFar(**description.progress)
            self.training = training = replace(training, pixel_model=description.pixel_model)
            log.info(f"Resuming after step {self.progress.steps}.")
        else:
            model, moments = PPD(recipe, len(training.classes), settings.weights), {}
            self.progress = TrainedSoFar()
        if resources.cuda_graph and self.device.type != "cuda":
            raise UsageError("--cuda-graph needs a CUDA device")
        gains = self.device.type == "cuda" or BACKBONES[recipe.backbone].dense
        bfloat16 = gains and has_bfloat16(self.device) and not resources.float32
        self.atlas = atlas_if_it_pays(training, settings, self.device)
        self.learner = Learner(
            model, recipe, self.device, bfloat16, self.atlas, resources.cuda_graph
        )
        self.description = Description(recipe, training.classes, pixel_model=training.pixel_model)
        self.learner.restore(moments)

        self.steps = settings.steps
        if settings.epochs is not None:
            pixels = training.pixels() * recipe.working_scales()[0] ** 2
            self.steps = math.ceil(settings.epochs * pixels / (recipe.batch * recipe.crop**2))

    def train(self) -> None:
        progress, steps = self.progress, range(self.progress.steps, self.steps or 2**62)
        batches = load_batches(
            self.training, self.settings, steps, self.device, self.atlas, self.resources.workers
        )
        started = time.perf_counter() - progress.seconds
        cpu_started = time.process_time() - progress.cpu_seconds
        saved_at = progress.seconds
        bar = tqdm(
            total=1,
            initial=self._share_done(),
            bar_format="Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}",
            mininterval=0.5 if os.isatty(2) else 30,
            maxinterval=60,
        )
        with bar, deferred_interrupt() as interrupted:
            while self._share_done() < 1:
                batch = next(batches)
                for failure in batch.failures:
                    self.failures(DataError(failure))
                self.learner.step(batch, self._share_done())
                progress.steps += 1
                progress.seconds = time.perf_counter() - started
                progress.cpu_seconds = time.process_time() - cpu_started
                bar.update(self._share_done() - bar.n)

                every = self.resources.score_every
                score = every is not None and progress.steps % every == 0
                save = progress.seconds - saved_at >= self.resources.save_every
                stop = interrupted.is_set()
                save |= stop
                if score or save or progress.steps % _STEPS_PER_ROW == 0 or self._share_done() == 1:
                    losses = self.learner.read_losses()
                    bar.set_postfix_str(
                        f"step {progress.steps}, loss {sum(losses.values()):.2f}", refresh=False
                    )
                    paused = time.perf_counter()
                    self._log(losses, score)
                    started += time.perf_counter() - paused  # Scoring is not training time.
                if save:
                    self._save(CHECKPOINT_NAME, asdict(progress), self.learner.state())
                    saved_at = progress.seconds
                if stop:
                    log.info(f"\nSaved after step {progress.steps}. The same command resumes.")
                    raise KeyboardInterrupt
        cost = {key: value for key, value in asdict(progress).items() if key != "history"}
        if self.resources.choose_thresholds:
            # Whole scenes may need more memory than crops did, and the training must not be lost.
            self._save(CHECKPOINT_NAME, asdict(progress), self.learner.state())
            thresholds = choose_thresholds(self._detector(), self.training, self.failures)
            self.description = replace(self.description, thresholds=thresholds)
        self._save(MODEL_NAME, cost, None)

    def _share_done(self) -> float:
        if self.steps is not None:
            return self.progress.steps / self.steps
        return min(self.progress.seconds / (60 * (self.settings.minutes or 0)), 1)

    def _detector(self) -> Detector:
        learner = self.learner
        return detector_of(learner.model.eval(), self.description, self.device, learner.bfloat16)

    def _log(self, losses: dict[str, float], score: bool) -> None:
        row = {"step": self.progress.steps, "seconds": round(self.progress.seconds, 1)} | losses
        if score:
            classes = self.training.classes
            evaluation = score_samples(self._detector(), self.validation, classes, self.failures)
            if evaluation.curves:
                row["map"] = evaluation.summary("voc12", 0)["map"]
        self.progress.history.append(row)

    def _save(
        self, name: str, progress: dict[str, Any], moments: dict[str, torch.Tensor] | None
    ) -> None:
        history, table = self.progress.history, io.StringIO()
        columns = dict.fromkeys(name for row in history for name in row)
        writer = csv.DictWriter(table, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history)
        write_atomically(self.run / "history.csv", table.getvalue().encode())
        plot_curves(self.run / "curves.png", history)
        description = replace(self.description, progress=progress)
        save_checkpoint(self.run / name, self.learner.model, description, moments)
