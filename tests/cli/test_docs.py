"""The manual's code runs, and its links lead somewhere."""

import re
import shlex
import sys
from pathlib import Path

import pytest
from PIL import Image

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


def test_the_python_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(code("usage.md")), scope)
    assert len(scope["labels"]) == 569


@pytest.mark.parametrize(
    ("page", "name", "shape"),
    [
        ("survival.md", "chances", (2, 2)),
        ("filters.md", "taps", (1, 1, 8)),
        ("systems.md", "later", (10,)),
        ("clusters.md", "palette", (8, 3)),
        ("probabilistic.md", "draws", (4, 10_000, 1)),
        ("decisions.md", "actions", (2,)),
        ("scale.md", "labels", (2,)),
    ],
)
def test_a_familys_example(page, name, shape, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.open(ROOT / "docs" / "playground.png").reduce(4).save("picture.png")
    exec(code(page)[0], scope := {})
    assert scope[name].shape == shape


def test_the_plugin_tutorial(plugin, cli):
    *source, checks = code("plugins.md")
    plugin("mlreg_stumps", "\n".join(source).replace("[Stump]", "[Stump, Inverse]"))
    found = cli("run", "stump", "wdbc", "--tune", "--save", "m", "--json")
    assert found["certificates"][0]["status"] == "holds"
    assert len(cli("predict", "m", "wdbc").stdout.split()) == 570
    assert cli("run", "svm", "--set", "kernel=inverse-multiquadric", "--json")["converged"]
    exec(checks, vars(sys.modules["mlreg_stumps"]))


@pytest.mark.parametrize(
    "page",
    [
        "guarantees.md",
        "bounds.md",
        "tuning.md",
        "linear.md",
        "kernel-machines.md",
        "components.md",
        "labels.md",
        "inference.md",
        "online.md",
        "survival.md",
        "filters.md",
        "systems.md",
        "trees.md",
        "clusters.md",
        "probabilistic.md",
        "decisions.md",
        "scale.md",
    ],
)
def test_the_commands(cli, page):
    commands = re.findall(
        r"^    mlreg (.*)", (ROOT / "docs" / page).read_text("utf-8"), re.MULTILINE
    )
    assert commands
    for command in commands:
        assert cli(*shlex.split(command.replace("wdbc", "iris"))).stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
