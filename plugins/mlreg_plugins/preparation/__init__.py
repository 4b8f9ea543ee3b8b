"""The steps that prepare a table's columns."""

import mlreg
from mlreg_plugins.preparation.basics import FlagMissing, Impute, Plain, Standardise
from mlreg_plugins.preparation.categories import EncodeLevels, TargetEncode
from mlreg_plugins.preparation.dates import Calendar

__all__: list[str] = []


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Impute, FlagMissing, EncodeLevels, Calendar, Standardise, TargetEncode, Plain]
