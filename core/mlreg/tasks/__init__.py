"""The built-in tasks. They are registered as any plugin's would be."""

from pluggy import HookimplMarker


@HookimplMarker("mlreg")
def mlreg_components_v1() -> list[type]:
    from mlreg import Classification, Graph, PartlyLabelled, Points, Regression, Sequences, Survival

    return [Classification, Regression, Points, PartlyLabelled, Sequences, Graph, Survival]
