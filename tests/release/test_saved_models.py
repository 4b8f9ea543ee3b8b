"""Models that earlier releases saved open whole and predict as they did. Their files never change."""

import json
import lzma

import pytest

import mlreg
from mlreg.storage.model_files import FORMAT
from release import cases

SAVED = sorted((cases.HERE / "models").glob("*/*.xz"))


def assert_within(kept, found, path=""):
    """Keys may have been added, and sums may round differently on another processor."""
    if isinstance(kept, dict):
        for key, item in kept.items():
            assert_within(item, found[key], f"{path}.{key}")
    elif isinstance(kept, list):
        for item, other in zip(kept, found, strict=True):
            assert_within(item, other, path)
    else:
        assert found == (pytest.approx(kept, 1e-8, 1e-10) if isinstance(kept, float) else kept), (
            path
        )


def test_every_case_and_every_format_has_a_model():
    assert cases.CASES.keys() - {path.stem for path in SAVED} == set(), "Run `make record`."
    assert {int(path.parent.name) for path in SAVED} == set(range(1, FORMAT + 1))


@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model(path, tmp_path):
    kept = json.loads(path.with_suffix(".json").read_text(encoding="utf-8"))
    (old := tmp_path / "old.mlreg").write_bytes(lzma.decompress(path.read_bytes()))
    (opened := mlreg.load(old)).save(again := tmp_path / "again.mlreg")
    for result in opened, mlreg.load(again):
        assert_within(kept["shown"], result.to_json())
        if "predictions" in kept:
            found = cases.predicted(result, kept["rows"], tmp_path, **kept["options"])
            assert_within(kept["predictions"], found)
