"""COSSO, MKL and the structured perceptron.

The first two have no peer in Python, so general solvers are given the same problem.
"""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import cvxpy
import numpy as np
from harness import Peer, race
from skglm import GroupLasso

import mlreg
from mlreg_plugins.kernel_machines import Sequences

try:
    import pycrfsuite
except ImportError:
    pycrfsuite = None


def drawn(id, **settings):
    return mlreg.get(id, **settings).draw(np.random.default_rng(0))


def features(K, most=None):
    """Of the centred Gram matrix, without those that are only rounding."""
    K = K - K.mean(axis=0)
    values, vectors = np.linalg.eigh(K - K.mean(axis=1, keepdims=True))
    kept = np.flatnonzero(values > 1e-10 * values[-1])[::-1][:most]
    return vectors[:, kept] * np.sqrt(values[kept])


def same_objective(learner, data):
    def check(model, theirs):
        own = learner.objectives(model, data).primal
        return abs(own - theirs) <= learner.tol * own, f"objective {own:.6f} against {theirs:.6f}"

    return check


def cosso():
    X, y = drawn("additive", rows=1000)
    learner, data = mlreg.get("cosso"), mlreg.Regression(X, y)
    prices = np.array([effect.price for effect in learner.fit(data).effects])

    def skglm():
        grams = (learner.kernel.adapted(x).tile(x, x) for x in X.T[:, :, None])
        F = np.asfortranarray(np.hstack([features(K, 64) for K in grams]))
        with warnings.catch_warnings(action="ignore"):
            peer = GroupLasso(64, alpha=1, weights=prices, tol=1e-4).fit(F, y)
        norms = np.linalg.norm(peer.coef_.reshape(-1, 64), axis=1)
        return np.mean((y - peer.predict(F)) ** 2) / 2 + prices @ norms

    def ours():
        return learner.fit(mlreg.Regression(X, y))

    peers = [Peer("skglm's group lasso on eigenvectors", skglm, 1)]
    return race("`cosso` fit, 1,000 × 10", ours, peers, same_objective(learner, data), rounds=3)


def mkl():
    X, y = drawn("ringnorm", rows=200)
    learner, data = mlreg.get("mkl"), mlreg.Classification(X, y)
    [machine] = learner.fit(data).machines

    def generic():
        alpha, most, t = cvxpy.Variable(len(y)), cvxpy.Variable(), data.signs
        limits = [alpha >= 0, alpha <= learner.C, t @ alpha == 0]
        for each in machine.candidates:
            limits.append(cvxpy.norm(features(each.tile(X, X)).T * t @ alpha) <= most)
        gain = cvxpy.Maximize(cvxpy.sum(alpha) - most**2 / 2)
        return cvxpy.Problem(gain, limits).solve(cvxpy.CLARABEL, tol_gap_rel=learner.tol / 10)

    def ours():
        return learner.fit(mlreg.Classification(X, y))

    title = f"`mkl` fit, 200 × 20, {len(machine.candidates)} kernels"
    return race(title, ours, [Peer("cvxpy", generic, 1)], same_objective(learner, data), rounds=3)


def structured_perceptron():
    if pycrfsuite is None:
        print("| `structured-perceptron` | | needs python-crfsuite | | | |")
        return True
    (X, y), n = drawn("regimes", rows=120_000), 100_000
    X, names = np.c_[X, np.random.default_rng(1).normal(size=(len(X), 18))], np.arange(len(X)) // 10
    rows = [{"one": 1.0} | {f"x{j}": value for j, value in enumerate(x)} for x in X.tolist()]
    items = [pycrfsuite.ItemSequence(rows[k : k + 10]) for k in range(0, len(X), 10)]
    trainer = pycrfsuite.Trainer("ap", {"max_iterations": 10}, verbose=False)
    trainer.set("feature.minfreq", -1e300)  # it would drop features whose sum is negative
    for item, labels in zip(items, y[:n].astype(str).reshape(-1, 10).tolist(), strict=False):
        trainer.append(item, labels)

    def ours():
        data = Sequences(X[:n], y[:n], names[:n])
        return mlreg.get("structured-perceptron", epochs=10).fit(data)

    def check(model, _):
        with pycrfsuite.Tagger().open(path) as tagger:
            said = np.array([tagger.tag(item) for item in items[n // 10 :]], int).ravel()
        own, theirs = (np.mean(s != y[n:]) for s in (model.predict(X[n:], names[n:]), said))
        return own <= theirs + 0.005, f"error {own:.2%} against {theirs:.2%}"

    with TemporaryDirectory() as folder:
        path = str(Path(folder, "model"))
        peers = [Peer("CRFsuite, already loaded", lambda: trainer.train(path), 1)]
        return race(
            "`structured-perceptron`, 100,000 × 20, 10 passes", ours, peers, check, rounds=3
        )


ROWS = [cosso, mkl, structured_perceptron]
