"""From a model of a series to its predictions for a table."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from mlreg import (
    Array,
    Extras,
    Floats,
    InputError,
    Predictions,
    Preparation,
)
from mlreg_plugins.signals.dynamics import Dynamics
from mlreg_plugins.signals.series_table import SeriesTable
from mlreg_plugins.toolkit import quoted


class SeriesPredictor(Preparation, stored_as="mlreg_plugins.Forecasting"):
    """Each row is predicted from the outputs above it. Blank outputs at the end are forecast."""

    offers: ClassVar[tuple[str, ...]] = ("ahead",)

    def predictions(
        self, model: Dynamics, source: Any, reading: Any, extras: Extras
    ) -> Iterator[Predictions]:
        request = self.request(source, reading, extras.keep)
        signals = [*filter(request.meaning.table.matches, (*model.outputs, *model.inputs))]
        log = SeriesTable(
            request.changed(roles={"target": signals})
        )  # so that none is taken for the time
        told = forecasts(model, log, extras.ahead, extras.probabilities)
        longer = {
            k: np.append(v, [""] * extras.ahead)
            for k, v in log.table.kept(extras.keep, told).items()
            if k not in told
        }
        yield Predictions(longer | told, log.remarks)


def forecasts(model: Dynamics, log: SeriesTable, more: int, limits: bool) -> dict[str, Array]:
    table, total = log.table, len(log.table) + more
    given = [name for name in model.outputs if table.matches(name)]
    outputs = table.find_all(model.outputs) if given or not model.inputs else []
    inputs = table.find_all(model.inputs)
    rows, driven = log.measured(outputs), log.measured(inputs) if inputs else total
    if not driven or not (rows or inputs):
        raise InputError(f"{table.origin} has no value of {quoted(inputs or outputs)}.")
    if not rows:
        log.notes.append("No output is given, so this is a free simulation from the usual level.")
    y = _lengthened(log.matrix(outputs, rows) if rows else model.usual[None], total)
    u = _lengthened(log.matrix(inputs, driven), total) if inputs else np.empty((total, 0))

    steps = np.maximum(np.arange(total) - rows + 1, 1)
    told = model.predict(y, u).reshape(y.shape)
    each = {
        "prediction": np.where(
            steps[:, None] > 1, model.continued(y, u, rows).reshape(y.shape), told
        )
    }
    if limits:
        half = model.half_widths(int(steps[-1]))[steps - 1]
        each |= {"lower_95": each["prediction"] - half, "upper_95": each["prediction"] + half}
    each["simulation"] = model.continued(y, u, 0).reshape(y.shape)
    if (known := driven + model.delay) < total:
        log.notes.append(
            f"Rows left blank, as they need inputs that are not given: {total - known:,}."
        )
    several = len(model.outputs) > 1
    return {
        kind + f"_{name}" * several: np.where(np.arange(total) < known, values[:, k], np.nan)
        for kind, values in each.items()
        for k, name in enumerate(model.outputs)
    } | {"steps_ahead": steps}


def _lengthened(values: Floats, rows: int) -> Floats:
    """With placeholders, on which no answer that is given depends."""
    return np.pad(values, [(0, rows - len(values)), (0, 0)], "edge")
