"""From delimited rows to columns. Only a cell that is plainly a number becomes one here.

Short tables are split by Python's csv module. Long ones go to `bulk`, which gives the same columns
and is quicker for each cell, but takes milliseconds to prepare for each column.
"""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import isfinite, nan
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mlreg.base.arrays import Bools, Floats
from mlreg.base.errors import InputError
from mlreg.io import cells
from mlreg.io.column import Column
from mlreg.io.file import lines

PADDED = r"\s*0[0-9]"


class Body(NamedTuple):
    """The part of a text that lies below its header."""

    origin: str
    start: int
    rows_above: int
    separator: str
    width: int  # of the longest row that is allowed for


class Plan(NamedTuple):
    """How to take one column's cells."""

    mark: str | None  # the decimal mark; "" takes whole numbers only, and None no numbers at all
    wordy: bool = True  # whether many words are to be expected, which only changes the speed
    padded: bool = False  # whether digits that start with 0 stay words

    def number(self, cell: str) -> float | None:
        if self.mark is None or (self.mark != "." and "." in cell):
            return None
        if self.padded and re.match(PADDED, cell):
            return None
        digits = cell.strip().replace(",", ".") if self.mark == "," else cell.strip()
        if (
            cells.PLAIN_NUMBER.fullmatch(digits)
            and digits.isascii()
            and isfinite(value := float(digits))
        ):
            return value
        return None

    def column(self, numbers: Floats, rows: Any, words: Sequence[str]) -> Column:
        return replace(Column.of_words(numbers, rows, words), mark=self.mark or "")


class Scanned(NamedTuple):
    columns: list[Column]
    short: Bools  # rows with too few cells
    long: Bools


Scanner: TypeAlias = Callable[[Sequence[Plan]], Scanned]


@contextmanager
def scanner(text: str, body: Body) -> Iterator[Scanner]:
    yield partial(_scan, text, body)


def _scan(text: str, body: Body, plans: Sequence[Plan]) -> Scanned:
    numbers, short, long = array("d"), [], []
    words: list[tuple[list[int], list[str]]] = [([], []) for _ in plans]
    for position, row in enumerate(_rows(text, body)):
        short.append(len(row) < len(plans))
        long.append(any(map(str.strip, row[len(plans) :])))
        row += [""] * (len(plans) - len(row))
        for plan, cell, (rows, texts) in zip(plans, row, words, strict=False):
            value = plan.number(cell)
            numbers.append(nan if value is None else value)
            if value is None and cell:
                rows.append(position)
                texts.append(cell)
    by_column = np.asarray(numbers).reshape(-1, len(plans)).T.copy()
    columns = [plan.column(by_column[k], *words[k]) for k, plan in enumerate(plans)]
    return Scanned(columns, np.array(short, bool), np.array(long, bool))


def _rows(text: str, body: Body) -> Iterator[list[str]]:
    padded = re.compile(rf'" +(?={re.escape(body.separator)}|$)')  # strict would refuse this
    each = (padded.sub('"', line[0]) for line in lines(text, body.start))
    number = body.rows_above
    try:
        for row in csv.reader(each, delimiter=body.separator, skipinitialspace=True, strict=True):
            number += 1
            yield row
    except csv.Error:
        raise InputError(f"{body.origin}, row {number + 1} has a stray quote. Mend it.") from None
