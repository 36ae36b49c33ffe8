import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import optimize, special, stats

import ppl_mh as mh

RANDOM = np.random.default_rng(0)
X, G = RANDOM.normal(size=200), RANDOM.integers(3, size=200)
Y = 1 + 2 * X + RANDOM.normal(size=200)
GAPS = np.where(np.arange(200) % 7 == 0, np.nan, Y)
norm = stats.norm.logpdf

CASES = {
    "regression": (
        "a[j] ~ Normal(0, 3); b ~ Uniform(-5, 5); s ~ Gamma(3, 2);"
        "y[i] ~ Normal(a[g[i]] + b*x[i], s)",
        {"x": X, "y": GAPS, "g": np.array(["p", "q", "r"])[G]},
        lambda a, b, s: (
            norm(a, 0, 3).sum()
            - np.log(10)
            + stats.gamma.logpdf(s, 3, scale=0.5)
            + np.nansum(norm(GAPS, a[G] + b * X, s))
        ),
    ),
    "known scale": (
        "a ~ Normal(0, 3); b ~ Normal(1, 2); y[i] ~ Normal(a + b*x[i], 2)",
        {"x": X, "y": Y},
        lambda a, b: norm(a, 0, 3) + norm(b, 1, 2) + norm(Y, a + b * X, 2).sum(),
    ),
    "mixture": (
        "w[k] ~ Dirichlet([1, 2, 3]); m[k] ~ Normal(0, 2); z[i] ~ Categorical(w[k]);"
        "y[i] ~ Normal(m[z[i]], 2)",
        {"y": Y},
        lambda w, m: (
            stats.dirichlet.logpdf(w, [1, 2, 3])
            + norm(m, 0, 2).sum()
            + special.logsumexp(np.log(w) + norm(Y[:, None], m, 2), 1).sum()
        ),
    ),
    "covariance": (
        "S[j,k] ~ Wishart(4, [[1, 0], [0, 2]]); y[i,j] ~ MvNormal(0, S[j,k])",
        {"y": Y.reshape(100, 2)},
        lambda S: (
            stats.wishart.logpdf(S, 4, np.diag([1, 2]))
            + stats.multivariate_normal.logpdf(Y.reshape(100, 2), cov=S).sum()
        ),
    ),
    "process": (
        "a ~ Normal(0, 1); s ~ Gamma(3, 2);"
        "y[i,j] ~ MvNormal(a, exp(-s*(x[j] - x[k])^2) + (j == k))",
        {"x": X[:20], "y": Y.reshape(10, 20)},
        lambda a, s: (
            norm(a)
            + stats.gamma.logpdf(s, 3, scale=0.5)
            + stats.multivariate_normal.logpdf(
                Y.reshape(10, 20) - a, cov=np.exp(-s * (X[:20, None] - X[:20]) ** 2) + np.eye(20)
            ).sum()
        ),
    ),
    "moving bound": (
        "a ~ Beta(2, 3); b in Interval(0, 1 - a); y[i] ~ Poisson(a + b)",
        {"y": G},
        lambda a, b: stats.beta.logpdf(a, 2, 3) + stats.poisson.logpmf(G, a + b).sum(),
    ),
}


def differences(function, x, h=1e-6):
    return np.array([(function(x + e) - function(x - e)) / (2 * h) for e in h * np.eye(len(x))])


def free_elements(values):
    parts = {"w": lambda w: w[:-1], "S": lambda S: S[np.tril_indices(2)]}
    return np.concatenate([parts.get(name, np.ravel)(v) for name, v in values.items()])


@pytest.mark.parametrize("case", CASES)
def test_value_jacobian_gradient_and_inverse(case):
    text, data, expected = CASES[case]
    f = mh.Model(text, data).log_density()
    x = np.random.default_rng(1).normal(size=f.dimension) / 2
    values = f.constrain(x)
    volume = np.linalg.slogdet(differences(lambda u: free_elements(f.constrain(u)), x))[1]
    assert f(x, jacobian=False) == pytest.approx(expected(**values), rel=1e-11)
    assert f(x) == pytest.approx(expected(**values) + volume, abs=1e-7)
    value, gradient = f.value_and_gradient(x)
    assert value == pytest.approx(f(x), rel=1e-12)
    np.testing.assert_allclose(gradient, differences(f, x), rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(f.unconstrain(values), x, atol=1e-12)


@pytest.fixture(scope="module")
def f():
    return mh.Model(*CASES["regression"][:2]).log_density()


def test_names_and_batches(f):
    assert f.names == ["a[p]", "a[q]", "a[r]", "b", "s"]
    x = np.random.default_rng(2).normal(size=(2, 4, 5))
    values = f.constrain(x)
    np.testing.assert_array_equal(values["a"], x[..., :3])
    np.testing.assert_allclose(values["s"], np.exp(x[..., 4]))
    np.testing.assert_allclose(f.unconstrain(values), x)


def test_the_mode_needs_the_jacobian_left_out():
    f = mh.Model("s ~ Gamma(3, 2)").log_density()
    for jacobian, mode in ((False, 1.0), (True, 1.5)):
        root = optimize.brentq(lambda u, j=jacobian: f.gradient([u], jacobian=j)[0], -3, 3)
        assert f.constrain([root])["s"] == pytest.approx(mode)


def test_threads_and_pickles_agree(f):
    points = np.random.default_rng(3).normal(size=(4000, 5))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda part: [f(x) for x in part], np.split(points, 4)))
    copy = pickle.loads(pickle.dumps(f))
    np.testing.assert_array_equal(np.concatenate(together), [copy(x) for x in points])


def test_a_wall_is_minus_infinity():
    f = mh.Model("x in Reals; y in Reals; require x^2 + y^2 < 1", logp="3 - x").log_density()
    assert (f([0.5, 0]), f([1, 1])) == (2.5, -np.inf)


def test_refusals(f):
    good = {"a": np.zeros(3), "b": 0, "s": 1}
    for call, message in [
        (lambda: f([1, 2]), r"shape \(5,\)"),
        (lambda: f(np.zeros((2, 5))), "one vector"),
        (lambda: f.unconstrain({"b": 0}), "a, s"),
        (lambda: f.unconstrain(good | {"s": -1}), "value of s"),
        (lambda: f.unconstrain(good | {"s": 0}), "s is on the edge"),
        (mh.Model("z ~ Bernoulli(0.5)").log_density, "continuous"),
        (mh.Model("r ~ Gamma(1, 1); n ~ Poisson(r)").log_density, "n cannot be summed out"),
    ]:
        with pytest.raises(mh.ModelError, match=message):
            call()
