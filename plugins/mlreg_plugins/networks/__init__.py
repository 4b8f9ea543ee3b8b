"""Neural networks."""

import mlreg
from mlreg_plugins.networks.mlp import Mlp


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Mlp]
