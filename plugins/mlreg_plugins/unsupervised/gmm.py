"""Gaussian mixtures."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Annotated, NamedTuple

import numpy as np

import mlreg
from mlreg import Floats, Learner, Likelihood, Points, Setting
from mlreg_plugins.toolkit import VARIANCE_FLOOR, NextStep, require_memory, rounding_variance
from mlreg_plugins.unsupervised import em, lloyd
from mlreg_plugins.unsupervised.em import Covariance, Expectation, Gaussians
from mlreg_plugins.unsupervised.kmeans import weighed
from mlreg_plugins.unsupervised.mixture import GmmModel

_NARROW = 1e-3  # of the rows' variance: a component that the floor holds there has collapsed
_TRIAL, _TRIAL_TOL = 100, 1e-4  # what each start gets


class _Rows(NamedTuple):
    """`T` has a column for each row, in the units of the floor."""

    T: Floats
    weights: Floats
    centre: Floats
    unit: Floats

    @classmethod
    def of(cls, data: Points, kind: Covariance) -> "_Rows":
        X, weights = weighed(data)
        centre = X[0] + np.average(X - X[0], axis=0, weights=weights)
        T = np.ascontiguousarray((X - centre).T)
        floors = np.maximum(
            VARIANCE_FLOOR * (np.square(T) @ weights) / weights.sum(),
            [*map(rounding_variance, X.T)],
        )
        floors = np.full(len(T), floors.mean()) if kind == "spherical" else floors
        unit = np.sqrt(np.where(floors > 0, floors, VARIANCE_FLOOR))
        return cls(np.divide(T, unit[:, None], out=T), weights, centre, unit)


class _State(NamedTuple):
    gaussians: Gaussians
    log: float  # for a row, in the units of the floor
    gain: float  # of the next step
    iterations: int


class Gmm(Learner[Points, GmmModel], id="gmm"):
    """Gaussian mixture: clusters of any size and slant, and a density.

    EM raises the likelihood by turns: each row is shared among the components by its responsibilities,
    and each component takes the moments of its share. It has converged once a step gains less than `tol`
    a row. Each start gets a short run, and the best goes on.

    No variance falls below that of rounding to its column's steps. A start in which a component still
    collapses, onto a few rows or a repeated value, loses to any in which none does.
    """

    theorem = (
        "No step lowers the likelihood, if variances are clipped at a floor, not raised by it."
    )
    formula = r"\max\ \sum_i \ln \sum_k \pi_k\, \mathcal N(x_i \mid \mu_k, \Sigma_k)"
    standardise = True
    weighted = True
    holdout = 0
    example = "iris"
    criterion = "bic"

    n_components: Annotated[
        int, Setting("Gaussians", least=1, most=1000, search=tuple(range(1, 10)))
    ] = 2
    covariance: Annotated[
        Covariance,
        Setting("Their shapes; tied is one for all", search=("spherical", "diag", "tied", "full")),
    ] = "full"
    n_init: Annotated[int, Setting("Starts", least=1, most=10**4)] = 10
    max_iter: Annotated[int, Setting("Most steps from a start", least=1)] = 1000
    tol: Annotated[
        float, Setting("The gain in log-likelihood for a row at which to stop", least=0)
    ] = 1e-9
    seed: Annotated[int, Setting("Seeds the starts", least=0)] = 0

    @mlreg.threads()
    def fit(self, data: Points) -> GmmModel:
        rows = self._rows(data)
        return self._model(data, rows, end := self._best(rows)[1], end)

    def steps(self, data: Points) -> Iterator[GmmModel]:
        """From the start that ends best."""
        start, end = self._best(rows := self._rows(data))
        for state in islice(self._climb(rows, start, 0), end.iterations + 1):
            yield self._model(data, rows, state, end)

    def _rows(self, data: Points) -> _Rows:
        square = self.covariance in ("full", "tied")
        cells = 8 * self.n_components * data.width * (data.width if square else 128)
        require_memory(cells, "The covariances", "Use covariance=diag, or fewer columns.")
        return _Rows.of(data, self.covariance)

    def _start(self, rows: _Rows, k: int) -> Gaussians:
        """From k-means. Every other start stops that early, or most would be alike."""
        rng = np.random.default_rng([self.seed, k])
        some = slice(None, None, len(rows.weights) // max(20_000, 200 * self.n_components) + 1)
        T, weights = np.ascontiguousarray(rows.T[:, some]), rows.weights[some]
        spread = np.sqrt(np.square(T) @ weights / weights.sum()).clip(1)
        X = np.ascontiguousarray(T.T / (1 if self.covariance == "spherical" else spread))
        *_, (centres, _) = islice(
            lloyd.iterations(X, weights, lloyd.seeds(X, weights, self.n_components, rng)),
            1 if k % 2 else 30,
        )
        R = (np.eye(len(centres))[:, lloyd.nearest(X, centres)[0]] + 1e-3 / len(centres)) * weights
        return em.maximised(
            em.moments(T, R, self.covariance in ("diag", "spherical")), self.covariance
        )

    def _climb(self, rows: _Rows, gaussians: Gaussians, count: int) -> Iterator[_State]:
        found, total = (
            Expectation(gaussians).moments(rows.T, rows.weights),
            float(rows.weights.sum()),
        )
        while True:
            better = em.maximised(found, self.covariance)
            before, found = found.log, Expectation(better).moments(rows.T, rows.weights)
            yield _State(gaussians, before / total, (found.log - before) / total, count)
            gaussians, count = better, count + 1

    def _until(self, rows: _Rows, start: Gaussians, count: int, most: int, tol: float) -> _State:
        states = self._climb(rows, start, count)
        return next(
            s
            for s in states
            if s.gain <= tol
            or s.iterations >= most
            or not mlreg.proceed(s.iterations / self.max_iter)
        )

    def _best(self, rows: _Rows) -> tuple[Gaussians, _State]:
        def trial(k: int) -> tuple[Gaussians, _State] | None:
            if k and not mlreg.proceed(0):
                return None
            start = self._start(rows, k)
            return start, self._until(
                rows, start, 0, min(_TRIAL, self.max_iter), max(self.tol, _TRIAL_TOL)
            )

        ends, trials = [], filter(None, mlreg.parallel(trial, range(self.n_init)))
        for start, state in sorted(
            trials, key=lambda each: (_collapsed(rows, each[1].gaussians), -each[1].log)
        ):
            if state.gain > self.tol and state.iterations < self.max_iter:
                state = self._until(
                    rows, state.gaussians, state.iterations, self.max_iter, self.tol
                )
            ends.append((start, state))
            if not _collapsed(rows, state.gaussians):
                return start, state
        return ends[0]

    def _model(self, data: Points, rows: _Rows, state: _State, end: _State) -> GmmModel:
        order, collapsed = (
            np.lexsort(end.gaussians.means.T[::-1]),
            _collapsed(rows, state.gaussians),
        )
        level = state.gain <= self.tol
        notes = [f"The likelihood was still rising after {state.iterations:,} steps."] * (not level)
        if collapsed:
            notes.append(
                "In every start, a component collapsed onto a few rows or a repeated value, so the "
                "likelihood means little. Use fewer components, or covariance=tied."
            )
        shares, means, roots = (each[order] for each in state.gaussians)
        return GmmModel(
            columns=data.columns,
            centre=rows.centre,
            unit=rows.unit,
            shares=shares,
            means=means,
            roots=roots,
            iterations=state.iterations,
            collapsed=collapsed,
            converged=level and not collapsed,
            notes=tuple(notes),
        )

    def next_step(self, model: GmmModel, data: Points) -> NextStep:
        X, weights = weighed(data)
        rows = _Rows(((X - model.centre) / model.unit).T, weights, model.centre, model.unit)
        state, total = next(self._climb(rows, model.gaussians, 0)), float(weights.sum())
        # Rounding grows with the distance from the centre, in a component's own units.
        rounding = (
            1e-13 * (1 + float(np.abs(model.means[:, None] * model.roots).max())) * data.width
        )
        return NextStep(
            "log-likelihood",
            model.total(data),
            state.gain * total,
            (self.tol + rounding) * total,
        )

    def likelihood(self, model: GmmModel, data: Points) -> Likelihood:
        count, p = model.means.shape
        shapes = {
            "full": count * p * (p + 1) / 2,
            "diag": count * p,
            "tied": p * (p + 1) / 2,
            "spherical": count,
        }
        log = math.nan if model.collapsed else model.total(data)
        return Likelihood(
            log, count * (p + 1) - 1 + shapes[self.covariance], round(weighed(data)[1].sum()), p
        )


def _collapsed(rows: _Rows, gaussians: Gaussians) -> bool:
    """Whether the floor holds a component where the rows as a whole are far wider."""
    if len(gaussians.shares) == 1:
        return False
    if gaussians.shares.min() * rows.weights.sum() < 0.5 * rows.weights.min():
        return True
    T = rows.T[:, :: len(rows.weights) // 5000 + 1]
    for root, variances in zip(gaussians.roots, gaussians.variances(), strict=True):
        held = variances < 1 + 1e-6
        along = T[held] if gaussians.diagonal else root[:, held].T @ T
        if (along.var(axis=1) * _NARROW > 1).any():
            return True
    return False
