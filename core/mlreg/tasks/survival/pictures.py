"""What there is to see of any risk score on censored rows."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from mlreg.arrays import Floats
from mlreg.tasks.survival.models import Hazards
from mlreg.views import Lines

if TYPE_CHECKING:
    from mlreg.tasks.survival.task import Survival

_THIRDS = "low risk", "middle", "high risk"


def staircase(times: Floats, values: Floats, end: float) -> tuple[Floats, Floats]:
    """The corners of a curve that starts from 1 at time 0, and takes each value from its time."""
    return np.r_[0.0, times.repeat(2), end], np.r_[1.0, values].repeat(2)


def by_risk(data: "Survival", risk: Floats) -> Iterator[Lines]:
    """Survival as it was observed in each third of the scores."""
    thirds = (
        np.searchsorted(np.quantile(risk, [1 / 3, 2 / 3]), risk, s) for s in ("left", "right")
    )
    third = sum(thirds) // 2
    hazards = Hazards.product_limit(data.changed(stratum=third, levels=_THIRDS))
    series = {
        name: staircase(hazards.times[own], np.exp(-np.exp(hazards.logs[own])), hazards.ends[k])
        for k, name in enumerate(_THIRDS)
        if (own := hazards.owners == k).any() or hazards.ends[k] >= 0
    }
    if len(series) > 1:
        yield Lines("Observed survival by predicted risk", "time", "survival", series)
