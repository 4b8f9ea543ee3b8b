"""Networks, fields and mean field, against enumeration."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlreg
from mlreg_plugins.probabilistic import Field, Target, Variables
from mlreg_plugins.probabilistic.belief_network import BeliefNetwork
from support import certificate, ran

YES = ("no", "yes")
seeds = st.integers(0, 10**6)


@given(seeds, st.permutations(range(5)), st.integers(1, 2), st.integers(0, 3))
def test_queries_equal_enumeration(seed, order, asked, seen):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 5)
    parents = [[int(u) for u in rng.permutation(v) if rng.random() < 0.6] for v in range(5)]
    tables = [rng.dirichlet(np.ones(sizes[v]), sizes[parents[v]]) for v in range(5)]
    network = BeliefNetwork.of(
        {str(v): ([*"abc"[: sizes[v]]], [*map(str, parents[v])], tables[v]) for v in range(5)}
    )
    query, evidence = (
        order[:asked],
        {v: rng.integers(sizes[v]) for v in order[asked : asked + seen]},
    )
    expected = np.zeros(sizes[query])
    for x in map(np.array, product(*map(range, sizes))):
        if all(x[v] == level for v, level in evidence.items()):
            expected[tuple(x[query])] += np.prod(
                [tables[v][(*x[parents[v]], x[v])] for v in range(5)]
            )
    found = network.ask(*map(str, query), given={str(v): "abc"[k] for v, k in evidence.items()})
    assert found == pytest.approx(expected / expected.sum())


def sprinkler():
    """Russell and Norvig's."""
    return BeliefNetwork.of(
        {
            "cloudy": (YES, [], [0.5, 0.5]),
            "sprinkler": (YES, ["cloudy"], [[0.5, 0.5], [0.9, 0.1]]),
            "rain": (YES, ["cloudy"], [[0.8, 0.2], [0.2, 0.8]]),
            "wet": (YES, ["sprinkler", "rain"], [[[1, 0], [0.1, 0.9]], [[0.1, 0.9], [0.01, 0.99]]]),
        }
    )


def test_the_published_sprinkler():
    assert sprinkler().ask("rain", given={"wet": "yes"})[1] == pytest.approx(0.708, abs=5e-4)
    learner = mlreg.get("bayesian-network", query="Rain", evidence="wet=YES")
    found = mlreg.run(learner, mlreg.get("lawn", rows=50_000)).summary
    assert found["answer"]["rain=yes"] == pytest.approx(0.708, abs=0.01)


def test_faults_are_named():
    with pytest.raises(mlreg.InputError, match="wet=yes, rain=no, sprinkler=no is impossible"):
        sprinkler().ask("cloudy", given={"wet": "yes", "rain": "no", "sprinkler": "no"})
    with pytest.raises(mlreg.InputError, match=r"cycle: .*rain > wet > cloudy"):
        mlreg.run(mlreg.get("bayesian-network", structure="cloudy>rain>wet>cloudy"), "lawn")
    with pytest.raises(mlreg.InputError, match="'wet' has no 'damp'"):
        mlreg.run(mlreg.get("bayesian-network", query="rain", evidence="wet=damp"), "lawn")
    with pytest.raises(mlreg.InputError, match=r"'a' sum to 1\.1"):
        BeliefNetwork.of({"a": (YES, [], [0.5, 0.6])})
    roots = {str(v): (YES, [], [0.5, 0.5]) for v in range(30)}
    pairs = {f"{u} {v}": (YES, [u, v], np.full((2, 2, 2), 0.5)) for u, v in combinations(roots, 2)}
    with pytest.raises(mlreg.InputError, match="too large for exact inference"):
        BeliefNetwork.of(roots | pairs).ask("0", given=dict.fromkeys(pairs, "yes"))


def test_much_evidence_does_not_underflow():
    signs = {f"s{k}": (YES, ["a"], [[0.9, 0.1], [0.1, 0.9]]) for k in range(2001)}
    network = BeliefNetwork.of({"a": (YES, [], [0.5, 0.5])} | signs)
    assert network.ask("a", given={name: YES[k >= 1000] for k, name in enumerate(signs)})[
        1
    ] == pytest.approx(0.9)


@given(seeds)
def test_no_tree_beats_chow_and_lius(seed):
    rng = np.random.default_rng(seed)
    data = Variables(
        dict(zip("abcd", (rng.normal(size=(4, 4)) @ rng.normal(size=(4, 40)) > 0), strict=True))
    )

    def fit(**structure):
        return mlreg.get("bayesian-network", alpha=0, **structure).fit(data).log_likelihood(data)

    totals = []
    for parents in product("acd", "abd", "abc"):
        try:
            totals.append(fit(structure=[f"{u}>{v}" for u, v in zip(parents, "bcd", strict=True)]))
        except mlreg.InputError:
            continue
    assert len(totals) == 16
    assert fit() == pytest.approx(max(totals))


