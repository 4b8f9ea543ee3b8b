"""Inference from a sample, mostly without assuming its distribution."""

import mlreg
from mlreg_plugins.inference import examples
from mlreg_plugins.inference.beta_bernoulli import BetaBernoulli
from mlreg_plugins.inference.change_alert import ChangeAlert, FalseAlarms
from mlreg_plugins.inference.discoveries import BenjaminiHochberg, FalseDiscoveryRate
from mlreg_plugins.inference.dkw import Dkw
from mlreg_plugins.inference.ecdf import Ecdf
from mlreg_plugins.inference.histogram import Histogram
from mlreg_plugins.inference.location import Location, NextPoint
from mlreg_plugins.inference.maximum_likelihood import MaximumLikelihood
from mlreg_plugins.inference.minimum_volume import BoxMass, MinimumVolume
from mlreg_plugins.inference.p_values import PValues
from mlreg_plugins.inference.tasks import Flips, Measurements, Values
from mlreg_plugins.inference.two_sample import TwoSample, TwoSampleLevel
from mlreg_plugins.inference.two_samples import TwoSamples

__all__ = [
    "BenjaminiHochberg",
    "BetaBernoulli",
    "ChangeAlert",
    "Ecdf",
    "Flips",
    "Histogram",
    "Location",
    "MaximumLikelihood",
    "Measurements",
    "MinimumVolume",
    "PValues",
    "TwoSample",
    "TwoSamples",
    "Values",
]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [
        *(Location, Ecdf, Histogram, TwoSample, MinimumVolume, BenjaminiHochberg, ChangeAlert),
        *(BetaBernoulli, MaximumLikelihood),
        *(NextPoint, Dkw, TwoSampleLevel, BoxMass, FalseDiscoveryRate, FalseAlarms),
        *(Values, Measurements, TwoSamples, PValues, Flips),
        *(examples.Waits, examples.Shifting, examples.Cloud, examples.TwoArms, examples.Screen),
        examples.Tosses,
    ]
