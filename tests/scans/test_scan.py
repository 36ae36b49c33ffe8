"""Each point of a scan has its own target, with replica exchange or without."""

import re

import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from ppl_mh.run import chains, exchange
from tests.judge import assert_mean, assert_moments, quadrature
from tests.scans.models import ising, ising_bond

pytestmark = pytest.mark.filterwarnings("error::ppl_mh.ConvergenceWarning")
both = pytest.mark.parametrize("swaps", [False, True], ids=["apart", "exchange"])
BETAS = [0.44, 0, 0.2, 0.6]
SPREAD = mh.Model("x ~ Normal(c, s)", {"c": 0.0, "s": 1.0})


def scan(model, values, draws=2000, **options):
    posterior = model.scan(values, draws, seed=1, **options).posterior
    return {name: posterior[name].values for name in posterior.data_vars}


@both
@pytest.mark.parametrize("steps", [(), [mh.SwendsenWang("s")]], ids=["gibbs", "clusters"])
def test_a_lattice(swaps, steps):
    options = {"exchange": swaps, "steps": steps, "keep": {"s": "none", "m": "none"}}
    bond = scan(ising(4), {"beta": BETAS}, **options)["bond"]
    assert_mean(bond, [ising_bond(4, beta) for beta in BETAS], 1000)


def test_a_sum_that_a_sweep_keeps_up_is_swapped_too():
    n, b = 20, np.array([0.5, 1, 1.5])
    text = "s[i] in FiniteSet(-1, 1); square = Sum(s[i], i)^2"
    model = mh.Model(text, {"b": 1.0}, logp="b*square/40", indices={"i": n})
    square = (2 * np.arange(n + 1) - n) ** 2
    weights = stats.binom(n, 0.5).pmf(range(n + 1)) * np.exp(np.outer(b, square) / 40)
    draws = scan(model, {"b": b}, exchange=True, keep={"s": "none"})
    assert_mean(draws["square"], weights @ square / weights.sum(axis=1), 1000)


def test_a_definition_belongs_to_the_state_that_was_swapped_in():
    draws = scan(ising(32), {"beta": [0.3, 0.301]}, 50, exchange=True, check=False)
    s = draws["s"].astype(int)
    bond = (s * (np.roll(s, 1, -1) + np.roll(s, 1, -2))).mean(axis=(-1, -2)) / 2
    np.testing.assert_allclose(draws["bond"], bond)


@both
def test_two_numbers_make_a_grid(swaps):
    idata = SPREAD.scan({"s": [2, 1, 1.5], "c": [0, 1]}, 1200, seed=1, exchange=swaps)
    x = idata.posterior["x"]
    assert x.dims == ("chain", "draw", "s", "c")
    assert x["s"].values.tolist() == [2, 1, 1.5]
    assert_moments(x.values, [0, 1], [[2], [1], [1.5]])
    assert abs(SPREAD.evaluate(idata, "x/s") - x / x["s"]).max() < 1e-12


@pytest.mark.parametrize(
    "options",
    [
        {"steps": [mh.NUTS("x", target_accept=0.9)]},
        {"steps": [mh.Slice("x")]},
        {"steps": [mh.MH("x")], "order": "random"},
    ],
    ids=["nuts", "slice", "walk"],
)
def test_no_step_remembers_the_state_that_was_swapped_out(options):
    model, a = mh.Model("x ~ Gamma(a, 1)", {"a": 1.0}), np.array([1.5, 3, 6])
    assert_moments(scan(model, {"a": a}, 4000, exchange=True, **options)["x"], a, a**0.5, 2000)


def test_exchange_with_summed_states_and_a_gap():
    model = mh.Model(
        "mu ~ Normal(0, s); z[i] ~ Bernoulli(0.3); y[i] ~ Normal(mu + 2*z[i], 1)",
        {"s": 1.0, "y": [2.5, np.nan, 1.0]},
    )

    def log_density(mu, s):
        like = [0.7 * stats.norm.pdf(y - mu) + 0.3 * stats.norm.pdf(y - mu - 2) for y in (2.5, 1)]
        return stats.norm.logpdf(mu, 0, s) + np.log(like).sum(axis=0)

    mean, sd = np.transpose([quadrature(lambda x, s=s: log_density(x, s), -9, 9) for s in (0.4, 2)])
    draws = scan(model, {"s": [0.4, 2]}, exchange=True, thin=2)
    assert_moments(draws["mu"], mean, sd, 2000)
    assert_mean(draws["y_unobserved"][..., 0], mean + 0.6, 2000)


@pytest.mark.parametrize(
    ("text", "values", "means"),
    [
        ("x ~ Uniform(0, c)", [1, 2, 4], [0.5, 1, 2]),
        ("x in Range(c)", [2, 3, 200], [0.5, 1, 99.5]),
        ("x in FiniteSet(0, 1, c)", [2, 5], [1, 2]),
        ("x ~ Exponential(1); require x > c", [-1, 0.5, 1], [1, 1.5, 2]),
        ("x ~ Binomial(c, 0.5)", [1, 2, 5], [0.5, 1, 2.5]),
    ],
)
def test_exchange_between_supports_that_differ(text, values, means):
    x = scan(mh.Model(text, {"c": values[0]}), {"c": values}, 1000, exchange=True)["x"]
    assert_mean(x, means, 1000)


