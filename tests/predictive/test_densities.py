import itertools

import numpy as np
import pytest
from scipy import special, stats

import ppl_mh as mh
from tests.predictive.made import flat, posterior

R = np.random.default_rng(0)
N = 6  # draws
P, Q = R.uniform(0.2, 0.8, (2, N))
NAN = np.nan
VISITS = np.array([[1, 0, NAN], [0, 0, 0], [NAN, NAN, NAN], [0, NAN, 0], [1, 1, 0]])
OCCUPANCY = "q ~ Beta(1, 1); p ~ Beta(1, 1); z[i] ~ Bernoulli(q); y[i,j] ~ Bernoulli(z[i]*p)"
norm = stats.norm.logpdf


def likelihood(text, data, idata, name="y", indices=None, **options):
    model = mh.Model(text, data, indices=indices)
    assert model.log_likelihood(idata, **options) is idata
    return idata["log_likelihood"][name]


def close(array, expected):
    np.testing.assert_allclose(flat(array), expected, rtol=1e-10)


def test_a_regression_matches_groups_by_label():
    a, s, x, y = R.normal(size=(N, 3)), R.uniform(1, 2, N), R.normal(size=4), R.normal(size=4)
    text = "a[j] ~ Normal(0, 3); s ~ HalfNormal(2); y[i] ~ StudentT(4, a[g[i]]*x[i], s)"
    model = mh.Model(text, {"x": x, "y": y, "g": ["u", "w", "w", "u"]})
    idata = posterior({"g": ["w", "v", "u"]}, a=(["g"], a), s=s)
    expected = stats.t.logpdf(y, 4, a[:, [2, 0, 0, 2]] * x, s[:, None])
    close(model.log_likelihood(idata)["log_likelihood"]["y"], expected)
    prior = model.log_prior(idata)["log_prior"]
    close(prior["a"], norm(a[:, [2, 0]], 0, 3))
    close(prior["s"], stats.halfnorm.logpdf(s, scale=2))
    assert list(prior["g"].values) == ["u", "w"]
    model.log_likelihood(idata, unit="g")
    by_group = np.stack([expected[:, [0, 3]].sum(1), expected[:, [1, 2]].sum(1)], 1)
    close(idata["log_likelihood"]["y"], by_group)


def test_gaps_and_rows_without_a_statement_are_left_out():
    y, hole = np.array([0.5, 1, NAN, -1, 2]), R.normal(size=(N, 1))
    text = "b ~ Normal(0, 1); y[t] ~ Normal(b*y[t-1], 2) where t >= 1"
    found = likelihood(text, {"y": y}, posterior(b=P, y_unobserved=hole))
    assert list(found["y_at"]) == [1, 3, 4]
    close(found, np.stack([norm(1, P / 2, 2), norm(-1, P * hole[:, 0], 2), norm(2, -P, 2)], 1))


def test_a_recursion():
    y, v = R.normal(size=5), [np.ones(N)]
    for value in y[:-1]:
        v.append(P * value**2 + Q * v[-1])
    text = "a ~ Beta(1, 1); b ~ Beta(1, 1); v[0] = 1; v[t] = a*y[t-1]^2 + b*v[t-1];"
    found = likelihood(text + "y[t] ~ Normal(0, var=v[t])", {"y": y}, posterior(a=P, b=Q))
    close(found, norm(y, 0, np.sqrt(v).T))


def test_a_vector_is_one_observation():
    y = R.normal(size=(4, 2))
    text = "r ~ Uniform(0, 1); y[i,j] ~ MvNormal(0, [[1, r], [r, 2]])"
    expected = [stats.multivariate_normal.logpdf(y, cov=[[1, r], [r, 2]]) for r in P]
    close(likelihood(text, {"y": y}, posterior(r=P)), expected)


def test_held_out_data_can_be_impossible():
    found = likelihood("b ~ Beta(1, 1); y[i] ~ Uniform(0, b)", {"y": [0.1, 0.9]}, posterior(b=P))
    close(found, np.stack([-np.log(P), np.full(N, -np.inf)], 1))


def occupancy():
    seen, missed = np.nansum(VISITS, 1), np.nansum(1 - VISITS, 1)
    p, q = P[:, None], Q[:, None]
    return np.log(q * p**seen * (1 - p) ** missed + (1 - q) * (seen == 0))[:, [0, 1, 3, 4]]


@pytest.mark.parametrize("unit", [None, "i", mh.indices("i")])
def test_occupancy_is_summed_out_for_each_site(unit):
    found = likelihood(OCCUPANCY, {"y": VISITS}, posterior(p=P, q=Q), unit=unit)
    assert list(found["y_at"]) == [0, 1, 3, 4]
    close(found, occupancy())


def test_occupancy_in_long_format():
    site, y = np.array(list("abcde")).repeat(3), VISITS.ravel()
    text = "q ~ Beta(1, 1); p ~ Beta(1, 1); z[j] ~ Bernoulli(q); y[n] ~ Bernoulli(z[site[n]]*p)"
    found = likelihood(text, {"y": y[::-1], "site": site[::-1]}, posterior(p=P, q=Q))
    assert list(found["y_at"]) == list("abde")
    close(found, occupancy())


def test_conditioning_is_on_request():
    idata = posterior(p=P, z=np.ones((N, 5), int))
    found = likelihood(OCCUPANCY, {"y": VISITS}, idata, unit=())
    close(found, stats.bernoulli.logpmf(VISITS[~np.isnan(VISITS)], P[:, None]))


