import itertools

import numpy as np
import pytest
from numpy import inf, nan
from scipy import integrate, special, stats

from ppl_mh.kernels import variates
from ppl_mh.kernels.random import streams

N = 20_000
LEVEL = 1e-4


@pytest.fixture
def rng():
    return streams(np.random.SeedSequence(2), 1)[0]


def draws(variate, rng, *parameters, n=N):
    return np.array([variate(rng.ctypes.data, *parameters) for _ in range(n)])


def fits(x, cdf):
    return stats.kstest(x, cdf).pvalue > LEVEL


def fits_counts(x, law):
    edges = np.unique(law.ppf(np.linspace(0.002, 0.998, 40)))
    expected = len(x) * np.diff([0, *law.cdf(edges), 1])
    counts = np.bincount(np.searchsorted(edges, x), minlength=len(expected))
    return stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > LEVEL


def test_the_checks_reject_a_slightly_wrong_law(rng):
    assert not fits(draws(variates.gamma, rng, 2.1), stats.gamma(2).cdf)
    assert not fits_counts(draws(variates.poisson, rng, 100.6), stats.poisson(100))


@pytest.mark.parametrize("shape", [0.05, 0.9, 1, 2.5, 1e3, 1e18])
def test_gamma(rng, shape):
    law = stats.gamma(shape) if shape < 1e9 else stats.norm(shape, shape**0.5)
    assert fits(draws(variates.gamma, rng, shape), law.cdf)


@pytest.mark.parametrize("shape", [1e-4, 0.5, 3])
def test_log_gamma(rng, shape):
    assert fits(draws(variates.log_gamma, rng, shape), stats.loggamma(shape).cdf)


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.4), (0.05, 7), (1, 1), (40, 3), (1e9, 2e9)])
def test_beta(rng, a, b):
    assert fits(draws(variates.beta, rng, a, b), stats.beta(a, b).cdf)


def test_tiny_shapes_stay_inside_the_support(rng):
    assert draws(variates.gamma, rng, 1e-4).min() > 0
    x = draws(variates.beta, rng, 1e-4, 3e-4)
    assert 0 < x.min() <= x.max() < 1
    assert abs(x.mean() - 0.25) < 4 * x.std() / N**0.5


@pytest.mark.parametrize("rate", [0.1, 3, 15.9, 16, 50, 1e4, 1e9])
def test_poisson(rng, rate):
    assert fits_counts(draws(variates.poisson, rng, rate), stats.poisson(rate))


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (9, 0.8), (31, 0.5), (33, 0.5), (500, 0.9), (1e9, 0.4), (1e12, 3e-12)]
)
def test_binomial(rng, n, p):
    assert fits_counts(draws(variates.binomial, rng, n, p), stats.binom(int(n), p))


def test_certain_counts(rng):
    assert variates.poisson(rng, 0) == 0
    assert [variates.binomial(rng, *p) for p in [(0, 0.5), (70, 0), (70, 1)]] == [0, 0, 70]


@pytest.mark.parametrize(
    ("lo", "hi"),
    [
        *[(-inf, inf), (0, inf), (0.4, inf), (0.6, inf), (42, inf), (-inf, -42), (-inf, 1)],
        *[(-0.7, 0.6), (-1, 2), (0.3, 1.7), (0.3, 1.9), (1, 2), (42, 42.01), (-5 - 1e-7, -5)],
    ],
)
def test_truncated_normal(rng, lo, hi):
    x = draws(variates.truncated_normal, rng, lo, hi)
    assert lo <= x.min() <= x.max() <= hi
    assert fits(x, stats.truncnorm(lo, hi).cdf)


def by_quadrature(log_density, lo, hi):
    t = np.linspace(lo, hi, 400_001)
    area = integrate.cumulative_trapezoid(special.softmax(log_density(t)), t, initial=0)
    return lambda x: np.interp(x, t, area / area[-1])


@pytest.mark.parametrize(
    ("shape", "rate", "lo", "hi"),
    [
        *[(2, 1, 0, inf), (2, 1, 3.8, inf), (2, 1, 900, inf), (500, 1, 0, 20), (50, 2, 24.9, 25)],
        *[(0.5, 1, 0.3, 2), (1e-3, 1e-3, 1e-4, inf), (1e4, 1, 9990, 10030), (0, 0, 1e-9, 1e9)],
        *[(0, 2, 0.01, inf), (-3, 2, 0.5, inf), (-0.5, 0, 1, inf), (3, 0, 0, 5)],
        *[(0.1, -3, 0, 1), (4, -900, 0, 2), (-2, -1, 0.05, 14)],
    ],
)
def test_truncated_gamma(rng, shape, rate, lo, hi):
    x = draws(variates.truncated_gamma, rng, shape, rate, lo, hi)
    assert lo < x.min() <= x.max() < hi
    t = np.log(x)
    ends = np.clip(
        [t.min() - 20 * t.std(), t.max() + 20 * t.std()], np.log(lo or 1e-300), np.log(hi)
    )
    assert fits(t, by_quadrature(lambda t: shape * t - rate * np.exp(t), *ends))


