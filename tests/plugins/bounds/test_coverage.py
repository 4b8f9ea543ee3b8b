"""Whole runs, preparation and tuning included, on a source whose every risk is known."""

import numpy as np
import pytest
from scipy.stats import binom

import mlreg
from mlreg.workflow.certify_plan import risk_bounds
from mlreg_plugins import bounds

EASY = mlreg.get("twonorm", rows=4000, columns=2)
APART = mlreg.get("blobs", rows=4000, classes=2, noise=0.1)
FLAT = mlreg.get("svm", kernel="linear")
SMOOTH = mlreg.get("svm", C=0.002)
TUNED = {"tune": True, "runs": 8}

# Each bound is met by a run in which it says more than the baseline does.
CASES = {
    "clopper-pearson": {"learner": FLAT, "holdout": 0.25, "rows": 200, **TUNED},
    "hoeffding": {"holdout": 0.25},
    "kl-bound": {"holdout": 0.25},
    "bernstein": {"holdout": 0.25},
    "per-class": {"holdout": 0.25, "population": mlreg.get("blobs", rows=4000)},
    "finite-class": {"rows": 1500},
    "vc-realizable": {"population": APART},
    "vc-agnostic": {"rows": 1500},
    "massart": TUNED,
    "margin-bound": TUNED,
    "rademacher": {"rows": 1500},
    "covering": {},
    "stability": {"learner": SMOOTH, "rows": 2000, "population": APART, "runs": 2},
    "compression": TUNED,
    "pac-bayes": TUNED,
    "online-to-batch": {"learner": "perceptron"},
    "pick-to-learn-bound": {"rows": 200, **TUNED},
    "conformal-bound": {"rows": 200, **TUNED},
}


def outcomes(**settings):
    usual = {"learner": FLAT, "population": EASY, "rows": 600, "runs": 25, "delta": 0.3}
    found = mlreg.get("coverage", **usual | settings).outcomes()
    signs = {id: -1 if mlreg.get(id).side == "lower" else 1 for id in found}
    return {id: signs[id] * np.array(each).T for id, each in found.items()}  # all as upper limits


def test_every_bound_of_the_family_has_a_case():
    own = {cls.id for cls in bounds.mlreg_components_v1()} & {*risk_bounds()}
    assert own < {*CASES}


@pytest.mark.parametrize("id", CASES)
def test_a_certified_run_covers_its_true_risk(id):
    found = outcomes(**{"certify": id, "holdout": 0} | CASES[id])
    assert np.median(found[id][0]) < 0.5
    for limits, truths in found.values():
        assert (truths > limits).sum() <= binom.isf(0.001, len(limits), 0.3)


@pytest.mark.parametrize(
    "id", ["bernstein", "rademacher", "conformal-bound", "pick-to-learn-bound"]
)
def test_numbers_are_covered_too(id):
    named = {"learner": "ridge", "population": "diabetes", "loss_range": 20_000, "runs": 15}
    limits, truths = outcomes(certify=id, **named)[id]
    assert len(limits) == 15 and (truths > limits).sum() <= binom.isf(0.001, 15, 0.3)


def test_the_exact_limits_do_fail_now_and_then():
    found = outcomes(
        learner="ridge", population="diabetes", certify="conformal", holdout=0.3, runs=60
    )
    for id in "clopper-pearson", "conformal-bound":
        limits, truths = found[id]
        assert 0 < (truths > limits).sum() <= binom.isf(0.001, 60, 0.3)


MEMORISES = mlreg.get("knn", n_neighbors=1)
FLAWED = {
    "repeated-units": {"learner": MEMORISES},
    "copied-rows": {"learner": MEMORISES},
    "oversampled": {"learner": MEMORISES},
    "drifting": {"learner": "lda"},
    "rare-classes": {"learner": "lda", "certify": "conformal"},
    "weighted-rows": {"learner": FLAT},
}


def broken(population, **settings):
    """The bounds that fail more often than delta allows, and how many were issued."""
    usual = {"population": population, "rows": 400, "runs": 20, "delta": 0.1}
    found = outcomes(**usual | FLAWED[population] | settings)
    most = binom.isf(0.001, 20, 0.1)
    return {id for id, (limits, truths) in found.items() if (truths > limits).sum() > most}, len(
        found
    )


@pytest.mark.parametrize("population", FLAWED)
def test_default_runs_on_flawed_files_are_covered(population):
    failing, issued = broken(population)
    assert not failing and bool(issued) == (population != "drifting")


@pytest.mark.parametrize("population", ["repeated-units", "copied-rows"])
@pytest.mark.parametrize("id", ["pick-to-learn", "conformal"])
def test_certified_runs_on_flawed_files_are_covered(population, id):
    assert broken(population, learner=mlreg.get("svm", C=100), certify=id, rows=600)[0] == set()


@pytest.mark.parametrize("population", ["repeated-units", "copied-rows", "oversampled", "drifting"])
def test_taking_their_rows_for_independent_is_caught(population):
    learner = mlreg.get("knn", n_neighbors=3) if population == "drifting" else MEMORISES
    assert "clopper-pearson" in broken(population, learner=learner, independent=True)[0]


def test_tuning_on_the_held_out_rows_is_caught():
    def verdict(tries):
        named = {"learner": "lda", "rows": 160, "runs": 40, "tries": tries}
        *_, table = mlreg.get("coverage", population="threenorm", **named).views()
        return table.rows[0][0], table.rows[0][-1]

    assert verdict(1) == ("clopper-pearson", "within delta")
    assert verdict(10) == ("clopper-pearson", "fails too often")


@pytest.mark.parametrize("rate", ["recall", "precision"])
def test_a_required_rate_is_covered_and_a_higher_one_is_not(rate):
    named = {"learner": "lda", "population": mlreg.get("twonorm", rows=4000), "runs": 60}
    limits, truths = outcomes(require={rate: 0.9}, **named)[f"{rate}-bound"]
    assert (limits == -0.9).all() and (truths > limits).sum() <= binom.isf(0.001, 60, 0.3)
    assert (truths > limits - 0.04).sum() > binom.isf(0.001, 60, 0.3)
