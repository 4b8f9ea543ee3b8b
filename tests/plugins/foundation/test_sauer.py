import math
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import mlreg


def sauer(n, d):
    return mlreg.get("sauer", n=n, d=d).limit()


def vc_dimension(labellings, n):
    def shattered(points):
        return len({tuple(h[i] for i in points) for h in labellings}) == 2 ** len(points)

    return max(d for d in range(n + 1) if any(map(shattered, combinations(range(n), d))))


def half_plane_labellings(points):
    lifted = np.column_stack([points, np.ones(len(points))])
    return sum(
        linprog([0] * 3, -np.array(y)[:, None] * lifted, [-1] * len(y), bounds=(None, None)).success
        for y in product([-1, 1], repeat=len(points))
    )


@given(st.integers(1, 6).flatmap(lambda n: st.sets(st.tuples(*[st.booleans()] * n), min_size=1)))
def test_any_class_has_at_most_sauers_count(labellings):
    n = len(next(iter(labellings)))
    assert len(labellings) <= sauer(n, vc_dimension(labellings, n))


@pytest.mark.parametrize("n", range(2, 9))
def test_witness_intervals_attain_it(n):
    ends = combinations(range(n + 1), 2)
    labellings = {tuple(a <= i < b for i in range(n)) for a, b in ends} | {(False,) * n}
    assert vc_dimension(labellings, n) == 2
    assert len(labellings) == sauer(n, 2)


@pytest.mark.parametrize(("n", "count"), [(4, 14), (6, 32)])
def test_half_planes_stay_below_it(n, count):
    points = np.random.default_rng(0).normal(size=(n, 2))
    assert half_plane_labellings(points) == count < sauer(n, 3)


@given(st.integers(0, 300), st.integers(0, 320))
def test_it_is_the_exact_binomial_sum(n, d):
    assert sauer(n, d) == sum(math.comb(n, i) for i in range(d + 1))


def test_worked_value_and_huge_arguments():
    assert sauer(10, 3) == 176
    huge = mlreg.get("sauer", n=10**9, d=10**6)
    assert huge.limit() == math.inf
    assert "10^3434295" in huge.claim()  # d·log₁₀(e·n/d) = 3,434,294.5
