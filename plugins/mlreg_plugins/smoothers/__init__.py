"""Smoothers: local averages, splines and additive models."""

import mlreg
from mlreg_plugins.smoothers.gam import Gam
from mlreg_plugins.smoothers.kernel_regression import KernelRegression
from mlreg_plugins.smoothers.knn import Knn
from mlreg_plugins.smoothers.mars import Mars
from mlreg_plugins.smoothers.spline import SmoothingSpline

__all__ = ["Gam", "KernelRegression", "Knn", "Mars", "SmoothingSpline"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [KernelRegression, Knn, SmoothingSpline, Gam, Mars]
