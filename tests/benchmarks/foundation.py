"""The SVM and the perceptron. Each of our timings includes making and checking the data."""

import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import Peer, race
from sklearn.datasets import make_classification, make_moons
from sklearn.linear_model import Perceptron
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, LinearSVC

import mlreg

try:
    from sklearnex.svm import SVC as IntelSVC
except ImportError:
    IntelSVC = None


@cache
def made(rows=30_000):
    X, y = make_classification(
        rows, 50, n_informative=20, n_redundant=0, flip_y=0.05, random_state=0
    )
    return (X - X.mean(axis=0)) / X.std(axis=0), y


def fit(X, y, **settings):
    return mlreg.get("svm", **settings).fit(mlreg.Classification(X, y))


def dual(centres, beta, gamma):
    """By scikit-learn's kernel, for both sides."""
    blocks = np.array_split(np.arange(len(beta)), 8)
    norm2 = sum(beta[b] @ rbf_kernel(centres[b], centres, gamma=gamma) @ beta for b in blocks)
    return np.abs(beta).sum() - norm2 / 2


def fit_race(title, X, y, C, gamma, targets):
    def check(model, peer):
        f = model.machines[0].function
        own = dual(f.centres, f.weights, gamma)
        theirs = dual(peer.support_vectors_, peer.dual_coef_[0], gamma)
        return own >= theirs * (1 - 1e-6), f"dual {own:.3f} against {theirs:.3f}"

    peers = [
        Peer(name, lambda cls=cls: cls(C=C, gamma=gamma, tol=1e-3).fit(X, y), target)
        for (name, cls), target in zip((("SVC", SVC), ("intelex", IntelSVC)), targets, strict=False)
        if cls
    ]
    return race(title, lambda: fit(X, y, C=C, **{"kernel.gamma": gamma}), peers, check, rounds=3)


def svm_fit():
    X, y = made()
    return fit_race("`svm` fit, 20,000 × 50", X[:20_000], y[:20_000], 1, 0.02, (22, 6))


def svm_hard():
    X, y = made()
    return fit_race("`svm` fit, 10,000 × 50, C=100", X[:10_000], y[:10_000], 100, 0.02, (6,))


def svm_moons():
    X, y = make_moons(20_000, noise=0.35, random_state=0)
    return fit_race("`svm` fit, 20,000 × 2, C=100", X, y, 100, 1, (5,))


def svm_predict():
    X, y = made()
    train, new = (X[:20_000], y[:20_000]), X[20_000:]
    model = fit(*train, **{"kernel.gamma": 0.02})
    peers = [
        Peer(name, lambda peer=cls(gamma=0.02).fit(*train): peer.predict(new), target)  # noqa: B008
        for name, cls, target in (("SVC", SVC, 20), ("intelex", IntelSVC, 1.3))
        if cls
    ]

    def check(own, theirs):
        differ = int((own != theirs).sum())
        return differ <= 5, f"{differ} of {len(own):,} labels differ"

    return race("`svm` predict, 10,000 rows", lambda: model.predict(new), peers, check)


def svm_linear():
    X, y = made(200_000)

    def primal(w, b):
        return w @ w / 2 + np.maximum(0, 1 - (2 * y - 1) * (X @ w + b)).sum()

    def check(model, peer):
        f = model.machines[0].function
        own, theirs = primal(f.weights, f.bias), primal(peer.coef_[0], peer.intercept_[0])
        return own <= theirs * (1 + 1e-3), f"primal {own:.1f} against {theirs:.1f}"

    def liblinear():
        with warnings.catch_warnings(action="ignore"):  # it stops at its limit of passes
            return LinearSVC(loss="hinge", tol=0.1, random_state=0).fit(X, y)

    peers = [Peer("LinearSVC", liblinear, 1)]
    return race("linear `svm`, 200,000 × 50", lambda: fit(X, y, kernel="linear"), peers, check, 3)


_MEMORY = """
import sys, numpy, mlreg
def megabytes(name):
    return next(int(l.split()[1]) for l in open("/proc/self/status") if l.startswith(name)) / 1024
X, y = numpy.load(sys.argv[1]), numpy.load(sys.argv[2])
before = megabytes("VmRSS")
mlreg.get("svm", **{"kernel.gamma": 0.02}).fit(mlreg.Classification(X, y))
print(megabytes("VmHWM") - before)
"""


def svm_memory():
    """In a new process, so that loading numba and its compiled code counts too."""
    if sys.platform == "linux":
        with TemporaryDirectory() as folder:
            paths = [Path(folder, name) for name in ("X.npy", "y.npy")]
            for path, array in zip(paths, made(), strict=True):
                np.save(path, array[:20_000])
            added = float(subprocess.check_output([sys.executable, "-c", _MEMORY, *paths]))
        verdict = "reached" if added < 300 else "MISSED"
        print(f"| `svm` fit, 20,000 × 50, memory added | {added:.0f} MB | | | 300 MB {verdict} | |")
    return True


def perceptron_pass():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000_000, 50))
    y = ((X @ rng.normal(size=50) > 0) ^ (rng.random(len(X)) < 0.05)).astype(np.int64)

    def check(model, peer):
        difference = np.abs(model.machines[0].function.weights - peer.coef_[0]).max()
        return difference < 1e-6, f"weights differ by {difference:.0e}"

    return race(
        "`perceptron`, one pass, 1,000,000 × 50",
        lambda: mlreg.get("perceptron", epochs=1).fit(mlreg.Classification(X, y)),
        [
            Peer(
                "Perceptron", lambda: Perceptron(max_iter=1, tol=None, shuffle=False).fit(X, y), 2.5
            )
        ],
        check,
        rounds=15,
    )


ROWS = [svm_fit, svm_predict, svm_hard, svm_moons, svm_linear, svm_memory, perceptron_pass]
