"""Finds the column whose equal values mark rows of one unit, such as the visits of a patient."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from mlreg.arrays import Floats, Ints
from mlreg.tasks.dependence.inspection import Inspection
from mlreg.tasks.screening import ID_NAME

_PERSON = re.compile(
    r"(?i)(id|u?subj|(patient|subject|participant|person|individual|respondent|customer|client"
    r"|user|member|student|employee)([ _.-]?(id|no|nr|num|number|code|key|name))?"
    r"|(pt|pat|u?subj|cust)[ _.-]?id)"
)
_ID = re.compile(r"(?i:.*[ _.-](id|uuid)|id[ _.-].*|uu?id)|.*[a-z]I[dD]")
_CATEGORY = re.compile(r"(?i).*(type|category|class|status|country|state|region)[ _.-]?id")
_CLOCK = re.compile(r"\d+:\d\d.*")

_MANY, _FEW_PERSONS = 20, 6  # values
_SEARCHED = 50  # columns at each end of a wide table, besides those with the name of an id
_BY_CHANCE = 10  # times that chance would have broken a pattern which the rows keep


class Unit(NamedTuple):
    column: str
    identifier: bool  # False for a measurement of the unit, which can stay a feature


def candidates(seen: Inspection, names: Sequence[str]) -> Iterator[Unit]:
    """The best first: by their names, and then by their values. Of equals, the coarsest."""
    persons, ids = named_like_ids(names)
    for named in persons, ids:
        counts = {name: _named_units(seen, name, named is persons) for name in named}
        yield from (
            Unit(name, True) for name in sorted(named, key=counts.__getitem__) if counts[name]
        )
    others = [name for name in _ends(names) if name not in (*persons, *ids)]
    witnesses = [name for name in _ends([*seen.table.columns]) if not names_rows(seen, name)]
    found = [unit for name in others if (unit := _shown_by_values(seen, name, witnesses))]
    yield from sorted(found, key=lambda u: (not u.identifier, _count(seen.usable(u.column))))


def named_like_ids(names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The columns that are called patient, id or the like, and those with other names of ids."""
    persons = [name for name in names if _PERSON.fullmatch(name)]
    others = (name for name in names if name not in persons and not _CATEGORY.fullmatch(name))
    return persons, [*filter(_ID.fullmatch, others)]


def names_a_person(name: str) -> bool:
    """Whether equal values in two files mean one unit. A bare id may only count each file's rows."""
    return name.casefold() != "id" and _PERSON.fullmatch(name) is not None


def names_rows(seen: Inspection, name: str) -> bool:
    """Whether it only tells rows apart, so that a copy of a row may well have a new value there."""
    if seen.kind(name) == "category":
        return _count(seen.values(name)[seen.shuffled]) == len(seen.shuffled)
    return bool(ID_NAME.fullmatch(name)) or _counts_each_file(seen, name)


def groups(keys: Floats) -> Ints:
    """A number for each row, equal where the keys are. A row without a key stands alone."""
    missing = np.isnan(keys)
    low, high = np.fmin.reduce(keys), np.fmax.reduce(keys)
    if high - low < 4 * len(keys) and _whole(keys):  # no sort is needed
        codes = np.where(missing, 0, keys - low).astype(np.int64)
    else:
        codes = np.unique(keys, return_inverse=True)[1]
    codes[missing] = codes.max() + 1 + np.arange(np.count_nonzero(missing))
    return codes


def _named_units(seen: Inspection, name: str, person: bool) -> int:
    """How many values the column has, or 0 if they mark no units."""
    keys = seen.usable(name)
    if (keys[1:] > keys[:-1]).all() or seen.kind(name) == "date":
        return 0
    if not names_a_person(name) and _counts_each_file(seen, name):
        return 0
    words = seen.table.column(name).words
    coded = all(any(map(str.isdigit, word)) for word in words[:_MANY])  # unlike "new", "loyal"
    count = _count(keys)
    enough = count >= (_FEW_PERSONS if person and coded else _MANY)
    return count if enough and count < np.count_nonzero(~np.isnan(keys)) else 0


def _counts_each_file(seen: Inspection, name: str) -> bool:
    files = np.split(seen.values(name), sorted(seen.table.origins)[1:])
    return all((np.diff(each[:n]) == 1).all() for n in (3, None) for each in files)


