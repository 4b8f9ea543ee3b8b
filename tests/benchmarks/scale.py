"""Streams, sparse rows and a million-row kernel machine."""

import subprocess
import sys
import tempfile
import warnings
from functools import cache
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
from harness import Peer, race, verdict, whole_process
from scipy import sparse
from skglm import Lasso
from sklearn.datasets import dump_svmlight_file, make_classification
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.svm import SVC, LinearSVC

import mlreg

_REPEAT = """
import sys
head, _, body = open(sys.argv[1], "rb").read().partition(b"\\n")
sys.stdout.buffer.write(head + b"\\n")
for _ in range(int(sys.argv[2])):
    sys.stdout.buffer.write(body)
"""


def written(path, X, y):
    frame = pd.DataFrame(X.round(5)).add_prefix("x").assign(y=y)
    duckdb.from_df(frame).write_csv(str(path))
    return path


def million(folder):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 20))
    return written(
        Path(folder, "t.csv"), X, 1 * (X @ rng.normal(size=20) + rng.normal(size=len(X)) > 0)
    )


def piped(path, times, *arguments):
    with subprocess.Popen(
        [sys.executable, "-c", _REPEAT, path, str(times)], stdout=subprocess.PIPE
    ) as feed:
        return whole_process(*arguments, stdin=feed.stdout)


def stream_memory():
    with tempfile.TemporaryDirectory() as folder:
        path, model = million(folder), f"{folder}/m"
        for times in 1, 10:
            duckdb.sql(
                f"COPY (SELECT t.* FROM range({times}), '{path}' t) TO '{folder}/{times}.parquet'"
            )
        run = "--target", "y", "--stream", "--json", "--save", model
        whole_process("run", "sgd", "wdbc", "--stream", "--json")  # compiles
        works = {
            "`sgd --stream`, CSV through a pipe": lambda k: piped(path, k, "run", "sgd", "-", *run),
            "`least-squares --stream`, Parquet": lambda k: whole_process(
                "run", "least-squares", f"{folder}/{k}.parquet", *run
            ),
            "`predict`, CSV through a pipe": lambda k: piped(
                path, k, "predict", model, "-", "--out", f"{folder}/out.csv"
            ),
        }
        for title, work in works.items():
            (_, short, low), (found, long, high) = work(1), work(10)
            error = f"error {found['metrics']['stream']['error']:.4f}" if found else ""
            print(
                f"| {title}, 1 → 10 million × 20 | {low:.0f} → {high:.0f} MB, {short:.1f} → "
                f"{long:.1f} s | | "
                f"| 600 MB and flat {verdict(high < min(600, 1.15 * low))} | {error} |"
            )
    return True


