"""What a task is given to load itself from."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from mlreg.io.file import File
from mlreg.io.meaning import Meaning
from mlreg.io.reading import Expected, Reading
from mlreg.io.sources import Source, read_table
from mlreg.io.table import Table
from mlreg.tasks.formula import Formula
from mlreg.tasks.options import Options


@dataclass(frozen=True)
class Request:
    """From `holdout` on, its fields are settled by the options or the learner."""

    source: Source
    roles: Mapping[str, Any] = field(default_factory=dict)
    test: Source | None = None
    options: Options = field(default_factory=Options)
    reading: Reading = field(default_factory=Reading)
    holdout: float = 0.25
    standardise: bool = False
    flags: bool = False  # whether a column with gaps gets another that marks them
    aside: float = 0.0  # the share of the training rows that alone may decide the preparation
    uses_columns: bool = True  # False if no learner looks at features, so that none need be read
    sparse: bool | None = False  # whether X is to be sparse; None leaves it to the file
    numeric: frozenset[str] = frozenset()  # the roles that hold quantities, whichever the task is
    complete: bool = False  # whether only complete rows are fitted, for the sake of standard errors
    coded_levels: int | None = None  # with so many, a category is one column of codes
    estimates: bool = (
        False  # whether the learner reports standard errors, and so each level's effect
    )
    formula: Formula | None = None  # with the table's own names, once the columns are known
    log_link: bool = (
        False  # whether an offset multiplies the learner's prediction by its exponential
    )

    def changed(self, **changes: Any) -> Self:
        """Another request for the same source, which is not read again."""
        other = replace(self, **changes)
        vars(other).update({name: vars(self)[name] for name in vars(self).keys() & {"meaning"}})
        return other

    def read(self, source: Source, commas: bool = False) -> Table:
        return read_table(source, self.reading, self.expected(commas))

    def spelled(self, names: Sequence[str], leading: int = 0) -> Table:
        """The source, with these columns and the first few as written: 007 does not become 7."""
        return read_table(self.source, self.reading, Expected(names, leading=leading))

    def expected(self, commas: bool = False) -> Expected:
        """The columns that hold names keep their spelling."""
        named = [column for role, column in self.roles.items() if role not in self.numeric]
        named += [self.options.group, *self.options.categorical, *self.options.text]
        verbatim = [name for name in named if isinstance(name, str)]
        return Expected(verbatim, commas, sparse=self.sparse)

    def beside(self, role: str) -> "Request":
        """For the small table that a role names. Options on the main file's layout do not apply to it."""
        usual = {name: getattr(self.reading, name) for name in ("decimal", "encoding", "not_na")}
        options = Options(match_case=self.options.match_case)
        return Request(self.roles[role], options=options, reading=Reading(**usual), holdout=0)

    def text(self, *suffixes: str) -> str | None:
        """The source's text, if it is a file whose name ends so. For data that is no table."""
        named = isinstance(self.source, str | os.PathLike)
        if not (named and os.fspath(self.source).lower().removesuffix(".gz").endswith(suffixes)):
            return None
        return File(self.source, self.reading, Expected()).text()

    @cached_property
    def categorical(self) -> set[str]:
        """The columns of the main table that the user declared so."""
        return set(map(self.meaning.table.find, self.options.categorical))

    def meaning_of(self, table: Table) -> Meaning:
        return Meaning(table, self.reading, self.options.match_case)

    @cached_property
    def meaning(self) -> Meaning:
        """The main source as a table. A task whose data is no table never asks for it."""
        return self.meaning_of(self.read(self.source))
