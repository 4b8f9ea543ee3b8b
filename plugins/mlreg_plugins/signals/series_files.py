"""From a table to a series, and from a model of one to its predictions for a table."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mlreg import (
    Array,
    Counts,
    Extras,
    Floats,
    InputError,
    Predictions,
    Preparation,
    Request,
    Split,
)
from mlreg_plugins.sheet import named
from mlreg_plugins.signals.dynamics import Dynamics
from mlreg_plugins.signals.log import IN_TIME, Log

if TYPE_CHECKING:
    from mlreg_plugins.signals.series import Series


def load(task: type["Series"], request: Request) -> Split:
    log = Log(request)
    if (rows := log.measured(log.outputs)) < 3:
        raise InputError(f"{named(log.outputs)} has {rows} values, which are too few for a series.")
    end = _training_rows(log, rows)
    idle = [name for name in log.inputs if not np.ptp(log.matrix([name], rows)[:end])]
    if idle and idle == log.inputs:
        raise InputError(
            f"The input is constant, so its effect cannot be learned: {named(idle)}. To forecast "
            f"from the output's past alone, give --features {','.join(log.outputs)}."
        )
    inputs = [name for name in log.inputs if name not in idle]
    log.notes += [f"Inputs left out as constant: {named(idle)}."] * bool(idle)
    if spare := len(log.table) - rows:
        log.notes.append(
            f"Rows at the end with no output, which --predictions forecasts: {spare:,}."
        )

    def series(sheet: Log) -> "Series":
        count = sheet.measured(own := sheet.table.find_all(log.outputs))
        y, u = sheet.matrix(own, count), sheet.matrix(sheet.table.find_all(inputs), count)
        return task(y, u, outputs=log.outputs, inputs=inputs, ahead=request.roles.get("ahead", 5))

    whole = series(log)
    train, test = whole.stretch(0, end), whole.stretch(0, rows, end) if end < rows else None
    fitted = f"the first {end:,} of {rows:,} samples" if test else f"all {rows:,} samples"
    if request.test is not None:
        test = series(Log(replace(request, source=request.test)))
        fitted += f"; {len(test):,} more given apart"
    held, apart = len(test) - test.start if test else 0, request.test is not None
    counts = Counts(
        rows=len(log.table) + held * apart,
        train=end,
        test=held,
        dropped=spare,
        fitted=fitted + f"; the last {held:,} held out" * (end < rows),
        notes=log.remarks,
    )
    saved = Forecasting(na=request.reading.na, not_na=request.reading.not_na)

    def answers(model: Dynamics) -> list[Predictions]:
        part = np.repeat(["train", "test", "unused"], [end, rows - end, spare])
        told = _answers(model, log, 0, model.has_limits)
        return [Predictions({"row": log.table.lines} | told | {"split": part})]

    return Split(train, counts, test, saved, IN_TIME, answers, train.sample(request.options.seed))


def _training_rows(log: Log, rows: int) -> int:
    if log.request.test is not None:
        return rows
    if log.options.split is None:
        held = max(round(log.request.holdout * rows), 1) if log.request.holdout else 0
        return max(rows - held, 2)
    flags = log.matrix([name := log.table.find(log.options.split)], rows)[:, 0]
    if not np.array_equal(flags, np.arange(rows) < (end := np.count_nonzero(flags))) or end < 2:
        raise InputError(
            f"In a series, {name!r} must be 1 for the first rows, and 0 for all later."
        )
    return int(end)


class Forecasting(Preparation):
    """Each row is predicted from the outputs above it. Blank outputs at the end are forecast."""

    offers: ClassVar[tuple[str, ...]] = ("ahead",)

    na: tuple[str, ...] = ()
    not_na: tuple[str, ...] = ()

    def predictions(
        self, model: Dynamics, source: Any, reading: Any, extras: Extras
    ) -> Iterator[Predictions]:
        reading = replace(reading, na=self.na + reading.na, not_na=self.not_na + reading.not_na)
        kept = {f"kept {name}": name for name in extras.keep}
        request = Request(source, kept, reading=reading)
        signals = [*filter(request.meaning.table.matches, (*model.outputs, *model.inputs))]
        log = Log(request.changed(roles={"target": signals}))  # so that none is taken for the time
        told = _answers(model, log, extras.ahead, extras.probabilities)
        texts = {name: log.texts(name) for name in map(log.table.find, extras.keep)}
        for name in texts.keys() & told.keys():
            raise InputError(f"The column {name!r} cannot be kept: an output has that name.")
        longer = {name: np.append(own, [""] * extras.ahead) for name, own in texts.items()}
        yield Predictions(longer | told, log.remarks)


def _answers(model: Dynamics, log: Log, more: int, limits: bool) -> dict[str, Array]:
    table, total = log.table, len(log.table) + more
    given = [name for name in model.outputs if table.matches(name)]
    outputs = table.find_all(model.outputs) if given or not model.inputs else []
    inputs = table.find_all(model.inputs)
    rows, driven = log.measured(outputs), log.measured(inputs) if inputs else total
    if not driven or not (rows or inputs):
        raise InputError(f"{table.origin} has no value of {named(inputs or outputs)}.")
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
