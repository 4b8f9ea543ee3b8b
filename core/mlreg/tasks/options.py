"""The options of a run. These declarations also make the command line's options and their help."""

from dataclasses import dataclass
from typing import Annotated, Literal

from mlreg.base.errors import InputError
from mlreg.base.settings import Setting, validate
from mlreg.tasks.formula import formula

Names = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Options:
    task: Annotated[str | None, Setting("The task, where the learner has several")] = None
    formula: Annotated[
        str | None, Setting('The target and the terms, as in "y ~ log(a) * b + c"', shareable=True)
    ] = None
    features: Annotated[Names, Setting("Use only these columns")] = ()
    drop: Annotated[Names, Setting("Leave out these columns")] = ()
    categorical: Annotated[Names, Setting("Columns whose numbers are names of categories")] = ()
    text: Annotated[Names, Setting("Columns of free text, whose words become sparse features")] = ()
    match_case: Annotated[bool, Setting("Keep A and a, or 1.1 and 1.10, apart as categories")] = (
        False
    )
    weights: Annotated[str | None, Setting("The column of row weights")] = None
    holdout: Annotated[
        float | None,
        Setting("The share of rows held out; a quarter for predictive learners", least=0, below=1),
    ] = None
    split: Annotated[str | None, Setting("A column that is 1 for training rows, else 0")] = None
    ordered: Annotated[bool, Setting("Rows are in time order: hold out the end")] = False
    group: Annotated[str | None, Setting("A column whose equal values mark dependent rows")] = None
    independent: Annotated[
        bool, Setting("The rows are independent draws: look for no units, copies or drift")
    ] = False
    scale: Annotated[
        Literal["auto", "standard", "none"], Setting("auto standardises where units matter")
    ] = "auto"
    missing: Annotated[
        Literal["auto", "impute", "drop", "error"],
        Setting("What to do with missing values; auto imputes, but not for standard errors"),
    ] = "auto"
    prepare: Annotated[
        Names, Setting("More steps to prepare columns by: see mlreg list --kind step")
    ] = ()
    metric: Annotated[
        str | None, Setting("What tuning and comparing optimise: see mlreg list --kind metric")
    ] = None
    seed: Annotated[int, Setting("Seeds the split, and whatever else is random", least=0)] = 0
    delta: Annotated[float, Setting("The chance that a guarantee fails", above=0, below=1)] = 0.05
    jobs: Annotated[int | None, Setting("Threads to use; all cores if not given", least=1)] = None
    scheduler: Annotated[
        str | None, Setting("A Dask scheduler's address, to fit folds and members there")
    ] = None
    max_seconds: Annotated[
        float | None, Setting("Stop tuning and fitting after this long", above=0)
    ] = None

    def __post_init__(self) -> None:
        validate(self, "")
        if self.holdout is not None and self.split is not None:
            raise InputError("--holdout and --split both choose the held-out rows. Give one.")
        if self.independent and (self.ordered or self.group is not None):
            raise InputError("--ordered and --group contradict --independent. Leave one out.")
        if self.formula is not None and self.features:
            raise InputError("--formula and --features both choose the columns. Give one.")

    @property
    def chosen(self) -> Names:
        """The columns that the user has named as features, so that no guess leaves them out."""
        return self.features if self.formula is None else (*formula(self.formula).columns,)


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What to put beside the predictions."""

    keep: Annotated[Names, Setting("Columns of the data to carry through")] = ()
    probabilities: Annotated[
        bool, Setting("Add a column for each class, or a regression's interval")
    ] = False
    scores: Annotated[bool, Setting("Add a classifier's scores, by which it ranks the rows")] = (
        False
    )
    explain: Annotated[bool, Setting("Add the three columns that move each row's score most")] = (
        False
    )
    at: Annotated[tuple[float, ...], Setting("Add the chance to survive these times", least=0)] = ()
    ahead: Annotated[
        int, Setting("Forecast a series this far past its end", least=0, most=10**6)
    ] = 0

    def __post_init__(self) -> None:
        validate(self, "")
