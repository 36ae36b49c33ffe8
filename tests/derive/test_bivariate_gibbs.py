"""Gibbs sampling on the raw bivariate normal: x is AR(1) with coefficient ρ², around N(0, 1)."""

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import ppl_mh as mh
from tests.judge import assert_mean, run

x, y, rho = sp.symbols("x y rho")
LOGP = -(x**2 - 2 * rho * x * y + y**2) / (2 * (1 - rho**2))
IN_TURN = [mh.Gibbs(x), mh.Gibbs(y)]


def assert_autoregressive(draws, r):
    past = draws[:, :-1]
    innovation = (draws[:, 1:] - r**2 * past) / np.sqrt(1 - r**4)
    assert_mean(innovation * past, 0)  # the coefficient
    assert_mean(innovation[:, 1:] * past[:, :-1], 0)  # no second lag
    assert_mean(innovation**2, 1)
    assert stats.kstest(innovation.ravel(), "norm").pvalue > 1e-3


@pytest.mark.parametrize("r", [0.5, 0.8, -0.9])
def test_x_is_autoregressive_and_standard_normal(r):
    draws = run(mh.Model(logp=LOGP, data={"rho": r}), 20_000, steps=IN_TURN)["x"]
    assert_autoregressive(draws, r)
    deciles = np.searchsorted(stats.norm.ppf(np.arange(1, 10) / 10), draws)
    assert_mean(deciles[..., None] == np.arange(10), 0.1)


@pytest.mark.parametrize(("r", "steps"), [(0.8, []), (0.79, IN_TURN)])
def test_a_joint_draw_or_another_correlation_is_noticed(r, steps):
    draws = run(mh.Model(logp=LOGP, data={"rho": r}), 20_000, steps=steps)["x"]
    with pytest.raises(AssertionError):
        assert_autoregressive(draws, 0.8)
