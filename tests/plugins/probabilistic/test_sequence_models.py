"""Markov chains, hidden or not, against enumeration, counting and hmmlearn."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hmmlearn import hmm as peer
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import mlreg
from mlreg_plugins.probabilistic import Readings, Symbols
from mlreg_plugins.probabilistic.emissions import CategoricalEmissions, GaussianEmissions
from mlreg_plugins.probabilistic.hmm import HmmModel


def chances(rng, *shape, zeros=0.0):
    table = rng.random(shape) * (rng.random(shape) >= zeros)
    table[..., 0] += table.sum(axis=-1) == 0
    return table / table.sum(axis=-1, keepdims=True)


@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.3]),
    st.lists(st.sampled_from([*"abc", None]), max_size=5),
)
def test_the_passes_equal_enumeration(seed, zeros, steps):
    rng, steps = np.random.default_rng(seed), ["a", *steps]
    start, A, B = (
        chances(rng, 3, zeros=zeros),
        chances(rng, 3, 3, zeros=zeros),
        chances(rng, 3, 3, zeros=zeros),
    )
    model = HmmModel(
        start=start,
        transitions=A,
        emissions=CategoricalEmissions(alphabet=("a", "b", "c"), chances=B),
    )
    paths = {
        z: start[z[0]]
        * np.prod([A[i, j] for i, j in pairwise(z)])
        * np.prod([B[j, "abc".index(x)] for j, x in zip(z, steps, strict=True) if x])
        for z in product(range(3), repeat=len(steps))
    }
    total, twice = sum(paths.values()), Symbols([steps, steps])
    assert np.exp(model.log_likelihood(twice) / 2) == pytest.approx(total, rel=1e-10, abs=0)
    if not total:
        with pytest.raises(mlreg.InputError, match="impossible"):
            model.path(twice)
        return
    assert paths[tuple(model.path(twice)[len(steps) :])] == pytest.approx(
        max(paths.values()), rel=1e-10
    )
    margins = [
        [sum(p for z, p in paths.items() if z[t] == k) / total for k in range(3)]
        for t in range(len(steps))
    ]
    assert model.probabilities(twice) == pytest.approx(np.array(margins * 2), abs=1e-10)


def test_a_path_that_is_hopeless_for_long_is_not_lost():
    bells = GaussianEmissions(
        names=("x1",), means=[[0], [50]], covariances=np.ones((2, 1, 1)), floor=[1e-9]
    )
    model = HmmModel(start=[0.5, 0.5], transitions=np.eye(2), emissions=bells)
    x = np.array([0, 0, 50, 50, 50.0])
    expected = np.logaddexp(norm.logpdf(x).sum(), norm.logpdf(x, 50).sum()) - np.log(2)
    assert model.log_likelihood(Readings(x)) == pytest.approx(expected)
    assert model.probabilities(Readings(x))[:, 1] == pytest.approx(1)


@pytest.mark.parametrize("seed", range(5))
def test_geyser(shared, seed):
    found = mlreg.run("hmm", shared("geyser"), column="waiting", seed=seed).summary
    assert found["log_likelihood"] == pytest.approx(-1092.399468, abs=5e-7)
    assert [own["waiting"] for own in found["means"].values()] == pytest.approx(
        [59.149, 82.476], abs=5e-4
    )
    assert found["transitions"]["to state 0"]["from state 1"] == pytest.approx(0.7755, abs=5e-5)


def test_bic_gives_geysers_eruptions_order_two(shared):
    """As in Azzalini and Bowman (1990)."""
    long = pd.read_csv(shared("geyser"))["duration"] >= 3
    assert mlreg.run("markov-chain", {"long": long}, tune=True).learner.order == 2


def test_a_state_with_one_step():
    model = mlreg.get("hmm").fit(data := Readings([0.1, -0.1, 0.2, 0, -0.2, 0.1, 0, 40]))
    assert model.transitions.sum(axis=1) == pytest.approx(1)
    assert model.path(data).tolist() == [0] * 7 + [1]
    assert "collapsed" in model.notes[0]


@pytest.mark.parametrize("covariance", ["diag", "full"])
def test_an_iteration_is_hmmlearns(covariance):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) @ [[1, 0.5], [0, 1]] + 3 * rng.integers(3, size=(60, 1)).repeat(
        5, 0
    )
    data = Readings(X, [100, 1, 199])
    first, second, *_ = mlreg.get(
        "hmm", n_states=3, covariance=covariance, n_init=1, max_iter=2
    ).steps(data)
    other = peer.GaussianHMM(
        3, covariance, n_iter=1, covars_prior=0, covars_weight=0, init_params=""
    )
    other.startprob_, other.transmat_, other.means_ = (
        first.start,
        first.transitions,
        first.emissions.means,
    )
    other.covars_ = (
        first.emissions.covariances if covariance == "full" else first.emissions.deviations**2
    )
    other.fit(X, [100, 1, 199])
    assert second.log_likelihood(data) == pytest.approx(other.score(X, [100, 1, 199]), rel=1e-10)
    assert (
        second.path(data) == other.means_[:, 0].argsort().argsort()[other.predict(X, [100, 1, 199])]
    ).all()


def test_a_million_steps_do_not_underflow():
    x = mlreg.get("casino", rows=10**6).draw(np.random.default_rng(0))["face"] - 1
    model = mlreg.get("hmm", tol=1e-7).fit(data := Symbols.coded(x, [*"123456"], [len(x)]))
    other = peer.CategoricalHMM(2)
    other.startprob_, other.transmat_, other.emissionprob_ = (
        model.start,
        model.transitions,
        model.emissions.chances,
    )
    assert model.log_likelihood(data) == pytest.approx(other.score(x[:, None]), rel=1e-9)
    assert model.emissions.chances[:, 5] == pytest.approx([1 / 6, 0.5], abs=0.04)


@given(
    st.lists(st.sampled_from([0, 1, 1.5, 4, -3, np.nan]), min_size=2, max_size=15),
    st.booleans(),
    st.integers(0, 99),
)
def test_no_iteration_lowers_the_likelihood(values, symbols, seed):
    values = [0, 1, *values]
    data = Symbols([values]) if symbols else Readings(values)
    trace = [
        each.log_likelihood(data)
        for each in mlreg.get("hmm", n_init=1, max_iter=15, seed=seed).steps(data)
    ]
    assert (np.diff(trace) >= -1e-7).all()


@pytest.mark.parametrize("change", [lambda x: x + 1.7e9, lambda x: x * 1e-9])
def test_units_do_not_change_the_path(change):
    x = mlreg.get("moods").draw(np.random.default_rng(0))["change"]
    one, other = (
        mlreg.get("hmm").fit(data).path(data) for data in (Readings(x), Readings(change(x)))
    )
    assert (one == other).all()


@given(
    st.lists(st.text("abc", min_size=1, max_size=9), min_size=1, max_size=3),
    st.integers(0, 3),
    st.sampled_from([0, 0.5]),
)
def test_a_chain_counts_what_followed_each_context(words, order, alpha):
    model = mlreg.get("markov-chain", order=order, alpha=alpha).fit(data := Symbols(words))
    pairs = Counter(
        (w[t - k : t], w[t]) for w in words for t in range(len(w)) for k in range(t + 1)
    )

    def law(before):
        counts = np.array(
            [pairs[before[max(0, len(before) - order) :], x] + alpha for x in data.alphabet]
        )
        return counts / counts.sum()

    expected = np.array([law(w[:t]) for w in words for t in range(len(w))])
    assert model.probabilities(data) == pytest.approx(expected)
    assert model.log_likelihood(data) == pytest.approx(
        np.log(expected[range(len(data)), data.values]).sum()
    )
    assert model.predict(data).tolist() == [data.alphabet[k] for k in expected.argmax(axis=1)]


@pytest.mark.parametrize("order", range(4))
def test_bic_finds_the_order(order):
    rng, x = np.random.default_rng(order), [0, 1, 0]
    for u in rng.random(4000):
        x.append(int(u < (0.8 if order and x[-order] else 0.3)))
    assert mlreg.run("markov-chain", {"x": x}, tune=True).learner.order == order


def test_bic_finds_the_states():
    assert mlreg.run("hmm", "moods", tune=True).learner.n_states == 2


def test_sequences_may_be_interleaved_and_spelled_otherwise(cli, tmp_path):
    (tmp_path / "a.csv").write_text("who,act\n" + "ann,up\nbob,down\nann,down\nbob,up\n" * 5)
    (tmp_path / "b.csv").write_text("WHO;Act\nx;UP\ny;Down\nx;down\n")
    cli("run", "markov-chain", tmp_path / "a.csv", "--sequence", "who", "--save", tmp_path / "m")
    [found] = mlreg.load(tmp_path / "m").predictions(tmp_path / "b.csv")
    assert found.columns["next"].tolist() == ["down", "up", "up"]
    assert found.columns["surprise"] == pytest.approx([np.log(2), np.log(2), 0])


def test_fasta(cli, tmp_path):
    (tmp_path / "g.fasta").write_text(">one\r\nACGT\r\nacgt\r\n\r\n>two, short\r\nGT\r\n")
    found = cli("run", "markov-chain", tmp_path / "g.fasta", "--json")
    assert (found["data"]["sequences"], found["data"]["steps"]) == (2, 10)
    assert found["model"]["log_likelihood"] == pytest.approx(np.log(0.2 * 0.3))


def test_the_end_is_held_out_and_scored_with_its_past():
    result = mlreg.run("markov-chain", {"x": [*"ab" * 20]}, holdout=0.25)
    assert (result.data.train, result.data.test) == (30, 10)
    assert result.metrics["test"] == {"log_loss": 0}
    assert result.metrics["baseline"]["log_loss"] == pytest.approx(np.log(2))


@pytest.mark.parametrize("id", ["hmm", "markov-chain"])
def test_an_unseen_symbol_is_named(id):
    with pytest.raises(mlreg.InputError, match="never seen 'snow'"):
        mlreg.run(id, "days").predict({"weather": ["sun", "snow"]})


def test_chances_that_do_not_sum_to_one():
    dice = CategoricalEmissions(alphabet=("a",), chances=[[1], [1]])
    with pytest.raises(mlreg.InputError, match=r"from state 1 sum to 0\.9"):
        HmmModel(start=[1, 0], transitions=[[1, 0], [0.5, 0.4]], emissions=dice)
