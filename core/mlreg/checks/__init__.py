"""The conformance suite. In a plugin's own tests: `mlreg.checks.assert_conforms("my-learner")`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from mlreg.checks import bounds, general, kernels, learners, losses
from mlreg.checks.tools import SECONDS, Check, Fault, Skip
from mlreg.component import Component, Listed
from mlreg.protocols import Bound, Kernel, Learner, Loss
from mlreg.registry import installed
from mlreg.runtime.progress import doing
from mlreg.tables.sources import Dataset

__all__ = ["Finding", "assert_conforms", "check"]

_SUITES: dict[type, Any] = {
    Component: general.of_component,
    Dataset: general.of_dataset,
    Learner: learners.suite,
    Kernel: kernels.suite,
    Loss: losses.suite,
    Bound: bounds.suite,
}


@dataclass(frozen=True)
class Finding:
    id: str
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


def check(component: str | type[Listed] | Component) -> list[Finding]:
    """Run the checks that suit a component: its id, its class, or itself with other settings."""
    cls = installed().find(component, Listed) if isinstance(component, str) else component
    subject = cls() if isinstance(cls, type) and issubclass(cls, Component) else cls
    seconds = math.inf if isinstance(subject, Bound) else SECONDS  # it times each learner apart
    return [_finding(subject.id, name, test, seconds) for name, test in _checks(subject)]


def assert_conforms(component: str | type[Listed] | Component) -> None:
    """Raise AssertionError with the details of every check that fails."""
    if failed := [found for found in check(component) if found.status == "failed"]:
        raise AssertionError("\n".join(f"{f.id}: {f.check}: {f.detail}" for f in failed))


def _checks(subject: Any) -> Iterator[Check]:
    yield "is described", lambda: general.described(subject)
    for base, suite in _SUITES.items():
        if isinstance(subject, base):
            yield from suite(subject)


def _finding(id: str, name: str, test: Any, seconds: float) -> Finding:
    try:
        with doing(f"Checking {id}: {name}", seconds):
            test()
    except Skip as reason:
        return Finding(id, name, "skipped", str(reason))
    except Fault as fault:
        return Finding(id, name, "failed", str(fault))
    except (Exception, SystemExit) as error:
        return Finding(id, name, "failed", f"It raised {type(error).__name__}: {error}")
    return Finding(id, name, "passed")
