"""Hidden Markov models, samplers and decision processes."""

import tempfile

import numba
import numpy as np
import pandas as pd
from harness import Peer, race, verdict, whole_process
from hmmlearn.hmm import GaussianHMM

import mlreg
from mlreg_plugins.probabilistic import Readings, Target


def hmm():
    rng = np.random.default_rng(0)
    X = rng.normal(0, 2, (8, 4))[rng.integers(8, size=5000).repeat(20)] + rng.normal(
        size=(100_000, 4)
    )
    learner = mlreg.get("hmm", n_states=8, n_init=1, max_iter=10, tol=0)
    start = next(learner.steps(Readings(X)))

    def peer():
        model = GaussianHMM(
            8, n_iter=10, tol=-np.inf, covars_prior=0, init_params="", implementation="scaling"
        )
        model.startprob_, model.transmat_ = start.start, start.transitions
        model.means_, model.covars_ = start.emissions.means, start.emissions.deviations**2
        return model.fit(X)

    def check(own, other):
        one, two = own.log_likelihood(Readings(X)), other.score(X)
        return abs(one / two - 1) < 1e-8, f"log-likelihood {one:.3f} against {two:.3f}"

    title = "`hmm`, 100,000 steps × 4, 8 states, 10 iterations"
    return race(title, lambda: learner.fit(Readings(X)), [Peer("hmmlearn", peer, 3)], check)


def banana(x):
    return -(x[0] ** 2 + (x[1] - 0.5 * (x[0] ** 2 - 1)) ** 2) / 2


def metropolis(steps=100_000):
    def loop():
        rng, draws = np.random.default_rng(0), np.empty((4, steps, 2))
        for chain in draws:
            x = rng.normal(size=2)
            here = banana(x)
            for t in range(steps):
                there = banana(y := x + 1.7 * rng.normal(size=2))
                if np.log(rng.random()) < there - here:
                    x, here = y, there
                chain[t] = x
        return draws

    def check(own, other):
        one, two = own.pooled[:, 1].var(), other[:, :, 1].var()
        return abs(one - 1.5) < 0.05, f"variance {one:.3f} against {two:.3f}; the truth is 1.5"

    data, learner = (
        Target(numba.njit(banana), [0, 0]),
        mlreg.get("metropolis", draws=steps, step=1.7, warmup=0),
    )
    title = "`metropolis`, 4 × 100,000 steps, with diagnostics"
    return race(title, lambda: learner.fit(data), [Peer("a NumPy loop", loop, 20)], check)


def mdp_memory(states=100_000):
    rng, sound = np.random.default_rng(0), True
    state, action, _ = np.indices((states, 4, 5)).reshape(3, -1)
    after, reward = rng.integers(states, size=len(state)), rng.normal(size=len(state)).round(3)
    with tempfile.TemporaryDirectory() as folder:
        table = {
            "state": state,
            "action": action,
            "next": after,
            "probability": 0.2,
            "reward": reward,
        }
        pd.DataFrame(table).to_csv(f"{folder}/t.csv", index=False)
        for id in "value-iteration", "policy-iteration":
            whole_process("run", id, "--json")  # compiles
            found, seconds, peak = whole_process("run", id, f"{folder}/t.csv", "--json")
            sound &= found["converged"]
            print(
                f"| `{id}`, {states:,} states, {len(state):,} transitions, whole run | {peak:.0f} MB, "
                f"{seconds:.1f} s | | | 1000 MB {verdict(peak < 1000)} "
                f"| loses at most {found['certificates'][0]['observed']:.0e} |"
            )
    return sound


ROWS = [hmm, metropolis, mdp_memory]
