"""Chains that cycle, or cannot reach the whole support."""

import numpy as np
import pytest

import ppl_mh as mh
from tests.judge import assert_mean, run

FIXED_TOTAL = mh.Model(
    "a in Range(6); b in Range(6); c in Range(6); require a + b + c == 5",
    logp="b*log(2) + c*log(4) - loggamma(a + 1) - loggamma(b + 1) - loggamma(c + 1)",
)


@pytest.mark.parametrize("steps", [[], [mh.MH("x")]])
def test_fair_bits(steps):
    logp = "0.9*x[2] + Sum(x[i]*log(1/2) + (1 - x[i])*log(1/2), (i, 0, 1))"
    x = run(mh.Model("x[j] in Range(2)", logp=logp, indices={"j": 3}), 15_000, steps=steps)["x"]
    assert_mean(x, [0.5, 0.5, 0.710950])
    for chain in x:
        assert_mean((chain[:, 0] + chain[:, 1])[None, :, None] == [0, 1, 2], [0.25, 0.5, 0.25])


@pytest.mark.parametrize("init", [None, {"a": 1, "b": 1, "c": 3}])
def test_fixed_total_warns(init):
    with pytest.warns(mh.ConvergenceWarning, match=r"\ba\b"):
        FIXED_TOTAL.sample(seed=1, init=init)


def test_fixed_total_is_crossed_by_a_joint_draw():
    draws = run(FIXED_TOTAL, steps=[mh.Gibbs("a", "b", "c")])
    assert_mean(np.stack([draws[name] for name in "abc"], -1), np.array([1, 2, 4]) * 5 / 7)


def test_label_switching():
    m = mh.Model(
        "m[k] ~ Normal(0, 5); z[i] ~ Bernoulli(0.5); y[i] ~ Normal(m[z[i]], 1)",
        {"y": [-5.1, -4.4, -5.6, 3.8, 4.5]},
        indices={"k": 2},
    )
    with pytest.warns(mh.ConvergenceWarning, match=r"m\[0\]"):
        draws = m.sample(4000, chains=8, seed=1).posterior["m"].values
    assert_mean(np.sort(draws, -1), [-4.96711, 4.06863])


def test_a_flip_that_always_succeeds_does_not_pass():
    m = mh.Model("x[i] in Range(2); same = x[0] == x[1]", indices={"i": 2})
    with pytest.warns(mh.ConvergenceWarning, match="same"):
        m.sample(seed=3, chains=8, steps=[mh.MH("x[i]", "1 - x[i]")])


def test_a_support_in_two_pieces():
    m = mh.Model("x ~ Normal(0, 1); require Abs(x) > 30")
    with pytest.warns(mh.ConvergenceWarning, match="x"):
        m.sample(
            1000,
            seed=1,
            init=[{"x": 30.01}, {"x": -30.01}] * 2,
            steps=[mh.MH("x", "Normal(x, 0.05)")],
        )


@pytest.mark.parametrize(
    "text",
    [
        "a ~ Normal(0, 9); b ~ Normal(a, 3); require Abs(a - b) < 1; require (a < 3) + (a > 9) > 0",
        "a ~ Poisson(20); b ~ Poisson(20); require Abs(a - b) < 2; require (a < 15) + (a > 18) > 0",
    ],
    ids=["real", "whole"],
)
def test_an_island_that_no_chain_starts_on_is_found(text):
    with pytest.warns(mh.ConvergenceWarning, match="constraint keeps the chains from .* a"):
        idata = mh.Model(text).sample(2000, seed=1, init={"a": 1, "b": 1})
    assert not mh.diagnose(idata).converged


def test_an_island_with_no_mass_is_no_cause_for_doubt():
    text = "a ~ Normal(0, 1); b ~ Normal(a, 1); require Abs(a - b) < 1; require Abs(a - 7) > 3"
    assert_mean(run(mh.Model(text))["a"], 0, least_ess=1000)


def test_a_frozen_part_beside_a_moving_one_does_not_pass():
    m = mh.Model("a in Range(6); b in Range(6); require a + b == 5; x ~ Normal(a, 1)")
    with pytest.warns(mh.ConvergenceWarning, match=r"\ba\b"):
        m.sample(seed=1)
