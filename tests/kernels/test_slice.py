import math

import numpy as np
import pytest
from numpy import inf, nan
from scipy import stats

from ppl_mh.kernels.native import kernel, select
from ppl_mh.kernels.random import streams
from ppl_mh.kernels.slice import SLICE_WORDS, advance, begin, begin_integer, running, tuned_width

N = 100_000


def stepper(log_density, start=begin):
    """A function that moves each point by one step, and returns the evaluations per step."""
    density = kernel("float64(float64)")(log_density)

    @kernel("float64(uint64*, float64*, float64*, int64, float64, float64, float64)")
    def step(rng, s, points, n, lower, upper, width):
        evaluations = 0.0
        for i in range(n):
            x = start(s, points[i], lower, upper, width)
            while running(s):
                evaluations += select(lower <= x <= upper, 1.0, nan)
                x = advance(s, rng, density(x))
            points[i] = x
        return evaluations / n

    rng, s = streams(np.random.SeedSequence(3), 1)[0], np.full(SLICE_WORDS, nan)
    return lambda x, width, lower=-inf, upper=inf: step(rng, s, x, len(x), lower, upper, width)


def normal(x):
    return -0.5 * x * x


def islands(x):
    return 0.0 if 0 < x < 0.3 or 1.5 < x < 5 else nan


def islands_cdf(x):
    return np.interp(x, [0, 0.3, 1.5, 5], [0, 0.3 / 3.8, 0.3 / 3.8, 1])


@pytest.mark.parametrize("width", [0.01, 1, 100])
@pytest.mark.parametrize(
    ("log_density", "law", "bounds"),
    [
        (normal, stats.norm(), (-inf, inf)),
        (normal, stats.truncnorm(0.5, 2), (0.5, 2)),
        (lambda x: -math.log1p(x * x), stats.cauchy(), (-inf, inf)),
        (lambda x: -0.7 * math.log(x) - x, stats.gamma(0.3), (0, inf)),
    ],
)
def test_steps_keep_the_target(log_density, law, bounds, width):
    step, before = stepper(log_density), law.rvs(N // 4, random_state=0)
    x = before.copy()
    for _ in range(3):
        assert step(x, width, *bounds) < 30
    assert (x != before).all()
    assert stats.kstest(x, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("width", [0.2, 1])
def test_a_slice_in_two_pieces_keeps_their_shares(width):
    # Doubling without its acceptance test fails here.
    step, u = stepper(islands), np.random.default_rng(0).uniform(0, 3.8, N)
    x = u + 1.2 * (u > 0.3)
    for _ in range(5):
        step(x, width)
    assert ((x > 1) != (u > 0.3)).sum() > 50
    assert stats.kstest(x, islands_cdf).pvalue > 1e-4


@pytest.mark.parametrize("width", [0.1, 6.5, 1e4])
def test_whole_numbers_reach_their_law_and_both_bounds(width):
    step, k = stepper(lambda x: math.sin(2 * x), begin_integer), np.arange(-3, 12)
    x, weights = np.full(N // 10, 11.0), np.exp(np.sin(2 * k))
    for _ in range(60):
        assert step(x, width, -3, 11) < 10
    counts = (x[:, None] == k).sum(axis=0)
    assert stats.chisquare(counts, len(x) * weights / weights.sum()).pvalue > 1e-4


def test_a_far_start_comes_home():
    step, x = stepper(normal), np.full(100, 1e9)
    assert sum(step(x, 1) for _ in range(60)) < 3000
    assert abs(x).max() < 5


@pytest.mark.parametrize("start", [begin, begin_integer])
@pytest.mark.parametrize("log_density", [lambda x: 0.0, lambda x: x, lambda x: nan, lambda x: inf])
def test_every_step_ends(log_density, start):
    step = stepper(log_density, start)
    for width in (1, 0, nan, inf, 1e200, 1e-300):
        x = np.array([0, 1, -1e308, inf, nan])
        step(x, width)
        assert np.isfinite(x[:3]).all()


@pytest.mark.parametrize("iteration", [0, 1000])
@pytest.mark.parametrize("width", [1e-9, 1e9])
def test_tuning_finds_a_cheap_width(width, iteration):
    step, x = stepper(normal), np.zeros(1)
    for k in range(40):
        x0 = x[0]
        step(x, width)
        width = tuned_width(width, x0, x[0], iteration + k)
    assert step(np.random.default_rng(0).normal(size=2000), width) < 7
