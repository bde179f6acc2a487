"""The objects of one image."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robit.arrays import Floats, Integers


class Annotation(NamedTuple):
    corners: ArrayLike  # 4 x 2, or the same eight numbers in a row
    name: str
    difficulty: int = 0
    subclass: str = ""  # a finer class that only the source format has: HRSC's Class_ID


@dataclass(frozen=True, eq=False)
class Annotations:
    """Many Annotation rows, held as columns so that geometry needs no Python loop."""

    corners: Floats  # N x 4 x 2
    names: tuple[str, ...]
    difficulty: Integers  # N
    subclasses: tuple[str, ...]

    @classmethod
    def of(cls, objects: Iterable[Annotation] = ()) -> Self:
        rows = list(objects)
        return cls(
            np.array([row.corners for row in rows], np.float64).reshape(-1, 4, 2),
            tuple(row.name for row in rows),
            np.array([row.difficulty for row in rows], np.int64),
            tuple(row.subclass for row in rows),
        )

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Annotation]:
        return map(Annotation, self.corners, self.names, self.difficulty.tolist(), self.subclasses)

    def select(self, which: NDArray[Any]) -> Self:
        """The rows at an array of indices, or where an array of booleans is true."""
        indices = np.flatnonzero(which) if which.dtype == bool else which
        return type(self)(
            self.corners[indices],
            tuple(self.names[index] for index in indices),
            self.difficulty[indices],
            tuple(self.subclasses[index] for index in indices),
        )

    def with_corners(self, corners: Floats) -> Self:
        return replace(self, corners=corners)
