import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import integrate, stats

from ppl_mh.kernels import nuts
from ppl_mh.kernels.native import float64s, kernel, routine, shift
from ppl_mh.kernels.nuts import STATS, transition
from ppl_mh.kernels.nuts.chain import FIELDS
from ppl_mh.kernels.random import normal, streams

# Each target finds the address of io in A[0], that of its data in A[1], and d in A[2].


@routine
def gaussian(A, a, b):
    """The data are the mean, then the precision matrix."""
    io, data, d = float64s(A[0]), float64s(A[1]), A[2]
    total = 0.0
    for i in range(d):
        io[d + i] = 0.0
        for j in range(d):
            io[d + i] -= data[d + i * d + j] * (io[j] - data[j])
        total += 0.5 * io[d + i] * (io[i] - data[i])
    return total


@routine
def log_gamma(A, a, b):
    """Logarithms of independent gamma variates, whose shapes are the data."""
    io, shape, d = float64s(A[0]), float64s(A[1]), A[2]
    total = 0.0
    for i in range(d):
        io[d + i] = shape[i] - math.exp(io[i])
        total += shape[i] * io[i] - math.exp(io[i])
    return total


@routine
def boxed(A, a, b):
    """Data: a precision, the bounds, and the log density and gradient beyond them."""
    io, data, d = float64s(A[0]), float64s(A[1]), A[2]
    total = 0.0
    for i in range(d):
        inside = data[1] < io[i] < data[2]
        io[d + i] = -data[0] * io[i] if inside else data[4]
        total += -0.5 * data[0] * io[i] ** 2 if inside else data[3]
    return total


@routine
def funnel(A, a, b):
    """v ~ N(0, 9), x[i] ~ t(nu) exp(v/2) and y[i] ~ N(x[i], 1/w). Data: nu, w, declared, y."""
    io, data, d = float64s(A[0]), float64s(A[1]), A[2]
    nu, w, v = data[0], data[1], io[0]
    S = math.exp(v / 2)
    total, slope = -v * v / 18, -v / 9
    for i in range(1, d):
        k, c = 1 / (1 + S * S * io[4 * d + i]), io[5 * d + i]
        s = S * math.sqrt(k) if data[2] else 1.0
        x = (1 - k) * c + s * io[i]
        z, error = x / S, data[2 + i] - x
        pull = (nu + 1) * z / (nu + z * z)
        g = w * error - pull / S
        total += math.log(s / S) - (nu + 1) / 2 * math.log1p(z * z / nu) - w * error**2 / 2
        slope += (pull * z - 1 + data[2] * k * (1 + g * (2 * (1 - k) * c + s * io[i]))) / 2
        io[d + i], io[3 * d + i] = g * s, S * data[2]
    io[d] = slope
    return total


@routine
def two_modes(A, a, b):
    """Narrow modes at -3 and 1. The datum is the log weight of the first."""
    io, data = float64s(A[0]), float64s(A[1])
    left, right = data[0] - 200 * (io[0] + 3) ** 2, -200 * (io[0] - 1) ** 2
    io[1] = -400 * (io[0] + (3 if left > right else -1))
    return max(left, right)


@kernel("void(float64*, uint64*, int64*, int64, int64, float64, int64, float64*, float64*)")
def iterate(state, rng, A, gradient, density, coupling, n, draws, statistics):
    """With a coupling, this is a Gibbs sampler: the first datum is redrawn around the position."""
    io, d = float64s(A[0]), A[2]
    for t in range(n):
        if coupling:
            float64s(A[1])[0] = coupling * io[0] + math.sqrt(coupling) * normal(rng)
        transition(state, rng, A, gradient, density, io, coupling != 0, shift(statistics, 8 * t))
        for i in range(d):
            draws[t * d + i] = io[i]


