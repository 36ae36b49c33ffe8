"""Recursions and lagged terms, which are cut into several loops, against plain Python."""

import numpy as np
import pytest
from scipy.stats import norm

import ppl_mh as mh
from tests.compile.test_log_density import differences

Y = np.random.default_rng(0).normal(size=(2, 40))
FRESH = np.arange(40) % 15 == 0
PRIORS = "a ~ Normal(0, 1); b ~ Uniform(-1, 1);"


def series(start, step):
    def log_likelihood(a, b):
        rows = [list(start(a)) for _ in Y]
        for m, y in zip(rows, Y, strict=True):
            for t in range(len(m), len(y)):
                m.append(step(a, b, m, y, t))
        return norm.logpdf(Y, rows).sum()

    return log_likelihood


CASES = {
    "one lag": (
        "m[j,0] = a; m[j,t] = a + b*(y[j,t-1] - m[j,t-1])",
        series(lambda a: [a], lambda a, b, m, y, t: a + b * (y[t - 1] - m[t - 1])),
    ),
    "two lags, unbounded slope": (
        "m[j,0] = a; m[j,1] = 1; m[j,t] = y[j,t-1] + a*m[j,t-1] - b*m[j,t-2]",
        series(lambda a: [a, 1], lambda a, b, m, y, t: y[t - 1] + a * m[t - 1] - b * m[t - 2]),
    ),
    "restarts": (
        "m[j,t] = Piecewise((a, fresh[t] == 1), (exp(a*y[j,t]) + b*m[j,t-1], True))",
        series(
            lambda a: [], lambda a, b, m, y, t: a if FRESH[t] else np.exp(a * y[t]) + b * m[t - 1]
        ),
    ),
    "not linear": (
        "m[j,0] = a; m[j,t] = b*m[j,t-1] + a*tanh(m[j,t-1] + y[j,t-1])",
        series(lambda a: [a], lambda a, b, m, y, t: b * m[-1] + a * np.tanh(m[-1] + y[t - 1])),
    ),
}


def assert_matches(f, expected):
    x = np.random.default_rng(1).normal(size=f.dimension) / 2
    f.value_and_gradient(np.full(f.dimension, np.nan))  # leaves NaN in every temporary
    assert f(x, jacobian=False) == pytest.approx(expected(**f.constrain(x)), rel=1e-11)
    np.testing.assert_allclose(f.gradient(x), differences(f, x), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_a_recursion(case):
    text, log_likelihood = CASES[case]
    model = mh.Model(f"{PRIORS} {text}; y[j,t] ~ Normal(m[j,t], 1)", {"y": Y, "fresh": FRESH})
    assert_matches(
        model.log_density(), lambda a, b: norm.logpdf(a) - np.log(2) + log_likelihood(a, b)
    )


def test_a_latent_autoregression():
    text = "h[0] ~ Normal(0, 1); h[t] ~ Normal(a + b*h[t-1], 2); y[t] ~ Normal(0, exp(h[t]))"

    def expected(a, b, h):
        prior = norm.logpdf([a, h[0]]).sum() + norm.logpdf(h[1:], a + b * h[:-1], 2).sum()
        return prior - np.log(2) + norm.logpdf(Y[0], 0, np.exp(h)).sum()

    assert_matches(mh.Model(PRIORS + text, {"y": Y[0]}).log_density(), expected)
