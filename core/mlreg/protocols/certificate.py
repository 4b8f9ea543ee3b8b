"""Certificates, and the words that they are given in."""

import math
from decimal import ROUND_CEILING, Context, Decimal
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


def at_most(value: float, digits: int = 3, *, percent: bool = False) -> str:
    """An upper limit in few digits. It is rounded up, so that the words claim no more than it."""
    if not math.isfinite(value):
        return str(value)
    shown = Context(digits, ROUND_CEILING).create_decimal(Decimal(repr(float(value))))
    if percent:
        return f"{(shown * 100).normalize():f}%"
    return f"{shown.normalize():,f}" if 1e-4 <= abs(value) < 1e15 else f"{float(shown):.{digits}g}"


def confidence(delta: float) -> str:
    """'95%' for 0.05, with every digit that it needs."""
    exact = Context(prec=400)
    return f"{exact.fma(Decimal(repr(delta)), -100, 100).normalize(exact):f}%"
