"""Samplers that run Markov chains: Metropolis, slice and Gibbs."""

import math
from abc import abstractmethod
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator

import mlreg
from mlreg import Bools, Floats, InputError, Learner, Setting
from mlreg_plugins.probabilistic import diagnostics, mcmc_steps
from mlreg_plugins.probabilistic.draws import FIRST, Draws
from mlreg_plugins.probabilistic.target import Target
from mlreg_plugins.toolkit import out_of_time, quoted, require_memory

Seed = Annotated[int, Setting("Another seed gives other draws", least=0)]

_WINDOWS = 0.02, 0.02, 0.03, 0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.05, 0.05  # shares of the warm-up
_R_HAT, _ENOUGH = 1.01, 400


class ChainSegment(NamedTuple):
    """A stretch of one chain: its states, the count of what its sampler counts, and its first
    proposals.
    """

    states: Floats
    tally: float
    tried: Floats
    taken: Bools


class ChainSampler(Learner[Target, Draws]):
    """Chains start apart. In the warm-up, which is thrown away, they learn the target's shape."""

    holdout = 0
    example = "banana"

    draws: Annotated[int, Setting("Kept from each chain", least=20, most=10**8)] = 10_000
    chains: Annotated[int, Setting("Chains, to compare with each other", least=1, most=1000)] = 4
    warmup: Annotated[
        int | None, Setting("Steps before those; half as many if none", least=0, most=10**8)
    ] = None
    seed: Seed = 0

    @abstractmethod
    def leg(
        self, data: Target, x: Floats, steps: int, root: Floats, rng: Generator
    ) -> ChainSegment:
        """`root` is a Cholesky factor of the covariance to move by."""

    def figures(self, data: Target, count: float) -> dict[str, float]:
        """From the legs' count for each step."""
        return {}

    def stretch(self, data: Target, count: float) -> float:
        """By how much longer the moves should be."""
        return 1.0

    def remarks(self, data: Target) -> list[str]:
        return []

    @mlreg.threads()
    def run(self, data: Target) -> tuple[Floats, float, ChainSegment]:
        """The kept states of each chain, the count for each step, and the first leg."""
        warmup = self.draws // 2 if self.warmup is None else self.warmup
        require_memory(
            4 * self.chains * max(self.draws, warmup) * len(data), "The draws", "Ask for fewer."
        )
        rngs = np.random.default_rng(self.seed).spawn(self.chains)
        places, root, size = (
            [_near(data, rng) for rng in rngs],
            data.spread * np.eye(len(data)),
            1.0,
        )

        def advance(steps: int) -> tuple[list[ChainSegment], float]:
            def one(k: int) -> ChainSegment:
                leg = self.leg(data, places[k], steps, size * root, rngs[k])
                if leg.tally < 0:
                    raise data.fault(leg.states[0])
                places[k] = leg.states[-1]
                return leg

            every = range(self.chains)  # a plain function may not be safe from two threads
            legs = mlreg.parallel(one, every) if data.compiled else [*map(one, every)]
            return legs, sum(leg.tally for leg in legs) / (steps * self.chains)

        for k, share in enumerate(_WINDOWS):
            if (steps := int(share * warmup)) < 2 or not mlreg.proceed(k / 30):
                continue
            legs, count = advance(steps)
            size *= self.stretch(data, count)
            if 2 < k < len(_WINDOWS) - 2 and (learned := _shape(legs, root * size)) is not None:
                root, size = learned, 1.0
        kept, total, done = [], 0.0, 0
        chunk = max(FIRST, 2**22 // (len(data) + len(data.theta))) if data.compiled else 1000
        while done < self.draws and (mlreg.proceed(0.35 + 0.65 * done / self.draws) or not done):
            legs, count = advance(steps := min(chunk, 2**16, self.draws - done))
            kept.append(legs)
            total, done = total + count * steps, done + steps
        states = np.stack(
            [np.vstack([legs[k].states[1:] for legs in kept]) for k in range(self.chains)]
        )
        return states, total / done, kept[0][0]

    def fit(self, data: Target) -> Draws:
        states, count, first = self.run(data)
        draws = data.report(states)

        def judged(j: int) -> tuple[float, float]:
            return diagnostics.effective_size(draws[:, :, j]), diagnostics.r_hat(draws[:, :, j])

        with mlreg.threads():
            sizes, r_hats = np.array(mlreg.parallel(judged, range(len(data)))).T
        poor = (r_hats > _R_HAT) | (sizes < _ENOUGH)
        notes = self.remarks(data) + [out_of_time("the chains are short")] * (
            draws.shape[1] < self.draws
        )
        if poor.any():
            notes.append(
                f"The chains mix poorly in {quoted(np.array(data.names)[poor].tolist())}: R-hat reaches "
                f"{r_hats.max():.3f} (at most {_R_HAT} is good), and the effective size falls to "
                f"{sizes.min():,.0f} (at least {_ENOUGH}). Do not trust the means or their errors. Take "
                "more draws, or another sampler."
            )
        return Draws(
            names=data.names,
            draws=draws,
            errors=draws.std(axis=(0, 1)) / np.sqrt(sizes),
            sizes=sizes,
            r_hats=r_hats,
            tried=data.report(first.tried),
            taken=first.taken,
            figures=self.figures(data, count),
            converged=not poor.any() and draws.shape[1] == self.draws,
            notes=tuple(notes),
        )


def _near(data: Target, rng: Generator) -> Floats:
    for shrink in 0.8 ** np.arange(100):
        x: Floats = data.start + shrink * data.spread * rng.normal(size=len(data))
        if data.at(x := x.round() if data.discrete else x) > -math.inf:
            return x
    return data.start


def _shape(legs: list[ChainSegment], root: Floats) -> Floats | None:
    """The covariance within the chains, drawn toward the last one while there are few distinct states."""
    centred = np.vstack([leg.states - leg.states.mean(axis=0) for leg in legs])
    moved = sum(np.diff(leg.states, axis=0).any(axis=1).sum() for leg in legs)
    if moved < 5 * len(root):
        return None
    whitened = np.linalg.solve(root, centred.T)
    S, trust = whitened @ whitened.T / len(centred), moved / (moved + len(root) ** 2)
    if not (np.isfinite(S).all() and np.diag(S).min() > 0):
        return None
    return np.asarray(root @ np.linalg.cholesky(trust * S + (1 - trust) * np.diag(np.diag(S))))


def _room(x: Floats, steps: int) -> Floats:
    out = np.empty((steps + 1, len(x)))
    out[0] = x
    return out


def _all_taken(out: Floats, count: float) -> ChainSegment:
    return ChainSegment(out, count, out[:FIRST], np.ones(len(out[:FIRST]), bool))


class Metropolis(ChainSampler, id="metropolis"):
    """Metropolis: a random walk that always steps up, and steps down with the ratio of the densities.

    Jumps are Gaussian, and rounded for a discrete target. The warm-up learns their covariance and a
    length at which about a third are accepted, unless `step` is given.
    """

    theorem = "Detailed balance: p(x)·T(x → y) = p(y)·T(y → x), so the chain leaves p unchanged."
    formula = r"P(\text{accept } y) = \min\{1,\ p(y)/p(x)\}"

    step: Annotated[
        float | None, Setting("The deviation of a jump; learned if none", above=0, most=1e100)
    ] = None

    def leg(
        self, data: Target, x: Floats, steps: int, root: Floats, rng: Generator
    ) -> ChainSegment:
        noise, out = rng.standard_normal((steps, len(x))), _room(x, steps)
        jumps = (
            noise @ (2.38 / math.sqrt(len(x)) * root.T) if self.step is None else self.step * noise
        )
        jumps = jumps.round() if data.discrete else jumps
        count = data.run(mcmc_steps.metropolis, jumps, rng.standard_exponential(steps), out)
        tried = out[: min(FIRST, steps)] + jumps[:FIRST]
        return ChainSegment(out, count, tried, (tried == out[1 : FIRST + 1]).all(axis=1))

    def stretch(self, data: Target, count: float) -> float:
        """For a Gaussian in many dimensions, a length ℓ is accepted at the rate 2Φ(−ℓ/2)."""
        from scipy.special import ndtri

        aim = 0.234 + 0.2 / len(data)
        return 0.03 if count < 0.005 else float(ndtri(aim / 2) / ndtri(min(count, 0.97) / 2))

    def figures(self, data: Target, count: float) -> dict[str, float]:
        return {"acceptance": count}


def _sliced(data: Target, x: Floats, steps: int, axes: Floats, rng: Generator) -> ChainSegment:
    out, misses = _room(x, steps), np.full((min(FIRST // 2, steps), len(x)), np.nan)
    count = data.run(mcmc_steps.slices, axes, rng, out, misses)
    tried = np.stack([misses, out[: len(misses)]], axis=1).reshape(-1, len(x))
    real = ~np.isnan(tried[:, 0])
    return ChainSegment(out, count, tried[real], (np.arange(len(tried)) % 2 == 1)[real])


class Slice(ChainSampler, id="slice"):
    """Slice sampling: draw a height under the density, then a point where the density is above it.

    It needs no step length: an interval widens until it spans the slice, and shrinks at each miss. It
    moves along the axes that the warm-up finds to be uncorrelated.
    """

    theorem = "The uniform law under the graph of p is left unchanged, and its margin is p."
    formula = r"h \sim U(0, p(x)), \qquad x' \sim U\{y : p(y) > h\}"

    draws: Annotated[int, Setting("Kept from each chain", least=20, most=10**8)] = 2500

    def leg(
        self, data: Target, x: Floats, steps: int, root: Floats, rng: Generator
    ) -> ChainSegment:
        data.require_continuous(self.id)
        return _sliced(data, x, steps, 3 * root.T, rng)

    def figures(self, data: Target, count: float) -> dict[str, float]:
        return {"evaluations_per_draw": count}


class Gibbs(ChainSampler, id="gibbs"):
    """Gibbs sampling: each unknown in turn is drawn from its law given the others.

    That law is exact for a discrete target and for a density that states it. For any other, a slice step
    along the unknown stands in. Nothing is rejected, but strong correlation makes the steps short.
    """

    theorem = "Each turn is in detailed balance with p, so a whole sweep leaves p unchanged."
    formula = r"x_j \sim p(x_j \mid x_{-j})"
    example = "correlated"

    draws: Annotated[int, Setting("Kept from each chain", least=20, most=10**8)] = 5000

    def leg(
        self, data: Target, x: Floats, steps: int, root: Floats, rng: Generator
    ) -> ChainSegment:
        out = _room(x, steps)
        if data.discrete:
            if (
                count := data.run(mcmc_steps.discrete_gibbs, rng.random((steps, len(x))), out)
            ) == -2:
                raise InputError(
                    "gibbs takes discrete unknowns with at most 1,000 values. Use metropolis."
                )
            return _all_taken(out, count)
        if data.conditional is None:
            widths = 3 / np.linalg.norm(np.linalg.inv(root), axis=0)  # deviations, given the others
            leg = _sliced(data, x, steps, np.diag(widths), rng)
            return _all_taken(leg.states, leg.tally)
        mcmc_steps.gaussian_gibbs(
            data.conditional, data.theta, rng.standard_normal((steps, len(x))), out
        )
        corners = [
            np.r_[b[: j + 1], a[j + 1 :]] for a, b in pairwise(out[:FIRST]) for j in range(len(x))
        ]
        return _all_taken(np.array(corners), 0)._replace(states=out)

    def remarks(self, data: Target) -> list[str]:
        sliced = data.conditional is None and not data.discrete
        return ["The density states no conditional laws, so each turn is a slice step."] * sliced