@dataclass
class Chain:
    target: object
    density: object
    data: np.ndarray
    state: np.ndarray
    rng: np.ndarray
    io: np.ndarray

    def run(self, n, coupling=0.0):
        d = self.io.shape[1]
        A = np.array([self.io.ctypes.data, self.data.ctypes.data, d])
        draws, statistics = np.empty((n, d)), np.empty((n, len(STATS)))
        addresses = self.target.address, self.density.address if self.density else 0
        iterate(self.state, self.rng, A, *addresses, coupling, n, draws, statistics)
        return draws, dict(zip(STATS, statistics.T, strict=True))

    def field(self, name, n=None):
        value = self.state[FIELDS[name]]
        return value if n is None else self.state[int(value) :][:n]


def new(target, d, data, fitted=False, seed=0, start=None, warmup=None, **options):
    io = np.zeros((6, d))
    io[0] = np.random.default_rng(seed).uniform(-2, 2, d) if start is None else start
    if warmup is None:
        warmup = nuts.default_warmup(d, options.get("hierarchical", False))
    state = nuts.allocate(d, warmup, **options)
    rng = streams(np.random.SeedSequence(seed), 1)[0]
    return Chain(target, target if fitted else None, np.array(data, float), state, rng, io)


def warmed(*arguments, **options):
    chain = new(*arguments, **options)
    chain.run(int(chain.field("warmup")))
    return chain


def gaussian_data(mean, sd, correlation):
    return np.r_[mean, (np.linalg.inv(correlation) / np.outer(sd, sd)).ravel()]


def error(uniforms):
    """The worst error, in standard errors from batch means, in five quantiles and two moments."""
    columns = [(uniforms < q) - q for q in (0.01, 0.1, 0.5, 0.9, 0.99)]
    z = stats.norm.ppf(uniforms)
    batches = np.column_stack([*columns, z, z**2 - 1]).reshape(50, len(uniforms) // 50, -1).mean(1)
    return np.abs(batches.mean(0) / stats.sem(batches)).max()


def whitened_covariance(chain, covariance):
    d, rank = len(covariance), int(chain.field("rank"))
    axes = chain.field("axes", rank * d).reshape(rank, d)
    root = np.eye(d) + axes.T * chain.field("stretch", rank) @ axes
    scale = chain.field("scale", d)
    return np.linalg.solve(root, np.linalg.solve(root, covariance / np.outer(scale, scale)).T)


@pytest.mark.parametrize("searches", [False, True])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("mean", "sd", "correlation"),
    [
        ([0, 0, 0], [1e-8, 1, 1e8], 0),
        ([1e9, -1e9, 0], [0.5, 100, 1], 0),
        ([0, 100, -100], [1e-4, 1, 1e4], 0.9999),
    ],
)
def test_adaptation_is_exact_on_a_gaussian(mean, sd, correlation, seed, searches):
    correlations = correlation + (1 - correlation) * np.eye(3)
    data = gaussian_data(mean, sd, correlations)
    chain = warmed(gaussian, 3, data, seed=seed, searches=searches)
    whitened = whitened_covariance(chain, correlations * np.outer(sd, sd))
    np.testing.assert_allclose(whitened, np.eye(3), atol=0.05 if correlation else 1e-5)
    assert ("dense" if correlation else "diagonal") in nuts.describe(chain.state)
    assert np.abs((chain.io[0] - mean) / sd).max() < 5


def test_a_few_long_directions_get_a_low_rank_metric():
    d = 120
    directions = np.random.default_rng(0).normal(size=(d, 2))
    covariance = np.eye(d) + 3 * directions @ directions.T
    data = gaussian_data(np.zeros(d), np.ones(d), covariance)
    chain = warmed(gaussian, d, data, cost=2 * d * d)
    assert "rank-" in nuts.describe(chain.state)
    assert np.linalg.cond(whitened_covariance(chain, covariance)) < np.linalg.cond(covariance) / 30


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("shapes", [[1.5], [2, 5, 50]])
def test_draws_follow_a_skewed_target(shapes, fitted):
    chain = warmed(log_gamma, len(shapes), shapes, fitted)
    assert ("Student-t" in nuts.describe(chain.state)) == fitted
    draws, statistics = chain.run(100_000)
    assert error(stats.loggamma.cdf(draws, shapes)) < 4
    assert statistics["tree_depth"].max() > 0

    kinetic = statistics["energy"] + (shapes * draws - np.exp(draws)).sum(1)
    assert error(stats.gamma.cdf(kinetic, len(shapes) / 2)) < 4


