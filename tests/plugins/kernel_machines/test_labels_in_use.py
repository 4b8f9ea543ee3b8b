"""Blank targets and sequences: what a fit sees, what it gains and what is then guaranteed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlreg
from mlreg.registry import installed
from mlreg.workflow.loading import split_for
from mlreg_plugins.kernel_machines import PartlyLabelled, Sequences
from mlreg_plugins.kernel_machines.active import Pool
from support import certificate

TSVM, TAGGER = mlreg.get("transductive-svm"), mlreg.get("structured-perceptron")
ROLES = {"target": "state", "sequence": "name"}


def drawn(id, seed=0, **settings):
    return mlreg.get(id, **settings).draw(np.random.default_rng(seed))


@pytest.fixture
def partly():
    """x1 is the row's position, and two rows in three have no label."""
    X, y = drawn("moons", rows=120)
    labels = np.where(np.arange(120) % 3, None, np.where(y, "yes", "no"))
    return pd.DataFrame({"x1": np.arange(120.0), "x2": X[:, 1], "y": labels})


@pytest.fixture
def chains():
    X, y = drawn("regimes", rows=600)
    names = [f"s{k // 10}" for k in range(600)]
    return pd.DataFrame({"name": names, "a": X[:, 0], "b": X[:, 1], "state": np.array([*"pqr"])[y]})


def seen(data):
    return np.r_[data.X[:, 0], data.unlabelled[:, 0]].astype(int)