def ten_gigabytes():
    with tempfile.TemporaryDirectory() as folder:
        path = million(folder)
        times = -(-(10**10) // path.stat().st_size)
        found, seconds, peak = piped(
            path, times, "run", "perceptron", "-", "--target", "y", "--stream", "--json"
        )
        size, rows = times * path.stat().st_size / 1e9, found["data"]["train"]
    print(
        f"| `perceptron --stream`, {size:.1f} GB through a pipe | {peak:.0f} MB, {seconds:.0f} "
        f"s | | | 600 MB {verdict(peak < 600)} | {rows:,} rows |"
    )
    return rows == times * 10**6


@cache
def documents(rows=100_000, width=10**6, each=50):
    """Columns are as unequally common as words are. Sums of eighths are exact, so ties are too."""
    rng = np.random.default_rng(0)
    steps = np.sort((width - each) ** rng.random((rows, each)), axis=1).astype(
        np.int32
    ) + np.arange(each, dtype=np.int32)
    starts = np.arange(rows + 1, dtype=np.int32) * each
    X = sparse.csr_array((np.full(rows * each, 0.125), steps.ravel(), starts), (rows, width))
    scores = X @ rng.normal(size=width)
    scores = scores - np.median(scores) + 0.2 * rng.normal(size=rows)
    return X, np.where(scores > 0, 1, -1), scores


def sparse_race(id, settings, objective, peers, numbers=False):
    X, labels, scores = documents()
    y = scores if numbers else labels

    def check(model, peer):
        f = model.machines[0].function if hasattr(model, "machines") else model
        own, theirs = (
            objective(w, X @ w + b, y)
            for w, b in ((f.weights.ravel(), f.bias), (peer.coef_.ravel(), peer.intercept_))
        )
        return own <= theirs * (1 + 1e-3), f"objective {own:.6g} against {theirs:.6g}"

    def ours():
        return mlreg.get(id, **settings).fit(
            (mlreg.Regression if numbers else mlreg.Classification)(X, y)
        )

    with warnings.catch_warnings(action="ignore"):
        rivals = [Peer(name, lambda peer=peer: peer.fit(X, y), 1) for name, peer in peers.items()]
        return race(f"sparse `{id}`, 100,000 × 1,000,000", ours, rivals, check, 3)


def sparse_svm():
    peers = {"LIBLINEAR": LinearSVC(loss="hinge", tol=0.1, random_state=0)}
    return sparse_race(
        "svm",
        {"kernel": "linear"},
        lambda w, f, y: w @ w / 2 + np.maximum(0, 1 - y * f).sum(),
        peers,
    )


def sparse_logistic():
    peers = {
        "LIBLINEAR": LogisticRegression(solver="liblinear", tol=1e-3),
        "LIBLINEAR's dual": LogisticRegression(
            solver="liblinear", dual=True, tol=0.1, random_state=0
        ),
    }
    return sparse_race(
        "logistic",
        {"C": 1, "tol": 1e-3},
        lambda w, f, y: w @ w / 2 + np.logaddexp(0, -y * f).sum(),
        peers,
    )


def sparse_lasso():
    def objective(w, f, y):
        return np.square(y - f).mean() / 2 + 5e-6 * np.abs(w).sum()

    return sparse_race(
        "lasso",
        {"alpha": 5e-6, "tol": 1e-4},
        objective,
        {"skglm": Lasso(5e-6, tol=1e-8)},
        numbers=True,
    )


def sparse_perceptron():
    peers = {"Perceptron": Perceptron(max_iter=5, tol=None, shuffle=False, fit_intercept=False)}
    return sparse_race(
        "perceptron",
        {"epochs": 5, "fit_intercept": False},
        lambda w, f, y: (y * f <= 0).mean(),
        peers,
    )


def sparse_memory():
    X, y, scores = documents()
    with tempfile.TemporaryDirectory() as folder:
        for name, target in {"classes": y, "numbers": scores}.items():
            dump_svmlight_file(X, target, f"{folder}/{name}.svm", zero_based=False)
        for id, *more in ["perceptron"], ["svm", "--set", "kernel=linear"], ["logistic"], ["lasso"]:
            source = f"{folder}/{'numbers' if id == 'lasso' else 'classes'}.svm"
            found, seconds, peak = whole_process(
                "run", id, source, *more, "--json", "--save", f"{folder}/m"
            )
            first = found["certificates"][0]
            print(
                f"| sparse `{id}` from a LIBSVM file, whole run | {peak:.0f} MB, {seconds:.1f} "
                f"s | | | 1000 MB {verdict(peak < 1000)} | {first['id']} {first['status']} |"
            )
    return True


def kernel_million():
    X, y = make_classification(
        1_020_000, 20, n_informative=10, n_redundant=0, flip_y=0.05, random_state=0
    )
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    exact, sound = 1 - SVC().fit(Z[:20_000], y[:20_000]).score(Z[10**6 :], y[10**6 :]), True
    with tempfile.TemporaryDirectory() as folder:
        train, test = (
            written(f"{folder}/{k}.csv", X[own], y[own])
            for k, own in enumerate((slice(10**6), slice(10**6, None)))
        )
        for id, count in {"nystrom": 1000, "random-features": 2000}.items():
            found, seconds, peak = whole_process(
                "run",
                id,
                train,
                "--test",
                test,
                "--target",
                "y",
                "--json",
                f"--set=n_components={count}",
            )
            error = found["metrics"]["test"]["error"]
            sound &= found["converged"]
            print(
                f"| `{id}`, 1,000,000 × 20, {count:,} features, whole run | {peak:.0f} MB, "
                f"{seconds:.0f} s | | | "
                f"2000 MB and a point {verdict(peak < 2000 and error < exact + 0.01)} | error "
                f"{error:.2%}; SVC on 20,000 rows {exact:.2%} |"
            )
    return sound


ROWS = [
    stream_memory,
    sparse_svm,
    sparse_logistic,
    sparse_lasso,
    sparse_perceptron,
    sparse_memory,
    kernel_million,
]
ON_REQUEST = [ten_gigabytes]
