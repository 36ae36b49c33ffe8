"""Overflow, underflow and cancellation."""

import numpy as np
import pytest
from scipy import special, stats

import ppl_mh as mh
from tests.judge import assert_mean, assert_moments, quadrature, run


def test_tiny_dirichlet():
    m = mh.Model("p[i] in Simplex", {"a": [2e-4, 3e-4, 5e-4]}, logp="Sum((a[i] - 1)*log(p[i]), i)")
    p = run(m)["p"]
    assert_moments(p, [0.2, 0.3, 0.5], [0.399800, 0.458029, 0.499750])
    np.testing.assert_allclose(p.sum(-1), 1)


@pytest.mark.parametrize("steps", [[], [mh.NUTS("b", target_accept=0.99)], [mh.MH("b")]])
def test_logistic_overflow(steps):
    data = {"x": [1, 2, -1, 0.5, 1500], "y": [1, 1, 0, 0, 1]}
    m = mh.Model(logp="-b^2/8 + Sum(y[i]*x[i]*b - log(1 + exp(x[i]*b)), i)", data=data)
    assert m.log_density()(np.ones(1)) == pytest.approx(-1.85253, abs=1e-5)
    draws = m.sample(10_000, seed=1, steps=steps, check=False).posterior["b"].values
    assert_moments(draws, 1.65366, 1.01677)


@pytest.mark.parametrize("steps", [[], [mh.Slice("m")], [mh.NUTS("m", "t")], [mh.MH("m")]])
def test_big_offset(steps):
    y = 1e9 + np.array([0.5, -1.25, 2, 0.25, -0.75, 1.5])
    m = mh.Model("m in Reals; t ~ Gamma(2, 1); y[i] ~ Normal(m, prec=t)", {"y": y})
    draws = run(m, 10_000, steps=steps)
    assert_moments(draws["m"] - 1e9, 0.375, 0.484123)
    assert_moments(draws["t"], 0.914286, 0.430998)


def test_far_tail():
    x = run(mh.Model("x in Interval(0, oo)", logp="-2*(x + 21)^2"))["x"]
    assert_moments(x, 0.0118913, 0.0118846)
    assert_mean(x > 0.02, 0.186048)


@pytest.mark.parametrize("steps", [[], [mh.Gibbs("z"), mh.Gibbs("r")], [mh.NUTS("r")]])
def test_zero_log_zero(steps):
    m = mh.Model(
        "r ~ Gamma(2, 1); z[i] ~ Bernoulli(0.6)",
        {"y": [0, 0, 4, 0, 3]},
        logp="Sum(y[i]*log(z[i]*r) - z[i]*r, i)",
    )
    draws = run(m, steps=steps)
    assert_mean(draws["z"][..., 0], 0.116509)
    assert (draws["z"][..., [2, 4]] == 1).all()
    assert_moments(draws["r"], 2.75580, 1.00787)


def test_a_regression_on_timestamps():
    rng = np.random.default_rng(0)
    x = 1.8e9 + rng.uniform(0, 86400, 200)
    y = 3 + 1e-4 * (x - 1.8e9) + rng.normal(size=200)
    draws = run(mh.Model("a in Reals; b in Reals; y[i] ~ Normal(a + b*x[i], 1)", {"x": x, "y": y}))
    centred = x - x.mean()
    assert_moments(draws["b"], centred @ y / (centred @ centred), (centred @ centred) ** -0.5)


def test_a_probit_far_in_its_tail():
    m = mh.Model(logp="-(b + 60)^2/2 + log((1 + erf(b/sqrt(2)))/2)")
    expected = quadrature(lambda b: -((b + 60) ** 2) / 2 + special.log_ndtr(b), -40, -20)
    assert_moments(run(m)["b"], *expected)


def test_a_mixture_whose_parts_all_underflow():
    logp = "-m^2/2 + log(exp(-(y - m)^2/2)/3 + 2*exp(-(y - m - 0.02)^2/2)/3)"
    parts = np.log([1 / 3, 2 / 3]), np.array([0, 0.02])
    expected = quadrature(
        lambda m: (
            -(m**2) / 2 + special.logsumexp(parts[0] - (100 - m[:, None] - parts[1]) ** 2 / 2, 1)
        ),
        40,
        60,
    )
    assert_moments(run(mh.Model(logp=logp, data={"y": 100}))["m"], *expected)


def test_a_tiny_gamma_shape():
    x = run(mh.Model("x ~ Gamma(0.01, 1)"), check=False)["x"]
    assert x.min() > 0
    assert_mean(x < stats.gamma(0.01).median(), 0.5)


@pytest.mark.parametrize("step", [mh.NUTS("x"), mh.Slice("x"), mh.MH("x")])
def test_nan_in_mid_run_is_a_counted_rejection(step):
    m = mh.Model(logp="-x^2/2 + asin(x/2)/1000000")
    with pytest.warns(mh.ConvergenceWarning, match="NaN"):
        idata = m.sample(15_000, seed=1, steps=[step])
    assert idata.sample_stats["nan_rejections"].sum() > 0
    assert_moments(idata.posterior["x"].values, 0, stats.truncnorm(-2, 2).std())
