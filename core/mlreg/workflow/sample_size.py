"""A bound asked the other way round."""

from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, TypeVar

from mlreg.base.errors import InputError
from mlreg.protocols.bound import Bound
from mlreg.registry import configured

B = TypeVar("B", bound=Bound)

_MOST = 10**15


def with_enough_rows(bound: B, wanted: float, settings: Mapping[str, Any]) -> B:
    """The bound with these settings and the least `n` at which its limit reaches `wanted`."""
    if bound.guarantee != "risk" or "n" not in bound.params():
        raise InputError(f"{bound.id} does not fall as rows are added, so --want has no answer.")
    if not wanted > 0:
        raise InputError(f"--want must be above 0; got {wanted:g}.")
    bound = configured(bound, {**settings, "n": _MOST})

    def enough(n: int) -> bool:
        try:
            limit = configured(bound, {"n": n}).limit()
            return limit >= wanted if bound.side == "lower" else limit <= wanted
        except InputError:  # too few rows for the other settings, such as the count of errors
            return False

    n = bisect_left(range(_MOST + 1), True, lo=1, key=enough)
    if n > _MOST:
        raise InputError(f"Even {_MOST:.0e} rows do not bring {bound.id} to {wanted:g}.")
    return configured(bound, {"n": n})
