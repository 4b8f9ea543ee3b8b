"""What the checks are written with."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import strategies as st
from hypothesis.errors import FlakyFailure

from mlreg import codec
from mlreg.arrays import Array
from mlreg.component import Component
from mlreg.errors import InputError
from mlreg.record import Record, layout
from mlreg.registry import configured
from mlreg.settings import declared

T = TypeVar("T")
C = TypeVar("C", bound=Component)

SECONDS = 60  # for the fits of one learner in one check

Check: TypeAlias = tuple[str, Callable[[], object]]


class Fault(Exception):
    """The component does not do what it claims. The message shows the case."""


class Skip(Exception):
    """The check has nothing to test here. The message says why."""


def require(holds: object, fault: str) -> None:
    if not holds:
        raise Fault(fault)


def search(cases: st.SearchStrategy[T], test: Callable[[T], None], tries: int = 200) -> None:
    """Look for a case that makes `test` raise, and raise what the smallest such case does."""

    @settings(
        max_examples=tries,
        derandomize=True,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        verbosity=Verbosity.quiet,
        phases=[Phase.generate, Phase.shrink],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases)
    def attempt(case: T) -> None:
        test(case)

    try:
        attempt()
    except FlakyFailure as flaky:  # the failure that did not repeat says more than that fact
        raise flaky.exceptions[0] from None


def variants(component: C) -> st.SearchStrategy[C]:
    """The component as it is, and with one setting changed to a value from its search space."""
    return st.sampled_from([component, *_changed(component)])


def _changed(component: C) -> Iterator[C]:
    for name, field in declared(type(component)).items():
        for value in (False, True) if field.types == (bool,) else field.setting.search:
            if value != getattr(component, name):
                yield configured(component, {name: value})


def matrices(least: int = 1, most: int = 7) -> st.SearchStrategy[Array]:
    """Small whole numbers in some unit, so that ties and repeats are common and cases read well."""

    def of(shape: tuple[int, int, int]) -> st.SearchStrategy[Array]:
        rows, width, power = shape
        row = st.lists(st.integers(-4, 4), min_size=width, max_size=width)
        return st.lists(row, min_size=rows, max_size=rows).map(lambda X: np.array(X) / 10.0**power)

    return st.tuples(st.integers(least, most), st.integers(1, 3), st.integers(-1, 1)).flatmap(of)


def alike(one: Any, other: Any, tolerance: float = 0.0) -> bool:
    """Whether two models, or any values that models hold, are the same."""
    if isinstance(one, Record):
        names = layout(type(one))
        same = (alike(getattr(one, name), getattr(other, name), tolerance) for name in names)
        return type(one) is type(other) and all(same)
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(alike(one[k], other[k], tolerance) for k in one)
    if isinstance(one, tuple | list):
        return len(one) == len(other) and all(map(alike, one, other, [tolerance] * len(one)))
    if isinstance(one, float | np.ndarray) and np.asarray(one).dtype.kind == "f":
        size = np.abs(one, where=np.isfinite(one), out=np.zeros(np.shape(one))).max(initial=0)
        if np.shape(one) != np.shape(other):
            return False
        return np.allclose(one, other, 0, tolerance * size, equal_nan=True)
    return np.array_equal(one, other) if isinstance(one, np.ndarray) else bool(one == other)


def require_installed(component: Component) -> None:
    try:
        codec.encode(component, [], set())
    except InputError:
        raise Skip("it is not installed as a plugin") from None
