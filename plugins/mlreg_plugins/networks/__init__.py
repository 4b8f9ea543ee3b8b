"""Neural networks."""

import mlreg
from mlreg_plugins.networks.mlp import Mlp

__all__ = ["Mlp"]


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Mlp]
