"""Densities that only look conjugate, truncation, and supports that move."""

import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from tests.judge import assert_mean, assert_moments, quadrature, run


def test_mean_and_spread():
    m = mh.Model("t ~ Normal(0, 2); y[i] ~ Normal(t, var=1 + t^2)", {"y": [2.9, 0.4, 4.6]})
    assert not isinstance(m.conditional("t"), mh.Normal)
    assert_moments(run(m)["t"], 2.10404, 0.811508)


def test_truncation_normaliser():
    text = "m ~ Normal(0, 2); y[i] ~ Truncated(Normal(m, 1), lower=0)"
    m = mh.Model(text, {"y": [0.2, 0.5, 0.1, 1.1]})
    assert not isinstance(m.conditional("m"), mh.Normal)
    assert_moments(run(m)["m"], -1.15587, 0.988088)


@pytest.mark.parametrize("steps", [[], [mh.NUTS("s", "x")]])
def test_moving_support(steps):
    m = mh.Model("s ~ Gamma(3, 1); x ~ Uniform(0, s); y ~ Normal(x, 0.5)", {"y": 4})
    assert str(m.conditional("s")) == "Truncated(Gamma(2, 1), lower=x)"
    draws = run(m, 10_000, steps=steps)
    assert_moments(draws["x"], 3.80263, 0.497222)
    assert_moments(draws["s"], 5.01316, 1.26562)
    assert (draws["x"] < draws["s"]).all()


def test_a_rate_with_a_background_is_not_gamma():
    m = mh.Model("r ~ Gamma(2, 1); y[i] ~ Poisson(r + 1)", {"y": [0, 3, 1]})
    assert not isinstance(m.conditional("r"), mh.Gamma)
    expected = quadrature(lambda r: np.log(r) - 4 * r + 4 * np.log(r + 1), 0, 20)
    assert_moments(run(m)["r"], *expected)


def test_each_group_is_bounded_by_its_own_data():
    text = "top[j] ~ Pareto(3, 1); y[i] ~ Uniform(0, top[g[i]])"
    m = mh.Model(text, {"y": [2.5, 0.3, 4.0, 0.8], "g": [0, 1, 0, 1]}, indices={"j": 3})
    laws = stats.pareto([5, 5, 3], scale=[4, 1, 1])
    assert_mean(run(m)["top"] < laws.median(), 0.5)


def test_a_bound_whose_side_depends_on_another_unknown():
    m = mh.Model("a ~ Normal(0, 1); b ~ Normal(0, 1); require a*b < 0.2")
    expected = quadrature(
        lambda a: stats.norm.logpdf(a) + stats.norm.logcdf(0.2 / abs(a)), -8, 8, 200_000
    )
    assert_moments(run(m, 10_000)["a"], *expected)


def test_a_bounded_mean_with_no_data_stays_uniform():
    text = "mu[j] ~ Uniform(0, 10); y[i] ~ Normal(mu[g[i]], 1)"
    draws = run(mh.Model(text, {"y": [5, 5], "g": [0, 0]}, indices={"j": 2}))
    assert_moments(draws["mu"], 5, [0.5**0.5, 10 / 12**0.5])


def test_a_curved_wall():
    draws = run(mh.Model("x in Reals; y in Reals; require x^2 + y^2 < 1"))
    assert_moments(draws["x"], 0, 0.5)