def _shown_by_values(seen: Inspection, name: str, witnesses: Sequence[str]) -> Unit | None:
    """Text with many repeated values, or numbers within which another column stays constant."""
    text, many = seen.kind(name) == "category", max(_MANY, len(seen.rows) / 20)
    words = seen.table.column(name).words[:_MANY]
    if seen.kind(name) == "date" or any(w.count(" ") > 3 or _CLOCK.fullmatch(w) for w in words):
        return None
    if text and not words:  # numbers that the source declares to be categories
        return None
    sampled = seen.values(name)[seen.shuffled]
    repeats, distinct = np.count_nonzero(~np.isnan(sampled)), _count(sampled)
    if distinct < _MANY or repeats - distinct < _BY_CHANCE:
        return None
    if not text and distinct <= max(_MANY, len(sampled) / 20):
        return None
    pairs = _Pairs(seen, name, witnesses)
    if text:
        count, keys = _count(seen.usable(name)), seen.usable(name)
        common = np.count_nonzero(~np.isnan(keys)) - count >= len(keys) / 20
        alike = pairs.constant() if count > len(keys) / 2 else not pairs.whole_rows()
        found = (count > many and common and alike) or pairs.has_occasions()
        return Unit(name, True) if found else None
    if not (constant := pairs.constant()):
        return None
    if not many < (count := _count(keys := seen.usable(name))) < 0.75 * len(keys):
        return None
    occasions = pairs.has_occasions()
    if not (occasions or any(map(pairs.erratic, constant))):
        return None
    dense = _whole(keys) and np.fmax.reduce(keys) - np.fmin.reduce(keys) < 2 * count
    in_runs = np.count_nonzero(keys[1:] != keys[:-1]) < 1.1 * count
    return Unit(name, bool(dense and (occasions or in_runs)))


class _Pairs:
    """Sampled rows that share a key, two by two, and how often the other columns agree in them."""

    def __init__(self, seen: Inspection, name: str, others: Sequence[str]) -> None:
        self.seen, self.others = seen, [n for n in others if n != name]
        rows = seen.shuffled[:5000] if len(seen.rows) <= 50_000 else seen.shuffled
        self.rows = rows[np.argsort(seen.values(name)[rows])]
        steps = np.diff(seen.values(name)[self.rows])
        self.within, self.between = (
            np.flatnonzero(each)[:2000] for each in (steps == 0, steps > 0)
        )
        agreeing = np.array([self._agree(n, self.within) for n in self.others], bool)
        agreeing = agreeing.reshape(len(self.others), len(self.within))
        self.duplicates = agreeing.all(axis=0)  # which say nothing of units
        self.agreeing = dict(zip(self.others, agreeing[:, ~self.duplicates], strict=True))

    def _agree(self, name: str, places: Ints) -> Floats:
        one, other = (self.seen.values(name)[self.rows[places + step]] for step in (0, 1))
        return np.asarray((one == other) | (np.isnan(one) & np.isnan(other)))

    def _by_chance(self, name: str) -> float:
        """The share of pairs of any two rows in which the column agrees."""
        some = self.seen.values(name)[self.seen.shuffled[:2000]]
        counts = np.unique(some, return_counts=True)[1]
        return float(counts @ (counts - 1)) / max(len(some) * (len(some) - 1), 1)

    def whole_rows(self) -> bool:
        """Whether the key repeats only where the whole row does."""
        return bool(self.others and self.duplicates.all())

    def constant(self) -> list[str]:
        """The columns that stay the same within a key, as a patient's sex does."""
        return [
            name
            for name, agree in self.agreeing.items()
            if agree.all() and len(agree) * (1 - self._by_chance(name)) > 2 * _BY_CHANCE
        ]

    def has_occasions(self) -> bool:
        """Whether a column of few values never repeats within a key, as a visit's number does."""
        return any(
            not agree.any() and len(agree) * self._by_chance(name) > _BY_CHANCE
            for name, agree in self.agreeing.items()
        )

    def erratic(self, name: str) -> bool:
        """Whether it jumps up and down from key to key, unlike a band or a formula of the key."""
        column = self.seen.values(name)
        steps = column[self.rows[self.between + 1]] - column[self.rows[self.between]]
        signs = np.sign(steps[np.abs(steps) > 0])
        turns = np.count_nonzero(signs[1:] != signs[:-1])
        return bool(turns > max(4, len(steps) * (1 - self._by_chance(name)) / 3))


def _ends(names: Sequence[str]) -> list[str]:
    return [*dict.fromkeys([*islice(names, _SEARCHED), *names[-_SEARCHED:]])]


def _count(keys: Floats) -> int:
    """Of the distinct values that are not missing."""
    ordered = np.sort(keys)
    return int(np.count_nonzero(ordered[1:] > ordered[:-1]) + (~np.isnan(ordered[:1])).sum())


def _whole(keys: Floats) -> bool:
    return not (keys > np.floor(keys)).any()
