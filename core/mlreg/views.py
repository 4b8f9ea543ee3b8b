"""Views: the closed set of plain data that front ends draw. They draw nothing else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, get_args

import numpy as np

from mlreg.base.arrays import Floats, Ints

__all__ = [
    "Cell",
    "Figures",
    "Graph",
    "HeatMap",
    "Intervals",
    "Lines",
    "Points",
    "Series",
    "Sound",
    "Table",
    "View",
    "spans_decades",
    "staircase",
]

Cell: TypeAlias = str | float | int | bool | None
Series: TypeAlias = Mapping[str, tuple[Floats, Floats]]
"""For each name in the legend, its x and y values."""


@dataclass(frozen=True)
class Figures:
    title: str
    values: Mapping[str, Cell]

    def to_frame(self) -> Any:
        return Table(self.title, ["", "value"], [*self.values.items()]).to_frame()


@dataclass(frozen=True)
class Table:
    """The first column names the rows. `shaded` says that the rest are counts to compare by eye."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    shaded: bool = False

    def to_frame(self) -> Any:
        """A pandas frame, with the first column as its index."""
        import pandas

        index = pandas.Index([row[0] for row in self.rows], name=self.header[0] or None)
        return pandas.DataFrame([row[1:] for row in self.rows], index, [*self.header[1:]])


@dataclass(frozen=True)
class Lines:
    """Curves, over `points` and `bands`. A band is x, low and high; named as a curve, it is its."""

    title: str
    x: str
    y: str
    series: Series
    log_x: bool = False
    log_y: bool = False
    points: Series = field(default_factory=dict)
    bands: Mapping[str, tuple[Floats, Floats, Floats]] = field(default_factory=dict)


@dataclass(frozen=True)
class Points:
    title: str
    x: str
    y: str
    series: Series


@dataclass(frozen=True)
class Intervals:
    """A forest plot: for each name an estimate between its limits, against a line at `reference`."""

    title: str
    x: str
    names: Sequence[str]
    estimates: Floats
    lows: Floats
    highs: Floats
    reference: float = 0.0
    log_x: bool = False


@dataclass(frozen=True)
class HeatMap:
    """`values[i, j]` at (`xs[j]`, `ys[i]`), with contours at `levels` and `points` on top.

    With `names`, the values are positions in it, and the map shows regions. With `sides`, they are
    scores: below 0 for the first side and above for the second. `marked` places are ringed.
    """

    title: str
    x: str
    y: str
    xs: Floats
    ys: Floats
    values: Floats
    levels: Sequence[float] = ()
    names: Sequence[str] = ()
    points: Series = field(default_factory=dict)
    marked: Series = field(default_factory=dict)
    sides: Sequence[str] = ()


@dataclass(frozen=True)
class Graph:
    """`edges` holds pairs of positions in `nodes`; `marked` holds positions in `edges`.

    `ringed` holds positions in `nodes`. Without `places`, an x and a y for each, they are laid out.
    """

    title: str
    nodes: Sequence[str]
    groups: Sequence[str]
    edges: Ints
    marked: Sequence[int] = ()
    ringed: Sequence[int] = ()
    places: Floats | None = None


@dataclass(frozen=True)
class Sound:
    """Clips to compare by ear. Each has a column for each channel, and full scale is ±1."""

    title: str
    rate: int
    clips: Mapping[str, Floats]


View: TypeAlias = Figures | Table | Lines | Points | Intervals | HeatMap | Graph | Sound


def spans_decades(values: Floats | Sequence[float]) -> bool:
    """Whether an axis with these values is better drawn on a logarithmic scale."""
    return bool(0 < 20 * min(values) <= max(values))


def staircase(times: Floats, values: Floats, end: float) -> tuple[Floats, Floats]:
    """The corners of a curve that starts from 1 at time 0, and takes each value from its time."""
    return np.r_[0.0, times.repeat(2), end], np.r_[1.0, values].repeat(2)


class Undrawable(Table):
    """Stands in for what is no view."""


def drawable(view: object) -> View:
    """The view, or for anything else a note that names it and the cure."""
    if isinstance(view, View):
        return view
    kinds = ", ".join(kind.__name__ for kind in get_args(View))
    cure = f"`views` must return only these classes of mlreg.views: {kinds}."
    return Undrawable(
        f"{type(view).__module__}.{type(view).__name__} cannot be drawn", [""], [[cure]]
    )
