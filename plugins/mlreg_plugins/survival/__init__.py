"""Survival, reliability and ranking."""

import mlreg
from mlreg_plugins.survival.aalen_johansen import AalenJohansen
from mlreg_plugins.survival.aft import Aft
from mlreg_plugins.survival.cox import Cox
from mlreg_plugins.survival.examples import Bearings, Relapses
from mlreg_plugins.survival.kaplan_meier import KaplanMeier
from mlreg_plugins.survival.minlip import Minlip
from mlreg_plugins.survival.newton_decrement import NewtonDecrement
from mlreg_plugins.survival.ranktron import Ranktron
from mlreg_plugins.survival.ranktron_bound import RanktronBound

__all__ = ["AalenJohansen", "Aft", "Cox", "KaplanMeier", "Minlip", "Ranktron"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    learners = [KaplanMeier, AalenJohansen, Cox, Aft, Minlip, Ranktron]
    return [*learners, NewtonDecrement, RanktronBound, Bearings, Relapses]
