"""Gaussian blocks against their exact means and covariances."""

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.derive.precision import Precision, Spectral
from tests.judge import assert_mean, run, weighted


def regression(n, p=50):
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(n, p)) + 1) * np.geomspace(0.1, 10, p)
    return X, rng.normal(X @ rng.normal(size=p), 1.5)


@pytest.mark.parametrize("n", [200, 30])
def test_a_wide_block_is_drawn_by_eigenvectors(n):
    X, y = regression(n)
    text = "a ~ Normal(0, 3); b[k] ~ Normal(0, 1); y[i] ~ Normal(a + Sum(X[i,k]*b[k], k), 1.5)"
    model = mh.Model(text, {"X": X, "y": y})
    assert isinstance(model._plan().steps[0].precision, Spectral)
    draws, A = run(model, 2000), np.column_stack([np.ones(n), X])
    Q = A.T @ A / 1.5**2 + np.diag([1 / 9, *np.ones(50)])
    x = np.concatenate([draws["a"][..., None], draws["b"]], -1)
    z = (x - np.linalg.solve(Q, A.T @ y / 1.5**2)) @ np.linalg.cholesky(Q)
    assert_mean(z, 0)
    assert_mean(z**2, 1)


@pytest.mark.parametrize(("prior", "kind"), [("1", Spectral), ("s^(u[k]/2)", Precision)])
def test_an_unknown_noise_matches_its_marginal(prior, kind):
    (X, y), u = regression(120), np.arange(50) % 2
    text = f"s ~ Gamma(2, 1); b[k] ~ Normal(0, {prior}); y[i] ~ Normal(Sum(X[i,k]*b[k], k), s)"
    model = mh.Model(text, {"X": X, "y": y, "u": u})
    assert isinstance(model._plan().steps[0].precision, kind)

    def log_marginal(s):
        variance = 1 if kind is Spectral else u * s + 1 - u
        C = X * variance @ X.T + s**2 * np.eye(len(y))
        return np.log(s) - s - (np.linalg.slogdet(C)[1] + y @ np.linalg.solve(C, y)) / 2

    s = np.linspace(0.8, 2.6, 60)
    assert_mean(run(model)["s"], weighted(s, np.vectorize(log_marginal)(s))[0])


def test_an_unknown_that_nothing_mentions_is_named_alone():
    model = mh.Model("a in Reals; extra in Reals; y[i] ~ Normal(a, 1)", {"y": [1.0, 2.0]})
    with pytest.warns(mh.ConvergenceWarning, match="does not fall off as extra nears"):
        model.sample(seed=1)
