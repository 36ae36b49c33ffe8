"""Each analysis against its definition, on random chains."""

import numpy as np
import pytest
import sympy
from numpy.linalg import matrix_power
from numpy.testing import assert_allclose

from ppl_mh import MarkovChain, ModelError
from tests.exact.chains import FORMS, from_moves, random_chain


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("n", "density"), [(2, 1), (7, 0.4), (97, 1), (300, 0.005), (650, 0.01)])
def test_against_definitions(form, n, density):
    P, f = random_chain(n, n, density), np.sin(np.arange(n))
    chain, law = MarkovChain(form(P)), matrix_power(P, 2**14)[0]
    assert_allclose(chain.stationary, law, rtol=1e-9)
    assert_allclose(chain.hitting_time(1)[2:], (1 + P @ chain.hitting_time(1))[2:], rtol=1e-11)
    assert 1 + P[1] @ chain.hitting_time(1) == pytest.approx(chain.mean_recurrence_time[1])
    assert chain.spectral_gap == pytest.approx(1 - np.sort(abs(np.linalg.eigvals(P)))[-2])
    assert_allclose(chain.distribution(5, 1), matrix_power(P, 5)[1], atol=1e-15)
    assert_allclose(chain.distribution(10**30, 1), law, rtol=1e-9)

    curve = [abs(matrix_power(P, t) - law).sum(axis=1).max() / 2 for t in (3, 0, 1)]
    assert_allclose(chain.tv_distance([3, 0, 1]), curve, atol=1e-10)
    for start in (None, 0):
        time = chain.mixing_time(1e-4, start)
        assert chain.tv_distance(time, start) <= 1e-4 < chain.tv_distance(time - 1, start)

    g = lagged = f - law @ f
    variance = law @ g**2
    for _ in range(1000):
        lagged = P @ lagged
        variance += 2 * law @ (g * lagged)
    assert chain.asymptotic_variance(f) == pytest.approx(variance)
    assert chain.asymptotic_variance(f + 1e8) == pytest.approx(variance)


@pytest.mark.parametrize("seed", range(25))
def test_floats_match_fractions_entry_by_entry(seed):
    """Sparse rows, whose entries span 40 orders of magnitude, give classes of every kind."""
    rng = np.random.default_rng(seed)
    W = 10 ** rng.integers(0, 40, (6, 6)).astype(object) * (rng.random((6, 6)) < 0.2)
    W[np.arange(6), rng.integers(0, 6, 6)] += 1
    P = sympy.Matrix(6, 6, lambda i, j: sympy.Rational(W[i, j], sum(W[i])))

    def answers(chain):
        absorption = chain.absorption()
        found = chain.mean_recurrence_time, chain.hitting_time(0), chain.hitting_probability(0)
        found += absorption.probability, absorption.time
        return np.hstack([np.array(x, float).ravel() for x in found])

    for form in FORMS:
        chain = MarkovChain(form(np.array(P, float)))
        assert_allclose(answers(chain), answers(MarkovChain(P)), rtol=1e-12)


def test_transient_states_count_in_the_gap():
    assert MarkovChain([[0.9, 0.1], [0, 1]]).spectral_gap == pytest.approx(0.1)
    leaky = MarkovChain([[0, 1, 1e-20], [1, 0, 0], [0, 0, 1]])
    assert leaky.spectral_gap == pytest.approx(5e-21, rel=1e-9, abs=0)
    i = np.arange(1, 10)
    ruin = from_moves(11, (i, i - 1, 0.25), (i, (i + 1) % 10, 0.25), (10, 0, 1))
    assert MarkovChain(ruin).spectral_gap == pytest.approx(np.sin(np.pi / 20) ** 2)
    assert MarkovChain([[1]]).spectral_gap == 1


def test_gaps_that_rounding_would_decide_are_refused():
    with pytest.raises(ModelError, match="nearly periodic"):
        _ = MarkovChain([[1e-17, 1], [1, 0]]).spectral_gap
    i = np.arange(64)
    shift_register = from_moves(64, (i, 2 * i % 64, 0.5), (i, (2 * i + 1) % 64, 0.5))
    with pytest.raises(ModelError, match="sensitive"):
        _ = MarkovChain(shift_register).spectral_gap


def test_mixing_time_at_a_tie():
    assert MarkovChain([[0.75, 0.25], [0.25, 0.75]]).mixing_time(1 / 8) == 2


@pytest.mark.parametrize("form", FORMS)
def test_metropolis_hastings_follows_its_formula(form):
    Q, w = random_chain(12, density=0.8), np.arange(1.0, 13) ** 3
    chain = MarkovChain.metropolis_hastings(w, form(Q))
    for i, j in zip(*np.nonzero(1 - np.eye(12)), strict=True):
        expected = Q[i, j] and Q[i, j] * min(1, w[j] * Q[j, i] / (w[i] * Q[i, j]))
        assert chain.P[i, j] == pytest.approx(expected, rel=1e-14, abs=0)
    assert chain.is_reversible
    assert_allclose(chain.stationary, w / w.sum(), rtol=1e-12)


@pytest.mark.parametrize("form", [*FORMS, sympy.Matrix])
def test_metropolis_hastings_at_the_edges(form):
    one_way = MarkovChain.metropolis_hastings([1, 2, 0], form([[0, 1, 0], [0, 0, 1], [1, 0, 0]]))
    assert one_way.closed_classes == [[0], [1], [2]]
    swap = form([[0, 1], [1, 0]])
    assert MarkovChain.metropolis_hastings([3, 3], swap).period == 2
    assert MarkovChain.metropolis_hastings({"a": 0, "b": 5}, swap).transient_states == ["a"]
    with pytest.raises(ModelError, match=r"weights is -1.* at the state 1"):
        MarkovChain.metropolis_hastings([1, -1], swap)
    with pytest.raises(ModelError, match="every weight is zero"):
        MarkovChain.metropolis_hastings([0, 0], swap)


def test_metropolis_hastings_in_fractions_and_symbols():
    Q = sympy.ones(3) / 3
    assert MarkovChain.metropolis_hastings([1, 2, 3], Q).stationary * 6 == sympy.Matrix([[1, 2, 3]])
    w = sympy.Symbol("w", positive=True)
    law = MarkovChain.metropolis_hastings([1, w], sympy.ones(2) / 2).stationary
    assert law.subs(w, 3) * 4 == sympy.Matrix([[1, 3]])