@pytest.mark.parametrize("how", [{}, {"group": "g"}, {"ordered": True}, {"split": "s"}])
def test_no_fit_sees_a_held_out_row_or_its_kin(partly, how):
    extra = {"g": np.arange(120) // 6, "s": np.arange(120) % 4 > 0}
    frame = partly.assign(**extra)
    split = split_for(TSVM, frame, target="y", features=["x1", "x2"], scale="none", **how)
    folds = [split.sample.fold(cut) for cut in split.sample.folds(2)]
    held = split.test.X[:, 0].astype(int)
    for train, test in [(split.train, split.test), *((f.train.data, f.test) for f in folds)]:
        own, other = seen(train), np.r_[held, test.X[:, 0].astype(int)]
        assert len(train.unlabelled) and not len(test.unlabelled) and not np.isin(own, other).any()
        assert "group" not in how or not np.isin(own // 6, other // 6).any()
        assert "ordered" not in how or own.max() < other.min()
        assert "split" not in how or extra["s"][own].all()
    assert how or (split.counts.train, split.counts.test, split.counts.dropped) == (110, 10, 0)


def test_blank_rows_of_a_test_file_stay_unseen_and_so_do_blank_copies(partly):
    whole = partly.assign(y=np.where(partly.x2 > 0.2, "no", "yes"))
    apart = mlreg.run(TSVM, partly[:60], test=partly[60:], target="y")
    assert (apart.data.train, apart.data.test, apart.data.dropped) == (60, 20, 40)
    copies = mlreg.run(TSVM, partly, test=whole[partly.y.isna()], target="y")
    assert copies.data.train == partly.y.notna().sum()


def test_the_transductive_svm_gains_from_unlabelled_rows():
    errors = []
    for seed in range(5):
        X, y = drawn("twonorm", seed, rows=2300)
        models = (
            mlreg.get("svm").fit(mlreg.Classification(X[:24], y[:24])),
            TSVM.fit(PartlyLabelled(X[:24], y[:24], X[24:300])),
        )
        errors.append([np.mean(model.predict(X[300:]) != y[300:]) for model in models])
    plain, transductive = np.mean(errors, axis=0)
    assert transductive < 0.6 * plain


def test_without_blanks_it_is_the_svm_for_any_number_of_classes():
    X, y = drawn("blobs", rows=60)
    svm = mlreg.get("svm").fit(mlreg.Classification(X, y))
    assert (TSVM.fit(PartlyLabelled(X, y)).scores(X) == svm.scores(X)).all()


@pytest.mark.parametrize("learner", ["svm", "perceptron"])
def test_active_learning_needs_fewer_labels_than_random_choice(learner):
    inner = mlreg.get(learner, kernel="gaussian", **({"C": 100} if learner == "svm" else {}))
    errors = []
    for seed in range(3):
        X, y = drawn("circle", seed, rows=3000)
        active = mlreg.get("active-learning", learner=inner, budget=60).fit(
            Pool(X[:1000], y[:1000])
        )
        models = active, inner.fit(mlreg.Classification(X[:120], y[:120]))
        errors.append([np.mean(model.predict(X[1000:]) != y[1000:]) for model in models])
        assert len(set(active.asked)) == 60
    with_60, random_with_120 = np.mean(errors, axis=0)
    assert with_60 < random_with_120


def test_it_names_the_rows_of_the_file_to_label(cli):
    rows = ["Survey,", "x,y", "0,a", "1,a", "", "9,b", "10,b", "2,", "5.1,", "5.1,", "8,", "4,"]
    Path("f.csv").write_text("\n".join(rows))
    settings = "--set", "batch_size=2", "--set", "learner.kernel=linear"
    found = cli("run", "active-learning", "f.csv", "--target", "y", *settings, "--json")
    assert found["model"]["label_next"] == [9, 12]
    assert (found["data"]["train"], found["data"]["test"]) == (9, 0)


def test_rows_that_a_model_may_have_chosen_guarantee_nothing(partly):
    held = mlreg.run("active-learning", partly, target="y", holdout=0.3)
    assert certificate(held, "clopper-pearson").status == "not-applicable" and held.metrics["test"]
    apart = mlreg.run("active-learning", partly[:60], test=partly[60:], target="y")
    assert certificate(apart, "clopper-pearson").limit


@pytest.mark.parametrize("kernel", installed().all(mlreg.Kernel), ids=lambda cls: cls.id)
def test_any_kernel(kernel):
    few = mlreg.get("few-labels", source=mlreg.get("blobs", rows=60, classes=2), labels=20)
    for learner, data in (TSVM, few), (TAGGER, mlreg.get("regimes", rows=200, noise=0.4)):
        result = mlreg.run(mlreg.get(learner.id, kernel=kernel()), data)
        assert result.metrics["test"]["error"] < result.metrics["baseline"]["error"]
        assert all(each.status != "violated" for each in result.certificates)


def test_neighbours_help_and_the_bound_counts_sequences(chains):
    result = mlreg.run(TAGGER, chains, **ROLES)
    alone = mlreg.run("svm", chains, target="state", group="name")
    assert result.metrics["test"]["error"] < 0.7 * alone.metrics["test"]["error"]
    found = certificate(result, "clopper-pearson")
    errors = round(found.observed * 15)
    assert found.limit == mlreg.get("clopper-pearson", n=15, errors=errors).limit()


def test_a_saved_tagger_labels_a_new_file_in_its_own_order(cli, chains):
    chains.to_csv("train.csv", index=False)
    roles = "--target", "state", "--sequence", "name"
    cli("run", TAGGER.id, "train.csv", *roles, "--tune", "--save", "m", "--predictions", "own.csv")
    mixed = np.arange(600).reshape(60, 10).T.ravel()  # all first rows, then all second rows
    chains.iloc[mixed][["b", "name", "a"]].to_csv("new.csv", index=False)
    said = cli("predict", "m", "new.csv").stdout.split()[1:]
    assert said == pd.read_csv("own.csv").prediction[mixed].tolist()
    assert np.mean(said == chains.state[mixed]) > 0.85
    chains[["a", "b"]].to_csv("bare.csv", index=False)
    assert "'name'" in cli("predict", "m", "bare.csv", code=2).stderr


def test_a_sequence_that_is_drawn_twice_is_two_sequences(chains):
    sample = split_for(TAGGER, chains, **ROLES).sample
    data = sample.fold(sample.bootstrap(1)[0]).train.data
    order, bounds = data.arranged()
    assert set(np.diff(bounds)) == {10} and len(set(data.places)) < len(data)
    assert (np.diff(data.places[order].reshape(-1, 10)) == 1).all()


@pytest.mark.parametrize(
    ("column", "options", "words"),
    [
        ("state", {}, "row 3, column 'state' has no label"),
        ("name", {}, "row 3, column 'name' has no value"),
        ("a", {"missing": "drop"}, "cut rows out of sequences"),
        ("a", {"group": "b"}, "the group changes within a sequence"),
    ],
)
def test_what_would_break_a_sequence_is_refused(chains, column, options, words):
    chains.loc[3, column] = None
    with pytest.raises(mlreg.InputError, match=words):
        mlreg.run(TAGGER, chains, **ROLES, **options)


def test_a_kernel_on_too_many_rows_is_refused():
    data = Sequences(*drawn("regimes", rows=30_000), np.arange(30_000) // 10)
    with pytest.raises(mlreg.InputError, match=r"7\.2 GB.*linear kernel"):
        mlreg.get(TAGGER.id, kernel="gaussian").fit(data)


def test_a_learner_is_compared_on_a_special_case_of_its_task(cli):
    found = cli("compare", "regimes", "lda", "structured-perceptron", "--cv", "3", "--json")
    assert found["task"] == "sequences"


def test_rows_of_sequences_give_no_guarantee_as_if_they_were_independent():
    [headline, *_] = mlreg.run("lda", "regimes").certificates
    assert headline.status == "not-applicable"
    assert "form sequences" in headline.claim
