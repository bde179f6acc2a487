"""The examples in the docs run as they are written."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from robit_cli.main import main
from tests.support import robit_command

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    robit_command("demo", folder / "robit-demo")
    return folder


@pytest.mark.parametrize("page", ["commands.md", "large-jobs.md"])
def test_command_examples(demo, monkeypatch, page):
    monkeypatch.chdir(demo)
    lines = "".join(blocks(page, "sh")).splitlines()
    assert lines
    for line in lines:
        robit_command(*shlex.split(line)[1:])


@pytest.mark.parametrize("number", range(len(blocks("library.md", "python"))))
def test_library_examples(demo, number):
    script = demo / f"example{number}.py"
    script.write_text(blocks("library.md", "python")[number])
    done = subprocess.run(
        [sys.executable, script], cwd=demo, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", main.commands)
def test_every_help_has_an_example(name):
    assert f"  robit {name}" in robit_command(name, "--help").stdout.partition("Example")[2]


def test_every_option_of_a_job_is_documented():
    page = (DOCS / "commands.md").read_text()
    options = [option.opts[0] for option in main.commands["augment"].params]
    assert [name for name in options if name.startswith("--") and name not in page] == []
