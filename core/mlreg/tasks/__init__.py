"""The tasks that several families share. They are registered as any plugin's would be."""

from pluggy import HookimplMarker

__all__: list[str] = []


@HookimplMarker("mlreg")
def mlreg_components_v1() -> list[type]:
    from mlreg import Classification, Points, Regression, Survival

    return [Classification, Regression, Points, Survival]
