"""Keeping the last few large labels parsed, since a job asks for each several times.

Many small labels are parsed on all cores, but one scene's ten thousand objects have only one.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from robit.geometry.annotations import Annotations

_LEAST_BYTES, _MOST_KEPT = 2**16, 4

_kept: deque[tuple[object, Annotations]] | None = None


@contextmanager
def remembering_labels() -> Iterator[None]:
    """Only around robit's own work, which never changes the arrays that it is given."""
    global _kept
    _kept = deque(maxlen=_MOST_KEPT)
    try:
        yield
    finally:
        _kept = None


def remembered(key: object, size: int, parse: Callable[[], Annotations]) -> Annotations:
    """What `parse` makes of `size` bytes. `key` holds those, and all else that decides it."""
    kept = _kept
    if kept is None or size < _LEAST_BYTES:
        return parse()
    for known, objects in kept.copy():
        if known == key:
            return objects
    objects = parse()
    kept.append((key, objects))
    return objects
