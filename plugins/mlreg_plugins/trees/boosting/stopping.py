"""How many rounds to grow, and which boosters make the model."""

from typing import NamedTuple

import numpy as np

import mlreg
from mlreg import Floats
from mlreg_plugins.toolkit import out_of_time
from mlreg_plugins.trees.boosting.booster import BinnedRows, Booster, Rules
from mlreg_plugins.trees.boosting.forest import Forest
from mlreg_plugins.trees.boosting.objectives import Data


class Grown(NamedTuple):
    forests: tuple[Forest, ...]
    rounds: int
    validated: bool
    curve: Floats
    gains: Floats
    cut_short: str


def fixed(rows: BinnedRows, rules: Rules) -> Grown:
    every = np.ones(len(rows.weights), bool)
    booster = Booster(rows, every, every, rules)
    step = max(1, 10**8 // rows.bins.size)
    while booster.rounds < rules.rounds and mlreg.proceed(booster.rounds / rules.rounds):
        booster.grow(booster.rounds + step)
    return Grown((booster.forest(booster.rounds, 1),), booster.rounds, False, np.zeros((1,2)), booster.gains(booster.rounds), "")
