"""Certificates, and the words that they are given in."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Literal, TypeAlias

from mlreg.base.record import Record

Guarantee: TypeAlias = Literal["optimality", "theorem", "risk"]
Status: TypeAlias = Literal["holds", "vacuous", "violated", "failed", "not-applicable"]


class Certificate(Record):
    """What one bound says of one run. `failed` means that the bound's own code raised an error."""

    id: str
    kind: Guarantee
    claim: str
    assumes: tuple[str, ...] = ()
    limit: float | None = None
    observed: float | None = None
    delta: float | None = None
    status: Status
    side: Literal["upper", "lower"] = "upper"  # lower: the truth is at least the limit

    def fails(self, truth: float) -> bool:
        limit = self.limit or 0.0
        return not (truth >= limit if self.side == "lower" else truth <= limit)


def at_least(value: float, digits: int = 3, *, percent: bool = False) -> str:
    """A lower limit in few digits, rounded down."""
    return _rounded(value, digits, percent, ROUND_FLOOR)


def at_most(value: float, digits: int = 3, *, percent: bool = False) -> str:
    """An upper limit in few digits. It is rounded up, so that the words claim no more than it."""
    return _rounded(value, digits, percent, ROUND_CEILING)


def _rounded(value: float, digits: int, percent: bool, rounding: str) -> str:
    if not math.isfinite(value):
        return str(value)
    shown = Context(digits, rounding).create_decimal(Decimal(repr(float(value))))
    if percent:
        return f"{(shown * 100).normalize():f}%"
    return f"{shown.normalize():,f}" if 1e-4 <= abs(value) < 1e15 else f"{float(shown):.{digits}g}"


def confidence(delta: float) -> str:
    """'95%' for 0.05, with every digit that it needs."""
    exact = Context(prec=400)
    return f"{exact.fma(Decimal(repr(delta)), -100, 100).normalize(exact):f}%"
