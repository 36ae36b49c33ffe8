"""log Z against sums and integrals that are known, in its own standard errors."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

import ppl_mh as mh
from ppl_mh.run import annealing
from tests.scans.models import ising, ising_log_z, torus_log_z

pytestmark = pytest.mark.filterwarnings("error::ppl_mh.ConvergenceWarning")
ISING_32 = 951.6421  # Kaufman 1949, at beta = 0.44
HARD_SQUARES = mh.Model(
    "s[i,j] in Range(2); require s[i,j] + s[(i+1) % 6, j] < 2\n"
    "require s[i,j] + s[i, (j+1) % 6] < 2",
    indices={"i": 6, "j": 6},
)
POTTS = mh.Model(
    "s[i,j] in Range(3)",
    logp="1.5*Sum((s[i,j] == s[(i+1) % 4, j]) + (s[i,j] == s[i, (j+1) % 4]), i, j)",
    indices={"i": 4, "j": 4},
)
ABSORBED = mh.Model(
    "z[0] ~ Categorical(p[k]); z[t] ~ Categorical(A[z[t-1], k])",
    {"p": [0.8, 0.2], "A": [[0.9, 0.1], [0, 1]]},
    indices={"t": 24},
)


def assert_close(found, expected, method):
    assert found.method == method
    assert abs(found.value - expected) < 4 * found.error <= 4 * 0.03


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ising(4), ising_log_z(4, 0.44)),
        (ising(3, 400), np.log(2) + 18 * 400),
        (mh.Model("a in Range(6); b in Range(6); require a + b == 5"), np.log(6)),
        (mh.Model("p ~ Bernoulli(0.5); y ~ Binomial(2, (1 + p)/4)", {"y": 2}), np.log(5 / 32)),
        (
            mh.Model("b in Range(1, 3); y[i] ~ DiscreteUniform(0, b)", {"y": [1, np.nan]}),
            np.log(1 / 2 + 1 / 3),
        ),
        (mh.Model("x in FiniteSet(0.5, 2)", logp="log(x) + 7"), np.log(2.5) + 7),
    ],
)
def test_enumeration(model, expected):
    found = model.log_partition()
    assert (found.method, found.error) == ("enumeration", 0)
    assert float(found) == pytest.approx(expected, rel=1e-12)


def test_a_lattice_at_its_critical_point():
    found = ising(32).log_partition(seed=1)
    assert_close(found, ISING_32, "annealing")
    assert abs(found.value - ISING_32) < 0.1
    assert repr(found) == f"log Z = {found.value:.3f} ± {found.error:.3f}, by annealing"


@pytest.mark.parametrize(
    ("model", "steps", "expected"),
    [
        (ising(6), [mh.SwendsenWang("s")], ising_log_z(6, 0.44)),
        (POTTS, (), torus_log_z(4, 4, 1.5 * np.eye(3))),
        (HARD_SQUARES, (), np.log(2_406_862)),  # the independent sets of the 6 × 6 torus
        (ABSORBED, (), 0),
        (
            mh.Model("x[i] in FiniteSet(1, 3)", logp="-1000*Sum(x[i], i)", indices={"i": 30}),
            (),
            -3e4,
        ),
    ],
)
def test_annealing(model, steps, expected):
    assert_close(model.log_partition(steps=steps, seed=1), expected, "annealing")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (mh.Model(logp="-log(1 + x^2)"), np.log(np.pi)),
        (mh.Model("x in Interval(0, oo)", logp="2.5*log(x) - 2*x"), gammaln(3.5) - 3.5 * np.log(2)),
        (mh.Model("a in Reals; b in Reals; require a^2 + b^2 < 1"), np.log(np.pi)),
        (mh.Model("p[k] in Simplex", indices={"k": 4}), -np.log(6)),
        (
            mh.Model("m ~ Normal(0, 2); y[i] ~ Normal(m, 1)", {"y": [1, np.nan, 3]}),
            stats.multivariate_normal([0, 0], 4 + np.eye(2)).logpdf([1, 3]),
        ),
        (
            mh.Model("z ~ Bernoulli(0.3); x ~ Normal(2*z, 1); y ~ Normal(x, 1)", {"y": 1.5}),
            np.log(stats.norm([0, 2], 2**0.5).pdf(1.5) @ [0.7, 0.3]),
        ),
    ],
)
def test_bridge_sampling(model, expected):
    assert_close(model.log_partition(seed=1), expected, "bridge sampling")


def test_sums_over_the_rows_keep_their_constants():
    rng, g = np.random.default_rng(0), np.arange(300) % 4
    x, y = rng.normal(size=(2, 300))
    model = mh.Model(
        "a[j] ~ Normal(0, 1); b ~ Normal(0, 1); y[i] ~ Normal(a[g[i]] + b*x[i], 2)",
        {"g": g, "x": x, "y": y},
    )
    cov = (g[:, None] == g) + np.outer(x, x) + 4 * np.eye(300)
    expected = stats.multivariate_normal(cov=cov).logpdf(y)
    assert_close(model.log_partition(seed=1), expected, "bridge sampling")


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ising(6), ising_log_z(6, 0.44)),
        (mh.Model("x[i] ~ Gamma(0.5, 1)", indices={"i": 3}), 0),
    ],
    ids=["annealing", "bridge"],
)
def test_the_error_is_the_spread_of_the_estimates(model, expected):
    """An error that is wrong by a factor of 2, either way, would fail."""
    n = 40
    found = [model.log_partition(error=0.1, seed=seed, threads=1) for seed in range(n)]
    z = np.array([(f.value - expected) / f.error for f in found])
    assert abs(z.mean()) < 4 / n**0.5
    assert 0.7 < np.sqrt((z**2).mean()) < 1.4


@pytest.mark.parametrize("work", [1e6, 1e8])
def test_runs_that_are_too_short_own_up_to_their_bias(work, monkeypatch):
    monkeypatch.setattr(annealing, "MOST_WORK", work)
    for seed in range(4):
        with pytest.warns(mh.ConvergenceWarning, match="limit of work"):
            found = ising(32).log_partition(seed=seed)
        assert abs(found.value - ISING_32) < 3 * found.error


def test_a_seed_fixes_the_estimate():
    first, again, other = (
        ising(6).log_partition(error=0.1, seed=seed, threads=threads)
        for seed, threads in [(1, 1), (1, 2), (2, 1)]
    )
    assert first == again != other


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (mh.Model(logp="-log(1 + x^2)/2"), {}, "improper"),
        (ising(6), {"error": 0}, "positive"),
        (mh.Model("n ~ Poisson(3)"), {}, "n is unbounded"),
        (mh.Model("x ~ Normal(0, 1)"), {"method": "enumeration"}, "x is continuous"),
        (mh.Model("x in Range(3); y in Range(3); require x*y == 3"), {}, "No value of x, y"),
        (mh.Model("x in Range(3)", logp="-log(x)"), {}, "infinite"),
        (ising(6), {"method": "enumeration"}, "configurations of s"),
        (ising(6), {"method": "guess"}, "method must be one of"),
        (ising(6), {"eror": 1}, "did you mean error"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(mh.ModelError, match=message):
        model.log_partition(seed=1, **options)
