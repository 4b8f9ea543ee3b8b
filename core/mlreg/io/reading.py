"""The options for reading a file. These declarations also make the command line's options."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal, NamedTuple

from mlreg.base.settings import Setting, validate
from mlreg.registry import ids_of


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Settles what a file leaves open. A message names the option whenever one is needed."""

    format: Annotated[
        str | None,
        Setting(
            "The file's format, where its name does not show it; csv has any separator",
            among=partial(ids_of, "format"),
        ),
    ] = None
    sheet: Annotated[str | None, Setting("The sheet of a workbook, by name or position")] = None
    na: Annotated[tuple[str, ...], Setting("More words or numbers that mean a missing value")] = ()
    not_na: Annotated[
        tuple[str, ...], Setting("Words or numbers that only look missing, such as NA or -999")
    ] = ()
    numeric: Annotated[
        tuple[str, ...], Setting("Columns in which 007 is a number, not a code")
    ] = ()
    decimal: Annotated[Literal["point", "comma"] | None, Setting("The decimal mark")] = None
    dates: Annotated[
        Literal["day-first", "month-first"] | None, Setting("The order in dates like 01/02/2024")
    ] = None
    skip_rows: Annotated[
        tuple[int, ...], Setting("Rows that are not data, numbered as in a spreadsheet", least=1)
    ] = ()
    keep_totals: Annotated[bool, Setting("Take rows that look like totals for data")] = False
    header: Annotated[
        int | None, Setting("The row with the column names, or 0 if there is none", least=0)
    ] = None
    separator: Annotated[str | None, Setting("The character between cells, 'tab' or 'space'")] = (
        None
    )
    encoding: Annotated[
        str | None, Setting("The text encoding, if not UTF-8, UTF-16 or Windows-1252")
    ] = None

    def __post_init__(self) -> None:
        validate(self, "")


class AsStored(Reading):
    """For a model that was fitted to a duration's ticks, or to dates whose format was not heeded."""


class Expected(NamedTuple):
    """What is known of a file before it is read."""

    verbatim: Collection[str] = ()  # columns whose cells keep their spelling, even as numbers
    commas: bool = False  # it goes with a file that has decimal commas
    levels: Collection[str] = ()  # words that are data, in lower case
    leading: int = 0  # how many columns from the left keep their spelling, whatever their names
    pieces: bool = False  # whether a long file may come a piece at a time
    sparse: bool | None = False  # whether a LIBSVM file stays sparse; None: if it is wide and thin
