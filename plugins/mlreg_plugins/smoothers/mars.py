"""Multivariate adaptive regression splines."""

import math
from collections.abc import Iterator
from typing import Annotated

import numpy as np

import mlreg
from mlreg import Floats, Learner, Likelihood, Regression, Setting
from mlreg_plugins.smoothers import smoothness
from mlreg_plugins.smoothers.mars_forward import ForwardPass, grow
from mlreg_plugins.smoothers.mars_model import MarsModel
from mlreg_plugins.smoothers.observations import Observations
from mlreg_plugins.solvers.least_squares import LeastSquaresProblem
from mlreg_plugins.toolkit import out_of_time, require_memory

_KNOTS = 200


class Mars(Learner[Regression, MarsModel], id="mars"):
    """Multivariate adaptive regression splines: products of hinges, placed where they help most.

    From a constant, each step multiplies a term by the pair (x − t)₊ and (t − x)₊ that removes the
    most squared error. Terms are then dropped, the least useful first, and it keeps the M of least

        GCV = n·RSS / (n − M − penalty·(M − 1)/2)².

    The search is greedy and the terms depend on y, so there is no smoother matrix and no band.
    """

    theorem = (
        "Each forward step is the best over every term, column and allowed knot, and the "
        "coefficients are those of least squares on the terms that are kept."
    )
    formula = r"f(x) = \beta_0 + \sum_m \beta_m \prod_k \big(\pm(x_{j_{mk}} - t_{mk})\big)_+"
    weighted = True
    example = "friedman"

    degree: Annotated[
        int, Setting("Most hinges in a product; 1 is additive", least=1, most=4, search=(1, 2, 3))
    ] = 2
    penalty: Annotated[
        float, Setting("Degrees of freedom that a knot costs", least=0, search=(8, 5, 3, 2))
    ] = 3.0
    max_terms: Annotated[int, Setting("Most terms before pruning", least=1, most=500)] = 31
    knots: Annotated[
        int | None,
        Setting("Values to try in a column; none keeps them some rows apart", least=1, most=10_000),
    ] = None

    @mlreg.threads()
    def fit(self, data: Regression) -> MarsModel:
        seen = Observations(data)
        seen.require_plain_units()
        (n, p), most = seen.data.X.shape, self.max_terms
        # Friedman's least span: a run of noise this many rows long is unlikely anywhere.
        span = math.log2(20 * p * seen.n) / 2.5
        knots = self.knots or min(math.ceil(seen.n / span), _KNOTS)
        cells = 4 * most * (n + 3 * p * knots) + 2 * n * p
        require_memory(
            cells, f"Growing {most} terms", "Lower max_terms or knots, or use fewer rows."
        )
        grown = grow(seen, self.degree, most, knots)
        exact = 1e-20 * (grown.rss + float(grown.parts @ grown.parts))  # so that exact fits all tie

        def gcv(terms: int, rss: float) -> float:
            spare = seen.n - self._degrees(terms)
            return seen.n * max(rss, exact) / spare**2 if spare > 0 else math.inf

        kept, w, rss = min([*_pruned(grown)][::-1], key=lambda fit: gcv(len(fit[0]), fit[2]))
        notes = (out_of_time("terms may be missing"),) * (not grown.finished)
        if len(kept) == most > 1:
            notes += (f"All {most} terms were worth keeping. A higher max_terms may fit better.",)
        return MarsModel(
            columns=data.columns,
            hinges=tuple(tuple((j, t, s) for j, t, s in grown.terms[m]) for m in kept[1:]),
            coefficients=w[1:],
            intercept=float(w[0] + seen.mean(seen.data.y)),
            degrees=self._degrees(len(kept)),
            gcv=gcv(len(kept), rss),
            log_likelihood=smoothness.normal_log_density(rss, seen.n),
            converged=grown.finished,
            notes=seen.notes + notes,
        )

    def _degrees(self, terms: int) -> float:
        return terms + self.penalty * (terms - 1) / 2

    def likelihood(self, model: MarsModel, data: Regression) -> Likelihood:
        """Knots are charged for as GCV charges them."""
        return smoothness.with_noise(model.log_likelihood, Observations(data).n, model.degrees)


def _pruned(grown: ForwardPass) -> Iterator[tuple[list[int], Floats, float]]:
    """The terms kept, their coefficients and RSS, as each next cheapest is dropped."""
    kept = list(range(len(grown.terms)))
    while True:
        solved = LeastSquaresProblem(grown.R[:, kept], grown.parts[:, None]).solve()
        w = solved.weights[:, 0]
        rss = grown.rss + float(np.square(grown.parts - grown.R[:, kept] @ w).sum())
        yield [*kept], w, rss
        if len(kept) == 1:
            return
        costs = (w**2 / np.square(solved.root()).sum(axis=1).clip(1e-300))[1:]
        cheapest = costs <= costs.min() * (1 + 1e-6) + 1e-20 * (grown.parts @ grown.parts)
        del kept[1 + np.flatnonzero(cheapest)[-1]]
