"""From a table to training and held-out rows, prepared as the training rows alone suggest."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mlreg.arrays import (
    Floats,
    Ints,
    read_only,
)
from mlreg.errors import InputError, counted
from mlreg.model import Predictor
from mlreg.request import Request
from mlreg.tables import libsvm
from mlreg.tables.meaning import Meaning
from mlreg.tables.sources import own_roles
from mlreg.tables.table import Table
from mlreg.task import Counts, Predictions, Split
from mlreg.tasks import features, holdout, screening, twins
from mlreg.tasks.cuts import Cutter
from mlreg.tasks.feature import values

if TYPE_CHECKING:
    from mlreg.tasks.rows import Rows


def load(task: "type[Rows]", request: Request) -> Split:
    options, meaning = request.options, request.meaning
    names, reserved = _columns(task, request)
    given, apart = len(meaning.table), meaning.table
    if request.test is not None:
        apart = replace(request, sparse=apart.block is not None).read(
            request.test, meaning.has_decimal_commas
        )
        libsvm.check_base(meaning.table.indices, apart)
        tables = [meaning.table, apart.padded(names)]  # it may lack columns that go unused
        meaning = request.meaning_of(Table.joined(tables, [*names, *reserved]))
    notes = list(meaning.table.notes)
    outcomes, known = task.outcomes(meaning, request, notes)
    assumes = []
    if not known.all():
        assumes.append("It covers rows like those whose outcome was recorded.")
    rows = np.flatnonzero(known)
    held, how = _split(request, meaning, rows, given)
    train, test = rows[~held], rows[held]
    blank = np.flatnonzero(~known[:given] & task.uses_unlabelled)
    spare = holdout.clear_of(options, meaning, blank, test)
    if unused := np.count_nonzero(~known) - len(spare):
        why = ", to keep the held-out part unseen" * task.uses_unlabelled
        notes.append(f"Left out {counted(int(unused), 'row')} with no outcome{why}.")
    kinds = screening.kinds(meaning, names, np.r_[train, spare], request.categorical)
    aside = holdout.set_aside(request, meaning, train)

    def deciding() -> Ints:
        return np.concatenate([aside if request.aside else train, spare])

    kinds = screening.useful(meaning, kinds, deciding(), options, notes, task.needs_columns)
    if meaning.table.block is not None:
        notes.append("The columns are sparse, so they are not scaled.")
    apart.find_all([*kinds])
    if options.missing == "drop":
        gaps = np.zeros(len(known), bool)
        for item in kinds.items():
            gaps |= np.isnan(values(meaning, *item))
        lost = counted(int(gaps[np.r_[rows, spare]].sum()), "row")
        notes.append(f"Left out {lost} with missing values.")
        assumes.append("It covers complete rows only.")
        train, test, spare, aside = (each[~gaps[each]] for each in (train, test, spare, aside))
        if not len(train):
            raise InputError("Every training row has a missing value. Use --missing impute.")
        kinds = screening.useful(meaning, kinds, deciding(), options, notes, task.needs_columns)
    seen = np.r_[train, spare]
    prepared = features.Features.fit(meaning, kinds, deciding(), request)
    learned = () if request.aside else prepared.learned(meaning, train, len(names))
    prepared = prepared.reaching(meaning, train) if request.aside else prepared
    prepared = task.preparation(prepared, request)
    if options.weights is not None:
        outcomes = {
            **outcomes,
            "weights": _weights(meaning, options.weights, np.r_[train, test]),
        }

    cutter = Cutter(task, request, meaning, kinds, outcomes, spare)
    fitted = cutter.training(prepared, train, spare, notes)
    if request.aside:
        fitted = fitted.changed(aside=read_only(np.isin(train, aside)))
        notes.append(
            f"Set {len(aside):,} training rows aside. They alone decided the preparation, and "
            f"bounds on training rows count the other {len(train) - len(aside):,}."
        )
    scored = cutter.typed(prepared, test, notes, "held-out") if len(test) else None
    notes += [
        *meaning.notes,
        *fitted.cautions(scored),
        *holdout.overlap(options, meaning, rows),
    ]
    sampling = holdout.sampling(request, meaning, train, test)
    if scored and options.group is None:
        X = prepared.matrix(meaning, seen, []) if len(spare) else fitted.X
        sampling = twins.allowed_for(sampling, X, scored.X, notes)
    total, used = len(meaning.table), len(seen) + len(test)
    share = f", {len(train):,} of them labelled" * bool(len(spare))
    words = f"all {len(seen):,}{' usable' * (used < total)} rows{share}"
    if len(test):
        words = f"{len(seen):,} of {total:,} rows{share}; {len(test):,} {how}"
    counts = Counts(
        rows=total,
        train=len(seen),
        test=len(test),
        dropped=total - used,
        fitted=words,
        notes=tuple(dict.fromkeys(notes)),
    )
    sampling = replace(
        sampling, assumes=(*sampling.assumes, *assumes), scope=tuple(assumes), learned=learned
    )
    answers = partial(_answers, prepared, meaning, seen, test)
    sample, fresh = cutter.sample(fitted, train), partial(cutter.fresh, prepared)
    return Split(fitted, counts, scored, prepared, sampling, answers, sample, fresh)


def continued(
    task: "type[Rows]",
    request: Request,
    preparation: features.Features,
    model: Any,
    notes: list[str],
) -> "Rows | None":
    table, options = request.meaning.table, request.options
    meaning = preparation.meaning_of(table, preparation.reading(request.reading))
    notes += table.notes
    outcomes, known = task.outcomes(meaning, request, notes)
    for feature in preparation.features if preparation.missing == "drop" else ():
        known = known & ~np.isnan(values(meaning, table.find(feature.name), feature.kind))
    if not len(rows := np.flatnonzero(known)):
        return None
    if options.weights is not None:
        outcomes = {**outcomes, "weights": _weights(meaning, options.weights, rows)}
    data = Cutter(task, request, meaning, {}, outcomes, rows[:0]).typed(
        preparation, rows, notes, "new"
    )
    notes += meaning.notes
    return data.respelled(model)


def features_of_all(task: "type[Rows]", request: Request, notes: list[str]) -> features.Features:
    meaning, rows = request.meaning, np.arange(len(request.meaning.table))
    kinds = screening.kinds(meaning, _columns(task, request)[0], rows, request.categorical)
    kinds = screening.useful(meaning, kinds, rows, request.options, notes)
    return features.Features.fit(meaning, kinds, rows, request)


def _columns(task: "type[Rows]", request: Request) -> tuple[list[str], list[str]]:
    """The candidates for features, and the columns that have another part to play."""
    options, table = request.options, request.meaning.table
    named = [request.roles.get(role.name) for role in task.roles if role.holds == "COL"]
    named += [options.weights, options.split, options.group, *options.text]
    reserved = list(dict.fromkeys(table.find(str(name)) for name in named if name is not None))
    chosen = [table.find(name) for name in options.features]
    if leaks := [name for name in chosen if name in reserved]:
        raise InputError(f"The column {leaks[0]!r} cannot be a feature too. Change --features.")
    out = {*reserved, *map(table.find, options.drop)}
    if own_roles(request.source, request.reading):  # outcomes are no features, whatever the task
        out |= {name for name in request.roles.values() if isinstance(name, str)}
    usual = table.columns if request.uses_columns else ()
    return [name for name in dict.fromkeys(chosen) or usual if name not in out], reserved


def _answers(
    prepared: features.Features, meaning: Meaning, train: Ints, test: Ints, model: Predictor
) -> list[Predictions]:
    """A row for each row that was read, and what it was used for."""
    rows = np.arange(len(meaning.table))
    used = np.full(len(rows), "unused")
    used[train], used[test] = "train", "test"
    X = replace(prepared, missing="impute").matrix(meaning, rows, [])
    outputs = prepared.outputs(model, X, meaning)
    with suppress(InputError):
        outputs |= model.chances(X)
    return [Predictions(outputs | {"split": used})]


def _split(request: Request, meaning: Meaning, rows: Ints, given: int) -> holdout.Holdout:
    if len(rows) < 2:
        raise InputError(f"There is too little to learn from: {counted(len(rows), 'usable row')}.")
    found = holdout.held_out(request, meaning, rows, given)
    if np.count_nonzero(~found.held) < 2:
        raise InputError("Fewer than two rows are left to fit. Hold out less, as with --holdout 0.")
    return found


def _weights(meaning: Meaning, column: str, rows: Ints) -> Floats:
    name = meaning.table.find(column)
    weights = meaning.numbers(name)
    if not (sound := weights[rows] >= 0).all():
        place = meaning.table.place(int(rows[sound.argmin()]), name)
        raise InputError(f"{place}: a weight must be a number of at least 0.")
    return weights
