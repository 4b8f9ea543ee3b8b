"""Whole processes, from start to exit, with a warm cache."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from harness import Peer, race

MLREG = Path(sys.executable).with_name("mlreg")

# The same split, scaling, fit and bound as `mlreg run svm wdbc`, without the duality gap.
_SCRIPT = """
import numpy
from scipy.stats import beta
from sklearn.datasets import load_breast_cancer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
X, y = load_breast_cancer(return_X_y=True)
held = numpy.random.default_rng(0).permutation(len(y)) < round(len(y) / 4)
model = make_pipeline(StandardScaler(), SVC()).fit(X[~held], y[~held])
k = (model.predict(X[held]) != y[held]).sum()
print(k / held.sum(), beta.isf(0.05, k + 1, held.sum() - k))
"""


def output(*command):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # as installed, both sides are compiled
    return subprocess.run(command, check=True, capture_output=True, text=True, env=env).stdout


def process_list():
    ids = [entry["id"] for entry in json.loads(output(MLREG, "list", "--json"))]
    return race(
        "`mlreg list`, whole process",
        lambda: output(MLREG, "list"),
        [Peer("import sklearn.svm", lambda: output(sys.executable, "-c", "import sklearn.svm"), 5)],
        lambda text, _: (set(ids) <= set(text.split()), f"lists all {len(ids)} components"),
        rounds=11,
    )


def process_run():
    def check(text, theirs):
        own, peer = float(re.search(r"\n  error +(\S+)", text)[1]), float(theirs.split()[0])
        return own == float(f"{peer:.4g}"), f"held-out error {own:.4f} against {peer:.4f}"

    return race(
        "`mlreg run svm wdbc`, whole process",
        lambda: output(MLREG, "run", "svm", "wdbc"),
        [Peer("scikit-learn script", lambda: output(sys.executable, "-c", _SCRIPT), 1)],
        check,
        rounds=11,
    )


ROWS = [process_list, process_run]