def test_exchange_crosses_a_barrier_and_weighs_the_wells():
    def log_density(x):
        return -30 * (x**2 - 1) ** 2 + 0.5 * x

    model = mh.Model(logp="beta*(-30*(x^2 - 1)^2 + 0.5*x)", data={"beta": 1.0})
    ladder = {"beta": [0.02, 0.07, 0.25, 1]}
    options = {"steps": [mh.MH("x", "Normal(x, 0.08/sqrt(beta))")], "init": {"x": -1}}
    assert scan(model, ladder, 4000, check=False, **options)["x"][..., -1].max() < 0
    x = scan(model, ladder, 8000, exchange=True, **options)["x"][..., -1]
    assert_mean(x, quadrature(log_density, -3, 3)[0], 400)


def test_swaps_that_ignore_the_densities_fail(monkeypatch):
    monkeypatch.setattr(exchange.LogWeights, "__call__", lambda self, state: np.zeros(4))
    bond = scan(ising(4), {"beta": [0.2, 0.6]}, 500, exchange=True, check=False)["bond"]
    with pytest.raises(AssertionError):
        assert_mean(bond, [ising_bond(4, 0.2), ising_bond(4, 0.6)], 10)


def test_the_rate_of_swaps(caplog):
    """Between normals d apart, the log-ratio is Normal(−d², √2 d)."""
    idata = SPREAD.scan({"c": [1, 0, 20]}, 1200, seed=1, exchange=True)
    swapped = idata.sample_stats["swapped_c"]
    assert_mean(swapped.sel(c=0), 2 * stats.norm.cdf(-(0.5**0.5)))
    assert not swapped.sel(c=1).any()
    assert swapped.sel(c=20).isnull().all()
    assert "accepted between c = 1 and c = 20." in caplog.text


def test_all_points_share_one_source(monkeypatch):
    sources, load = set(), chains.load_source
    monkeypatch.setattr(chains, "load_source", lambda text: sources.add(text) or load(text))
    ising(4).scan({"beta": [-0.3, 0, 0.44, 1]}, 10, check=False)
    assert len(sources) == 1


def test_points_have_streams_of_their_own():
    x = scan(SPREAD, {"c": [0, 1]})["x"].reshape(-1, 2)
    assert abs(np.corrcoef(x.T)[0, 1]) < 4 / len(x) ** 0.5


def test_sizes_and_levels_may_change():
    bond = scan(ising(4, 0.3), {"L": [3, 5]}, keep={"s": "none", "m": "none"})["bond"]
    assert_mean(bond, [ising_bond(3, 0.3), ising_bond(5, 0.3)], 1000)
    model = mh.Model("x in Range(k)", {"k": 2})
    x = model.scan({"k": [2, 4]}, 4000, seed=1, keep={"x": "marginals"})["marginals"]["x"]
    np.testing.assert_allclose(x.mean("chain"), [[0.5, 0.5, 0, 0], [0.25] * 4], atol=0.016)


def test_the_default_length_is_that_of_the_slowest_point():
    model = mh.Model("x ~ Normal(0, s)", {"s": 1.0})
    idata = model.scan({"s": [1, 4]}, seed=1, steps=[mh.MH("x", "Normal(x, 2)")])
    assert idata.posterior.sizes["draw"] > 1000
    assert mh.diagnose(idata).converged


@pytest.mark.parametrize(
    ("model", "fault"),
    [
        (mh.Model(logp="-c*log(1 + x^2)", data={"c": 1}), "does not fall off"),
        (
            mh.Model("a in Range(6); b in Range(6); require Abs(a + b - 5) < c", {"c": 1}),
            "never moved",
        ),
    ],
)
def test_a_warning_names_the_point(model, fault):
    init = {"a": 1, "b": 4} if fault == "never moved" else None
    with pytest.warns(mh.ConvergenceWarning, match=rf"(?s)^At c = 0\.5: .*{fault}") as caught:
        idata = model.scan({"c": [3, 0.5]}, 3000, seed=1, init=init)
    assert "c = 3" not in str(caught[0].message)
    assert re.search(rf"{fault}.*\[0\.5\]|\[0\.5\].*{fault}", mh.diagnose(idata).verdict)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ({"x": [1]}, {}, "x, which is not a single number in the data"),
        ({}, {}, "a name and its values"),
        ([1, 2], {}, "must be a dict"),
        ({"s": 2}, {}, "a list of finite numbers for s"),
        ({"s": ["a"]}, {}, "a list of finite numbers for s"),
        ({"s": [1, np.nan]}, {}, "a list of finite numbers for s"),
        ({"s": [1, 2, 1]}, {}, "s = 1 twice"),
        ({"s": [1, -2]}, {}, "At s = -2: .* must be positive"),
        ({"s": range(1, 41), "c": range(40)}, {}, "this one has 1,600"),
        ({"s": [1]}, {"tune": 5}, "did you mean warmup"),
        ({"s": [1]}, {"exchange": "yes"}, "True or False"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(mh.ModelError, match=message):
        SPREAD.scan(values, **options)


def test_states_of_different_shapes_are_neither_stored_nor_swapped():
    with pytest.raises(mh.ModelError, match="shape of s changes"):
        ising(4).scan({"L": [3, 4]})
    with pytest.raises(mh.ModelError, match="swaps whole states"):
        ising(4).scan({"L": [3, 4]}, keep={"s": "none"}, exchange=True)
