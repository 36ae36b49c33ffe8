"""The matrix of a model's sampler, against answers worked out by other means."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import ppl_mh as mh
from ppl_mh.cli.commands import app
from ppl_mh.exact.matrix import dense

PIXELS = Path(__file__).parents[2] / "models" / "pixels.toml"
FLIP = mh.MH("w[i,j]", "1 - w[i,j]")


@pytest.fixture(scope="module")
def pixels():
    return mh.load(PIXELS)


def torus(rows, columns, beta=1.0):
    return mh.Model(
        "w[i,j] in Range(2)\n"
        "V = 1 + Sum((w[i,j] != w[(i+1) % R, j]) + (w[i,j] != w[i, (j+1) % C]), i, j)",
        {"beta": beta, "R": rows, "C": columns},
        energy="beta*V",
        indices={"i": "R", "j": "C"},
    )


def test_flipping_a_random_pixel(pixels):
    chain = pixels.exact()
    assert len(chain.states) == 512
    assert np.exp(pixels.log_partition().value) == pytest.approx(2.4388448430, abs=1e-10)
    assert chain.expect("V") == pytest.approx(3.4838213932, abs=1e-10)
    assert chain.is_reversible
    assert chain.spectral_gap == pytest.approx(0.0143899912, abs=1e-10)
    assert chain.mixing_time(1 / 4) == 62
    assert f"{chain.expect('uniform'):.6f}" in PIXELS.read_text()


def test_gibbs_sweep_of_the_pixels(pixels):
    chain = pixels.exact([], "sweep")
    assert not chain.is_reversible
    assert chain.spectral_gap == pytest.approx(0.1735028049, abs=1e-10)
    assert chain.expect("V") == pytest.approx(3.4838213932, abs=1e-10)


@pytest.mark.parametrize("beta", [1.0, 0.1, 0.7 / 3])
def test_metropolis_sweep_of_the_torus_is_reducible(beta):
    chain = torus(3, 3, beta).exact([FLIP])
    assert not chain.is_irreducible
    assert sorted(map(len, chain.closed_classes)) == [2, 2, 2, 2, 504]
    with pytest.raises(mh.ModelError, match="5 closed classes"):
        _ = chain.stationary


def test_gibbs_sweep_of_a_table():
    pi = np.random.default_rng(0).random((3, 4))
    chain = mh.Model("a in Range(3); b in Range(4)", {"pi_": pi}, logp="log(pi_[a, b])").exact()
    assert chain.elements == ("a", "b")
    assert chain.states == list(itertools.product(range(3), range(4)))
    row = np.einsum("kj,kl->jkl", pi / pi.sum(0), pi / pi.sum(1, keepdims=True)).reshape(4, 12)
    np.testing.assert_allclose(chain.P, np.tile(row, (3, 1)), rtol=1e-12)


@pytest.mark.parametrize("order", ["sweep", "random"])
def test_fixed_total_cannot_move(order):
    model = mh.Model(
        "a in Range(6); b in Range(6); c in Range(6); require a + b + c == 5",
        logp="b*log(2) + c*log(4) - loggamma(a + 1) - loggamma(b + 1) - loggamma(c + 1)",
    )
    assert len(model.exact(order=order).closed_classes) == 21
    pairs = model.exact([mh.Gibbs("a", "b"), mh.Gibbs("b", "c")], order)
    assert [pairs.expect(x) for x in "abc"] == pytest.approx([5 / 7, 10 / 7, 20 / 7])


def test_fair_bits_cycle_under_flips():
    model = mh.Model("x[i] in Range(2)", logp="0.9*x[2]", indices={"i": 3})
    flips = model.exact([mh.MH("x[i]", "1 - x[i]")])
    assert flips.periods == [2, 2]
    assert model.exact().expect("x[0] + x[1] == 1") == pytest.approx(0.5)


def test_a_proposal_matrix_gives_the_textbook_chain():
    rng = np.random.default_rng(1)
    weights, Q = rng.random(5), rng.random((5, 5)) * (rng.random((5, 5)) < 0.7) + np.eye(5)
    Q /= Q.sum(1, keepdims=True)
    chain = mh.Model("x in Range(5)", {"w": weights}, logp="log(w[x])").exact([mh.MH("x", Q)])
    assert chain.states == list(range(5))
    np.testing.assert_allclose(chain.P, mh.MarkovChain.metropolis_hastings(weights, Q).P, 1e-12)


def test_proposals_past_the_range_are_rejected():
    chain = mh.Model("x in Range(3)").exact([mh.MH("x", "DiscreteUniform(x - 1, x + 1)")])
    np.testing.assert_allclose(chain.P * 3, [[2, 1, 0], [1, 1, 1], [0, 1, 2]])


def test_a_chain_of_states_is_drawn_afresh():
    model = mh.Model(
        "z[0] ~ Categorical(p[k]); z[t] ~ Categorical(A[z[t-1], k]); y[t] ~ Normal(z[t], 1)",
        {"p": [0.2, 0.8], "A": [[0.9, 0.1], [0.3, 0.7]], "y": [0.1, 1.2, -0.3, 0.8]},
    )
    sweep, sites = model.exact(), model.exact(mh.Gibbs("z"))
    assert sites.spectral_gap < 0.9
    np.testing.assert_allclose(sweep.P, np.tile(sites.stationary, (16, 1)), rtol=1e-10)


def test_labelled_elements_and_conditions_as_targets():
    model = mh.Model(
        "on[g] ~ Bernoulli(0.25); y[i] ~ Normal(on[town[i]], 1)",
        {"town": ["b", "a", "b"], "y": [0.5, 0.5, 0.5]},
    )
    chain = model.exact()
    assert chain.elements == ("on[a]", "on[b]")
    assert chain.hitting_time("Sum(on[g], g) == 2") == pytest.approx([16, 16, 16, 0])
    with pytest.raises(mh.ModelError, match="free index g"):
        chain.expect("on[g]")


def test_sixteen_pixels_in_random_order_stay_sparse():
    chain = torus(4, 4, 0.88).exact([FLIP], "random")
    assert chain.P.nnz <= 17 * 2**16
    assert chain.expect("1 - (V - 1)/16") == pytest.approx(0.781424, abs=1e-6)  # Kaufman 1949


def test_time_average_and_short_runs_agree_with_the_matrix(pixels):
    chain, n, m = pixels.exact(), 200_000, 30
    p, start = chain.expect("uniform"), {"w": [[0, 1, 0], [1, 0, 1], [0, 1, 0]]}
    long = pixels.sample(n, chains=1, thin=1, check=False).posterior["uniform"].values
    assert abs(long.mean() - p) < 4 * np.sqrt(chain.asymptotic_variance("uniform") / n)

    short = pixels.sample(1, chains=10_000, warmup=m - 1, thin=1, init=start, check=False)
    law = chain.distribution(m, (0, 1) * 4 + (0,))
    early, error = law[0] + law[-1], np.sqrt(p * (1 - p) / 10_000)
    assert abs(short.posterior["uniform"].values.mean() - early) < 4 * error < abs(p - early) / 2


@pytest.mark.parametrize(("chains", "left"), [(4, 0.3), (100, 0.1)])
@pytest.mark.parametrize(
    ("model", "step", "start"),
    [
        ("x ~ Binomial(200, 0.8)", mh.MH("x", "DiscreteUniform(x - 1, x + 1)"), 0),
        ("x ~ BetaBinomial(300, 400, 40)", mh.MH("x", "Binomial(300, (x + 1)/302)"), 100),
    ],
)
def test_burn_in_estimate_follows_the_total_variation(model, step, start, chains, left):
    """At the estimate little of the start is left, and halfway there much of it is."""
    model, options = mh.Model(model), {"warmup": 0, "init": {"x": start}, "check": False}
    runs = (model.sample(3000, chains=chains, steps=[step], seed=s, **options) for s in range(5))
    point = int(np.median([mh.diagnose(idata).burn_in for idata in runs]))
    halfway, there = model.exact([step]).tv_distance([point // 2, point], start)
    assert halfway > 0.25
    assert there < left


def test_no_burn_in_is_found_where_the_start_is_forgotten_at_once():
    model = mh.Model("x ~ Binomial(200, 0.8)")
    assert model.exact().mixing_time(1e-9) == 1
    np.testing.assert_allclose(dense(model.exact().P)[0], stats.binom(200, 0.8).pmf(range(201)))
    assert mh.diagnose(model.sample(1000, warmup=0, init={"x": 0}, seed=0)).burn_in == 0


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x ~ Normal(0, 1)", {}, "x is continuous"),
        ("n ~ Poisson(3)", {}, "n is unbounded"),
        ("x[i] in Range(2)", {"i": 21}, "2,097,152 configurations of x, over 1,048,576"),
        ("x[i] in Range(2)", {"i": 10**6}, r"about 10\^301,030 configurations"),
        ("x[i] in Range(2)", {"i": 13}, "4,096 states"),
        ("x[i] in Range(2)", {"i": 17, "order": "random"}, "65,536"),
        ("x[i] in Range(1)", {"i": 100}, "at most 64 unknown elements"),
        ("x in Range(4000); y in Range(16)", {"order": "random"}, "at most 33,554,432 moves"),
        ("x in Range(100)", {"steps": [mh.MH("x")]}, "random walk on x adapts"),
        ("x in Range(10)", {"steps": [mh.Slice("x")]}, "x has a step of another kind"),
        ("x in Range(3); y in Range(3); require x*y == 3", {}, "No value of x, y"),
    ],
)
def test_refusals(text, options, message):
    options = dict(options)
    model = mh.Model(text, indices={"i": options.pop("i")} if "i" in options else None)
    with pytest.raises(mh.ModelError, match=message):
        model.exact(**options)


def test_command_line():
    facts = json.loads(CliRunner().invoke(app, ["exact", str(PIXELS), "--json"]).stdout)
    assert (facts["mixing_time"], facts["is_reversible"]) == (62, True)
    assert facts["elements"][1] == "w[0, 1]"
    assert "A state is (w[0, 0], " in CliRunner().invoke(app, ["exact", str(PIXELS)]).stdout
