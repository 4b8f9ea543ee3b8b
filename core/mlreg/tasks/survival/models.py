"""Models that give each row a survival curve, and the way from a file to their predictions."""

import math
from abc import abstractmethod
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlreg.base.arrays import Floats, Ints
from mlreg.base.errors import InputError, listed, unknown
from mlreg.base.record import Record, Shape
from mlreg.io import cells
from mlreg.protocols.inputs import finite
from mlreg.protocols.model import Predictor
from mlreg.tasks.survival.risk_sets import Lifetimes, RiskSets, keys

_ROUNDING = 1e-12  # so that a curve that comes down to exactly a half has reached it


class SurvivalModel(Predictor):
    """Its `scores` are risks: a higher one means an earlier event. `levels` names its strata."""

    levels: tuple[str, ...] = ()

    @abstractmethod
    def surviving(self, risk: Floats, stratum: Ints, time: float) -> Floats:
        """Each row's chance to outlast this time. NaN where the training rows cannot tell."""

    @abstractmethod
    def time_by(self, risk: Floats, stratum: Ints, share: float) -> Floats:
        """The time by which this share of such rows have had the event, or NaN."""

    def incidences(self, X: Floats, stratum: Ints, time: float) -> dict[str, Floats]:
        """Where kinds of event compete: each row's probability to have had each by this time."""
        return {}

    def survival(self, X: ArrayLike, times: ArrayLike, stratum: ArrayLike | None = None) -> Floats:
        """The chance to outlast each time: a row for each row, and a column for each time."""
        risk, own = self._asked(X, stratum)
        each = [self.surviving(risk, own, t) for t in finite(np.atleast_1d(times), "times", 1)]
        return np.array(each).reshape(-1, len(risk)).T

    def median(self, X: ArrayLike, stratum: ArrayLike | None = None) -> Floats:
        return self.time_by(*self._asked(X, stratum), 0.5)

    def _asked(self, X: ArrayLike, stratum: ArrayLike | None) -> tuple[Floats, Ints]:
        risk = self.predict(X)
        if not self.levels:
            return risk, np.zeros(len(risk), np.int64)
        if stratum is None:
            raise InputError(f"Give each row's stratum: {listed(self.levels)}.")
        names, codes = np.unique(np.broadcast_to(stratum, len(risk)), return_inverse=True)
        if (places := self.places(names.tolist())).min(initial=0) < 0:
            raise unknown("stratum", str(names[places.argmin()]), self.levels)
        return risk, places[codes]

    def places(self, names: Any) -> Ints:
        """The positions of these strata in `levels`, however they are typed. −1 for a new one."""
        found = np.full(len(names), -1)
        for match_case in (False, True):
            own = {cells.level_key(level, match_case): k for k, level in enumerate(self.levels)}
            exact = np.array([own.get(cells.level_key(str(n), match_case), -1) for n in names], int)
            found = np.where(exact < 0, found, exact)
        return found


class CumulativeHazards(Record, stored_as="mlreg.Hazards"):
    """For each stratum, the logarithm of a cumulative hazard that steps up at its `times`.

    `ends` holds the last time at which any of its rows was seen. Nothing is known beyond that.
    """

    owners: Annotated[Ints, Shape("steps", below="strata")]
    times: Annotated[Floats, Shape("steps")]
    logs: Annotated[Floats, Shape("steps")]
    ends: Annotated[Floats, Shape("strata")]

    @classmethod
    def of(cls, data: Lifetimes, sets: RiskSets, logs: Floats) -> Self:
        ends = np.full(max(len(data.levels), 1), -math.inf)
        np.maximum.at(ends, sets.stratum, data.time)
        return cls(owners=sets.owners, times=sets.times, logs=logs, ends=ends)

    @classmethod
    def product_limit(cls, data: Lifetimes) -> Self:
        sets = (data := data.without_zero_weights()).risk_sets()
        return cls.of(data, sets, np.log(-sets.log_survival(data.weights)))

    def at(self, stratum: Ints, time: Floats | float) -> Floats:
        """A stratum of −1 gives NaN. A curve that has come down to 0 stays there."""
        time = np.asarray(time, np.float64)
        last = np.searchsorted(keys(self.owners, self.times), keys(stratum, time), "right") - 1
        started = np.r_[self.owners, -2][last] == stratum
        logs = np.where(started, np.r_[self.logs, 0][last], -math.inf)
        known = (time <= np.r_[self.ends, -math.inf][stratum]) | (logs == math.inf)
        return np.where(known, logs, math.nan)

    def reaching(self, stratum: Ints, logs: Floats) -> Floats:
        """The first time at which each value is reached, or NaN."""
        rising = keys(self.owners, self.logs)
        first = np.searchsorted(rising, keys(stratum, logs - _ROUNDING))
        reached = np.r_[self.owners, -2][first] == stratum
        return np.where(reached, np.r_[self.times, 0][first], math.nan)


class ProportionalHazards(SurvivalModel, stored_as="mlreg.Proportional"):
    """S(t | x) = exp(−H(t)·exp(risk)). As it stands every risk is 0: the task's baseline."""

    hazards: CumulativeHazards

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require(len(self.hazards.ends) == max(len(self.levels), 1), "wrong number of strata")

    def scores(self, X: Floats) -> Floats:
        return np.zeros(len(X))

    def surviving(self, risk: Floats, stratum: Ints, time: float) -> Floats:
        each = self.hazards.at(np.r_[np.arange(len(self.hazards.ends)), -1], time)
        with np.errstate(over="ignore"):
            chances: Floats = np.exp(-np.exp(each[stratum] + risk))
        return chances

    def time_by(self, risk: Floats, stratum: Ints, share: float) -> Floats:
        return self.hazards.reaching(stratum, math.log(-math.log1p(-share)) - risk)
