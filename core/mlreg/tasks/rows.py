"""The base of all tasks whose data is independent rows of features."""

import copy
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from mlreg.arrays import (
    Array,
    Bools,
    Floats,
    Ints,
    finite,
    is_sparse,
    matrix,
    one_per_row,
    read_only,
)
from mlreg.errors import InputError, counted, listed
from mlreg.model import Columns, Predictor
from mlreg.request import Request
from mlreg.tables import libsvm
from mlreg.tables.meaning import Meaning
from mlreg.tables.sources import own_roles
from mlreg.tables.table import Table
from mlreg.task import Counts, Predictions, Split, Task
from mlreg.tasks import features, holdout, screening, twins
from mlreg.tasks.cuts import Cutter
from mlreg.tasks.feature import values

T = TypeVar("T")
Outcomes = tuple[Mapping[str, Any], Bools]
"""The constructor's arguments beside X, each array for every row; and whether a row has them."""


class Rows(Task):
    """Checked once, and neither copied nor changed. A subclass adds what is known of each row."""

    # What `take` selects from.
    per_row: ClassVar[tuple[str, ...]] = ("X", "weights", "row_numbers", "aside")
    uses_unlabelled: ClassVar[bool] = False  # whether rows with no outcome go to `with_unlabelled`
    needs_columns: ClassVar[bool] = True  # False where the outcomes alone are worth fitting

    def __init__(
        self, X: ArrayLike, *, weights: ArrayLike | None = None, columns: Columns | None = None
    ) -> None:
        self.X: Floats = matrix(X)  # sparse only for a learner that says `takes_sparse`
        if not (len(self.X) and (self.width or not self.needs_columns)):
            raise InputError(f"X is empty: it has the shape {self.X.shape}.")
        self.columns = columns or Columns.of(X, self.width)
        self.row_numbers: Ints | None = None  # as the source counts them, if there was one
        self.aside: Bools | None = None  # the rows that decided the preparation, if not all did
        self._memo: dict[str, Any] | None = None
        self.weights: Floats | None = None
        if weights is not None:
            self.weights = one_per_row(finite(weights, "weights", 1), len(self), "weights")
            if self.weights.min() < 0 or not self.weights.any():
                raise InputError("Weights must be at least 0, and not all 0.")

    def __len__(self) -> int:
        return len(self.X)

    @property
    def width(self) -> int:
        return int(self.X.shape[1])

    @property
    def strata(self) -> Ints | None:
        """Kinds of row that every fold should have its share of."""
        return None

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).update({"_memo": None} if "X" in changes else {}, **changes)
        return changed

    def weighing(self, weights: Floats | None) -> Self:
        """The same rows, with these weights in place of any others."""
        return self._with(weights=None if weights is None else read_only(weights))

    def remembering(self) -> Self:
        """For many fits to one X: this copy and those that are made of it share `remembered`."""
        return self._with(_memo={})

    def remembered(self, name: str, work: Callable[[], T]) -> T:
        """Work that depends on X alone, such as sorting it."""
        memo = {} if self._memo is None else self._memo
        if name not in memo:
            memo[name] = work()
        return cast(T, memo[name])

    def take(self, rows: Ints) -> Self:
        arrays = {name: getattr(self, name) for name in self.per_row}
        rows = np.arange(len(self))[rows]  # `take` is quicker than indexing, but misreads a mask
        taken = {
            name: a[rows] if is_sparse(a) else read_only(a.take(rows, axis=0))
            for name, a in arrays.items()
            if a is not None
        }
        return self._with(**taken)

    @property
    def apart(self) -> Self | None:
        """The rows that were set aside. A model may learn from them, but no bound counts them."""
        return None if self.aside is None else self._part(self.aside)

    @property
    def counted(self) -> Self:
        return self if self.aside is None else self._part(~self.aside)

    def _part(self, which: Bools) -> Self:
        return self._with(aside=None).take(np.flatnonzero(which))

    def matching(self, model: Any) -> Self:
        """More rows for a predictor, with its columns."""
        if self.width != len(model.columns):
            raise InputError(f"X has {self.width} columns; the model takes {len(model.columns)}.")
        if self.columns.named and model.columns.named and self.columns.names != model.columns.names:
            raise InputError(f"X must have the model's columns: {listed(model.columns.names)}.")
        return self._with(columns=model.columns)

    def thinned(self, most: int = 2000) -> Self:
        """At most so many rows, always the same ones and in their order."""
        if len(self) <= most:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), most, replace=False)))

    def mean(self, name: str, values: Array) -> dict[str, float]:
        """A metric. It counts rows equally, as a bound does; weights give a second figure."""
        means = {name: float(values.mean())}
        if self.weights is not None:
            means[f"weighted_{name}"] = float(np.average(values, weights=self.weights))
        return means

    @classmethod
    def outcomes(cls, meaning: Meaning, request: Request, notes: list[str]) -> Outcomes:
        """Read the columns that the roles name."""
        return {}, np.ones(len(meaning.table), bool)

    @classmethod
    def guesses(cls, request: Request) -> list[dict[str, str]]:
        """If one column is still to be named: each that could be it, from the last."""
        match [role for role in cls.roles if role.required and role.name not in request.roles]:
            case []:
                tries: list[dict[str, str]] = [{}]
            case [role] if role.holds == "COL":
                tries = [{role.name: name} for name in reversed([*request.meaning.table.columns])]
            case _:
                return []
        meaning, found = request.meaning, []
        for roles in tries:
            with suppress(InputError):
                if cls.suits(tried := request.changed(roles={**request.roles, **roles})):
                    cls.outcomes(meaning, tried, [])
                    found.append(roles)
        return found

    def as_asked(self, request: Request) -> Self:
        """The training data, after any role that is not a column has had its say."""
        return self

    def with_unlabelled(self, X: Floats, lines: Ints) -> Self:
        """The training data, with rows that have no outcome and their numbers in the source."""
        return self

    @classmethod
    def preparation(cls, prepared: features.Features, request: Request) -> features.Features:
        """What is saved beside the model, for a task whose predictions need more than X."""
        return prepared

    def cautions(self, test: Self | None) -> list[str]:
        """Notes on what looks like a slip in these training rows, or in the held-out ones."""
        return []

    @classmethod
    def load(cls, request: Request) -> Split:
        options, meaning = request.options, request.meaning
        names, reserved = cls._columns(request)
        given, apart = len(meaning.table), meaning.table
        if request.test is not None:
            apart = replace(request, sparse=apart.block is not None).read(
                request.test, meaning.has_decimal_commas
            )
            libsvm.check_base(meaning.table.indices, apart)
            tables = [meaning.table, apart.padded(names)]  # it may lack columns that go unused
            meaning = request.meaning_of(Table.joined(tables, [*names, *reserved]))
        notes = list(meaning.table.notes)
        outcomes, known = cls.outcomes(meaning, request, notes)
        assumes = []
        if not known.all():
            assumes.append("It covers rows like those whose outcome was recorded.")
        rows = np.flatnonzero(known)
        held, how = _split(request, meaning, rows, given)
        train, test = rows[~held], rows[held]
        blank = np.flatnonzero(~known[:given] & cls.uses_unlabelled)
        spare = holdout.clear_of(options, meaning, blank, test)
        if unused := np.count_nonzero(~known) - len(spare):
            why = ", to keep the held-out part unseen" * cls.uses_unlabelled
            notes.append(f"Left out {counted(int(unused), 'row')} with no outcome{why}.")
        kinds = screening.kinds(meaning, names, np.r_[train, spare], request.categorical)
        aside = holdout.set_aside(request, meaning, train)

        def deciding() -> Ints:
            return np.concatenate([aside if request.aside else train, spare])

        kinds = screening.useful(meaning, kinds, deciding(), options, notes, cls.needs_columns)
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
            kinds = screening.useful(meaning, kinds, deciding(), options, notes, cls.needs_columns)
        seen = np.r_[train, spare]
        prepared = features.Features.fit(meaning, kinds, deciding(), request)
        learned = () if request.aside else prepared.learned(meaning, train, len(names))
        prepared = prepared.reaching(meaning, train) if request.aside else prepared
        prepared = cls.preparation(prepared, request)
        if options.weights is not None:
            outcomes = {
                **outcomes,
                "weights": _weights(meaning, options.weights, np.r_[train, test]),
            }

        cutter = Cutter(cls, request, meaning, kinds, outcomes, spare)
        fitted = cutter.training(prepared, train, spare, notes)
        if request.aside:
            fitted = fitted._with(aside=read_only(np.isin(train, aside)))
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

    @classmethod
    def continued(
        cls, request: Request, preparation: features.Features, model: Any, notes: list[str]
    ) -> Self | None:
        table, options = request.meaning.table, request.options
        meaning = preparation.meaning_of(table, preparation.reading(request.reading))
        notes += table.notes
        outcomes, known = cls.outcomes(meaning, request, notes)
        for feature in preparation.features if preparation.missing == "drop" else ():
            known = known & ~np.isnan(values(meaning, table.find(feature.name), feature.kind))
        if not len(rows := np.flatnonzero(known)):
            return None
        if options.weights is not None:
            outcomes = {**outcomes, "weights": _weights(meaning, options.weights, rows)}
        data = Cutter(cls, request, meaning, {}, outcomes, rows[:0]).typed(
            preparation, rows, notes, "new"
        )
        notes += meaning.notes
        return cast(Self, data.respelled(model))

    def respelled(self, model: Any) -> Self:
        """With its outcomes named as the model names them."""
        return self

    @classmethod
    def _columns(cls, request: Request) -> tuple[list[str], list[str]]:
        """The candidates for features, and the columns that have another part to play."""
        options, table = request.options, request.meaning.table
        named = [request.roles.get(role.name) for role in cls.roles if role.holds == "COL"]
        named += [options.weights, options.split, options.group, *options.text]
        reserved = list(dict.fromkeys(table.find(str(name)) for name in named if name is not None))
        chosen = [table.find(name) for name in options.features]
        if leaks := [name for name in chosen if name in reserved]:
            raise InputError(f"The column {leaks[0]!r} cannot be a feature too. Change --features.")
        out = {*reserved, *map(table.find, options.drop)}
        if own_roles(
            request.source, request.reading
        ):  # outcomes are no features, whatever the task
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
