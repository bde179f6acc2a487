import json
import subprocess
import sys
import time

import pytest

import robit
from tests.support import digests, make_dota

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two real workers, on loopback."""

    def dask(*words):
        command = [sys.executable, "-m", "dask", *map(str, words), "--host", "127.0.0.1"]
        options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
        return subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, cwd=tmp_path)

    file = tmp_path / "scheduler.json"
    processes = [dask("scheduler", "--port", 0)]
    processes += [dask("worker", "--nthreads", 1, "--no-nanny") for _ in range(2)]
    try:
        deadline = time.monotonic() + 60
        while not (file.exists() and file.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_same_bytes_through_a_dead_worker_and_a_dead_scheduler(cluster, tmp_path):
    address, (scheduler, *workers) = cluster
    source = make_dota(tmp_path / "in", {"train": 60, "val": 2}, width=320, height=240)
    options = {"to": "yolo-obb", "tile": 256}
    robit.augment_dataset(source, tmp_path / "local", **options)

    def killing(process):
        return lambda done, _total: process.kill() if done == 10 else None

    robit.augment_dataset(
        source, tmp_path / "a", scheduler=address, progress=killing(workers[0]), **options
    )
    assert workers[0].poll() is not None
    assert digests(tmp_path / "a") == digests(tmp_path / "local")

    with pytest.raises(robit.OutputError, match="scheduler was lost"):
        robit.augment_dataset(
            source, tmp_path / "b", scheduler=address, progress=killing(scheduler), **options
        )
    assert robit.augment_dataset(source, tmp_path / "b", **options).already_done >= 10
    assert digests(tmp_path / "b") == digests(tmp_path / "local")