def test_a_wrong_sampler_is_noticed():
    draws, _ = warmed(log_gamma, 1, [1.55], fitted=True).run(100_000)
    assert error(stats.loggamma.cdf(draws, 1.5)) > 6


def test_a_poor_proposal_is_refused():
    assert "Student-t" not in nuts.describe(warmed(log_gamma, 12, [0.5] * 12, True).state)


@pytest.mark.parametrize("fitted", [False, True])
def test_the_target_may_change_between_iterations(fitted):
    # If m ~ N(0, 1) and x ~ N(m, 1), then m given x is N(x/2, 1/2) and x has variance 2.
    chain = warmed(gaussian, 1, [0, 1], fitted)
    assert ("Student-t" in nuts.describe(chain.state)) == fitted
    draws, _ = chain.run(100_000, coupling=0.5)
    assert error(stats.norm.cdf(draws, scale=math.sqrt(2))) < 4


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize(
    ("precision", "low", "high"), [(1, 0, np.inf), (1, -2, np.inf), (1, 42, np.inf), (1e-12, 0, 1)]
)
def test_walls_are_not_divergences(precision, low, high, fitted):
    chain = warmed(boxed, 2, [precision, low, high, -np.inf, np.nan], fitted, start=low + 0.5)
    draws, statistics = chain.run(50_000)
    root = math.sqrt(precision)
    assert error(stats.truncnorm.cdf(draws * root, low * root, high * root)) < 4
    assert not statistics["diverging"].any()
    assert not statistics["nan_rejections"].any()
    assert statistics["n_steps"].mean() < 12


@pytest.mark.parametrize("fitted", [False, True])
@pytest.mark.parametrize("outside", [np.nan, np.inf])
def test_nan_is_a_counted_rejection(outside, fitted):
    chain = warmed(boxed, 2, [1, -2, 3, outside, np.nan], fitted, start=0.5)
    draws, statistics = chain.run(50_000)
    assert error(stats.truncnorm.cdf(draws, -2, 3)) < 4
    assert statistics["nan_rejections"].sum() > 1000
    assert np.isfinite(statistics["energy"]).all()


def test_a_passing_nan_at_the_current_point_does_no_lasting_harm():
    chain = new(gaussian, 1, [0, 1])
    chain.run(30, coupling=0.5)
    chain.data[1] = np.nan
    draws, statistics = chain.run(3, coupling=0.5)
    assert statistics["nan_rejections"].all()
    assert np.ptp(draws) == 0
    chain.data[1] = 1
    draws, _ = chain.run(51_000, coupling=0.5)
    assert error(stats.norm.cdf(draws[1000:], scale=math.sqrt(2))) < 4


def test_a_nan_gradient_is_counted():
    draws, statistics = warmed(boxed, 1, [1, -1, 1, 0, np.nan], start=0.5).run(1000)
    assert np.abs(draws).max() < 1
    assert statistics["nan_rejections"].any()


