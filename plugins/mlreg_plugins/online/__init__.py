"""Online learning: prediction with experts, selective sampling, and their lower bounds."""

import mlreg
from mlreg_plugins.online import examples
from mlreg_plugins.online.adversary import Adversary
from mlreg_plugins.online.experts import Halving, Hedge, WeightedMajority
from mlreg_plugins.online.panel import ExpertRegret
from mlreg_plugins.online.selective import SelectiveSampling
from mlreg_plugins.online.selective_bound import SelectiveMistakes
from mlreg_plugins.online.tasks import Advice, ExpertLosses, Forecasts

__all__ = [
    "Advice",
    "ExpertLosses",
    "Forecasts",
    "Halving",
    "Hedge",
    "SelectiveSampling",
    "WeightedMajority",
]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [
        *(Halving, WeightedMajority, Hedge, SelectiveSampling),
        *(ExpertRegret, SelectiveMistakes, Adversary),
        *(Advice, Forecasts, ExpertLosses),
        *(examples.Tipsters, examples.Oracle, examples.Forecasters, examples.Routes),
        examples.Corridor,
    ]
