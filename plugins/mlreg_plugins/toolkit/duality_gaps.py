"""Duality gaps, as a learner hands them to their certificate."""

import math

from mlreg import Kernel, NotApplicable, Objectives

GAP_ROUNDING = 1e-15  # of P itself, below which no gap is claimed


def absolute_gap(primal: float, gap: float, allowed: float) -> Objectives:
    """The gap must be within `allowed`. The usual tol·(1 + P) passes any fit in small enough units."""
    if not math.isfinite(primal):
        return Objectives(math.inf, -math.inf, 0.0)
    rounding = GAP_ROUNDING * abs(primal)
    return Objectives(primal, primal - gap - rounding, (allowed + 2 * rounding) / (1 + abs(primal)))


def relative_gap(primal: float, gap: float, tol: float) -> Objectives:
    return absolute_gap(primal, gap, tol * abs(primal))


def require_convex(kernel: Kernel) -> None:
    if not kernel.psd:
        raise NotApplicable(
            f"the {kernel.id} kernel is not positive semidefinite, so the problem is not convex and "
            "the fit may be only a local optimum"
        )
