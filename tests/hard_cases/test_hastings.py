"""Missing Hastings and Jacobian terms."""

from dataclasses import replace

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import ppl_mh as mh
from ppl_mh.algebra.terms import ZERO
from ppl_mh.derive import named
from tests.judge import assert_mean, assert_moments, quadrature, run

x = sp.Symbol("x", positive=True)
GAMMA = mh.Model(logp=2.5 * sp.log(x) - 1.5 * x)
MULTIPLICATIVE = mh.MH(x, mh.LogNormal(sp.log(x), 0.7))


def test_multiplicative_proposal():
    ratio = GAMMA.acceptance(MULTIPLICATIVE)
    (new,) = ratio.free_symbols - {x}
    assert float(sp.log(ratio.subs({x: 2, new: 1}))) == pytest.approx(-0.926015, abs=1e-6)
    assert_moments(run(GAMMA, 10_000, steps=[MULTIPLICATIVE])["x"], 2.33333, 1.24722)


def test_a_dropped_hastings_term_is_noticed(monkeypatch):
    derive = named.metropolis
    monkeypatch.setattr(named, "metropolis", lambda *a: replace(derive(*a), hastings=ZERO))
    draws = run(GAMMA, 10_000, steps=[MULTIPLICATIVE])["x"]
    assert_mean(draws, 1.66667)
    with pytest.raises(AssertionError):
        assert_mean(draws, 2.33333)


@pytest.mark.parametrize("steps", [[], [mh.NUTS("x")], [mh.MH("x")]])
def test_interval(steps):
    m = mh.Model("x in Interval(2, 7)", logp="log(x - 2) + 4*log(7 - x) - log(1 + x^2)")
    draws = run(m, 10_000, steps=steps)["x"]
    assert_moments(draws, 3.12304, 0.707271)
    assert draws.min() > 2 and draws.max() < 7


def test_a_continuous_involution_gets_its_jacobian():
    draws = run(GAMMA, steps=[mh.Slice(x), mh.MH(x, 4 / x)])["x"]
    assert_moments(draws, 2.33333, 1.24722)


def test_a_move_that_is_not_its_own_inverse_is_refused():
    with pytest.raises(mh.ModelError, match="x is not its own inverse"):
        GAMMA.sample(steps=[mh.MH(x, 2 * x)])


def test_a_proposal_whose_support_moves():
    draws = run(GAMMA, 20_000, steps=[mh.MH(x, mh.Uniform(0, 2 * x + 1))])["x"]
    assert_moments(draws, 2.33333, 1.24722)


@pytest.mark.parametrize("proposal", ["Poisson(n + 1)", None])
def test_countable_space(proposal):
    m = mh.Model("n ~ NegativeBinomial(4, 3)")
    draws = run(m, 30_000, steps=[mh.MH("n", proposal)])["n"]
    assert_moments(draws, 4, np.sqrt(4 + 16 / 3))


def test_a_matrix_proposal_on_uneven_levels():
    m = mh.Model("s in FiniteSet(-1, 0.5, 3)", logp="s/2")
    Q = [[0.1, 0.6, 0.3], [0.5, 0, 0.5], [0.8, 0.1, 0.1]]
    draws, levels = run(m, 20_000, steps=[mh.MH("s", Q)])["s"], np.array([-1, 0.5, 3])
    assert_mean(draws[..., None] == levels, np.exp(levels / 2) / np.exp(levels / 2).sum())


def test_a_block_proposal_that_mixes_its_unknowns():
    m = mh.Model("a ~ Normal(1, 1); b ~ Gamma(3, 2)")
    step = mh.MH(["a", "b"], {"a": "Normal(a/2 + b/3, 1.2)", "b": "LogNormal(log(b)/2 + a/9, 0.6)"})
    draws = run(m, 20_000, steps=[step])
    assert_moments(draws["a"], 1, 1)
    assert_moments(draws["b"], 1.5, np.sqrt(0.75))


def test_a_proposal_that_reads_the_other_elements():
    m = mh.Model("v[i] ~ Normal(i, 1)", indices={"i": 3})
    draws = run(m, 20_000, steps=[mh.MH("v[i]", "Normal(Sum(v[j], (j, 0, 2))/3, 2)")])
    assert_moments(draws["v"], [0, 1, 2], 1)


def test_a_block_random_walk_adapts_each_scale():
    m = mh.Model("a ~ Normal(0, 1000); b ~ Normal(1, 0.001)")
    draws = run(m, 20_000, steps=[mh.MH(["a", "b"])])
    assert_moments(draws["a"], 0, 1000)
    assert_moments(draws["b"], 1, 0.001)


def test_an_ordering_under_nuts():
    m = mh.Model("v[i] ~ Normal(0, 1)\nrequire v[0] < v[1] < v[2]", indices={"i": 3})
    top = quadrature(lambda t: stats.norm.logpdf(t) + 2 * stats.norm.logcdf(t), -8, 8)[0]
    assert_mean(run(m, steps=[mh.NUTS("v", target_accept=0.95)])["v"], [-top, 0, top])