@pytest.mark.parametrize(
    ("a", "b", "lo", "hi"),
    [
        *[
            (2, 3, 0, 1),
            (2, 3, 0.5, 0.9),
            (2, 3000, 0.6, 1),
            (900, 2, 0, 0.1),
            (0.3, 0.2, 0.1, 0.3),
        ],
        *[(0, 0, 0.01, 0.9), (-1, 4, 0.01, 1), (0.5, -3, 0, 0.7), (-1, -2, 0.01, 0.93)],
    ],
)
def test_truncated_beta(rng, a, b, lo, hi):
    x = draws(variates.truncated_beta, rng, a, b, lo, hi)
    assert lo < x.min() <= x.max() < hi
    ends = np.clip(special.logit([lo, hi]), -60, 60)
    cdf = by_quadrature(lambda t: a * special.log_expit(t) + b * special.log_expit(-t), *ends)
    assert fits(special.logit(x), cdf)


@pytest.mark.parametrize(
    ("name", "cases"),
    {
        "gamma": [(0,), (-1,), (inf,)],
        "log_gamma": [(0,), (-0.5,)],
        "beta": [(0, 1), (1, -1), (inf, 1)],
        "poisson": [(-1,), (inf,)],
        "binomial": [(-1, 0.5), (2.5, 0.5), (3, 1.1), (3, -0.1), (inf, 0.5)],
        "truncated_normal": [(1, 0), (inf, inf)],
        "truncated_gamma": [(0, 1, 0, 1), (0, 0, 1, inf), (-1, -1, 1, inf), (1, 1, 2, 1)],
        "truncated_beta": [(0, 1, 0, 0.5), (1, 0, 0.5, 1), (1, 1, 1, 2)],
    }.items(),
)
def test_bad_parameters_give_nan_and_extreme_ones_return(rng, name, cases):
    variate = getattr(variates, name)
    assert np.isnan([variate(rng, *case) for case in cases]).all()
    extremes = [nan, -inf, -1e308, -1, 0, 5e-324, 0.5, 1, 1e19, 1e308, inf]
    for case in itertools.product(extremes, repeat=len(cases[0])):
        x = variate(rng, *case)
        if np.isnan(case).any():
            assert np.isnan(x), case
        elif name.startswith("truncated"):
            assert np.isnan(x) or case[-2] <= x <= case[-1], case


@pytest.mark.parametrize("offset", [0, -1e6, 1e6])
def test_categorical(rng, offset):
    logw = np.array([-inf, 0, nan, 1, -2, -inf, 0.5, 0.1, -1, 2, -inf])
    counts = np.bincount([variates.categorical(rng, logw + offset, 11) for _ in range(N)], None, 11)
    possible = logw > -inf
    assert counts[possible].sum() == N
    assert stats.chisquare(counts[possible], N * special.softmax(logw[possible])).pvalue > LEVEL
    assert variates.categorical(rng, np.array([-inf, nan]), 2) == -1


@pytest.mark.parametrize("alpha", [(2e-4, 3e-4, 5e-4), (0.5, 2, 1), (1, 4, 30)])
def test_dirichlet(rng, alpha):
    alpha, x = np.array(alpha, float), np.empty((N, 3))
    assert all(variates.dirichlet(rng, alpha, row, 3) == 0 for row in x)
    assert x.min() > 0
    np.testing.assert_allclose(x.sum(axis=1), 1)
    law = stats.dirichlet(alpha)
    for found, expected in [(x, law.mean()), (x**2, law.var() + law.mean() ** 2)]:
        assert (abs(found.mean(0) - expected) < 4 * found.std(0) / N**0.5).all()
    assert np.isnan(variates.dirichlet(rng, alpha * [1, 0, 1], x[0], 3))


def test_wishart(rng):
    scale = np.array([[2, 0.9, -0.5], [0.9, 1, 0.1], [-0.5, 0.1, 3]])
    precision, x, work = np.linalg.inv(scale), np.empty((N, 3, 3)), np.empty(27)
    assert all(variates.wishart(rng, 2.7, precision, W, work, 3) == 0 for W in x)
    for v in [*np.eye(3), np.array([1, -2, 0.5])]:
        assert fits(x @ v @ v / (v @ scale @ v), stats.chi2(2.7).cdf)
    assert np.isnan(variates.wishart(rng, 2, precision, x[0], work, 3))
    assert np.isnan(variates.wishart(rng, 5, -precision, x[0], work, 3))


def draw_path(rng, logw):
    T, K, _ = logw.shape
    path = np.full(T, -1)
    return variates.markov_chain(rng, logw, path, np.empty(T * K + K * K), T, K), tuple(path)


@pytest.mark.parametrize(("T", "K"), [(1, 3), (3, 3), (5, 2)])
def test_markov_chain_against_enumeration(rng, T, K):
    logw = np.random.default_rng(0).normal(-2000, 0.5, (T, K, K))
    logw[0, 1:] = nan
    paths = list(itertools.product(range(K), repeat=T))
    weights = [logw[range(T), (0, *z[:-1]), z].sum() for z in paths]
    normalisers, found = zip(*(draw_path(rng, logw) for _ in range(N)), strict=True)
    np.testing.assert_allclose(normalisers, special.logsumexp(weights), rtol=1e-14)
    counts = [found.count(z) for z in paths]
    assert stats.chisquare(counts, N * special.softmax(weights)).pvalue > LEVEL


def test_markov_chain_keeps_a_path_that_was_once_negligible(rng):
    logw = np.array([[[0, -5000], [0, 0]], [[0, -inf], [nan, 0]], [[-inf, -inf], [0, -inf]]])
    assert draw_path(rng, logw) == (-5000, (1, 1, 0))
    logw[2] = -inf
    assert draw_path(rng, logw) == (-inf, (-1, -1, -1))
