"""File formats besides delimited text."""

import mlreg
from mlreg_plugins.formats.arff import Arff
from mlreg_plugins.formats.json_lines import JsonLines
from mlreg_plugins.formats.libsvm import Libsvm
from mlreg_plugins.formats.parquet import Parquet
from mlreg_plugins.formats.xlsx import Xlsx

__all__: list[str] = []


@mlreg.hookimpl
def mlreg_components_v1() -> list[type]:
    return [Parquet, Xlsx, JsonLines, Arff, Libsvm]
