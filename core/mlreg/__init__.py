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
from mlreg.arrays import Array, Bools, Floats, Ints, is_sparse
from mlreg.certificates import Certificate, Counted, Run, Status, at_most, confidence
from mlreg.comparison import Comparison, compare
from mlreg.component import Component
from mlreg.criterion import Criterion, Ranking
from mlreg.errors import InputError, NotApplicable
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
from mlreg.tasks.graph import Graph
from mlreg.tasks.nodes import NodeLabels
from mlreg.tasks.partly_labelled import PartlyLabelled
from mlreg.tasks.points import Points
from mlreg.tasks.regression import Regression
from mlreg.tasks.rows import Rows
from mlreg.tasks.sequences import Sequences, Tagger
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
    "Dual",
    "Experiment",
    "Extras",
    "Failures",
    "Floats",
    "Fold",
    "Graph",
    "Hat",
    "Hazards",
    "InputError",
    "Ints",
    "Kernel",
    "Learner",
    "Likelihood",
    "Loss",
    "Losses",
    "Model",
    "NodeLabels",
    "NotApplicable",
    "Objectives",
    "OneVsOne",
    "Online",
    "Origin",
    "Out",
    "Parametric",
    "PartlyLabelled",
    "Paths",
    "Plan",
    "Points",
    "Predictions",
    "Predictor",
    "Preparation",
    "Prognosis",
    "Proportional",
    "Ranking",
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
    "Sequences",
    "Setting",
    "Shape",
    "Smoother",
    "Split",
    "Status",
    "Stepwise",
    "Study",
    "Survival",
    "Table",
    "Tagger",
    "Task",
    "at_most",
    "blocks",
    "certify",
    "compare",
    "confidence",
    "get",
    "hookimpl",
    "inner",
    "is_sparse",
    "jit",
    "load",
    "parallel",
    "part",
    "proceed",
    "run",
    "spread",
    "staircase",
    "threads",
    "views",
    "watched",
]
