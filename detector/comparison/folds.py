"""Which scenes each fold trains on and scores. That does not depend on the arm."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from robit import UsageError
from robit.datasets.discovery.splits import TEST
from robit.datasets.formats.dota import render_rows
from robit.datasets.model import Dataset, Sample
from robit.datasets.names import parse_name
from robit.geometry.annotations import Annotations
from robit.seeds import derive_seed
from robit.wording import counted

_MIN_SCENES = 6  # A class in fewer can hardly be both learnt and scored.

Holdings = Mapping[str, Collection[str]]  # The classes in each scene.


class Fold(NamedTuple):
    trained: list[Sample]
    pool: list[Sample]
    scored: list[Sample]


def comparable_samples(dataset: Dataset) -> list[Sample]:
    """Those with true labels. A test split is left for the end of a project."""
    samples = [sample for sample in dataset.samples if sample.labelled and sample.split != TEST]
    samples = [sample for sample in samples if not sample.is_added]
    if copies := [sample.key for sample in samples if parse_name(sample.name).copy]:
        raise UsageError(f"{dataset.root} holds copies, such as {copies[0]}; give their source")
    if not samples:
        raise UsageError(f"{dataset.root}: no labelled images; try robit inspect on it")
    return samples


def classes_by_scene(samples: Iterable[Sample], classes: Collection[str] = ()) -> Holdings:
    holds: dict[str, set[str]] = defaultdict(set)
    for sample in samples:
        names = set(sample.read_annotations().names)
        holds[sample.scene] |= names.intersection(classes) if classes else names
    return holds


def common_classes(holds: Holdings) -> tuple[str, ...]:
    scenes = Counter(name for names in holds.values() for name in names)
    least = min(_MIN_SCENES, max(scenes.values(), default=0))
    return tuple(sorted(name for name, count in scenes.items() if count >= least))


def stratified_scenes(holds: Holdings, count: int, seed: object) -> list[str]:
    """Each is drawn for the class that is in fewest so far, until half of its own are taken."""
    waiting = sorted(holds, key=lambda scene: derive_seed("fold", repr(seed), scene))
    totals, taken = Counter(name for names in holds.values() for name in names), Counter[str]()
    chosen: list[str] = []
    while waiting and len(chosen) < count:
        short = {name for name in totals if taken[name] < totals[name] // 2}
        rarest = min(sorted(short), key=taken.__getitem__, default=None)
        # A scene is best that takes nothing from the half of a class that is left to be scored.
        chosen.append(max(waiting, key=lambda s: (rarest in holds[s], short.issuperset(holds[s]))))
        waiting.remove(chosen[-1])
        taken.update(holds[chosen[-1]])
    return chosen


def draw_fold(
    samples: Sequence[Sample],
    holds: Holdings,
    overlaps: Iterable[Sequence[str]],
    sizes: tuple[int, int],
    seed: object,
) -> Fold:
    """`sizes` count the scenes trained on and in the pool. The others are scored, but for those
    that share ground with them: `overlaps` holds such pairs of scenes."""
    trained = set(stratified_scenes(holds, sizes[0], seed))
    # Every so many, in the order of their classes, so that rare ones reach both sides.
    others = sorted(holds.keys() - trained, key=lambda s: derive_seed("pool", repr(seed), s))
    others.sort(key=lambda scene: sorted(holds[scene]))
    pool = {others[n * len(others) // sizes[1]] for n in range(sizes[1])} if others else set()
    seen = trained | pool
    shown = seen | {scene for pair in overlaps if seen.intersection(pair) for scene in pair}
    scored = holds.keys() - shown
    if not any(holds[scene] for scene in scored):
        raise UsageError(
            f"no objects are left to score among {counted(len(holds), 'scenes')}; "
            "give fewer --scenes or a smaller --pool"
        )
    return Fold(*([s for s in samples if s.scene in side] for side in (trained, pool, scored)))


def write_subset(labelled: Iterable[tuple[Sample, Annotations]], folder: Path) -> None:
    """A DOTA folder of links to the samples' images, with the given labels."""
    for name in "images", "labelTxt":
        (folder / name).mkdir(parents=True, exist_ok=True)
    taken = Counter[str]()
    for sample, objects in labelled:
        taken[sample.name] += 1  # Each split may number its images from 1.
        stem = f"{taken[sample.name]}-{sample.name}" if taken[sample.name] > 1 else sample.name
        link = folder / "images" / f"{stem}{sample.image.suffix}"
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.abspath(sample.image))
        (folder / "labelTxt" / f"{stem}.txt").write_bytes(render_rows(objects))
