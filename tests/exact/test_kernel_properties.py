"""Random small models: the matrix keeps π, and the compiled sampler moves by that matrix."""

import numpy as np
import pytest
from scipy import stats

import ppl_mh as mh
from ppl_mh.exact.matrix import dense


def graph(rng):
    """Three sites on an edge list with loops and repeats, a field, and a constraint."""
    a, b = rng.integers(3, size=(2, 5))
    T, h = rng.normal(size=(5, 3, 3)) / 2, rng.normal(size=3) / 2
    model = mh.Model(
        "x[i] in Range(3); u[i] in Range(2); require Sum(x[i], i) != 1",
        {"a": a, "b": b, "T": T, "h": h},
        logp="Sum(T[e, x[a[e]], x[b[e]]], e) + Sum(h[i]*u[i]*x[i], i)",
    )

    def log_weight(s):
        x, u = np.array(s[:3]), np.array(s[3:])
        return T[range(5), x[a], x[b]].sum() + h @ (u * x) if x.sum() != 1 else -np.inf

    Q = rng.random((3, 3)) * [[1, 1, 1], [1, 0, 1], [0, 1, 1]]
    return model, log_weight, {
        "automatic": [],
        "block": [mh.Gibbs("x", "u")],
        "uniform": [mh.MH("x"), mh.MH("u")],
        "matrix": [mh.MH("x", Q / Q.sum(1, keepdims=True))],
        "neighbour": [mh.MH("x[i]", "Binomial(3, (1 + x[i] + x[(i+1) % 3])/7)")],
        "pair": [mh.MH({"x[i]": "Poisson(0.5 + u[i])", "u[i]": "Bernoulli((1 + x[i])/4)"})],
        "involution": [mh.MH({"x[i]": "3 - x[i]", "u[i]": "1 - u[i]"}), mh.Gibbs("x")],
    }  # fmt: skip


def path(rng):
    """A chain of uneven levels, which a scalar couples."""
    levels, J, h = (-1.0, 0.5, 2.0), rng.normal() / 2, rng.normal(size=3) / 2
    model = mh.Model(
        "z[t] in FiniteSet(-1, 0.5, 2); k in Range(1, 3)",
        {"J": J, "h": h},
        logp="J*Sum(z[t]*z[t+1]^2, (t, 0, 1))/k + Sum(h[t]*z[t], t)",
    )

    def log_weight(s):
        z = np.array(s[:3])
        assert set(z) <= set(levels)
        return J * z[:-1] @ z[1:] ** 2 / s[3] + h @ z

    return model, log_weight, {
        "automatic": [],
        "uniform": [mh.MH("z")],
        "involution": [mh.MH("z[t]", "1 - z[t]"), mh.MH("k", "3 - k"), mh.Gibbs("z")],
    }  # fmt: skip


def recursion(rng):
    y = rng.normal(size=4)
    model = mh.Model(
        "x[t] in Range(2); c[0] = x[0]; c[t] = c[t-1]/2 + x[t]; y[t] ~ Normal(c[t], 1.5)", {"y": y}
    )

    def log_weight(s):
        return stats.norm(np.convolve(s, 0.5 ** np.arange(4))[:4], 1.5).logpdf(y).sum()

    return model, log_weight, {"automatic": [], "involution": [mh.MH("x[t]", "1 - x[t]")]}


def gap(rng):
    """The gap is summed out of the step on n, which can leave it above n until it is redrawn."""
    p = rng.uniform(0.3, 0.7)
    model = mh.Model("n ~ DiscreteUniform(1, 4); y[i] ~ Binomial(n, p)", {"y": [1, np.nan], "p": p})

    def log_weight(s):
        return stats.binom(s[0], p).logpmf([1, s[1]]).sum() - np.log(4)

    return model, log_weight, {"automatic": [], "walk": [mh.MH("n", "DiscreteUniform(n-1, n+1)")]}


CASES = [
    pytest.param(family, steps, order, id=f"{family.__name__}-{steps}-{order}")
    for family, names in [
        (graph, "automatic block uniform matrix neighbour pair involution"),
        (path, "automatic uniform involution"),
        (recursion, "automatic involution"),
        (gap, "automatic walk"),
    ]
    for steps in names.split()
    for order in ("sweep", "random")
]


@pytest.mark.parametrize(("family", "steps", "order"), CASES)
def test_the_matrix_keeps_the_target(family, steps, order):
    for seed in range(3):
        model, log_weight, choices = family(np.random.default_rng(seed))
        chain = model.exact(choices[steps], order)
        pi = np.exp([log_weight(state) for state in chain.states])
        assert np.log(pi.sum()) == pytest.approx(model.log_partition().value, abs=1e-10)
        np.testing.assert_allclose(pi @ chain.P, pi, rtol=1e-10)
        assert dense(chain.P).diagonal().mean() < 0.95
        assert chain.is_reversible or order == "sweep"


def transition_counts(model, chain, steps, order):
    posterior = model.sample(
        5000, chains=40, warmup=0, steps=steps, order=order, seed=1, check=False
    ).posterior
    names = dict.fromkeys(name.split("[")[0] for name in chain.elements)
    draws = np.concatenate([posterior[x].values.reshape(40, 5000, -1) for x in names], axis=2)
    key = np.random.default_rng(0).integers(2**30, size=len(chain.elements))
    known = {code: i for i, code in enumerate(np.array(chain.states, float) @ key)}
    seen, inverse = np.unique(draws.astype(float) @ key, return_inverse=True)
    at = np.array([known[code] for code in seen])[inverse].reshape(40, 5000)
    counts = np.zeros((len(known), len(known)))
    np.add.at(counts, (at[:, :-1], at[:, 1:]), 1)
    return counts


def p_value(counts, P):
    """Pearson's test, with the rare moves of each row pooled."""
    expected = counts.sum(1, keepdims=True) * dense(P)
    if counts[expected == 0].any():
        return 0.0
    rare = expected < 5
    seen, due = (np.c_[x * ~rare, (x * rare).sum(1)] for x in (counts, expected))
    cells = due > 0
    freedom = cells.sum() - cells.any(1).sum()
    return stats.chi2(freedom).sf(((seen - due)[cells] ** 2 / np.maximum(due[cells], 1)).sum())


@pytest.mark.parametrize(("family", "steps", "order"), CASES)
def test_the_sampler_moves_by_the_matrix(family, steps, order):
    model, _, choices = family(np.random.default_rng(0))
    chain = model.exact(choices[steps], order)
    assert p_value(transition_counts(model, chain, choices[steps], order), chain.P) > 1e-4


def test_the_counts_tell_two_right_samplers_apart():
    model, _, _ = graph(np.random.default_rng(0))
    counts = transition_counts(model, model.exact(), [], "sweep")
    assert p_value(counts, model.exact([mh.Gibbs("u"), mh.Gibbs("x")]).P) < 1e-10
