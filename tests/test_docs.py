"""The examples in the docs run as they are written."""

import re
import shlex
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import robit
from robit.policies.catalogue import POLICIES
from robit_cli.main import main
from tests.support import put, robit_command

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    robit_command("demo", folder / "robit-demo")
    return folder


WITH_OWN_DATA = "images.md", "geotiff.md"  # below, and in predictions/test_map.py
TOY_DETECTOR = "--steps 2 --backbone mobile --weights none --crop 64 --batch 2 --scale 0.25"
TOY_COMPARISON = (
    "--steps 1 --weights none --crop 64 --batch 2 --scenes 3 --folds 1 --rate 1 --jobs 1"
)
TOY_YOLO = {
    "train": "model=yolo11n-obb.yaml epochs=1 imgsz=64 batch=4 workers=0 amp=False plots=False",
    "predict": "imgsz=64 conf=0.000001 max_det=3 save=False",
}
NO_FONT = "import ultralytics.data.utils as u; u.check_font = lambda *_: None\n"  # it downloads one


def run_python(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def run_example(line):
    """As it is written, but that a training takes a step or two and downloads nothing."""
    match shlex.split(re.sub(r"--(minutes|steps) \d+", "", line), comments=True):
        case ["robit", *words]:
            robit_command(*words)
        case ["python", "-m", module, *words]:
            pytest.importorskip("torch")
            toy = {"detector.train": TOY_DETECTOR, "detector.compare": TOY_COMPARISON}
            words += toy.get(module, "").split()
            assert not import_module(module).main(words, standalone_mode=False)
        case ["yolo", task, mode, *words]:
            pytest.importorskip("ultralytics")
            # Under pytest, Ultralytics would keep its runs beside its own package.
            words += [*TOY_YOLO[mode].split(), f"project={Path.cwd() / 'runs' / task}"]
            command = shlex.join(["yolo", task, mode, *words])
            script = f"from ultralytics.cfg import entrypoint; entrypoint({command!r})"
            run_python("-c", NO_FONT + script)
        case words:
            assert not words or words[0] in ("pip", "make")


@pytest.fixture
def workplace(demo, tmp_path, monkeypatch):
    """The folders that the pages speak of, filled with demo scenes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path))
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    shutil.copytree(demo / "robit-demo", "robit-demo")
    for name in "dota", "labelled":
        shutil.copytree("robit-demo/source", name, ignore=shutil.ignore_patterns("*[3-68].*"))
    shutil.copytree(
        "robit-demo/source/train/images", "unlabelled", ignore=shutil.ignore_patterns("*[1-5].*")
    )


@pytest.mark.parametrize(
    "page",
    ["../README.md"]
    + [
        p.name for p in sorted(DOCS.glob("*.md")) if p.name not in WITH_OWN_DATA and blocks(p, "sh")
    ],
)
@pytest.mark.usefixtures("workplace")
def test_command_examples(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    assert lines
    for line in lines:
        run_example(line)


def test_the_example_for_float_bands(tmp_path, monkeypatch):
    tifffile, _ = pytest.importorskip("tifffile"), pytest.importorskip("rasterio")
    monkeypatch.chdir(tmp_path)
    for split in "train", "val":
        put(tmp_path / f"scenes/{split}/labelTxt/{split}.txt", "9 9 40 9 40 20 9 20 ship 0")
        (tmp_path / f"scenes/{split}/images").mkdir()
        bands = np.random.default_rng(len(split)).random((64, 64, 5), np.float32)
        path = f"scenes/{split}/images/{split}.tif"
        tifffile.imwrite(path, bands, photometric="minisblack", planarconfig="contig")
    for line in "".join(blocks("images.md", "sh")).splitlines():
        run_example(line)
    tile = robit.open_dataset("false-colour").samples[0].read_image()
    assert (tile.shape, tile.dtype) == ((1024, 1024, 3), np.uint8)


QUICK = (
    "epochs=1, batch=4, fraction=0.1, workers=0, device='cpu', amp=False, plots=False, val=False"
)


@pytest.mark.parametrize(
    ("page", "number"),
    [(page, n) for page in ("library.md", "online.md") for n in range(len(blocks(page, "python")))],
)
def test_library_examples(demo, monkeypatch, page, number):
    script, code = demo / f"{Path(page).stem}{number}.py", blocks(page, "python")[number]
    if "ultralytics" in code:
        monkeypatch.setenv("YOLO_CONFIG_DIR", str(demo))
        monkeypatch.setenv("YOLO_OFFLINE", "true")
        code = NO_FONT + code.replace("epochs=100", f"{QUICK}, project={str(demo / 'runs')!r}")
    script.write_text(code)
    monkeypatch.chdir(demo)
    run_python(script)


@pytest.mark.parametrize("name", main.commands)
def test_every_help_has_an_example(name):
    assert f"  robit {name}" in robit_command(name, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize(
    "page", [DOCS.with_name("README.md"), *DOCS.glob("*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_policy_is_documented():
    page, help_text = (DOCS / "method.md").read_text(), robit_command("augment", "--help").stdout
    for name in POLICIES:
        assert f"| `{name}` |" in page
        is_in_range = name in ("omega2", "omega3")
        assert is_in_range or re.search(rf"\b{name}\b", help_text)


def test_every_option_of_a_job_is_documented():
    page = (DOCS / "commands.md").read_text()
    options = [option.opts[0] for option in main.commands["augment"].params]
    assert [name for name in options if name.startswith("--") and name not in page] == []
