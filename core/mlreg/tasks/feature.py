"""One column of a table as a feature: what its training values were like, and how it is encoded."""

from collections.abc import Iterator

import numpy as np

from mlreg.arrays import Array, Bools, Floats, Ints
from mlreg.errors import InputError, counted
from mlreg.model import Origin
from mlreg.record import Record
from mlreg.tables import cells, codes, limits
from mlreg.tables.meaning import Kind, Meaning, Way
from mlreg.tables.table import Table

_FAR = 10  # times the range of the training values


class Feature(Record):
    """One column of the table. `fill` is its mean, or the position of its commonest level.

    The rest says what its training values were like, to read new ones by.
    """

    name: str
    kind: Kind
    fill: float
    levels: tuple[str, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    way: Way | None = None
    unit: str = ""
    separator: str = ""
    flagged: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        sound = self.fill in range(len(self.levels)) if self.levels else np.isfinite(self.fill)
        self.require(sound and bool(self.levels) == (self.kind == "category"), "bad fill or levels")

    @property
    def origin(self) -> Origin:
        dated = self.kind == "date"
        return Origin(name=self.name, levels=self.levels, flagged=self.flagged, dated=dated)


def values(meaning: Meaning, name: str, kind: Kind) -> Floats:
    """Numbers, days or the codes of categories. NaN is missing."""
    if kind == "category":
        found = meaning.answers(name).codes
        return np.where(found < 0, np.nan, found)
    return meaning.numbers(name) if kind == "number" else meaning.dates(name)


def described(
    meaning: Meaning, name: str, kind: Kind, rows: Ints, flags: bool, weights: Floats | None
) -> Feature:
    column = values(meaning, name, kind)[rows]
    present = column[~np.isnan(column)]
    weights = None if weights is None else weights[~np.isnan(column)]
    flagged = flags and len(present) < len(column)
    if kind != "category":
        fill = float(np.average(present, weights=weights))
        low, high = float(present.min()), float(present.max())
        habit = meaning.habit(name, kind)._asdict()
        del habit["span"]  # of all rows, where a feature may know the training rows only
        del habit["levels"]
        return Feature(
            name=name, kind=kind, fill=fill, low=low, high=high, flagged=flagged, **habit
        )
    totals = np.bincount(present.astype(np.int64), weights)
    counts = totals[used := np.flatnonzero(totals)]
    if len(used) > limits.MOST_LEVELS:
        raise InputError(
            f"The column {name!r} has {len(used):,} categories, and the limit is "
            f"{limits.MOST_LEVELS:,}. Leave it out with --drop, or merge its rare ones."
        )
    levels = tuple(meaning.answers(name).levels[code] for code in used)
    return Feature(
        name=name, kind=kind, fill=float(counts.argmax()), levels=levels, flagged=flagged
    )


def filled(
    feature: Feature, meaning: Meaning, name: str, rows: Ints
) -> tuple[Floats, Bools, list[str]]:
    """The feature's values with gaps filled, where they were missing, and any new categories."""
    column = values(meaning, name, feature.kind)[rows]
    missing = np.isnan(column)
    unseen: list[str] = []
    if feature.levels:
        found = meaning.answers(name)
        column = _positions(feature, meaning, name)[rows]
        new = np.unique(found.codes[rows][np.isnan(column) & ~missing])
        unseen = [found.levels[code] for code in new]
    column[np.isnan(column)] = feature.fill
    return column, missing, unseen


def _positions(feature: Feature, meaning: Meaning, name: str) -> Floats:
    """Each row's place among the feature's levels. True, yes and 1 stand in for each other."""
    found = meaning.answers(name)
    own = {cells.level_key(level, meaning.match_case): k for k, level in enumerate(feature.levels)}
    truths = {codes.truth(key): k for key, k in own.items()}
    truths = truths if len(own) == 2 and truths.keys() == {False, True} else {}
    meant = (None if key.casefold() in codes.CROSSES else codes.truth(key) for key in found.keys)
    places = [own.get(key, truths.get(m, np.nan)) for key, m in zip(found.keys, meant, strict=True)]
    positions: Floats = np.array([*places, np.nan])[found.codes]
    if len(own) < len(feature.levels):  # a saved model may hold both Ａ and A
        column = meaning.table.column(name)
        spelled = {level.casefold(): k for k, level in enumerate(feature.levels)}
        exact = np.array([*(spelled.get(w.casefold(), np.nan) for w in column.words), np.nan])
        return np.where(np.isnan(exact[column.codes]), positions, exact[column.codes])
    return positions


def far_off(feature: Feature, known: Floats, table: Table, name: str, rows: Ints) -> list[str]:
    reach = _FAR * (feature.high - feature.low)
    if not (far := (known < feature.low - reach) | (known > feature.high + reach)).any():
        return []
    row = int(rows[far.argmax()])
    return [
        f"{table.place(row, name)}: {table.column(name).text(row)} is far outside the training "
        f"values ({counted(int(far.sum()), 'such cell')}). Is it in other units, or a code for --na?"
    ]


def encoded(feature: Feature, known: Floats, missing: Bools) -> Iterator[Array]:
    yield from (known == k for k in range(1, len(feature.levels))) if feature.levels else [known]
    if feature.flagged:
        yield missing
