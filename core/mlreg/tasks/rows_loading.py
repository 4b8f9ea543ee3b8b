"""From a table to training and held-out rows, prepared as the training rows alone suggest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from mlreg.arrays import (
    Array,
    Floats,
    Ints,
    read_only,
)
from mlreg.errors import InputError, counted, listed
from mlreg.model import Predictor
from mlreg.request import Request
from mlreg.tables import libsvm
from mlreg.tables.meaning import Meaning
from mlreg.tables.sources import own_roles
from mlreg.tables.table import Table
from mlreg.task import Counts, Predictions, Split
from mlreg.tasks import features, holdout, incomplete, leaks, screening
from mlreg.tasks.cuts import Cutter
from mlreg.tasks.dependence.finding import Dependence
from mlreg.tasks.dependence.inspection import Inspection
from mlreg.tasks.feature import values

if TYPE_CHECKING:
    from mlreg.tasks.rows import Rows


def load(task: "type[Rows]", request: Request) -> Split:
    options = request.options
    names, reserved = _columns(task, request)
    meaning, apart = _with_test_rows(request, reserved)
    notes, given = list(meaning.table.notes), len(request.meaning.table)
    outcomes, known = task.outcomes(meaning, request, notes)
    scope = [] if known.all() else ["It covers rows like those whose outcome was recorded."]
    rows = _weighty(request, meaning, np.flatnonzero(known), notes)
    if len(rows) < 2:
        raise InputError(f"There is too little to learn from: {counted(len(rows), 'usable row')}.")

    chosen = holdout.chosen(request, meaning, rows, given)
    dependence = Dependence.of(
        request,
        meaning,
        rows,
        names,
        _role_columns(task, request),
        partial(task.responses, outcomes),
        censored=task.censored,
        held_out=rows[chosen.held] if chosen else None,
        unlabelled=np.flatnonzero(~known),
    )
    notes = [*dependence.notes(options), *notes]
    names = [name for name in names if name not in dependence.identifiers]
    train, test, how = _split(request, dependence, rows, chosen, notes)
    blank = np.flatnonzero(~known[:given] & task.uses_unlabelled)
    spare = holdout.clear_of(options, dependence, meaning, blank, test)
    seen_as = Inspection(meaning, rows).values
    if len(spare) and len(test) and names and not options.independent:
        spare = holdout.unlike(np.column_stack([*map(seen_as, names)]), spare, train, test)
    if unused := np.count_nonzero(~known) - len(spare):
        why = ", to keep the held-out part unseen" if task.uses_unlabelled else ""
        notes.append(f"Left out {counted(int(unused), 'row')} with no outcome{why}.")
    kinds = screening.kinds(meaning, names, np.r_[train, spare], request.categorical)
    aside = holdout.set_aside(request, dependence, train)
    if holdout.thins(request, dependence):
        before, train = len(train), holdout.thinned(options, dependence, train, aside)
        notes.append(
            f"A bound on training rows needs independent ones, so it counts one row of each "
            f"group. That left out {counted(before - len(train), 'row')}."
        )

    def deciding() -> Ints:
        return np.concatenate([aside if request.aside else train, spare])

    kinds = screening.useful(meaning, kinds, deciding(), options, notes, task.needs_columns)
    given_away = _role_columns(task, request, leaks.OUTCOME_ROLES)
    told = {name: seen_as(name) for name in given_away}
    kinds = leaks.without(meaning, kinds, told, deciding(), options, notes)
    if meaning.table.block is not None:
        notes.append("The columns are sparse, so they are not scaled.")
    apart.find_all([*kinds])
    classes = task.outcome_classes(outcomes)
    if classes is not None and request.test is not None:
        _require_known_labels(classes[train], classes[test], apart.origin)
    gaps = incomplete.Gaps.of(request, meaning, kinds, np.r_[train, spare], test, classes)
    unfitted, resampled = gaps.dropped if gaps.estimates == "complete" else None, train
    notes += gaps.notes
    if gaps.dropped is not None:
        train, spare, aside = (each[~gaps.dropped[each]] for each in (train, spare, aside))
        test = test[~gaps.dropped[test]]
        kinds = screening.useful(meaning, kinds, deciding(), options, notes, task.needs_columns)
    resampled = train if unfitted is None or request.aside else resampled
    if options.weights is not None:
        outcomes = {
            **outcomes,
            "weights": _weights(meaning, options.weights, np.r_[resampled, test]),
        }
    seen = np.r_[train, spare]
    prepared = features.Features.fit(meaning, kinds, deciding(), request)
    learned = () if request.aside else prepared.learned(meaning, train, len(names))
    prepared = prepared.reaching(meaning, train) if request.aside else prepared
    prepared = replace(prepared, period=dependence.period, unit=dependence.column)
    prepared = task.preparation(prepared, request)

    cutter = Cutter(task, request, meaning, kinds, outcomes, spare, dependence, unfitted)
    fitted = cutter.training(prepared, train, spare, notes)
    fitted = fitted.changed(imputed=gaps.estimates == "none")
    if request.aside:
        fitted = fitted.changed(aside=read_only(np.isin(train, aside)))
        notes.append(
            f"Set {len(aside):,} training rows aside. They alone decided the preparation, and "
            f"bounds on training rows count the other {len(train) - len(aside):,}."
        )
    scored = cutter.typed(prepared, test, notes, "held-out") if len(test) else None
    notes += [*meaning.notes, *fitted.cautions(scored)]
    total = len(meaning.table)
    counts = Counts(
        rows=total,
        train=len(seen),
        test=len(test),
        dropped=total - len(seen) - len(test),
        fitted=_fitted(total, len(train), len(spare), len(test), how),
        found=dependence.line(options),
        notes=tuple(sorted(dict.fromkeys(notes), key=dependence.line(options).__eq__)),
    )
    sampling = holdout.sampling(request, dependence, train, test)
    complete = ["It covers complete rows only."]
    sampling = replace(
        sampling,
        assumes=(*sampling.assumes, *scope, *(complete if options.missing == "drop" else ())),
        scope=(*scope, *(complete if gaps.dropped is not None else ())),
        learned=learned,
    )
    answers = partial(_answers, prepared, meaning, seen, test)
    sample, fresh = cutter.sample(fitted, resampled, prepared), partial(cutter.fresh, prepared)
    return Split(fitted, counts, scored, prepared, sampling, answers, sample, fresh)


def _with_test_rows(request: Request, reserved: list[str]) -> tuple[Meaning, Table]:
    """The table with any rows of --test below it, and the table that holds the held-out rows."""
    meaning = request.meaning
    if request.test is None:
        return meaning, meaning.table
    sparse = meaning.table.block is not None
    apart = replace(request, sparse=sparse).read(request.test, meaning.has_decimal_commas)
    libsvm.check_base(meaning.table.indices, apart)
    names = [*meaning.table.columns]
    padded = apart.padded([name for name in names if name not in reserved])  # they may go unused
    return request.meaning_of(Table.joined([meaning.table, padded], names)), apart


def _require_known_labels(train: Array, test: Array, origin: str) -> None:
    if len(test) and not np.isin(test, train).any():
        own, known = (listed(map(repr, np.unique(each).tolist())) for each in (test, train))
        raise InputError(
            f"No label of {origin} is in the training rows. It has {own}, and they have {known}. "
            "Spell them alike."
        )


def _weighty(request: Request, meaning: Meaning, rows: Ints, notes: list[str]) -> Ints:
    """Without the rows of weight 0, so that they decide nothing."""
    if request.options.weights is None:
        return rows
    kept: Ints = rows[meaning.numbers(meaning.table.find(request.options.weights))[rows] != 0]
    if len(rows) and not len(kept):
        raise InputError("Weights must be at least 0, and not all 0.")
    if len(kept) < len(rows):
        notes.append(f"Left out {counted(len(rows) - len(kept), 'row')} of weight 0.")
    return kept


def _fitted(total: int, labelled: int, unlabelled: int, held: int, how: str) -> str:
    seen = labelled + unlabelled
    share = f", {labelled:,} of them labelled" if unlabelled else ""
    if held:
        return f"{seen:,} of {total:,} rows{share}; {held:,} {how}"
    return f"all {seen:,}{' usable' if seen < total else ''} rows{share}"


def continued(
    task: "type[Rows]",
    request: Request,
    preparation: features.Features,
    model: Any,
    notes: list[str],
) -> "Rows | None":
    meaning, outcomes, rows = _usable(task, request, preparation, notes)
    if not len(rows):
        return None
    if (column := request.options.weights) is not None:
        outcomes = {**outcomes, "weights": _weights(meaning, column, rows)}
    cutter = Cutter(task, request, meaning, {}, outcomes, rows[:0])
    data = cutter.typed(preparation, rows, notes, "new")
    notes += meaning.notes
    return data.respelled(model)


def dependence_of(
    task: "type[Rows]", request: Request, preparation: features.Features
) -> tuple[Dependence, Ints]:
    """For a later piece of a stream, or its held-out rows; and the rows that `continued` gives."""
    meaning, outcomes, rows = _usable(task, request, preparation, [])
    if not len(rows):
        return Dependence(), rows
    names = meaning.table.find_all([feature.name for feature in preparation.features])
    roles, responses = _role_columns(task, request), partial(task.responses, outcomes)
    found = Dependence.of(request, meaning, rows, names, roles, responses, censored=task.censored)
    return found, rows


def _usable(
    task: "type[Rows]", request: Request, preparation: features.Features, notes: list[str]
) -> tuple[Meaning, Mapping[str, Any], Ints]:
    table = request.meaning.table
    meaning = preparation.meaning_of(table, preparation.reading(request.reading))
    notes += table.notes
    outcomes, known = task.outcomes(meaning, request, notes)
    for feature in (
        preparation.features if preparation.missing == "drop" or request.complete else ()
    ):
        known = known & ~np.isnan(values(meaning, table.find(feature.name), feature.kind))
    if (column := request.options.weights) is not None:
        known = known & (meaning.numbers(table.find(column)) != 0)
    return meaning, outcomes, np.flatnonzero(known)


def features_of_all(task: "type[Rows]", request: Request, notes: list[str]) -> features.Features:
    meaning, rows = request.meaning, np.arange(len(request.meaning.table))
    kinds = screening.kinds(meaning, _columns(task, request)[0], rows, request.categorical)
    kinds = screening.useful(meaning, kinds, rows, request.options, notes)
    return features.Features.fit(meaning, kinds, rows, request)


def _role_columns(task: "type[Rows]", request: Request, only: Sequence[str] = ()) -> list[str]:
    roles = [role.name for role in task.roles if role.holds == "COL"]
    named = (request.roles.get(role) for role in roles if role in (only or roles))
    return [request.meaning.table.find(str(name)) for name in named if name is not None]


def _columns(task: "type[Rows]", request: Request) -> tuple[list[str], list[str]]:
    """The candidates for features, and the columns that have another part to play."""
    options, table = request.options, request.meaning.table
    named = [*_role_columns(task, request), options.weights, options.split, options.group]
    named += options.text
    reserved = list(dict.fromkeys(table.find(str(name)) for name in named if name is not None))
    chosen = [table.find(name) for name in options.features]
    if taken := [name for name in chosen if name in reserved]:
        raise InputError(f"The column {taken[0]!r} cannot be a feature too. Change --features.")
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


def _split(
    request: Request,
    dependence: Dependence,
    rows: Ints,
    chosen: holdout.Holdout | None,
    notes: list[str],
) -> tuple[Ints, Ints, str]:
    """The training rows, the held-out ones, and how those were chosen."""
    if chosen is None:
        rows = dependence.in_order(rows)
        notes += holdout.overlap(dependence, rows)
    held, how = chosen or holdout.drawn(request, dependence, rows)
    train, test = dependence.in_order(rows[~held]), rows[held]
    if len(train) < 2:
        raise InputError("Fewer than two rows are left to fit. Hold out less, as with --holdout 0.")
    if chosen and 0 < len(unseen := holdout.unseen(dependence, train, test)) < len(test):
        notes.append(holdout.not_scored(len(test) - len(unseen)))
        test = unseen
    return train, dependence.distinct(test), how


def _weights(meaning: Meaning, column: str, rows: Ints) -> Floats:
    name = meaning.table.find(column)
    weights = meaning.numbers(name)
    if not (sound := weights[rows] >= 0).all():
        place = meaning.table.place(int(rows[sound.argmin()]), name)
        raise InputError(f"{place}: a weight must be a number of at least 0.")
    return weights
