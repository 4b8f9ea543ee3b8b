"""Fit a classical model to your data and learn what can be proved about it."""

from mlreg import views
from mlreg.base.arrays import Array, Bools, Floats, Ints, is_sparse, read_only
from mlreg.base.errors import InputError, NotApplicable, counted, listed, unknown
from mlreg.base.record import Record, Shape
from mlreg.base.settings import Setting
from mlreg.hookspecs import hookimpl
from mlreg.io.meaning import Meaning
from mlreg.io.reading import Reading
from mlreg.io.sources import Dataset
from mlreg.io.table import Table
from mlreg.protocols.bound import Bound, Plan, Tally
from mlreg.protocols.capabilities import (
    Adapting,
    Attributing,
    Bayesian,
    Contributions,
    DensityModel,
    Dual,
    Hat,
    Likelihood,
    Objectives,
    Offer,
    Offering,
    Online,
    Parametric,
    Paths,
    Probabilistic,
    Problem,
    Smoother,
    Stepwise,
)
from mlreg.protocols.certificate import Certificate, Status, at_least, at_most, confidence
from mlreg.protocols.component import Component
from mlreg.protocols.data import Counted, Failures, Losses, Sampling
from mlreg.protocols.inputs import finite, one_per_row
from mlreg.protocols.kernel import Kernel
from mlreg.protocols.learner import Learner
from mlreg.protocols.loss import Loss
from mlreg.protocols.metric import Metric, Scored
from mlreg.protocols.model import Classifier, Columns, Model, Origin, Predictor
from mlreg.protocols.run import Run
from mlreg.registry import components, get
from mlreg.runtime.jit import Out, inner, jit
from mlreg.runtime.jobs import spread
from mlreg.runtime.llvm import llvm
from mlreg.runtime.memo import unchanging
from mlreg.runtime.progress import doing, expect, forewarn, part, proceed, seconds_left, watched
from mlreg.runtime.threads import allowed_threads, blocks, parallel, threads
from mlreg.selection.criterion import Criterion, Ranking
from mlreg.selection.search import Search
from mlreg.selection.shortlist import shortlist
from mlreg.tasks.classification import Classification, is_plain_classification
from mlreg.tasks.decision_rules import Declining, Thresholded
from mlreg.tasks.dependence.finding import Dependence
from mlreg.tasks.holdout import Holdout
from mlreg.tasks.options import Extras
from mlreg.tasks.plane import Plane
from mlreg.tasks.points import Points
from mlreg.tasks.preparation.features import Features
from mlreg.tasks.preparation.step import Encoding, Step, Variable
from mlreg.tasks.recoding import Recoding
from mlreg.tasks.regression import Regression
from mlreg.tasks.request import Request
from mlreg.tasks.rows import Rows
from mlreg.tasks.sample import Cut, Fold, Sample
from mlreg.tasks.shapley import contributions
from mlreg.tasks.survival.models import CumulativeHazards, ProportionalHazards, SurvivalModel
from mlreg.tasks.survival.risk_sets import RiskSets
from mlreg.tasks.survival.task import CompetingRisks, Survival
from mlreg.tasks.task import Counts, Predictions, Preparation, Role, Split, Task
from mlreg.workflow.compare import compare
from mlreg.workflow.comparison import Comparison
from mlreg.workflow.evaluate import evaluate
from mlreg.workflow.evaluation import Evaluation
from mlreg.workflow.experiments import Experiment, Study
from mlreg.workflow.given_predictions import certify_predictions
from mlreg.workflow.importance import Explanation
from mlreg.workflow.requirements import Unmet
from mlreg.workflow.result import Result, load
from mlreg.workflow.run import certify, run

__all__ = [
    "Adapting",
    "Array",
    "Attributing",
    "Bayesian",
    "Bools",
    "Bound",
    "Certificate",
    "Classification",
    "Classifier",
    "Columns",
    "Comparison",
    "CompetingRisks",
    "Component",
    "Contributions",
    "Counted",
    "Counts",
    "Criterion",
    "CumulativeHazards",
    "Cut",
    "Dataset",
    "Declining",
    "DensityModel",
    "Dependence",
    "Dual",
    "Encoding",
    "Evaluation",
    "Experiment",
    "Explanation",
    "Extras",
    "Failures",
    "Features",
    "Floats",
    "Fold",
    "Hat",
    "Holdout",
    "InputError",
    "Ints",
    "Kernel",
    "Learner",
    "Likelihood",
    "Loss",
    "Losses",
    "Meaning",
    "Metric",
    "Model",
    "NotApplicable",
    "Objectives",
    "Offer",
    "Offering",
    "Online",
    "Origin",
    "Out",
    "Parametric",
    "Paths",
    "Plan",
    "Plane",
    "Points",
    "Predictions",
    "Predictor",
    "Preparation",
    "Probabilistic",
    "Problem",
    "ProportionalHazards",
    "Ranking",
    "Reading",
    "Recoding",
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
    "Scored",
    "Search",
    "Setting",
    "Shape",
    "Smoother",
    "Split",
    "Status",
    "Step",
    "Stepwise",
    "Study",
    "Survival",
    "SurvivalModel",
    "Table",
    "Tally",
    "Task",
    "Thresholded",
    "Unmet",
    "Variable",
    "allowed_threads",
    "at_least",
    "at_most",
    "blocks",
    "certify",
    "certify_predictions",
    "compare",
    "components",
    "confidence",
    "contributions",
    "counted",
    "doing",
    "evaluate",
    "expect",
    "finite",
    "forewarn",
    "get",
    "hookimpl",
    "inner",
    "is_plain_classification",
    "is_sparse",
    "jit",
    "listed",
    "llvm",
    "load",
    "one_per_row",
    "parallel",
    "part",
    "proceed",
    "read_only",
    "run",
    "seconds_left",
    "shortlist",
    "spread",
    "threads",
    "unchanging",
    "unknown",
    "views",
    "watched",
]
