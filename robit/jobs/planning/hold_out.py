"""Which side of the split each of a job's samples goes to."""

from dataclasses import dataclass, field
from typing import Any

from robit.datasets.discovery.splits import TEST, TRAIN, VAL
from robit.datasets.formats.base import Format
from robit.datasets.model import Problem, Sample
from robit.datasets.scenes.areas import Area
from robit.datasets.scenes.grouping import without_copies
from robit.datasets.scenes.hold_out import BY_AREA, NEITHER, choose_sides, first_rule_sides
from robit.datasets.scenes.leaks import suspects
from robit.errors import DataError, UsageError
from robit.jobs.options import Options
from robit.jobs.planning.by_area import SceneSplit, split_by_area, stored_splits
from robit.jobs.planning.classes import names_in
from robit.jobs.planning.earlier import Earlier
from robit.jobs.written import borrowers_from, borrowers_note
from robit.wording import counted

_DEFAULT_VAL_FRACTION = 0.1


@dataclass
class Sides:
    samples: list[Sample] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)  # each sample's, in OUT
    skipped: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    decisions: dict[str, Any] = field(default_factory=dict)


def hold_out(
    samples: list[Sample], options: Options, target: Format, earlier: Earlier | None,
    workers: int | None,
) -> Sides:  # fmt: skip
    sides = _choose(samples, options, target, earlier, workers)
    if earlier and earlier.version == 1:
        placed = list(zip(sides.samples, sides.splits, strict=True))
        training = [sample for sample, split in placed if split == TRAIN]
        if leaked := suspects(training, [s for s, split in placed if split in (VAL, TEST)])[0]:
            sides.notes.append(
                f"OUT keeps the sides and copies that robit 0.1.0 gave it, so {leaked[0].key} is "
                "trained on though its scene is scored; a new OUT would avoid that"
            )
    return sides


def _choose(
    samples: list[Sample], options: Options, target: Format, earlier: Earlier | None,
    workers: int | None,
) -> Sides:  # fmt: skip
    fraction = options.val_fraction
    if fraction is None and target.needs_validation and all(s.split != VAL for s in samples):
        fraction = _DEFAULT_VAL_FRACTION
    known = _stored_sides(earlier)
    if not (fraction or known):
        return Sides(samples, [sample.split for sample in samples])
    training = [s for s in samples if s.split == TRAIN and (s.labelled or not target.label_suffix)]
    is_first_version = bool(earlier and earlier.version == 1)
    if not is_first_version:
        training = [sample for sample in training if not sample.is_added]
    if options.val_fraction and not training and not known:
        raise UsageError("--val-fraction holds out training scenes, and IN has no labelled ones")
    sides, areas = known, stored_splits(earlier.decisions) if earlier else {}
    if fraction and training:
        if earlier and is_first_version and not known:
            known = _first_sides(training, fraction, options.seed, earlier)
        elif (
            options.tile
            and not known
            and (areas := split_by_area(training, fraction, options.tile, workers))
        ):
            known = {s.scene: BY_AREA if s.key in areas else TRAIN for s in training}
        sides = choose_sides(training, fraction, options.seed, known, workers)
    result = _apply(samples, sides, areas)
    moved = [
        s for s, split in zip(result.samples, result.splits, strict=True) if split == VAL != s.split
    ]
    if training and fraction and not moved and not is_first_version:
        raise UsageError(
            "the training images are all one scene, so none can be held out for validation; "
            "add other scenes, give the whole scene with --tile to split it by area, "
            "or go without by --val-fraction 0"
        )
    has_val = any(sample.split == VAL for sample in samples)
    if moved and not (earlier or has_val or _has_objects(moved)) and _has_objects(training):
        raise UsageError(
            "validation would have no object, since holding any out would leave its class "
            "untrained; label more scenes, or go without by --val-fraction 0"
        )
    why = "" if options.val_fraction or has_val else "data.yaml needs a validation split, so "
    if held := sum(not isinstance(sample, Area) for sample in moved):
        result.notes.append(
            f"{why}{held:,} of {counted(len(training), 'training images')} "
            f"{'was' if held == 1 else 'were'} held out as val"
            + ", in whole scenes"
            * (not is_first_version)
        )
    result.notes += [why + _area_note(key, split) for key, split in areas.items()]
    return result


def _has_objects(samples: list[Sample]) -> bool:
    """A label that cannot be read may have some, and is reported in its turn."""
    return any(names_in(sample) != frozenset() for sample in samples)


def _area_note(key: str, split: SceneSplit) -> str:
    x, y, width, height = split.val
    note = f"{key} was split by area, and val is its {width:,} x {height:,} px at ({x:,}, {y:,})"
    if split.in_the_way:
        lost = counted(split.in_the_way, "objects lie on the line, and are cut or left out")
        note += f"; {lost}"
    return note


def _stored_sides(earlier: Earlier | None) -> dict[str, str]:
    sides = earlier.decisions.get("sides", {}) if earlier else {}
    if not isinstance(sides, dict) or any(
        s not in (TRAIN, VAL, NEITHER, BY_AREA) for s in sides.values()
    ):
        raise DataError("the manifest's header is damaged: its sides are not train or val")
    return sides


def _first_sides(
    training: list[Sample], fraction: float, seed: int, earlier: Earlier
) -> dict[str, str]:
    """The choice of robit 0.1.0, among the scenes that it saw. Others have come since."""
    sides = first_rule_sides((sample.scene for sample in training), fraction, seed)
    if not earlier.is_finished:
        return sides
    recorded = earlier.sources()
    # It wrote nothing of a held-out scene that had only copies.
    seen = {
        sample.scene
        for sample in without_copies(training)
        if sample.key in recorded or ("-aug" in sample.stem and sides[sample.scene] == VAL)
    }
    return first_rule_sides(seen, fraction, seed)


def _apply(samples: list[Sample], sides: dict[str, str], areas: dict[str, SceneSplit]) -> Sides:
    result = Sides(decisions={"sides": sides} if sides else {})
    if areas:
        result.decisions["areas"] = {key: split.to_json() for key, split in areas.items()}
    own = [sides.get(s.scene, TRAIN) if s.split == TRAIN else s.split for s in samples]
    moved = [s for s, side in zip(samples, own, strict=True) if side == VAL != s.split]
    scored = {sample.key for sample in without_copies(moved)}
    training = [sample for sample, side in zip(samples, own, strict=True) if side == TRAIN]
    if borrowers := borrowers_from(moved, training):
        result.notes.append(borrowers_note(len(borrowers)))
    for sample, side in zip(samples, own, strict=True):
        if side == BY_AREA and sample.key in areas:
            for area, split in areas[sample.key].areas(sample):
                result.samples.append(area)
                result.splits.append(split)
        elif side in (NEITHER, BY_AREA):
            reason = "it shares ground with both a training and a validation scene; left out"
            result.skipped.append(Problem(sample.key, reason))
        elif side != sample.split and sample.key not in scored:
            result.skipped.append(Problem(sample.key, "a copy of a held-out scene; left out"))
        elif sample.key not in borrowers:
            result.samples.append(sample)
            result.splits.append(side)
    return result