def test_a_flat_state_is_normalised_and_shared_by_two_variables():
    y, w = R.normal(size=3), np.array([0, 2, 1])
    text = """m ~ Normal(0, 1); z[i] in FiniteSet(1, 2.5)
              y[i] ~ Normal(m*z[i], 1); w[i] ~ Poisson(z[i])"""
    both = [norm(y, P[:, None] * z) + stats.poisson.logpmf(w, z) for z in (1, 2.5)]
    close(
        likelihood(text, {"y": y, "w": w}, posterior(m=P), "y_w"), np.logaddexp(*both) - np.log(2)
    )


def test_a_gap_in_uniform_data_says_nothing_about_the_state():
    text = "q ~ Beta(1, 1); z[i] ~ Bernoulli(q); y[i,j] ~ Uniform(0, 1 + z[i])"
    y, q = np.array([[0.5, NAN, NAN], [0.2, 1.5, NAN]]), Q[:, None]
    close(likelihood(text, {"y": y}, posterior(q=Q)), np.log(q * [1 / 2, 1 / 4] + (1 - q) * [1, 0]))


def test_an_unbounded_count_is_summed_to_rounding():
    y, n = np.array([[3, 5], [70, 64], [0, 0]]), np.arange(600)[:, None, None]
    text = "r ~ Gamma(1, 1); p ~ Beta(1, 1); N[i] ~ Poisson(r); y[i,j] ~ Binomial(N[i], p)"
    rows = stats.binom.logpmf(y, n[..., None], P[:, None, None]).sum(-1)
    expected = special.logsumexp(rows + stats.poisson.logpmf(n, 100 * Q[:, None]), 0)
    close(likelihood(text, {"y": y}, posterior(r=100 * Q, p=P)), expected)


def test_a_sites_whole_history_is_summed_out():
    y = np.array([[1, 0, 0], [0, 0, 1]])
    text = """q ~ Beta(1, 1); p ~ Beta(1, 1); z[i,0] ~ Bernoulli(0.5)
              z[i,t] ~ Bernoulli(q*z[i,t-1] + 0.1); y[i,t] ~ Bernoulli(z[i,t]*p)"""
    pmf, expected = stats.bernoulli.pmf, 0
    for z in map(np.array, itertools.product((0, 1), repeat=3)):
        prior = 0.5 * pmf(z[1:], Q[:, None] * z[:-1] + 0.1).prod(1)
        expected += prior[:, None] * pmf(y, z * P[:, None, None]).prod(2)
    close(likelihood(text, {"y": y}, posterior(p=P, q=Q)), np.log(expected))


def test_a_markov_state_is_summed_out_given_its_neighbours():
    y, z = R.normal(size=4), R.integers(2, size=(N, 4))
    text = """q ~ Beta(1, 1); z[0] ~ Bernoulli(0.3); z[t] ~ Bernoulli(0.1 + q*z[t-1])
              y[t] ~ Normal(z[t], 1)"""
    pmf, expected = stats.bernoulli.pmf, np.empty((N, 4))
    for t in range(4):
        paths = np.stack([np.where(np.arange(4) == t, k, z) for k in (0, 1)])
        w = pmf(paths[..., 0], 0.3) * pmf(paths[..., 1:], 0.1 + Q[:, None] * paths[..., :-1]).prod(
            2
        )
        expected[:, t] = np.log(stats.norm.pdf(y[t], [0, 1]) @ w / w.sum(0))
    close(likelihood(text, {"y": y}, posterior(q=Q, z=z)), expected)


def test_states_that_cannot_be_summed_out_are_not_passed_over():
    text = "z[t] ~ Bernoulli(0.5); y[t] ~ Normal(z[t] + z[t-1], 1) where t > 0"
    model, idata = mh.Model(text, {"y": [0, 1, 2]}), posterior(z=np.ones((N, 3), int))
    with pytest.warns(UserWarning, match="conditional on the states z") as caught:
        model.log_likelihood(idata)
    assert caught[0].filename == __file__
    with pytest.raises(mh.ModelError, match="z cannot be summed out for each t"):
        model.log_likelihood(idata, unit="t")


@pytest.mark.filterwarnings("error")
def test_indicators_that_all_rows_share_are_parameters():
    x, g = R.normal(size=(3, 2)), R.integers(2, size=(N, 2))
    text = "g[k] ~ Bernoulli(0.5); y[i] ~ Normal(Sum(g[k]*x[i,k], k), 1)"
    close(likelihood(text, {"x": x, "y": [0, 1, 2]}, posterior(g=g)), norm([0, 1, 2], g @ x.T))


def test_refusals():
    raw, model = mh.Model(logp="-x^2"), mh.Model(OCCUPANCY, {"y": VISITS})
    good, wide = posterior(p=P, q=Q), posterior(p=np.ones((N, 2)) / 2, q=Q)
    for call, message in [
        (lambda: raw.log_likelihood(posterior(x=P)), "no likelihood to split"),
        (lambda: raw.log_prior(posterior(x=P)), "no prior to split"),
        (lambda: model.log_likelihood(good, unit="k"), "k, which is not an index"),
        (lambda: model.log_likelihood(good, unit=()), "no draws of z"),
        (lambda: model.log_likelihood(posterior(p=P + 1, q=Q)), "p that are outside"),
        (lambda: model.log_likelihood(wide), r"p has the shape \(\)"),
        (lambda: model.log_likelihood({"p": P}), "expected ArviZ data"),
    ]:
        with pytest.raises(mh.ModelError, match=message):
            call()