@pytest.mark.parametrize(("nu", "w"), [(1e6, 0), (4, 0), (1e6, 0.01), (1e6, 1), (1e6, 1e6)])
def test_funnels_have_the_right_tails(nu, w):
    y = np.array([-1.5, -0.7, -0.2, 0, 0.1, 0.4, 0.9, 1.8])
    chain = warmed(funnel, 9, [nu, w, 1, *y], hierarchical=True)
    draws, statistics = chain.run(30_000)

    v = np.linspace(-18, 18, 7201)
    log_density = stats.norm.logpdf(v, scale=3)
    if w:
        log_density += stats.norm.logpdf(y[:, None], scale=np.sqrt(np.exp(v) + 1 / w)).sum(0)
    cdf = integrate.cumulative_trapezoid(np.exp(log_density), v, initial=0)
    assert error(np.interp(draws[:, 0], v, cdf / cdf[-1])) < 4
    assert statistics["diverging"].mean() < 1e-3
    assert statistics["n_steps"].mean() < 20
    if nu > 100:  # a Gaussian likelihood is recovered exactly
        np.testing.assert_allclose(chain.io[4, 1:], w, rtol=0.01)
        np.testing.assert_allclose(chain.io[5, 1:], y * (w > 0), atol=0.01)


def test_a_hidden_funnel_diverges_and_does_not_start_in_its_neck():
    divergences = 0
    for seed in range(8):
        chain = new(funnel, 9, [1e6, 0, 0, *np.zeros(8)], seed=seed)
        draws, statistics = chain.run(3000)
        assert draws[0, 0] > -10
        divergences += statistics["diverging"][1000:].sum()
    assert divergences


@pytest.mark.parametrize(
    ("log_weight", "searches", "side"), [(-50, True, 1), (-50, False, -1), (-2, True, -1)]
)
def test_only_a_mode_of_no_weight_is_left(log_weight, searches, side):
    chains = [
        warmed(two_modes, 1, [log_weight], seed=seed, start=-3.02, searches=searches)
        for seed in range(20)
    ]
    assert np.mean([np.sign(chain.io[0, 0]) == side for chain in chains]) == 1


@pytest.mark.parametrize(
    ("target", "data"), [(gaussian, [0, 0]), (gaussian, [0, -1]), (log_gamma, [0])]
)
def test_improper_targets_terminate(target, data):
    draws, _ = warmed(target, 1, data, fitted=True).run(100)
    assert np.isfinite(draws).all()
    assert np.abs(draws).max() > 100


@pytest.mark.parametrize("warmup", [0, 1, 2, 3, 5, 10, 30])
def test_any_warmup_works(warmup):
    draws, _ = warmed(log_gamma, 2, [3, 300], True, start=[1, 5.7], warmup=warmup).run(50_000)
    assert error(stats.loggamma.cdf(draws, [3, 300])) < 4


def test_nothing_adapts_after_warmup():
    chain = warmed(funnel, 3, [5, 1, 1, 0.5, -2], True, hierarchical=True)

    def tuning():
        vectors = {"scale": 3, "axes": 9, "stretch": 3, "mean": 3, "root": 9, "centring": 6}
        numbers = ("step_size", "rank", "proposals", "period", "freedom")
        return np.hstack([*map(chain.field, vectors, vectors.values()), *map(chain.field, numbers)])

    before = tuning()
    chain.run(500)
    np.testing.assert_array_equal(tuning(), before)


@pytest.mark.parametrize("pause", [1, 40, 130, 400])
@pytest.mark.parametrize(
    ("target", "data", "hierarchical"),
    [(log_gamma, [2, 5, 9], False), (funnel, [5, 1, 1, 1, -2], True)],
)
def test_a_copied_state_resumes_bit_for_bit(target, data, hierarchical, pause):
    chain = new(target, 3, data, True, hierarchical=hierarchical)
    chain.run(pause)
    io = np.zeros((6, 3))
    io[0] = chain.io[0]
    copy = Chain(target, target, chain.data, chain.state.copy(), chain.rng.copy(), io)
    np.testing.assert_equal(copy.run(300), chain.run(300))


def test_memory_grows_linearly():
    assert nuts.allocate(10**6, 1000, hierarchical=True).size < 70 * 10**6
