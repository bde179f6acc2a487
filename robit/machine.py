"""What this process may use of its machine, and sharing that between tasks."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from robit.parallel import Mapper, ThreadMapper

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_MEMORY_SHARE = 0.7
_PIXELS_WORTH_SPLITTING = 2**22
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


def _cgroup_settings(*names: str) -> Iterator[list[int]]:
    """The numbers in the named files, for each control group that limits this process."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            for folder in (Path(group), *Path(group).parents):
                base = _CGROUP_ROOT / controllers / folder.relative_to("/")
                with suppress(OSError, ValueError):  # absent, or "max"
                    yield [int(v) for name in names for v in (base / name).read_text().split()]


def usable_cpus() -> int:
    """Schedulers and containers grant fewer than the machine has."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [
        *_cgroup_settings("cpu.max"),
        *_cgroup_settings("cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return min([cpus or 1, *(math.ceil(quota / period) for quota, period in quotas if quota > 0)])


def usable_memory() -> int:
    import psutil

    limits = [*_cgroup_settings("memory.max"), *_cgroup_settings("memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().available), *(limit for (limit,) in limits)])


def reuse_freed_memory() -> None:
    """Stop glibc handing image-sized buffers back to the system, only to fault them in again.

    It changes the whole process, so commands call it and the library does not.
    """
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


class Machine:
    """Admits tasks by their memory, and lends idle cores to large images."""

    def __init__(self, threads: int, memory: int | None = None) -> None:
        self._threads = threads
        self._budget = int(_MEMORY_SHARE * (memory or usable_memory()))
        self._in_use = 0
        self._queue_head, self._freed = threading.Lock(), threading.Condition()
        self._mapper = ThreadMapper(threads)
        self._stopped = False

    @contextmanager
    def admit(self, size: int) -> Iterator[None]:
        """Wait for room. A task larger than the whole budget runs alone."""
        # Small tasks queue behind a waiting large one, which they would otherwise starve.
        with self._queue_head, self._freed:
            self._freed.wait_for(lambda: not self._in_use or self._in_use + size <= self._budget)
            self.check_running()
            self._in_use += size
        try:
            yield
        finally:
            with self._freed:
                self._in_use -= size
                self._freed.notify_all()

    def mapper_for(self, size_wh: tuple[int, int]) -> Mapper:
        large = size_wh[0] * size_wh[1] >= _PIXELS_WORTH_SPLITTING
        return self._mapper if large and self._threads > 1 else map

    def check_running(self) -> None:
        if self._stopped:
            raise CancelledError

    def stop(self) -> None:
        self._stopped = True
        self._mapper.close()


def on_threads(
    function: Callable[[Item, Machine], Outcome], items: Iterable[Item], workers: int
) -> Generator[Outcome, None, None]:
    """Holds only a few items at a time. Closing it does not wait for those that are running."""
    machine, pool = Machine(workers), ThreadPoolExecutor(workers, thread_name_prefix="robit")
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
    waiting, running = iter(items), 0
    try:
        while True:
            for item in islice(waiting, 4 * workers - running):
                pool.submit(function, item, machine).add_done_callback(finished.put)
                running += 1
            if not running:
                return
            running -= 1
            yield finished.get().result()
    finally:
        machine.stop()
        pool.shutdown(wait=False, cancel_futures=True)
