"""What surface.txt lists is never taken away. `make record` adds to it."""

from pathlib import Path

import pytest

from release import cases, surface

LISTED = surface.listed()


def lacking(wanted, found):
    return {k: gone for k, words in wanted.items() if (gone := words - found.get(k, set()))}


def test_nothing_that_was_public_is_gone():
    declared = {
        owner: words for owner, words in LISTED.items() if not owner.startswith(("json", "model"))
    }
    assert lacking(declared, surface.declarations()) == {}


def test_nothing_becomes_public_unnoticed():
    assert lacking(surface.declarations(), LISTED) == {}, "Hide it, or run `make record`."


def test_no_call_has_gained_an_argument_that_it_needs():
    for owner, words in surface.declarations().items():
        if owner.startswith("call ") and owner in LISTED:
            new = {word.split("=")[-1] for word in words - LISTED[owner] if "?" not in word}
            assert {f"{name}?" for name in new} <= words, owner


def test_every_package_says_what_it_exports():
    root = Path(__file__).parents[2]
    files = [
        f
        for top in ("core", "plugins", "cli", "playground")
        for f in (root / top).rglob("__init__.py")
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
