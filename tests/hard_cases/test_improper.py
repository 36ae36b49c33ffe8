"""Targets with no posterior."""

import warnings

import pytest

import ppl_mh as mh
from tests.judge import assert_moments, run

SEPARATED = {"x": [-2, -0.5, 1, 3], "y": [0, 0, 1, 1]}
LOGISTIC = "Sum(y[i]*x[i]*b - log(1 + exp(x[i]*b)), i)"
IMPROPER = {
    "separation": ("b", {"logp": LOGISTIC, "data": SEPARATED}),
    "separation with an intercept": (
        "b",
        {
            "statements": "a ~ Normal(0, 1); b in Reals; y[i] ~ Bernoulli(logit=a + b*x[i])",
            "data": SEPARATED,
        },
    ),
    "flat": ("b", {"statements": "b in Reals; x ~ Normal(0, 1)"}),
    "growing": ("b", {"logp": "b^2/2"}),
    "towards zero": ("b", {"statements": "b in Interval(0, 1)", "logp": "-log(b) - b"}),
    "a tail like 1/b": ("b", {"logp": "-log(1 + b^2)/2"}),
    "a redundant predictor": (
        "b",
        {"statements": "a in Reals; b in Reals; y[i] ~ Normal(a + b, 1)", "data": {"y": [1, 2]}},
    ),
    "proper gamma conditionals": (
        "b",
        {"statements": "a in Interval(0, oo); b in Interval(0, oo)", "logp": "-a*b"},
    ),
    "a 1/b prior on a hierarchy's scale": (
        "b",
        {
            "statements": "b in Interval(0, oo); u[j] ~ Normal(0, b); y[j] ~ Normal(u[j], 1)",
            "logp": "-log(b)",
            "data": {"y": [0.3, -1.2, 0.8, 1.9]},
        },
    ),
    "a group with no events": (
        "b[9]",
        {
            "statements": "b[j] in Reals; y[j] ~ Poisson(exp(b[j]))",
            "data": {"y": [*range(1, 10), 0]},
        },
    ),
    "flat degrees of freedom": (
        "b",
        {
            "statements": "b in Interval(1, oo); y[i] ~ StudentT(b, 0, 1)",
            "data": {"y": [0.1, 5, -8, 0.3, 1, -0.5, 20, -0.2]},
        },
    ),
    "a count": ("b", {"statements": "b in Range(1, oo)", "logp": "-log(b)"}),
}


@pytest.mark.parametrize("case", IMPROPER)
def test_an_improper_target_is_named(case):
    name, model = IMPROPER[case]
    with warnings.catch_warnings(), pytest.raises((mh.ModelError, mh.ConvergenceWarning)) as caught:
        warnings.simplefilter("error", mh.ConvergenceWarning)
        mh.Model(**model).sample(seed=1)
    assert any(
        "improper" in line and name in line.replace(",", " ").split()
        for line in str(caught.value).splitlines()
    )


def test_one_more_point_makes_it_proper():
    data = {"x": [*SEPARATED["x"], -1], "y": [*SEPARATED["y"], 1]}
    assert_moments(run(mh.Model(logp=LOGISTIC, data=data))["b"], 1.76411, 1.29124)


@pytest.mark.parametrize("text", ["b ~ Cauchy(0, 1)", "b ~ HalfCauchy(1e6)", "b ~ Beta(0.1, 0.1)"])
def test_heavy_tails_are_not_improper(text):
    assert run(mh.Model(text), None)["b"].shape[1] >= 1000
