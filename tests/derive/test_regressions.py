"""Faults that random models or a reading of the rules have found, each with its known answer."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import ppl_mh as mh
from tests.judge import assert_mean, quadrature, run, weighted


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


def test_a_tail_mass_that_underflows_does_not_trap_a_chain():
    model = mh.Model("r ~ LogNormal(1, 1); y ~ Truncated(Poisson(r), upper=4)", {"y": 4})

    def log_density(t):
        terms = np.arange(5)[:, None] * t - special.gammaln(np.arange(1, 6))[:, None]
        return terms[4] - special.logsumexp(terms, 0) - (t - 1) ** 2 / 2

    assert_mean(np.log(run(model, check=False)["r"]), quadrature(log_density, -6, 8)[0])


def test_a_bound_may_be_infinite_for_some_elements():
    low, high = np.array([0, 1, -np.inf, -np.inf]), np.array([1, np.inf, 0, np.inf])
    model = mh.Model("x[j] ~ Normal(0, 1); require a[j] < x[j] < b[j]", {"a": low, "b": high})
    draws = run(model, steps=[mh.NUTS("x")], check=False)
    assert_mean(draws["x"], stats.truncnorm.mean(low, high))


def test_a_column_may_be_both_a_subscript_and_a_covariate():
    rng = np.random.default_rng(0)
    g, x, y = rng.integers(0, 2, 40), *rng.normal(size=(2, 40))
    text = "a[j] in Reals; y[i] ~ Normal(tanh(a[g[i]] + a[0]*g[i]*x[i]), 1)"
    density = mh.Model(text, {"g": g, "x": x, "y": y}, indices={"j": 2}).log_density()
    a = np.array([0.3, -0.8])
    expected = stats.norm.logpdf(y, np.tanh(a[g] + a[0] * g * x)).sum()
    assert density.value_and_gradient(a)[0] == pytest.approx(expected)


def test_a_distance_of_zero_has_a_gradient():
    text = """l[k] ~ Gamma(3, 3)
    y[i] ~ MvNormal(0, cov=exp(-sqrt(Sum((X[i,k] - X[j,k])**2/l[k]**2, k))))"""
    data = {"X": [[0, 1], [1, 0.5], [2, 2]], "y": [0.3, -1, 1]}
    at, x = mh.Model(text, data).log_density().value_and_gradient, np.array([0.2, -0.3])
    assert at(x)[1] == pytest.approx(optimize.approx_fprime(x, lambda x: at(x)[0]), 1e-4)


@pytest.mark.parametrize("law", ["Uniform(0, b)", "DiscreteUniform(0, b)"])
def test_a_gap_in_uniform_data_says_nothing(law):
    prior = "Poisson(6)" if "Discrete" in law else "Gamma(6, 1)"
    model = mh.Model(f"b ~ {prior}; y[i] ~ {law}", {"y": [1, np.nan, np.nan]})
    if "Discrete" in law:
        b = np.arange(1, 50)
        mean, _ = weighted(b, stats.poisson.logpmf(b, 6) - np.log(b + 1))
    else:
        mean, _ = quadrature(lambda b: 4 * np.log(b) - b, 1, 50)
        whole = mh.Model(f"b ~ {prior}; y[i] ~ {law}", {"y": [1]})
        assert model.log_density()(np.ones(1)) == pytest.approx(whole.log_density()(np.ones(1)))
    assert_mean(run(model, 10_000)["b"], mean)


def test_a_gap_rules_out_points_where_its_law_is_undefined():
    text = "a[i] ~ DiscreteUniform(-1, 2); y[i] ~ Normal(sqrt(a[i]), 1)"
    assert_mean(run(mh.Model(text, {"y": [0.5, np.nan]}))["a"][..., 1], 1)


def test_a_coupling_that_is_a_sum_still_gives_bonds():
    bonds = "Sum(s[i] == s[(i + 1) % 5], i) + Sum(s[i] == s[(i + 2) % 5], i)"
    text = "J ~ Uniform(0, 1); s[i] in Range(3)"
    model = mh.Model(text, logp=f"(0.2 + J)*({bonds})", indices={"i": 5})
    assert "bonds" in str(model.explain([mh.SwendsenWang("s")]))


def test_the_density_keeps_the_residual_of_a_sum_of_squares():
    g, y = np.array([0, 0, 1, 0, 1, 1]), np.array([1.6, -1, 0.8, 2.7, -0.4, 3])
    model = mh.Model("a[j] ~ Normal(0, 1); y[i] ~ Normal(a[g[i]], 1)", {"g": g, "y": y})
    a = np.array([0.3, -0.8])
    expected = stats.norm.logpdf(a).sum() + stats.norm.logpdf(y, a[g]).sum()
    assert model.log_density()(a) == pytest.approx(expected)


def test_the_density_sums_only_over_levels_where_it_is_defined():
    text = "a ~ DiscreteUniform(-1, 1); m ~ Normal(0, 1); y ~ Normal(m + sqrt(a), 1)"

    def expected(x):
        return stats.norm.logpdf(x[0]) + np.log(stats.norm.pdf(2, x[0] + np.arange(2)).sum() / 3)

    x = np.array([0.3])
    value, gradient = mh.Model(text, {"y": 2}).log_density().value_and_gradient(x)
    assert value == pytest.approx(expected(x))
    assert gradient == pytest.approx(optimize.approx_fprime(x, expected), 1e-5)


def test_nuts_follows_a_scale_that_another_step_moves():
    model = mh.Model("tau ~ LogNormal(0, 1.5); a[j] ~ Normal(0, tau)", indices={"j": 3})
    assert_mean(run(model, 40_000, steps=[mh.NUTS("a")])["tau"] < 0.1, stats.lognorm.cdf(0.1, 1.5))


def test_an_interwoven_precision_does_not_collapse_to_zero():
    text = """t ~ Weibull(4.5, 0.76); c[m] ~ Normal(0, prec=t); a[j] ~ Normal(c[0], prec=t)
    y[j] ~ Normal(a[j], prec=t)"""
    y = np.array([-6, -0.3])
    square = y @ np.linalg.solve(2 * np.eye(2) + 1, y)
    mean, _ = quadrature(lambda t: 4.5 * np.log(t) - (t / 0.76) ** 4.5 - t * square / 2, 0, 3)
    assert_mean(run(mh.Model(text, {"y": y}, indices={"m": 2}), 20_000)["t"], mean)
