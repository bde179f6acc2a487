"""Recipes: everything that decides how a model is built, trained and run."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from robit import UsageError

Augmentation = Literal["none", "flips", "plain", "paper", "full"]

LEVEL_STRIDES = (8, 16, 32)
MIN_SCORE = 0.05  # Detections are kept from here, as AP needs the whole curve,
SHOWN_SCORE = 0.45  # and are drawn and counted from here, where F1 peaks on training scenes.


class Backbone(NamedTuple):
    timm_name: str
    options: dict[str, Any] = {}  # noqa: RUF012 - a tuple's default, never changed
    dense: bool = True  # Depthwise convolutions train no faster in bfloat16 on a CPU.


BACKBONES = {
    "resnet18": Backbone("resnet18.tv_in1k"),
    "resnet50": Backbone("resnet50.a1_in1k"),
    "resnet101": Backbone("resnet101.a1_in1k"),
    "darknet53": Backbone("darknet53.c2ns_in1k"),
    "swin-t": Backbone(
        "swin_tiny_patch4_window7_224.ms_in1k", {"strict_img_size": False, "drop_path_rate": 0.0}
    ),
    "mobile": Backbone("mobilenetv4_conv_small.e2400_r224_in1k", dense=False),
}


@dataclass(frozen=True)
class Recipe:
    """Sizes are in working pixels: the image's own, times `scale`."""

    name: str = "default"  # For people. Nothing depends on it.
    objective: Literal["quality", "paper"] = "quality"  # The targets and the loss.
    backbone: str = "resnet18"
    gate_by_contour: bool = False
    neck_depth: int = 2  # 3x3 convolutions per level.
    split_finest_cells: bool = True  # Four predictions per stride-8 cell, for dense rows.
    share_coarse_heads: bool = True  # Large objects are too few to teach two sets of heads.
    gamma: float = 1.0  # Equation 2's exponent.
    scale: float | None = None  # None: chosen from the sizes of the training objects.
    pyramid_levels: int | None = None  # Passes at scale, half of it, ... None: chosen likewise.
    augmentation: Augmentation = "full"
    crop: int = 160
    batch: int = 6
    learning_rate: float = 1e-3
    backbone_rate_share: float = 0.6
    head_rate_share: float = 3.0
    muon_rate_share: float = 3.0  # 0: Adam alone.
    weight_decay: float = 0.05
    freeze_stem: bool = True  # Pretrained layers down to stride 4: the dearest to train.
    freeze_norms_after: float = 0.5  # Of the run. A few crops' statistics are mostly noise.
    nms_iou: float = 0.3  # Any lower, and moored boats suppress their neighbours.
    vote: bool = True  # After NMS, average a kept box with those that it beat.

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise UsageError(f"backbone must be one of {', '.join(BACKBONES)}")
        if self.crop % LEVEL_STRIDES[-1]:
            raise UsageError(f"--crop must be a multiple of {LEVEL_STRIDES[-1]}, not {self.crop}")

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> "Recipe":
        """Version 1 of the stored formats let the name decide two of the fields."""
        if fields["name"] == "paper":
            fields = {"objective": "paper", "vote": False} | fields
        return cls(**fields)

    def cell_strides(self) -> tuple[int, ...]:
        """The spacing of each level's predictions."""
        return (4, *LEVEL_STRIDES[1:]) if self.split_finest_cells else LEVEL_STRIDES

    def working_scales(self) -> list[float]:
        """The scale of each pyramid level, finest first."""
        return [(self.scale or 1.0) / 2**level for level in range(self.pyramid_levels or 1)]


RECIPES = {
    "default": Recipe(),
    "paper": Recipe(
        name="paper",
        objective="paper",
        gate_by_contour=True,
        neck_depth=1,
        split_finest_cells=False,
        share_coarse_heads=False,
        gamma=3.0,
        scale=1.0,
        pyramid_levels=1,
        augmentation="paper",
        crop=256,
        batch=8,
        learning_rate=1e-3,
        backbone_rate_share=1.0,
        head_rate_share=1.0,
        muon_rate_share=0.0,
        weight_decay=0.0,
        freeze_stem=False,
        freeze_norms_after=1.0,
        vote=False,
    ),
}
FROM_SCRATCH: dict[str, Any] = {"freeze_stem": False, "backbone_rate_share": 1.0}
# What a GPU changes, having room for seven times the pixels. The paper's recipe keeps its own.
GPU_STEPS = {"default": {"crop": 256, "batch": 16}}
