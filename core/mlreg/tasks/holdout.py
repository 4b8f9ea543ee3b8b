"""Which rows are held out, and what they can then prove.

The choice never looks at a target: stratifying would fix the class counts, and the number of errors
would no longer be binomial.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mlreg.arrays import Bools, Ints
from mlreg.errors import InputError, counted
from mlreg.options import Options
from mlreg.request import Request
from mlreg.tables.meaning import Meaning
from mlreg.task import Sampling

_TRAINING = {"1": True, "true": True, "yes": True, "train": True, "t": True}
_TRAINING |= {"0": False, "false": False, "no": False, "test": False, "f": False}


class Holdout(NamedTuple):
    held: Bools
    how: str  # "held out at random"

    @staticmethod
    def of(request: Request, rows: Ints) -> "Holdout":
        """For these rows of the main table, by --holdout, --split, --group and --ordered."""
        return held_out(request, request.meaning, rows, len(request.meaning.table))

    @staticmethod
    def units(request: Request, rows: Ints) -> Ints:
        """Each row's independent unit: its group, or itself."""
        return units(request.options, request.meaning, rows)


def held_out(request: Request, meaning: Meaning, rows: Ints, given: int) -> Holdout:
    """For `rows` of the table, of which those from `given` on came from a separate test file."""
    options, n = request.options, len(rows)
    if request.test is not None:
        return Holdout(rows >= given, "given apart")
    if options.split is not None:
        name = meaning.table.find(options.split)
        return Holdout(~_flags(meaning, name, rows), f"held out by {name!r}")
    if not request.holdout:
        return Holdout(np.zeros(n, bool), "")
    own = units(options, meaning, rows)
    count = int(own.max()) + 1
    size = max(1, round(request.holdout * count))
    if options.ordered:
        where = "at the end" if options.group is None else f"in the last {counted(size, 'group')}"
        return Holdout(own >= count - size, f"held out {where}")
    chosen = np.random.default_rng(options.seed).permutation(count) < size
    how = "held out at random" if options.group is None else f"held out in {counted(size, 'group')}"
    return Holdout(chosen[own], how)


def set_aside(request: Request, meaning: Meaning, train: Ints) -> Ints:
    """The training rows that alone decide the preparation: whole groups, and in time the first."""
    options = request.options
    own = units(options, meaning, train)
    count = int(own.max()) + 1
    order = np.random.default_rng([options.seed, 4]).permutation(count)
    size = min(max(2, round(request.aside * count)), count - 1) if request.aside else 0
    return train[(own if options.ordered else order[own]) < size]


def clear_of(options: Options, meaning: Meaning, rows: Ints, test: Ints) -> Ints:
    """Those of `rows` that say nothing of the held-out ones: not marked as held out too, not of
    their groups, and in time order not after them.
    """
    if len(rows) and options.split is not None:
        rows = rows[_flags(meaning, meaning.table.find(options.split), rows)]
    if len(rows) and options.group is not None:
        groups = _groups(meaning, options.group, np.r_[rows, test])
        rows = rows[~np.isin(groups[: len(rows)], groups[len(rows) :])]
    return rows[rows < test.min()] if options.ordered and len(test) else rows


def sampling(request: Request, meaning: Meaning, train: Ints, test: Ints) -> Sampling:
    options, plain = request.options, Sampling()
    if options.ordered:
        return Sampling(fault="the rows are in time order, so they are not independent")
    if options.group is None:
        # A data set may point out its sequences even to a task that takes them for plain rows.
        fault = "the rows form sequences, so they are not independent; name them with --group"
        return Sampling(fault=fault) if "sequence" in request.roles else plain
    if not len(test):
        return replace(plain, unit="groups")
    groups = _groups(meaning, options.group, np.concatenate([train, test]))
    own = groups[len(train) :]
    if np.isin(own, groups[: len(train)]).any():
        return Sampling(fault="some groups have rows on both sides of the split")
    order = np.random.default_rng([options.seed, 1]).permutation(len(test))
    one_each = order[np.unique(own[order], return_index=True)[1]]
    assumes = (
        "The held-out groups and the new groups are independent draws from one source.",
        "Groups count equally: the bound counts one row, drawn at random, from each.",
    )
    return replace(plain, unit="groups", independent=one_each, assumes=assumes + plain.assumes[1:])


def overlap(options: Options, meaning: Meaning, rows: Ints) -> list[str]:
    """Groups that overlap in time cannot be both kept whole and split into past and future."""
    if not options.ordered or (np.diff(units(options, meaning, rows)) >= 0).all():
        return []
    return [
        "The groups overlap in time, so a split or fold that keeps them whole fits rows that are "
        "later than some it scores. To score later rows only, give --ordered without --group."
    ]


def units(options: Options, meaning: Meaning, rows: Ints) -> Ints:
    return np.arange(len(rows)) if options.group is None else _groups(meaning, options.group, rows)


def _groups(meaning: Meaning, group: str, rows: Ints) -> Ints:
    """Each row's group, numbered in order of first appearance."""
    name = meaning.table.find(group)
    codes = meaning.categories(name).codes[rows]
    if (codes < 0).any():
        place = meaning.table.place(int(rows[codes.argmin()]), name)
        raise InputError(f"{place} has no value, and --group needs one in every row.")
    _, first, groups = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first))[groups]


def _flags(meaning: Meaning, name: str, rows: Ints) -> Bools:
    found = meaning.categories(name)
    flags = np.array([*(_TRAINING.get(key.casefold(), -1) for key in found.keys), -1])
    flags = flags[found.codes[rows]]
    if (flags < 0).any():
        row = int(rows[flags.argmin()])
        raise InputError(
            f"{meaning.table.place(row, name)}: --split needs 1 for a training row and 0 for a "
            f"held-out one; got {meaning.table.columns[name].text(row)!r}."
        )
    return flags.astype(bool)
