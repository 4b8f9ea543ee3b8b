"""What bounds on a risk share: their numbers, their words and their picture."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Self

import numpy as np

from mlreg import Bound, Certificate, Floats, InputError, Run, Setting, Status, at_most, confidence
from mlreg.views import Lines, View

Delta = Annotated[float, Setting("The chance that the bound fails", above=0, below=1)]

ERROR = "the error on new rows"
OUTSIDE = 0.1  # the share of rows that a regression's width may leave out


class RiskBound(Bound):
    """A limit on a rate, from n rows."""

    guarantee = "risk"

    n: Annotated[int, Setting("Independent rows that are counted", least=1, most=1e15)] = 100
    delta: Delta = 0.05

    def claim(self, subject: str = ERROR) -> str:
        return rate_claim(subject, self.limit(), self.delta)

    def resized(self, n: int) -> Self:
        return replace(self, n=n)

    def views(self, title: str = "The limit as rows are added") -> Sequence[View]:
        limits = {}
        for n in np.geomspace(10, 1e5, 41).round().tolist():
            with suppress(InputError):  # too few rows for the other numbers
                limits[n] = self.resized(int(n)).limit()
        series = {self.id: (np.array([*limits]), np.array([*limits.values()]))}
        return [Lines(title, "n", "limit", series, True)] if limits else []


class ErrorBound(RiskBound):
    """It starts from the errors on those rows."""

    errors: Annotated[
        float, Setting("Errors among them, or their summed loss", least=0, count=True)
    ] = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.errors > self.n:
            raise InputError(f"{self.id}: errors ({self.errors:g}) cannot exceed n ({self.n}).")

    @property
    def rate(self) -> float:
        return self.errors / self.n

    def resized(self, n: int) -> Self:
        return replace(self, n=n, errors=math.ceil(self.rate * n))

    def views(self, title: str = "") -> Sequence[View]:
        return super().views(f"The limit when {self.rate:.1%} of rows are errors")


def rate_claim(subject: str, limit: float, delta: float) -> str:
    return mean_claim(subject, limit, delta, percent=True)


def mean_claim(subject: str, limit: float, delta: float, *, percent: bool = False) -> str:
    most = at_most(limit, percent=percent)
    return f"With {confidence(delta)} confidence, {subject} from the same source is at most {most}."


def width_claim(run: Run, width: float, counting: str = "") -> str:
    unit = run.sampling.unit
    rows = f"new {unit}" if unit.endswith("rows") else f"rows of new {unit}"
    return (
        f"With {confidence(run.delta)} confidence, nine in ten {rows} from the same source{counting} "
        f"are predicted within ±{at_most(width)}."
    )


def ninth_decile(errors: Floats, weights: Floats | None = None) -> float:
    """The least width that leaves out no more than `OUTSIDE` of them."""
    return float(np.quantile(errors, 1 - OUTSIDE, method="inverted_cdf", weights=weights))


def risk_certificate(
    bound: type[Bound],
    run: Run,
    claim: str,
    assumes: Sequence[str],
    limit: float,
    observed: float,
    baseline: float,
) -> Certificate:
    """A risk certificate. It is vacuous unless its limit is below the baseline's risk."""
    status: Status = "holds" if limit < baseline else "vacuous"
    return bound.certificate(claim, status, float(limit), float(observed), assumes, run.delta)
