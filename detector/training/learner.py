"""One optimiser step, and the state that resuming needs."""

from typing import Any

import torch
from torch import Tensor, nn

from detector.data.atlas import Atlas
from detector.data.colours import recolour
from detector.data.crops import Batch
from detector.modeling.coding import Grid
from detector.modeling.devices import mixed_precision
from detector.modeling.loss import OBJECTIVES
from detector.modeling.network import PPD
from detector.modeling.recipes import Recipe
from detector.structures.objects import Objects
from detector.training import muon
from detector.training.graphs import GraphedStep
from robit import RobitError

_WARM_UP, _DECAY = 0.04, 0.7  # Shares of the run.
_MAX_GRADIENT_NORM = 10.0


def rate_factor(progress: float) -> float:
    """Warm up, hold, then fall in a line to nearly nothing."""
    return max(min(progress / _WARM_UP, 1, (1 - progress) / _DECAY), 0.01)


class Learner:
    """A model with its optimisers, on one device.

    A step never waits for the device, and its shapes follow only the batch's count of slots.
    With an `atlas`, it cuts its own crops.
    """

    def __init__(
        self,
        model: PPD,
        recipe: Recipe,
        device: torch.device,
        bfloat16: bool = False,
        atlas: Atlas | None = None,
        cuda_graph: bool = False,
    ) -> None:
        self.model, self.recipe, self.device = model.place_on(device), recipe, device
        self.bfloat16, self._atlas = bfloat16, atlas
        self._grid = Grid.of(recipe.crop, recipe.crop, recipe.cell_strides(), device)
        self._parameters = {
            name: value for name, value in model.named_parameters() if value.requires_grad
        }
        self._optimisers = _create_optimisers(
            self._parameters, recipe, device, bfloat16, cuda_graph
        )
        self._graphed = GraphedStep(self._learn, device) if cuda_graph else None
        self._norm_momentum: float | None = None
        self._terms: list[str] = []
        self._unread: list[Tensor] = []

    def step(self, batch: Batch, progress: float) -> None:
        """Learn from one batch, `progress` (0..1) of the way through."""
        self._follow_schedule(progress)
        parts = batch.pixels, batch.views, batch.colours, *batch.objects
        inputs = [part.to(self.device, non_blocking=True) for part in parts]
        self._unread.append(
            self._graphed(inputs, self._norm_momentum) if self._graphed else self._learn(*inputs)
        )

    def read_losses(self) -> dict[str, float]:
        """Each term's mean since the last call. This waits for the device, so call it seldom."""
        means, self._unread = torch.stack(self._unread).mean(0).cpu(), []
        if not means.isfinite().all():
            raise RobitError("training diverged; start a new run with a lower --learning-rate")
        return dict(zip(self._terms, means[:-1].tolist(), strict=True))

    def _learn(self, pixels: Tensor, views: Tensor, colours: Tensor, *objects: Tensor) -> Tensor:
        """The loss terms, and then the gradient's norm."""
        if self._atlas is not None:
            pixels = self._atlas.cut(views, self.recipe.crop)
        pixels = recolour(pixels, colours)
        with mixed_precision(self.device, self.bfloat16):
            outputs = self.model(pixels)
        objective = OBJECTIVES[self.recipe.objective]
        terms = objective(outputs, Objects(*objects), self._grid, self.recipe.gamma)
        self._terms, values = list(terms), torch.stack(list(terms.values()))
        for optimiser in self._optimisers:
            optimiser.zero_grad()
        values.sum().backward()  # type: ignore[no-untyped-call]
        norm = nn.utils.clip_grad_norm_(self._parameters.values(), _MAX_GRADIENT_NORM)
        for optimiser in self._optimisers:
            optimiser.step()
        return torch.cat([values.detach(), norm[None]])

    def _follow_schedule(self, progress: float) -> None:
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"].fill_(group["peak_rate"] * rate_factor(progress))
        # As the weights settle, average the statistics over more batches. Each value is a graph.
        momentum = 0.1 if progress < 0.3 else 0.05 if progress < 0.7 else 0.02
        if progress > self.recipe.freeze_norms_after:
            momentum = 0
        if momentum != self._norm_momentum or not self.model.training:
            self._norm_momentum = momentum
            for module in self.model.train().modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.momentum = momentum
                    module.train(module.training and momentum > 0)

    def state(self) -> dict[str, Tensor]:
        """The optimisers' moments, by parameter name."""
        return {
            f"{name}/{key}": value
            for name, parameter in self._parameters.items()
            for optimiser in self._optimisers
            for key, value in optimiser.state.get(parameter, {}).items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        owners = {
            parameter: optimiser
            for optimiser in self._optimisers
            for group in optimiser.param_groups
            for parameter in group["params"]
        }
        for path, value in state.items():
            name, key = path.split("/")
            parameter = self._parameters[name]
            # Fused Adam needs each moment laid out in memory like its parameter.
            like = torch.empty_like(parameter if value.ndim else value, device=self.device)
            owners[parameter].state[parameter][key] = like.copy_(value)


def _create_optimisers(
    parameters: dict[str, nn.Parameter],
    recipe: Recipe,
    device: torch.device,
    bfloat16: bool,
    cuda_graph: bool,
) -> list[torch.optim.Optimizer]:
    """Muon for the layers that suit it, if the recipe uses it, and AdamW for the rest."""
    shares = {"backbone": recipe.backbone_rate_share, "neck": 1.0, "heads": recipe.head_rate_share}
    groups: dict[tuple[bool, float, float], dict[str, Any]] = {}
    for name, value in parameters.items():
        part = name.partition(".")[0]
        by_muon = recipe.muon_rate_share > 0 and part != "heads" and muon.suits(value)
        rate = recipe.learning_rate * shares[part] * (recipe.muon_rate_share if by_muon else 1)
        decay = recipe.weight_decay if value.ndim > 1 else 0.0
        empty = {"params": [], "peak_rate": rate, "weight_decay": decay}
        groups.setdefault((by_muon, rate, decay), empty)["params"].append(value)
    for group in groups.values():
        group["lr"] = torch.zeros((), device=device)
    for_adam = [group for (by_muon, *_), group in groups.items() if not by_muon]
    for_muon = [group for (by_muon, *_), group in groups.items() if by_muon]
    adam = torch.optim.AdamW(for_adam, betas=(0.9, 0.99), fused=True, capturable=cuda_graph)
    return [adam, muon.Muon(for_muon, bfloat16)] if for_muon else [adam]
