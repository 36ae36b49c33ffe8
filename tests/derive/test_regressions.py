"""Faults that random models or a reading of the rules have found, each with its known answer."""

import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from tests.judge import assert_mean, run, weighted


def test_a_strict_bound_on_a_count_excludes_its_end():
    n = run(mh.Model("n ~ Poisson(0.5); require n > 0"))["n"]
    assert n.min() == 1
    assert_mean(n, 0.5 / stats.poisson.sf(0, 0.5))


def test_a_family_may_get_its_own_support_from_constraints():
    model = mh.Model(
        "a ~ Normal(0, 1); b ~ Uniform(a, a + 1); x in Reals; require x > 0", logp="-x"
    )
    draws = run(model, 20_000)
    assert_mean(draws["b"] - draws["a"], 0.5)
    assert_mean(draws["x"], 1)


@pytest.mark.parametrize(
    "law", ["Normal(sqrt({}), 1)", "Gamma({}, 1)", "Normal(log({}), 1)", "Poisson(exp({}))"]
)
def test_a_group_with_no_rows_keeps_its_prior(law):
    text = f"a[j] ~ Normal(0, 1000); y[i] ~ {law.format('a[g[i]]')}"
    model = mh.Model(text, {"g": [0, 0], "y": [1, 2]}, indices={"j": 2})
    assert_mean(run(model, 20_000, check=False)["a"][..., 1], 0)


def test_a_branch_that_no_row_takes_may_be_undefined():
    text = """a ~ Normal(0, 1); z[i] ~ Bernoulli(0.5)
    y[i] ~ Normal(Piecewise((sqrt(a), z[i] > 0), (0, True)), 1)"""
    a, y = np.linspace(-8, 8, 16_000)[:, None], np.array([1.0, 0.5])
    likelihood = stats.norm.pdf(y) + (a > 0) * stats.norm.pdf(y, np.sqrt(abs(a)))
    mean, _ = weighted(a[:, 0], np.log(likelihood).sum(1) - a[:, 0] ** 2 / 2)
    for steps in ([], [mh.Gibbs("z")]):
        assert_mean(run(mh.Model(text, {"y": y}), 20_000, steps=steps, check=False)["a"], mean)
