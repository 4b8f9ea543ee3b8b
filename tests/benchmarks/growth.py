"""A learner of each family at ten times the size. Each fit is in a process of its own, for its memory."""

import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from harness import verdict, warm_memory

import mlreg
from mlreg_plugins.decisions import Mdp
from mlreg_plugins.graphs import Graph
from mlreg_plugins.inference import Values
from mlreg_plugins.online import ExpertLosses
from mlreg_plugins.probabilistic import Readings
from mlreg_plugins.signals import Signal


def rows(rng, n, width=20):
    X = rng.normal(size=(n, width))
    return X, X[:, :5].sum(axis=1) + X[:, 0] * X[:, 1] + rng.normal(size=n)


def classes(rng, n):
    X, y = rows(rng, n)
    return mlreg.Classification(X, y > 0)


def numbers(rng, n):
    return mlreg.Regression(*rows(rng, n, 10))


def lifetimes(rng, n):
    X, y = rows(rng, n)
    return mlreg.Survival(X, np.exp(y / 3), rng.random(n) < 0.7)


def graph(rng, n):
    ends = rng.integers(n, size=(10 * n, 2))
    return Graph(ends[ends[:, 0] != ends[:, 1]], np.arange(n // 10), np.arange(n // 10) % 2)


def process(rng, n):
    state, action, _ = np.indices((n, 4, 3)).reshape(3, -1)
    return Mdp(state, action, rng.integers(n, size=len(state)), 1 / 3, rng.normal(size=len(state)))


# For each: its settings, its data, the smaller size, and the power of the size that its time may grow by.
CASES = {
    "svm": ({}, classes, 5000, 2),
    "logistic": ({"C": 1}, classes, 200_000, 1),
    "gam": ({}, numbers, 20_000, 1),
    "svr": ({}, numbers, 3000, 2),
    "harmonic": ({}, graph, 30_000, 1),
    "ecdf": ({}, lambda rng, n: Values(rng.normal(size=n)), 10**6, 1),
    "hedge": ({}, lambda rng, n: ExpertLosses(rng.random((n, 50))), 200_000, 1),
    "cox": ({}, lifetimes, 100_000, 1),
    "nlms": ({"taps": 256}, lambda rng, n: Signal(*rng.normal(size=(2, n))), 500_000, 1),
    "tree": ({}, classes, 50_000, 1),
    "mlp": ({"max_iter": 5}, classes, 20_000, 1),
    "kmeans": (
        {"n_clusters": 16, "n_init": 1, "max_iter": 20},
        lambda rng, n: mlreg.Points(rows(rng, n)[0]),
        200_000,
        1,
    ),
    "hmm": (
        {"n_states": 8, "n_init": 1, "max_iter": 10, "tol": 0},
        lambda rng, n: Readings(rows(rng, n, 5)[0]),
        100_000,
        1,
    ),
    "value-iteration": ({}, process, 50_000, 1),
    "nystrom": ({"n_components": 300}, classes, 50_000, 1),
}


def megabytes(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000


def measure(id, n):
    settings, made, size, _ = CASES[id]
    learner = mlreg.get(id, **settings)
    learner.fit(made(np.random.default_rng(1), size))
    data = made(np.random.default_rng(0), n)
    warm_memory()
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    start = time.perf_counter()
    learner.fit(data)
    print(time.perf_counter() - start, megabytes("VmHWM"))


def growth():
    """Twice the method's own growth is allowed, for logarithms and for data that outgrows the cache."""
    for id, (_, _, size, power) in CASES.items():
        said = (
            subprocess.check_output([sys.executable, __file__, id, str(n)])
            for n in (size, 10 * size)
        )
        (short, low), (long, high) = (map(float, each.split()) for each in said)
        met = long / short <= 2 * 10**power and high / low <= 10
        print(
            f"| `{id}`, {size:,} → {10 * size:,} | {short:.2f} → {long:.2f} s, {low:.0f} → "
            f"{high:.0f} MB | "
            f"| grows {long / short:.0f}× | at most {2 * 10**power}× {verdict(met)} | |"
        )
    return True


ROWS = [growth]

if __name__ == "__main__":
    measure(sys.argv[1], int(sys.argv[2]))
