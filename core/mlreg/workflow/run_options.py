"""The keyword arguments of `run` and `compare`, for editors and type checkers."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypedDict

Names: TypeAlias = str | Sequence[str]


class RunOptions(TypedDict, total=False):
    """The built-in tasks' roles, the options of a run, and those for reading a file.

    A plugin's task may have more roles, which `run` takes too.
    """

    target: Any
    positive: Any
    loss_range: float | None
    time: str | None
    event: str | None
    event_value: Any
    censored: Any
    lower: str | None
    upper: str | None
    entry: str | None
    strata: str | None
    horizon: float | None
    ahead: int | None
    column: Names | None
    by: str | None
    between: Names | None
    sequence: str | None
    item: str | None
    basket: str | None
    node: str | None
    edges: Any
    losses: Any
    reference: Any
    start: Any
    slip: float | None
    gym: Any
    log_density: Any

    task: str | None
    formula: str | None
    features: Names
    drop: Names
    categorical: Names
    text: Names
    match_case: bool
    weights: str | None
    holdout: float | None
    split: str | None
    ordered: bool
    group: str | None
    independent: bool
    scale: Literal["auto", "standard", "none"]
    missing: Literal["auto", "impute", "drop", "error"]
    prepare: Names
    metric: str | None
    seed: int
    delta: float
    jobs: int | None
    scheduler: str | None
    max_seconds: float | None

    format: str | None
    sheet: str | int | None
    na: Names
    not_na: Names
    numeric: Names
    decimal: Literal["point", "comma"] | None
    dates: Literal["day-first", "month-first"] | None
    skip_rows: Sequence[int]
    keep_totals: bool
    header: int | None
    separator: str | None
    encoding: str | None
