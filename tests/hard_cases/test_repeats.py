"""Repeated indices, terms and names."""

import itertools

import numpy as np
import pytest
import sympy as sp

import ppl_mh as mh
from tests.judge import assert_mean, assert_moments, run


def test_repeated_index():
    data = {"y": [7, 3, 9, 2, 0, 4], "g": [2, 0, 2, 2, 0, 3]}
    m = mh.Model("r[j] ~ Gamma(2, 1); y[i] ~ Poisson(r[g[i]])", data, indices={"j": 4})
    assert_moments(run(m)["r"], [5 / 3, 2, 5, 3], [0.745356, 1.41421, 1.11803, 1.22474])


@pytest.mark.parametrize("steps", [[], [mh.MH("x")], [mh.Slice("x")]])
def test_repeated_edges(steps):
    m = mh.Model(
        "x[i] in Range(2)",
        {"a": [0, 0, 1, 2], "b": [1, 1, 2, 2]},
        logp="1.2*Sum(x[a[e]]*x[b[e]], e) - 1.5*Sum(x[i], i)",
        indices={"i": 3},
    )
    x = run(m, 20_000, steps=steps)["x"]
    assert_mean(x, [0.476493, 0.556394, 0.584348])
    assert_mean(x[..., 0] == x[..., 1], 0.758249)


def test_twin_symbols():
    x, twin = sp.Symbol("x", positive=True), sp.Symbol("x")
    with pytest.raises(mh.ModelError, match="named x"):
        mh.Model(logp=2 * sp.log(x) - x - (twin - 1) ** 2 / 2)


@pytest.mark.parametrize(
    "name", ["x", "lambda", "gamma", "x0", "log", "rng", "A", "t", "x\nimport os"]
)
def test_any_name_will_do(name):
    x = sp.Symbol(name, positive=True)
    draws = run(mh.Model(logp=2 * sp.log(x) - x - (x - 1) ** 2 / 2))
    assert_moments(draws[name], 1.59577, 0.673440)


def test_gaussian_edges_with_a_loop_and_a_repeat():
    a, b = [0, 0, 1, 2], [1, 1, 2, 2]
    m = mh.Model(
        "x[i] ~ Normal(1, 1)", {"a": a, "b": b}, logp="Sum(x[a[e]]*x[b[e]], e)/5", indices={"i": 3}
    )
    Q = np.eye(3)
    np.subtract.at(Q, (a + b, b + a), 0.2)
    for steps in ([], [mh.Gibbs("x")]):
        draws = run(m, steps=steps)["x"]
        assert_moments(draws, np.linalg.solve(Q, np.ones(3)), np.diag(np.linalg.inv(Q)) ** 0.5)


def test_an_index_that_is_both_free_and_summed():
    m = mh.Model(
        "x[i] in Range(3)",
        logp="-Sum((x[i] - Sum(x[j], j)/3 - i/2)^2, i)",
        indices={"i": 3, "j": 3},
    )
    states = np.array(list(itertools.product(range(3), repeat=3)))
    w = np.exp(-((states - states.mean(1, keepdims=True) - np.arange(3) / 2) ** 2).sum(1))
    assert_mean(run(m, 10_000)["x"], w @ states / w.sum())


def test_an_unknown_that_subscripts_itself():
    m = mh.Model("z[i] in Range(3)", logp="Sum(z[z[i]]*(i - 0.7), i)/2", indices={"i": 3})
    states = np.array(list(itertools.product(range(3), repeat=3)))
    w = np.exp(np.take_along_axis(states, states, 1) @ (np.arange(3) - 0.7) / 2)
    assert_mean(run(m, 10_000)["z"], w @ states / w.sum())
