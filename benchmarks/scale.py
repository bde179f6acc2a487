"""Memory and time on one huge scene, on very many small images, and on a finished job."""

import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

import robit
from benchmarks.measuring import ROBIT, data_option, run_process
from benchmarks.recording import save
from robit.datasets.images.writing import write_image
from robit_cli.reporting import INTERRUPTED

_CHIP, _BLOCK = 64, 1000


def _blocks(data: Path) -> list[np.ndarray]:
    samples = robit.open_dataset(data / "dota-png").samples
    return [s.read_image()[:_BLOCK, :_BLOCK] for s in samples if min(s.size()) >= _BLOCK]


def _label_rows(centres: np.ndarray) -> str:
    return "".join(
        f"{x - 9} {y - 4} {x + 9} {y - 4} {x + 9} {y + 4} {x - 9} {y + 4} ship 0\n"
        for x, y in centres
    )


def _new_dataset(folder: Path) -> Path:
    for name in ("images", "labelTxt"):
        (folder / name).mkdir(parents=True)
    return folder


def _augment_twice(source: Path, *options: object) -> dict[str, Any]:
    out = source.with_name("out")
    first, again = (run_process([*ROBIT, "augment", *options, source, out]) for _ in range(2))
    shutil.rmtree(out)
    return {
        **first._asdict(),
        "again_seconds": again.seconds,
        "again_peak_mb": again.peak_mb,
        "again_share": round(again.seconds / first.seconds, 4),
    }


def _seconds_to_stop(source: Path, after: float) -> float:
    out = source.with_name("out")
    # A shell's background job ignores Ctrl-C, and would pass that on.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen([*ROBIT, "augment", source, out], stderr=subprocess.DEVNULL)
    time.sleep(after)
    started = time.perf_counter()
    process.send_signal(signal.SIGINT)
    if process.wait() != INTERRUPTED:
        raise click.ClickException(f"the job was not running after {after} s; raise --side")
    stopped = time.perf_counter()
    shutil.rmtree(out, ignore_errors=True)
    return round(stopped - started, 2)


def _refusals(work: Path) -> dict[str, float]:
    """Whole-process seconds to refuse each input past the limits, in 1 GB of address space."""
    small = cv2.imencode(".bmp", np.zeros((16, 16, 3), np.uint8))[1].tobytes()
    vast = small[:18] + struct.pack("<ii", 100_000, 100_000) + small[26:]
    row = _label_rows(np.array([[9, 9]])).encode()
    cases = {
        "pixels": (vast, "a.txt", row, len(row)),
        "label_size": (small, "a.txt", row, 10**9),
        "xml_depth": (small, "a.xml", b"<HRSC_Image>" * 10**6, 12 * 10**6),
    }
    seconds = {}
    for name, (image, label_name, label, size) in cases.items():
        source = _new_dataset(work / name)
        (source / "images" / "a.bmp").write_bytes(image)
        with (source / "labelTxt" / label_name).open("wb") as file:
            file.write(label)
            file.truncate(size)
        command = ["prlimit", f"--as={10**9}", *ROBIT, "augment", source, work / f"{name}-out"]
        seconds[name] = run_process(command, status=1, says="limit").seconds
    return seconds


def _huge_scene(data: Path, work: Path, side: int) -> dict[str, Any]:
    rng, blocks, source = np.random.default_rng(0), _blocks(data), _new_dataset(work / "huge")
    count = side // _BLOCK
    scene = np.vstack([np.hstack([blocks[i] for i in rng.integers(len(blocks), size=count)])
                       for _ in range(count)])  # fmt: skip
    with (source / "images" / "scene.png").open("wb") as file:
        write_image(file, ".png", scene)
    (source / "labelTxt" / "scene.txt").write_text(
        _label_rows(rng.integers(10, side - 10, (10_000, 2)))
    )
    decoded_mb = scene.nbytes / 1e6
    del scene
    return {
        "side": count * _BLOCK,
        "allowed_mb": 3 * decoded_mb + 500,
        "whole": _augment_twice(source),
        "tiled": _augment_twice(source, "--tile", 1024),
        "seconds_to_stop": {after: _seconds_to_stop(source, after) for after in (2, 7, 12)},
    }


def _many_images(data: Path, work: Path, most: int) -> dict[str, Any]:
    rng, blocks, source = np.random.default_rng(0), _blocks(data), _new_dataset(work / "many")
    figures, made = {}, 0
    for count in (most // 10, most):
        for index in range(made, count):
            x, y = rng.integers(_BLOCK - _CHIP, size=2)
            chip = blocks[index % len(blocks)][y : y + _CHIP, x : x + _CHIP]
            cv2.imwrite(str(source / "images" / f"{index}.png"), chip)
            (source / "labelTxt" / f"{index}.txt").write_text(_label_rows(np.array([[32, 32]])))
        made, cost = count, _augment_twice(source)
        figures[str(count)] = {**cost, "ms_per_image": round(1000 * cost["seconds"] / count, 2)}
    return figures


@click.command(help=f"{__doc__} Needs 10 GB of disk.")
@data_option
@click.option("--side", default=20_000, help="Of the huge scene.")
@click.option("--images", default=100_000, help="How many small images, and a tenth of that.")
@click.argument("parts", nargs=-1, type=click.Choice(["huge", "many", "limits"]))
def main(data: Path, side: int, images: int, parts: tuple[str, ...]) -> None:
    for part in parts or ("huge", "many", "limits"):
        with tempfile.TemporaryDirectory() as folder:
            run_process([*ROBIT, "demo", Path(folder) / "demo"])  # compiles the kernels
            if part == "huge":
                save("scale", part, _huge_scene(data, Path(folder), side))
            elif part == "limits":
                save("scale", part, _refusals(Path(folder)))
            else:
                save("scale", part, _many_images(data, Path(folder), images))


if __name__ == "__main__":
    main()
