"""The hooks. A plugin is a module, named by an entry point of the group "mlreg", that has any of them:

@mlreg.hookimpl
def mlreg_components_v1():
    return [MyLearner]
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pluggy

from mlreg.protocols.component import Registered

hookimpl = pluggy.HookimplMarker("mlreg")
_hookspec = pluggy.HookspecMarker("mlreg")


@_hookspec
def mlreg_components_v1() -> Iterable[type[Registered]]:
    """Its classes: learners, kernels, losses, bounds, metrics, file formats, preparation steps,
    criteria, tasks, data sets, experiments, and those of any kind of its own.
    """
    return ()


@_hookspec
def mlreg_checks_v1(component: Any) -> Iterable[tuple[str, Callable[[], object]]]:
    """What `mlreg check` should test of any component: names, and functions that assert."""
    return ()


@_hookspec
def mlreg_commands_v1() -> Mapping[str, Callable[..., None]]:
    """Commands of `mlreg` by name, as functions that typer can call."""
    return {}
