"""Hard models, with default settings: no warning, and the truth or an exact answer comes back."""

import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from tests import textbook
from tests.judge import assert_mean, assert_moments, run, weighted

MODELS = [
    textbook.varying_slopes,
    textbook.crossed_effects,
    textbook.latent_process,
    textbook.censored_survival,
    textbook.unlike_scales,
    textbook.horseshoe,
]


@pytest.mark.parametrize("make", MODELS)
def test_the_truth_is_recovered_and_the_score_has_mean_zero(make):
    model, truth = make()
    draws = run(model, None)
    for name, value in truth.items():
        x = draws[name]
        assert np.all(np.abs(x.mean((0, 1)) - value) < 4 * x.std((0, 1))), name

    # E[∇ log π] = 0 holds only if the draws come from π. The density has its own tests.
    f = model.log_density()
    scores = np.apply_along_axis(f.gradient, -1, f.unconstrain(draws)[:, :2000])
    assert_mean(scores[..., :8], 0, least_ess=100)


@pytest.mark.parametrize(
    ("law", "least_ess"),
    [
        ("Normal(0, exp(v/2))", 4000),
        ("StudentT(5, 0, exp(v/2))", 4000),
        ("Laplace(0, exp(v/2))", 800),  # its kink forces short steps and misleads the centring
    ],
)
def test_a_funnel_has_its_neck(law, least_ess):
    v = run(mh.Model(f"v ~ Normal(0, 3); x[i] ~ {law}", indices={"i": 9}), 10_000)["v"]
    assert_moments(v, 0, 3, least_ess)
    assert_mean(v < -6, stats.norm.cdf(-2), least_ess)


@pytest.mark.parametrize(("lower", "upper"), [(0, np.inf), (-np.inf, 1.5), (0.5, 2)])
def test_a_truncated_funnel_has_its_neck(lower, upper):
    law = f"Truncated(Normal(m, exp(v)), lower={lower}, upper={upper})".replace("inf", "oo")
    text = f"v ~ Normal(-1, 1.5); m ~ Uniform(0.6, 1.4); x[i] ~ {law}"
    draws = run(mh.Model(text, indices={"i": 6}), 6000)
    assert_moments(draws["v"], -1, 1.5)
    assert_mean(draws["v"] < -4, stats.norm.cdf(-2))
    m, s = draws["m"][..., None], np.exp(draws["v"])[..., None]
    ranks = stats.truncnorm.cdf(draws["x"], (lower - m) / s, (upper - m) / s, m, s)
    assert_moments(ranks, 0.5, 12**-0.5)


@pytest.mark.parametrize(
    "step",
    [
        "h[t] ~ StudentT(4, Sum(h[u], (u, 0, t - 1))/t, exp(v)) where t >= 2",
        "h[t] ~ Normal(Sum(phi[k]*h[t-k-1], k), exp(v)) where t >= 2",
    ],
)
def test_an_autoregression_on_a_sum_has_its_neck(step):
    text = f"v ~ Normal(0, 2); h[t] ~ Normal(0, 1) where t < 2; {step}"
    draws = run(mh.Model(text, {"phi": [0.5, -0.3]}, indices={"t": 8}))
    assert_moments(draws["v"], 0, 2, least_ess=2000)
    assert_moments(draws["h"][..., :2], 0, 1, least_ess=2000)


def test_a_local_level_matches_its_marginal_likelihood():
    model, _ = textbook.local_level()
    y = model.sample(2, check=False).observed_data["y"].values
    q, r = np.meshgrid(np.linspace(0.002, 0.6, 150), np.linspace(0.7, 1.4, 50))
    weights, mean, variance = -(q**2) / 2 - r**2 / 8, 0.0, 100.0
    for observation in y:  # Kalman's filter
        weights += stats.norm.logpdf(observation, mean, np.sqrt(variance + r**2))
        gain = variance / (variance + r**2)
        mean, variance = mean + gain * (observation - mean), gain * r**2 + q**2

    draws = run(model, 20_000)
    assert draws["q"].min() > 1e-3  # a step that is fooled by rounding falls to 1e-17
    assert_moments(draws["q"], *weighted(q, weights), least_ess=1000)
    assert_moments(draws["r"], *weighted(r, weights), least_ess=1000)


def test_no_chain_is_left_up_an_exponential_wall():
    model, truth = textbook.spline_counts()
    log_rate = model.sample(20, chains=24, seed=1, check=False).posterior["log_rate"]
    assert np.abs(log_rate.mean("draw") - truth["log_rate"]).max() < 1.5
