import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg import InputError
from mlreg.registry import installed
from support import fitted, noisy

KERNEL = '''
import mlreg
class Mine(mlreg.Kernel, id="{id}"):
    """Mine."""
    psd = True
    def tile(self, A, B):
        return (A @ B.T + 1) ** 2
@mlreg.hookimpl
def {hook}():
    return [Mine]
'''
GOOD = KERNEL.format(id="mine", hook="mlreg_components_v1")


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import not_installed_anywhere", "No module named 'not_installed_anywhere'"),
        ("import sys; sys.exit(3)", "SystemExit"),
        ("def broken(:", "SyntaxError"),
        (KERNEL.format(id="other", hook="mlreg_component_v1"), "it has mlreg_component_v1"),
        (KERNEL.format(id="other", hook="mlreg_components_v2"), "newer mlreg"),
        (KERNEL.format(id="svm", hook="mlreg_components_v1"), "belongs to 'foundation'"),
        (KERNEL.format(id="Bad Id", hook="mlreg_components_v1"), "id in lower case"),
        (GOOD.replace("def tile", "def tiles"), "does not define tile"),
        (GOOD.replace("[Mine]", "[Mine()]"), "not a class"),
        (GOOD.replace("[Mine]", "1 / 0"), "ZeroDivisionError"),
        (GOOD.replace("psd = True", "size: float"), "size"),
    ],
)
def test_a_broken_plugin_is_named_and_the_rest_work(cli, plugin, source, reason):
    plugin("a_broken", source)
    plugin("b_sound", GOOD)
    health = {entry["name"]: entry for entry in cli("plugins", "--json")}
    assert health["a_broken"]["status"] == "broken"
    assert reason in health["a_broken"]["problems"][0]
    assert health["b_sound"]["components"] == ["mine"]
    assert "a_broken" in cli("list").stderr
    assert cli("run", "svm", "iris", "--set", "kernel=mine", "--json")["converged"]


def test_a_plugin_can_be_switched_off(cli, plugin, monkeypatch):
    monkeypatch.setenv("MLREG_DISABLE", "mine")
    plugin("mine", "raise RuntimeError('never imported')")
    assert cli("plugins", "--json")[-1]["status"] == "disabled"


def test_a_plugin_that_prints_does_not_spoil_json(plugin, tmp_path):
    plugin("noisy", "print('hello')" + GOOD)
    command = [sys.executable, "-m", "mlreg_cli", "show", "mine", "--json"]
    done = subprocess.run(command, cwd=tmp_path / "site-packages", capture_output=True, text=True)
    assert json.loads(done.stdout)["id"] == "mine"
    assert "hello" in done.stderr


def test_settings_may_be_objects_ids_or_text():
    one = mlreg.get("svm", C=10, kernel=mlreg.get("laplacian", gamma=0.1), probability=True)
    other = mlreg.get(
        "svm", C="1e1", kernel="laplacian", probability="YES", **{"kernel.gamma": ".1"}
    )
    assert one == other == mlreg.get("svm", **one.params()) == pickle.loads(pickle.dumps(one))
    with pytest.raises(AttributeError):
        one.C = 3


@pytest.mark.parametrize(
    ("id", "settings", "message"),
    [
        ("svmm", {}, "Did you mean 'svm'"),
        ("svm", {"c": 1}, "Did you mean 'C'"),
        ("svm", {"gamma": 1}, "Did you mean 'kernel.gamma'"),
        ("svm", {"kernel.gama": 1}, "Did you mean 'gamma'"),
        ("svm", {"C.x": 1}, "Unknown svm setting"),
        ("svm", {"kernel": "gausian"}, "Did you mean 'gaussian'"),
        ("svm", {"kernel": "hinge-loss"}, "is a loss, not a kernel"),
        ("svm", {"kernel": 3}, "must be any kernel"),
        *[("svm", {"C": C}, "above 0, or inf") for C in (0, "nan", "-inf", True, None, "", [1])],
        ("svm", {"class_weight": "a:-1"}, "above 0"),
        ("gaussian", {"gamma": "inf"}, "above 0"),
        ("perceptron", {"epochs": 1.5}, "whole number"),
        ("perceptron", {"averaged": "maybe"}, "true or false"),
        ("hoeffding", {"n": 5, "errors": 6}, "cannot exceed n"),
        ("hoeffding", {"delta": 1}, "below 1"),
    ],
)
def test_a_bad_setting_is_named(id, settings, message):
    with pytest.raises(InputError, match=message):
        mlreg.get(id, **settings)


def test_every_built_in_setting_has_help_and_a_valid_search_space():
    from mlreg.base.settings import declared

    for cls in installed().all(mlreg.Component):
        assert cls.summary().endswith("."), cls
        for name, field in declared(cls).items():
            assert field.setting.help, (cls, name)
            assert all(getattr(cls(**{name: v}), name) == v for v in field.setting.search)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1], [np.nan]], [0, 1], r"X\[1, 0\] is nan"),
        ([[1], [1e200]], [0, 1], "below 1e"),
        ([1, 2], [0, 1], "shape"),
        (np.empty((0, 2)), [], "empty"),
        ([["a"], ["b"]], [0, 1], "real numbers"),
        ([[1j], [2j]], [0, 1], "real numbers"),
        ([[1], [2]], [0, 1, 1], "one value for each"),
        ([[1], [2]], [0, np.nan], "missing"),
        ([[1], [2]], ["a", None], "none missing"),
        ([[1], [2]], ["a", np.nan], "none missing"),
        ([[1], [2]], [1, 1], "one class only"),
    ],
)
def test_unfit_arrays_are_named(X, y, message):
    with pytest.raises(InputError, match=message):
        fitted("svm", X, y)


def test_fit_takes_one_typed_argument():
    with pytest.raises(InputError, match="Classification"):
        mlreg.get("svm").fit(*noisy(9))


def test_a_model_checks_new_rows_and_matches_a_frames_columns():
    X, y = noisy(50, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    model = fitted("svm", frame, y).model
    assert (model.predict(frame[["c", "a", "b"]]) == model.predict(X)).all()
    assert model.predict(X[:0]).shape == (0,)
    for bad, message in (X[:, :2], "2 columns"), (frame[["a", "b"]], "lacks columns"):
        with pytest.raises(InputError, match=message):
            model.predict(bad)
