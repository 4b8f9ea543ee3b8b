"""Fit a classical model to your data and learn what can be proved about it."""

from mlreg import views
from mlreg.abilities import (
    Bayesian,
    Dual,
    Hat,
    Likelihood,
    Objectives,
    Online,
    Parametric,
    Paths,
    Smoother,
    Stepwise,
)
from mlreg.arranging import Certify
from mlreg.arrays import Array, Bools, Floats, Ints, finite, is_sparse, one_per_row, read_only
from mlreg.certificates import Certificate, Status, at_most, confidence
from mlreg.comparison import Comparison, compare
from mlreg.component import Component
from mlreg.criterion import Criterion, Ranking
from mlreg.errors import InputError, NotApplicable, counted, listed
from mlreg.evidence import Counted, Run
from mlreg.experiments import Experiment, Study
from mlreg.model import Classifier, Columns, Model, Origin, Predictor
from mlreg.multiclass import OneVsOne, Separator
from mlreg.options import Extras
from mlreg.pipeline import certify, run
from mlreg.protocols import Bound, Kernel, Learner, Loss, Plan
from mlreg.record import Record, Shape
from mlreg.registry import get, hookimpl
from mlreg.request import Request
from mlreg.result import Result, load
from mlreg.runtime.jit import Out, inner, jit
from mlreg.runtime.jobs import spread
from mlreg.runtime.progress import part, proceed, watched
from mlreg.runtime.threads import blocks, parallel, threads
from mlreg.sample import Cut, Fold, Sample
from mlreg.search import Search
from mlreg.settings import Setting
from mlreg.tables.meaning import Meaning
from mlreg.tables.reading import Reading
from mlreg.tables.sources import Dataset
from mlreg.tables.table import Table
from mlreg.task import (
    Counts,
    Failures,
    Losses,
    Predictions,
    Preparation,
    Role,
    Sampling,
    Split,
    Task,
)
from mlreg.tasks.classification import Classification
from mlreg.tasks.dependence.finding import Dependence
from mlreg.tasks.features import Features
from mlreg.tasks.holdout import Holdout
from mlreg.tasks.points import Points
from mlreg.tasks.regression import Regression
from mlreg.tasks.rows import Rows
from mlreg.tasks.survival.models import Hazards, Prognosis, Proportional
from mlreg.tasks.survival.pictures import staircase
from mlreg.tasks.survival.risk_sets import RiskSets
from mlreg.tasks.survival.task import Survival

__all__ = [
    "Array",
    "Bayesian",
    "Bools",
    "Bound",
    "Certificate",
    "Certify",
    "Classification",
    "Classifier",
    "Columns",
    "Comparison",
    "Component",
    "Counted",
    "Counts",
    "Criterion",
    "Cut",
    "Dataset",
    "Dependence",
    "Dual",
    "Experiment",
    "Extras",
    "Failures",
    "Features",
    "Floats",
    "Fold",
    "Hat",
    "Hazards",
    "Holdout",
    "InputError",
    "Ints",
    "Kernel",
    "Learner",
    "Likelihood",
    "Loss",
    "Losses",
    "Meaning",
    "Model",
    "NotApplicable",
    "Objectives",
    "OneVsOne",
    "Online",
    "Origin",
    "Out",
    "Parametric",
    "Paths",
    "Plan",
    "Points",
    "Predictions",
    "Predictor",
    "Preparation",
    "Prognosis",
    "Proportional",
    "Ranking",
    "Reading",
    "Record",
    "Regression",
    "Request",
    "Result",
    "RiskSets",
    "Role",
    "Rows",
    "Run",
    "Sample",
    "Sampling",
    "Search",
    "Separator",
    "Setting",
    "Shape",
    "Smoother",
    "Split",
    "Status",
    "Stepwise",
    "Study",
    "Survival",
    "Table",
    "Task",
    "at_most",
    "blocks",
    "certify",
    "compare",
    "confidence",
    "counted",
    "finite",
    "get",
    "hookimpl",
    "inner",
    "is_sparse",
    "jit",
    "listed",
    "load",
    "one_per_row",
    "parallel",
    "part",
    "proceed",
    "read_only",
    "run",
    "spread",
    "staircase",
    "threads",
    "views",
    "watched",
]
