"""Adaptive filters, echo cancellation and system identification."""

import mlreg
from mlreg_plugins.signals import examples
from mlreg_plugins.signals.arima import Arima
from mlreg_plugins.signals.conformal import ConformalForecast
from mlreg_plugins.signals.echo import EchoCanceller
from mlreg_plugins.signals.filters import Lms, Nlms, Rls
from mlreg_plugins.signals.narx import Narx
from mlreg_plugins.signals.polynomial import Arx, BoxJenkins, Fir, OutputError
from mlreg_plugins.signals.polynomial_model import Orthogonality
from mlreg_plugins.signals.regret import LmsRegret, RlsRegret
from mlreg_plugins.signals.series import Series
from mlreg_plugins.signals.signal_tasks import Recording, Signal
from mlreg_plugins.signals.state_space import StateSpace

__all__ = [
    "Arima",
    "Arx",
    "BoxJenkins",
    "ConformalForecast",
    "EchoCanceller",
    "Fir",
    "Lms",
    "Narx",
    "Nlms",
    "OutputError",
    "Recording",
    "Rls",
    "Series",
    "Signal",
    "StateSpace",
]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [
        *(Signal, Recording, Lms, Nlms, Rls, LmsRegret, RlsRegret, EchoCanceller),
        *(
            Series,
            Fir,
            Arx,
            OutputError,
            BoxJenkins,
            Arima,
            StateSpace,
            Narx,
            ConformalForecast,
            Orthogonality,
        ),
        *(examples.UnknownFilter, examples.RoomEcho),
        *(examples.Heater, examples.Valve, examples.TwoTanks, examples.Sales),
    ]
