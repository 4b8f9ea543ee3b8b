"""What surface.txt lists is never taken away. `make record` adds to it."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest

import mlreg
from release import cases, surface

LISTED = surface.listed()
ROOT = Path(__file__).parents[2]


def lacking(wanted, found):
    return {k: gone for k, words in wanted.items() if (gone := words - found.get(k, set()))}


def test_nothing_that_was_public_is_gone():
    declared = {
        owner: words for owner, words in LISTED.items() if not owner.startswith(("json", "model"))
    }
    assert lacking(declared, surface.declarations()) == {}


def test_nothing_becomes_public_unnoticed():
    assert lacking(surface.declarations(), LISTED) == {}, "Hide it, or run `make record`."


@pytest.mark.parametrize("module", surface.MODULES)
def test_the_manual_shows_every_public_name(module):
    listed = re.findall(r"`\w+\.(\w+)`", (ROOT / "docs/reference.md").read_text(encoding="utf-8"))
    assert set(import_module(module).__all__) - surface.words_in_code() - set(listed) == set()


def test_built_in_plugins_use_no_member_of_the_core_that_the_manual_leaves_out():
    """By name alone, so a member that a plugin also defines for itself goes unnoticed."""
    classes = filter(inspect.isclass, (getattr(mlreg, name) for name in mlreg.__all__))
    private = {name for cls in classes for name in surface.members(cls)} - surface.words_in_code()
    files = (ROOT / "plugins").rglob("*.py")
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    stored = (node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store))
    own |= {getattr(node, "attr", None) or getattr(node, "id", None) for node in stored}
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    assert private and (private & used) - own == set()


def test_no_call_has_gained_an_argument_that_it_needs():
    for owner, words in surface.declarations().items():
        if owner.startswith("call ") and owner in LISTED:
            new = {word.split("=")[-1] for word in words - LISTED[owner] if "?" not in word}
            assert {f"{name}?" for name in new} <= words, owner


def test_every_package_says_what_it_exports():
    files = [
        f
        for top in ("core", "plugins", "cli", "playground")
        for f in (ROOT / top).rglob("__init__.py")
    ]
    assert files
    assert [file for file in files if "\n__all__" not in file.read_text(encoding="utf-8")] == []


@pytest.mark.parametrize("name", surface.COMMANDS)
def test_a_commands_json_keeps_its_keys(cli, name):
    assert surface.keys(cli(*surface.COMMANDS[name].split(), "--json")) >= LISTED[f"json {name}"]


@pytest.mark.parametrize("case", cases.CASES)
def test_a_fit_keeps_its_keys_and_members(case):
    result, _ = cases.run(case)
    assert surface.keys_of_run(result) >= LISTED[f"json run {case}"]
    assert set(dir(result.model)) >= LISTED[f"model {case}"]
