"""The task of system identification and forecasting."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from mlreg import (
    Counts,
    Cut,
    Failures,
    Floats,
    Fold,
    InputError,
    NotApplicable,
    Predictions,
    Request,
    Role,
    Sample,
    Split,
    Task,
    views,
)
from mlreg_plugins.signals import residuals
from mlreg_plugins.signals.channels import columns
from mlreg_plugins.signals.dynamics import Dynamics, Persistence
from mlreg_plugins.signals.forecasting import SeriesPredictor, forecasts
from mlreg_plugins.signals.series_table import DEPENDENT, IN_TIME, TIME, SeriesTable
from mlreg_plugins.toolkit import quoted

_MOST_AHEAD = 1000
_DRAWN = 150  # samples


class Series(Task, id="series"):
    """Outputs in time order, and any inputs that drive them: `Series(y, u)`.

    Three predictions are scored apart. One step: from all earlier outputs. K steps: from outputs at
    least `ahead` samples old. Simulation: from none after the start of the scored samples. All three
    know the inputs. The baseline is persistence: the last output known. The end is what is held out.
    """

    roles: ClassVar[tuple[Role, ...]] = (
        Role("target", "The column to predict", numeric=True),
        TIME,
        Role("ahead", "Samples to look ahead, for the k-step scores; by default 5", "N", False),
    )
    metric = "mse"
    also_loads = ("signal",)

    def __init__(
        self,
        y: ArrayLike,
        u: ArrayLike | None = None,
        *,
        outputs: Sequence[str] = (),
        inputs: Sequence[str] = (),
        ahead: int | str = 5,
    ) -> None:
        self.y = columns(y, "y")
        self.u = np.empty((len(self.y), 0)) if u is None or not np.size(u) else columns(u, "u")
        if len(self.u) != len(self.y):
            raise InputError(f"y has {len(self.y):,} samples, and u has {len(self.u):,}.")
        self.outputs, self.inputs = _names(outputs, self.y, "y"), _names(inputs, self.u, "u")
        if not (str(ahead).isdecimal() and 1 <= int(ahead) <= _MOST_AHEAD):
            raise InputError(
                f"ahead must be a whole number from 1 to {_MOST_AHEAD:,}; got {ahead}."
            )
        self.ahead = int(ahead)
        self.start = 0  # earlier samples are only the past of those that are scored

    def __len__(self) -> int:
        return len(self.y)

    def stretch(self, first: int, end: int, start: int | None = None) -> Self:
        """These samples, scored from `start` on."""
        part = copy.copy(self)
        part.y, part.u, part.start = self.y[first:end], self.u[first:end], (start or first) - first
        return part

    def sample(self, seed: int = 0) -> Sample:
        def prepare(cut: Cut) -> Fold:
            first, end = int(cut.train[0]), int(cut.train[-1]) + 1
            scored = self.stretch(first, int(cut.test[-1]) + 1, int(cut.test[0]))
            return Fold(self.stretch(first, end).sample(seed), scored)

        return Sample(self, seed, prepare, np.arange(len(self)), ordered=True)

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        """Any table might be a series, so only one with a column of times is offered as one."""
        with suppress(InputError):
            if (log := SeriesTable(request)).clock:
                return [{}] if log.outputs else [{"target": name} for name in reversed(log.inputs)]
        return []

    @classmethod
    def load(cls, request: Request) -> Split:
        log = SeriesTable(request)
        if (rows := log.measured(log.outputs)) < 3:
            raise InputError(
                f"{quoted(log.outputs)} has {rows} values, which are too few for a series."
            )
        end = _training_rows(log, rows)
        idle = [name for name in log.inputs if not np.ptp(log.matrix([name], rows)[:end])]
        if idle and idle == log.inputs:
            raise InputError(
                f"The input is constant, so its effect cannot be learned: {quoted(idle)}. To forecast "
                f"from the output's past alone, give --features {','.join(log.outputs)}."
            )
        inputs = [name for name in log.inputs if name not in idle]
        log.notes += [f"Inputs left out as constant: {quoted(idle)}."] * bool(idle)
        if spare := len(log.table) - rows:
            log.notes.append(
                f"Rows at the end with no output, which --predictions forecasts: {spare:,}."
            )

        def series(loader: SeriesTable) -> Series:
            count = loader.measured(own := loader.table.find_all(log.outputs))
            y, u = loader.matrix(own, count), loader.matrix(loader.table.find_all(inputs), count)
            return cls(
                y, u, outputs=log.outputs, inputs=inputs, ahead=request.roles.get("ahead", 5)
            )

        whole = series(log)
        train, test = whole.stretch(0, end), whole.stretch(0, rows, end) if end < rows else None
        fitted = f"the first {end:,} of {rows:,} samples" if test else f"all {rows:,} samples"
        if request.test is not None:
            test = series(SeriesTable(replace(request, source=request.test)))
            fitted += f"; {len(test):,} more given apart"
        held = len(test) - test.start if test else 0
        fitted += f"; the last {held:,} held out" if end < rows else ""
        counts = Counts.of(fitted, end, held, spare, notes=log.remarks)

        def answers(model: Dynamics) -> list[Predictions]:
            part = np.repeat(["train", "test", "unused"], [end, rows - end, spare])
            told = forecasts(model, log, 0, model.has_limits)
            return [Predictions({"row": log.table.lines} | told | {"split": part})]

        return Split(
            train,
            counts,
            test,
            SeriesPredictor(),
            IN_TIME,
            answers,
            train.sample(request.options.seed),
        )

    def facts(self) -> dict[str, object]:
        return {"inputs": " and ".join(self.inputs) or "none", "ahead": self.ahead}

    def predicted(self, model: Dynamics) -> dict[str, Floats]:
        """Each kind of prediction, for the scored samples."""
        each = {
            "one_step": model.predict(self.y, self.u),
            "k_step": model.predict(self.y, self.u, self.ahead),
            "simulation": model.continued(self.y, self.u, self.start),
        }
        return {name: told.reshape(self.y.shape)[self.start :] for name, told in each.items()}

    def score(self, model: Dynamics) -> float:
        """The one-step mean squared error, over the samples that have all their lags."""
        errors = self.y - model.predict(self.y, self.u).reshape(self.y.shape)
        return _mean_square(errors[max(self.start, min(model.lags, len(self) - 1)) :])

    def metrics(self, model: Dynamics) -> dict[str, float]:
        measured, each = self.y[self.start :], self.predicted(model).items()
        roots = {f"{name}_rmse": math.sqrt(_mean_square(told - measured)) for name, told in each}
        return {"mse": self.score(model)} | roots

    def baseline(self) -> Persistence:
        return Persistence(outputs=self.outputs, inputs=self.inputs)

    def failures(self, model: Any, train: Self) -> Failures:
        raise NotApplicable(DEPENDENT)

    def views(self, model: Dynamics) -> Sequence[views.View]:
        told, shown = self.predicted(model), slice(_DRAWN)
        labels = "one step ahead", f"{self.ahead} steps ahead", "free simulation"
        times, plots = np.arange(self.start, len(self), dtype=np.float64)[shown], []
        for k, name in enumerate(self.outputs):
            measured = self.y[self.start :, k][shown]
            series = {
                label: (times[near], each[shown, k][near])
                for label, each in zip(labels, told.values(), strict=True)
                # A simulation that runs away would flatten the rest.
                if (near := abs(each[shown, k] - measured.mean()) <= 3 * np.ptp(self.y[:, k])).any()
            }
            points = {"measured": (times, measured)}
            plots.append(
                views.Lines(f"Predictions of {name}", "sample", name, series, points=points)
            )
        first = max(self.start, model.lags)
        errors = (self.y[self.start :] - told["one_step"])[first - self.start :]
        return [*plots, *residuals.pictures(errors, self.u[first:], self.outputs, self.inputs)]


def _names(given: Sequence[str], values: Floats, letter: str) -> tuple[str, ...]:
    width = values.shape[1]
    names = tuple(given) or tuple(f"{letter}{k + 1 if width > 1 else ''}" for k in range(width))
    if len(set(names)) != width or len(names) != width:
        raise InputError(f"{letter} has {width} columns, and needs as many distinct names.")
    return names


def _mean_square(errors: Floats) -> float:
    with np.errstate(over="ignore"):
        return float(np.mean(np.square(errors)))


def _training_rows(log: SeriesTable, rows: int) -> int:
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
