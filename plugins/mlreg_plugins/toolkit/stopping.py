"""Why a solver stopped, and the words for it."""

from typing import Literal

Outcome = Literal["optimal", "out of time", "out of steps", "out of precision", "unbounded"]

OUT_OF_TIME = "The time limit stopped the fit."


def out_of_time(effect: str) -> str:
    """The note for a model, as in `out_of_time("some branches were not grown")`."""
    return f"The time limit stopped the fit, so {effect}."