def test_rows_are_answered_from_what_they_hold(tmp_path):
    (tmp_path / "arrows.csv").write_text("Cloudy;Rain\nrain;wet\nsprinkler;wet\n")
    result = mlreg.run("bayesian-network", "lawn", edges=tmp_path / "arrows.csv", target="rain")
    assert result.summary["parents"] == {
        "cloudy": "",
        "sprinkler": "",
        "rain": "cloudy",
        "wet": "rain, sprinkler",
    }
    [found] = result.predictions(
        {"wet": ["YES", None, "yes"], "sprinkler": [None, None, "no"]}, probabilities=True
    )
    cases = {"wet": "yes"}, {}, {"wet": "yes", "sprinkler": "no"}
    assert found.columns["probability_yes"] == pytest.approx(
        [result.model.ask("rain", given=c)[1] for c in cases]
    )


def enumerated(data, coupling, noise):
    k, margins = len(data.labels), np.zeros((len(data), len(data.labels)))
    for x in map(np.array, product(range(k), repeat=len(data))):
        seen = np.where(x == data.codes, 1 - noise, noise / (k - 1))[data.codes >= 0].prod()
        margins[range(len(x)), x] += seen * np.exp(
            coupling * (x[data.edges[:, 0]] == x[data.edges[:, 1]]).sum()
        )
    return margins / margins[0].sum(), np.log(margins[0].sum())


@given(seeds, st.sampled_from([-1.5, 0, 0.4, 2]))
def test_fields_against_enumeration(seed, coupling):
    rng = np.random.default_rng(seed)
    codes, tree = rng.integers(-1, 3, 5), [(v, rng.integers(v)) for v in range(1, 5)]
    loopy = Field(codes, "abc", [pair for pair in combinations(range(5), 2) if rng.random() < 0.7])
    margins, evidence = enumerated(loopy, coupling, 0.2)
    exact = ran("markov-field", loopy, coupling=coupling, noise=0.2).model
    assert (exact.marginals, exact.log_evidence) == (
        pytest.approx(margins),
        pytest.approx(evidence),
    )

    run = ran("markov-field", loopy, coupling=coupling, noise=0.2, method="mean-field")
    assert (np.diff(run.model.bounds) >= -1e-12).all()
    assert run.model.bounds[-1] <= evidence + 1e-12
    assert certificate(run, "evidence-bound").limit == pytest.approx(evidence)
    if not coupling:  # the witness: with independent nodes the bound is tight
        assert run.model.bounds[-1] == pytest.approx(evidence)

    passed = ran(
        "markov-field",
        chain := Field(codes, "abc", tree),
        coupling=coupling,
        noise=0.2,
        method="belief-propagation",
    )
    assert passed.model.marginals == pytest.approx(enumerated(chain, coupling, 0.2)[0], abs=1e-5)


@pytest.mark.parametrize("method", ["auto", "mean-field"])
def test_a_picture_is_cleaned(method):
    clean = np.column_stack(
        [*mlreg.get("noisy-picture", noise=0).draw(np.random.default_rng(0)).values()]
    )
    model = mlreg.run(mlreg.get("markov-field", method=method), "noisy-picture").model
    assert (model.cleaned != clean.ravel()).mean() < 0.025


@given(seeds)
def test_mean_fields_bound_rises_and_stays_below_the_evidence(seed):
    table = np.random.default_rng(seed).normal(0, 2, (3, 3))

    def log(x):
        return table[int(x[0]), int(x[1])] if 0 <= x.min() <= x.max() < 3 else -np.inf

    model = mlreg.get("variational", points=6).fit(Target(log, [1, 1], discrete=True))
    assert model.log_evidence == pytest.approx(np.log(np.exp(table).sum()))
    assert (np.diff(model.bounds) >= -1e-12).all()
    assert model.bounds[0] < model.bounds[-1] <= model.log_evidence


def test_both_directions_of_kl_for_a_gaussian():
    """Bishop's 10.1.2: mean field takes the conditional variance."""
    found = mlreg.run("variational", mlreg.get("correlated", rho=0.8)).summary
    assert found["standard_deviations"]["x1"] == pytest.approx(0.6, abs=1e-5)
    assert found["true_standard_deviations"]["x1"] == pytest.approx(1, abs=1e-5)
    assert found["lower_bound"] == pytest.approx(np.log(0.6), abs=1e-6)
