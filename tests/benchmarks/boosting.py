"""Gradient boosting and `auto`, against LightGBM, XGBoost, ChimeraBoost and CatBoost."""

import json
import subprocess
import sys
import time
from statistics import geometric_mean

import numpy as np
import tables
from harness import Peer, race, verdict, warm_memory, whole_process
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import mlreg

OWN = {"n_estimators": 100, "learning_rate": 0.1, "max_leaf_nodes": 31, "subsample": 1}
OWN |= {"max_features": 1, "min_samples_leaf": 20, "l2_regularization": 1}


def peers():
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    shared = {"n_estimators": 100, "learning_rate": 0.1, "reg_lambda": 1}
    return {
        "LightGBM": LGBMClassifier(num_leaves=31, force_row_wise=True, verbose=-1, **shared),
        "XGBoost": XGBClassifier(max_leaves=31, max_depth=0, grow_policy="lossguide", **shared),
    }


def problem(rows, seed=0):
    X, y = make_classification(rows + 200_000, 30, n_informative=15, flip_y=0.05, random_state=seed)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def as_accurate(own, peer):
    return own < 1.01 * peer, f"held-out log loss {own:.4f} against {peer:.4f}"


def fit_race(rows, count):
    """From one small problem to the next, the ratio of two boosters' losses varies by 0.8%."""
    from chimeraboost import ChimeraBoostClassifier

    problems = [problem(rows, seed) for seed in range(count)]
    learner, others = mlreg.get("gradient-boosting", **OWN), peers()
    plain = dict.fromkeys(("early_stopping", "linear_leaves", "cross_features"), False)
    others["ChimeraBoost, depth 5,"] = ChimeraBoostClassifier(100, 0.1, 5, max_bins=255, **plain)

    def fits(peer):
        return lambda: [clone(peer).fit(X, y).predict_proba for X, y, _, _ in problems]

    def loss(models):
        return np.mean(
            [log_loss(y, f(X)) for f, (_, _, X, y) in zip(models, problems, strict=True)]
        )

    return race(
        f"`gradient-boosting`, {mlreg.counted(count, 'fit')} of {rows:,} × 30, 100 rounds, 31 leaves",
        lambda: [learner.fit(mlreg.Classification(X, y)).probabilities for X, y, _, _ in problems],
        [Peer(name, fits(peer), 1 if "Chimera" in name else 3) for name, peer in others.items()],
        lambda own, peer: as_accurate(loss(own), loss(peer)),
        rounds=3,
    )


def boosting_fit_small():
    return fit_race(20_000, 8)


def boosting_fit_large():
    return fit_race(500_000, 1)


def boosting_predict():
    X, y, new, truth = problem(100_000)
    model = mlreg.get("gradient-boosting", **OWN).fit(mlreg.Classification(X, y))
    fitted = {name: peer.fit(X, y) for name, peer in peers().items()}
    return race(
        "Its prediction of 200,000 rows",
        lambda: model.probabilities(new),
        [Peer(name, lambda p=p: p.predict_proba(new), 6) for name, p in fitted.items()],
        lambda own, peer: as_accurate(log_loss(truth, own), log_loss(truth, peer)),
        7,
    )


_GROWTH = """
import json, pathlib, re, sys, time, numpy as np, mlreg
def megabytes(key):
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.search(key + r":\\s*(\\d+)", status)[1]) * 1024 / 1e6
rng, learner = np.random.default_rng(0), mlreg.get("gradient-boosting", **json.loads(sys.argv[2]))
X = rng.standard_normal((int(sys.argv[1]), 30))
y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] > rng.logistic(size=len(X))
learner.fit(mlreg.Classification(X[:2000], y[:2000]))
before, start = megabytes("VmRSS"), time.perf_counter()
model = learner.fit(mlreg.Classification(X, y))
print(json.dumps([time.perf_counter() - start, megabytes("VmHWM") - before, model.rounds]))
"""


def boosting_growth():
    def fitted(rows, settings):
        warm_memory()
        command = [sys.executable, "-c", _GROWTH, str(rows), json.dumps(settings)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    (small, _, _), (large, memory, _) = (fitted(rows, OWN) for rows in (10**6, 10**7))
    seconds, usual, rounds = fitted(10**7, {})
    print(
        f"| `gradient-boosting`, ten million × 30, 100 rounds | {large:.1f} s, {memory:,.0f} MB beyond "
        f"the data | | {large / small:.1f} times a million rows | 1,500 MB {verdict(memory < 1500)} | |\n"
        f"| The same by default, {rounds} rounds | {seconds:.1f} s, {usual:,.0f} MB | | "
        f"| 1,500 MB {verdict(usual < 1500)} | |"
    )
    return True


def auto_process():
    if not tables.SHARED.exists():
        return True
    arguments = "run", "auto", tables.SHARED / "mlc_churn.csv.gz", "--target", "churn", "--json"
    _, (result, seconds, _) = (whole_process(*arguments, "--drop", "train") for _ in range(2))
    print(
        f"| `mlreg run auto`, 5,000 × 19, whole process | {seconds:.1f} s | | "
        f"| 10 s {verdict(seconds < 10)} | chose {result['model']['chosen']} |"
    )
    return True


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def own_loss(id, frame, target):
    """A whole run: it also prepares the frame, scores and certifies."""
    classes = tables.has_classes(frame, target)
    task = "classification" if classes else "regression"
    options = {"split": "train", "independent": True, "not_na": ["999"], "task": task}
    return mlreg.run(id, frame, target=target, **options).metrics["test"][
        "log_loss" if classes else "rmse"
    ]


def on_tables(title, names, each_table):
    ids, found = ("gradient-boosting", "auto"), []
    for id in ids:  # compiles
        for name in "ISLR/OJ", "ISLR/College", "carData/Chile":
            own_loss(id, *tables.table(name))
    for name in names:
        frame, target = tables.table(name)
        peer, seconds = timed(tables.catboost_loss, frame, target)
        time.sleep(0.3)
        own = [timed(own_loss, id, frame, target) for id in ids]
        found.append([ratio for loss, taken in own for ratio in (loss / peer, seconds / taken)])
        if each_table:
            print_ratios(name, found[-1])
    print_ratios(f"**{title}**", [geometric_mean(column) for column in np.transpose(found)])
    return True


def print_ratios(name, ratios):
    print("| {} | {:.3f} | {:.1f}× | {:.3f} | {:.1f}× |".format(name, *ratios), flush=True)


def defaults_eight():
    print(
        "\n| Table | `gradient-boosting`: loss | speed | `auto`: loss | speed |\n|---|---|---|---|---|"
    )
    return not tables.SHARED.exists() or on_tables("These eight", tables.EIGHT, True)


def defaults_chosen_on():
    return on_tables(
        f"{len(tables.CHOSEN_ON)} more that chose the defaults", tables.CHOSEN_ON, False
    )


def defaults_unseen():
    return on_tables(f"{len(tables.NOT_CHOSEN_ON)} that did not", tables.NOT_CHOSEN_ON, False)


ROWS = [boosting_fit_small, boosting_fit_large, boosting_predict, boosting_growth, auto_process]
TABLES = [defaults_eight, defaults_chosen_on, defaults_unseen]
