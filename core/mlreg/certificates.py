"""Certificates, and the words that they are given in."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from typing import Literal, TypeAlias, get_args

from mlreg.protocols import Guarantee
from mlreg.record import Record

Status: TypeAlias = Literal["holds", "vacuous", "violated", "not-applicable"]


class Certificate(Record):
    id: str
    kind: Guarantee
    claim: str
    assumes: tuple[str, ...] = ()
    limit: float | None = None
    observed: float | None = None
    delta: float | None = None
    status: Status


def digested(certificates: Sequence[Certificate]) -> tuple[list[Certificate], list[Certificate]]:
    """For a reader: the chief ones, and the risk bounds after the headline. Among those, the vacuous
    ones become one, and so do any that are refused for one reason. Those that repeat the headline's go.
    """
    risks = [each for each in certificates if each.kind == "risk"]
    later = risks[1:]
    groups: dict[tuple[int, str], list[Certificate]] = {}
    for each in later:
        if each.status == "not-applicable" and each.claim == risks[0].claim:
            continue
        key = {"vacuous": "", "not-applicable": each.claim}.get(each.status, each.id)
        groups.setdefault((get_args(Status).index(each.status), key), []).append(each)
    merged = [_merged(groups[key]) for key in sorted(groups, key=lambda key: key[0])]
    return [each for each in certificates if each not in later], merged


def _merged(group: Sequence[Certificate]) -> Certificate:
    if len(group) == 1:
        return group[0]
    claim = f"{group[0].claim} ({', '.join(each.id for each in group)})"
    if group[0].status == "vacuous":
        claim = f"Limits: {', '.join(f'{c.id} {at_most(c.limit or 0)}' for c in group)}."
    return Certificate(id=f"{len(group)} bounds", kind="risk", claim=claim, status=group[0].status)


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
