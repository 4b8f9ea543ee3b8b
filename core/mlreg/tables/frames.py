"""A frame of pandas, polars, Arrow or any other library that Narwhals knows."""

from dataclasses import replace
from typing import Any

import narwhals as nw

from mlreg.errors import InputError
from mlreg.tables import layout, limits
from mlreg.tables.column import Column
from mlreg.tables.table import Table

_ORIGIN = "the frame"


def read(source: Any) -> Table:
    try:
        frame = nw.from_native(source)
    except nw.exceptions.DuplicateError:
        raise InputError("The columns of the frame must have distinct names.") from None
    except TypeError:
        raise InputError(
            f"Cannot read a {type(source).__name__}. Make it a pandas frame."
        ) from None
    if not isinstance(frame, nw.DataFrame):
        raise InputError("The frame is lazy. Call its collect() first.")
    limits.check_shape(*frame.shape, _ORIGIN)
    every = [*frame.iter_columns()]
    nested = [s.name for s in every if s.dtype.is_nested() or s.dtype == nw.Binary]
    table = Table.of({s.name: _column(s) for s in every if s.name not in nested}, _ORIGIN)
    return replace(table, notes=layout.no_cells(nested, _ORIGIN))


def _column(series: Any) -> Column:
    if series.dtype.is_float() or not series.null_count():
        column = Column.of(series.to_numpy())
    else:  # with its gaps, a column of whole numbers or truth values would change its type
        column = Column.of(series.drop_nulls().to_numpy()).spread(~series.is_null().to_numpy())
    return replace(column, nominal=series.dtype in (nw.Categorical, nw.Enum))
