"""Delimited text. Libraries decode it, find its separator and split it; `layout` finds the data."""

import csv
import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice

import numpy as np

from mlreg.errors import InputError, counted
from mlreg.tables import bulk, cells, layout, limits, scan
from mlreg.tables.column import Column
from mlreg.tables.file import File, lines
from mlreg.tables.reading import Reading
from mlreg.tables.scan import Body, Plan, Scanned
from mlreg.tables.table import Table

_SAMPLE = 2**14  # characters that show the separator
_DECIMAL_COMMA = re.compile(r"\d,\d+\D*$")


def read(file: File) -> Iterator[Table]:
    # DuckDB passes over empty lines, which would shift the row numbers in messages.
    texts, found = map(partial(re.compile(r"\n(?=\n)").sub, "\n "), file.texts()), False
    reader = _Reader(file, held := [next(texts)])
    while held:
        if len(table := reader.table(held)):
            found = True
            yield table
        held += (" " * text.startswith("\n") + text for text in islice(texts, 1))
    if not found:
        raise layout.only_a_header(file.origin)


class _Reader:
    """What the first piece of a text settles. A piece is handed over in a list, to be let go early."""

    def __init__(self, file: File, held: list[str]) -> None:
        self.file, self.separator = file, _separator(held[0], file.reading)
        head, ends = _head(held[0], self.separator, file)
        self.names, self.above, self.notes = layout.header(head, file.origin, file.reading)
        self.start, head = ends[self.above], head[self.above :]
        self.width = max(len(self.names), *map(len, head), 0)
        samples = [[row[k] for row in head if k < len(row)] for k in range(len(self.names))]
        self.plans = partial(_plans, file, self.names, samples)
        self.comma_country = self.separator == ";" or file.expected.commas
        decimal = file.reading.decimal
        self.doubt = decimal == "comma" or (self.comma_country and not decimal)

    def table(self, held: list[str]) -> Table:
        origin, reading, height = (
            self.file.origin,
            self.file.reading,
            held[0].count("\n", self.start),
        )
        limits.check_shape(height, self.width, origin)
        body = Body(origin, self.start, self.above, self.separator, self.width + 1)
        with (bulk if _is_long(height, self.width) else scan).scanner(held.pop(), body) as scanned:
            found = scanned(first := self.plans(self.doubt))
            self.doubt |= not reading.decimal and any(map(_has_decimal_commas, found.columns))
            if (second := self.plans(self.doubt)) != first:
                found = scanned(second)
        columns = dict(zip(self.names, found.columns, strict=True))
        numbered = np.arange(len(found.short)) + self.above + 1
        table = Table(
            columns, numbered, {0: origin}, self.notes, self.separator, self.comma_country
        )
        self.start, self.above, self.notes = 0, self.above + len(numbered), ()
        _check_lengths(table, found, reading, self.separator)
        return layout.kept_rows(table, reading, self.file.expected.levels)


def _is_long(height: int, width: int) -> bool:
    return height > 2000 + 20 * width


def _separator(text: str, reading: Reading) -> str:
    if reading.separator is not None:
        separator = "\t" if reading.separator in ("tab", "\\t") else reading.separator
        if len(separator) != 1 or separator in '"\r\n' or not separator.isascii():
            raise InputError(f"separator must be one character, or tab; got {separator!r}.")
        return separator
    from clevercsv import Sniffer

    sample = text[: min(text.find("\n", _SAMPLE) + 1 or len(text), 16 * _SAMPLE)]
    dialect = Sniffer().sniff(sample, delimiters=[",", ";", "\t", "|"]) if sample.strip() else None
    return str((dialect and dialect.delimiter) or ",")


def _head(text: str, separator: str, file: File) -> tuple[list[list[str]], list[int]]:
    """The first rows, and where in the text each number of them ends."""
    line_ends = [0]

    def taken(line: re.Match[str]) -> str:
        line_ends.append(line.end())
        return line[0]

    rows = csv.reader(map(taken, lines(text)), delimiter=separator, skipinitialspace=True)
    head, ends = [], [0]
    try:
        for row in islice(rows, layout.HEAD + (file.reading.header or 0)):
            limits.check_shape(1, len(row), file.origin)
            head.append(row)
            ends.append(line_ends[-1])
            if line_ends[-1] > 64 * _SAMPLE and len(head) > 20 + (file.reading.header or 0):
                break  # a few rows of a very wide table show enough
    except csv.Error as error:
        raise InputError(f"{file.origin} is not a table: {error}. Is a quote left open?") from None
    return head, ends


def _plans(
    file: File, names: Sequence[str], samples: Sequence[Sequence[str]], doubt: bool
) -> list[Plan]:
    """How to scan each column, by its first cells. With `doubt`, 1.234 may be over a thousand."""
    plans = []
    for k, (name, sample) in enumerate(zip(names, samples, strict=True)):
        plan = Plan(None if file.verbatim(name, k) else _mark(sample, file.reading, doubt))
        plans.append(Plan(plan.mark, any(cell and plan.number(cell) is None for cell in sample)))
    return plans


def _mark(sample: Sequence[str], reading: Reading, doubt: bool) -> str:
    """The decimal mark if these cells are numbers that show it; else the point, unless in doubt."""
    if not doubt and not any("," in cell for cell in sample):
        return "."
    filled = {cell.strip().casefold() for cell in sample} - cells.MISSING_NUMBER
    read = [number for cell in filled if (number := cells.number(cell))]
    point = reading.decimal == "point" or any(number.comma is None for number in read)
    comma = reading.decimal == "comma" or any(number.point is None for number in read)
    if point != comma and len(read) == len(filled) > 0:
        return "," if comma else "."
    return "" if doubt else "."


def _has_decimal_commas(column: Column) -> bool:
    words = (word for word in column.words if _DECIMAL_COMMA.search(word))
    return column.mark == "," or any(map(cells.number, words))


def _check_lengths(table: Table, found: Scanned, reading: Reading, separator: str) -> None:
    """A cell too many or too few shifts the rest of its row into the wrong columns."""
    if not (found.short.any() or found.long.any()):
        return
    filled = ~np.logical_and.reduce([column.blank for column in table.columns.values()])
    wrong = (found.long | (found.short & filled)) & ~np.isin(table.lines, reading.skip_rows)
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(
            f"{table.place(row)} has {'more' if found.long[row] else 'fewer'} cells than the "
            f"header's {len(table.columns)}, split at {separator!r} "
            f"({counted(int(wrong.sum()), 'row')} in all). Mend it, leave it out with --skip-rows "
            f"{table.lines[row]}, or give the right --separator or --header. A quote that is left "
            "open has this effect too."
        )
