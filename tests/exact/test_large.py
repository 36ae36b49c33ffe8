"""Large sparse chains: right entry by entry, or refused."""

import tracemalloc

import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from scipy import sparse

from ppl_mh import MarkovChain, ModelError
from ppl_mh.exact.elimination import SparseElimination, TooLarge
from ppl_mh.exact.iteration import Iteration
from tests.exact.chains import circulation, from_moves, shuffles

N = 2**16


def test_a_reversible_chain_is_never_made_dense():
    i = np.arange(N)
    Q = from_moves(N, *((i, i ^ (1 << bit), 1 / 16) for bit in range(16)))
    weights = np.exp(-40.0 * np.minimum(np.bitwise_count(i), 16 - np.bitwise_count(i)))
    tracemalloc.start()
    law = MarkovChain.metropolis_hastings(weights, Q).stationary
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(law, weights / weights.sum(), rtol=1e-12)
    assert peak < 300e6


def test_a_well_connected_chain_that_is_not_reversible():
    P, law = circulation(shuffles(N // 4, 12), spread=60)
    assert_allclose(MarkovChain(P).stationary, law, rtol=1e-8)


def test_a_well_connected_periodic_chain():
    n = 3000
    halves = [
        from_moves(n, *((np.arange(n), to, 1 / 12) for to in shuffles(n, 12, s))) for s in (0, 1)
    ]
    for half in halves:
        half.data = np.maximum(half.data, 0)
    chain = MarkovChain(sparse.block_array([[None, halves[0]], [halves[1], None]]))
    assert chain.period == 2
    assert_allclose(chain.stationary, 1 / (2 * n), rtol=1e-8)


def test_a_long_cycle():
    i = np.arange(N)
    chain = MarkovChain(from_moves(N, (i, (i + 1) % N, 1.0)))
    assert chain.period == N
    assert_allclose(chain.stationary, 1 / N, rtol=1e-12)
    assert_allclose(chain.hitting_time(N - 1), i[::-1], rtol=1e-12)


def test_two_cycles_that_barely_touch():
    i, n = np.arange(N), N // 2
    P = from_moves(N, (i, i // n * n + (i + 1) % n, 0.5), (5, n, 1e-30), (n + 9, 0, 3e-30))
    assert_allclose(MarkovChain(P).stationary, np.repeat([0.75, 0.25], n) / n, rtol=1e-12)


def test_a_flow_round_a_torus():
    grid = np.arange(80 * 80).reshape(80, 80)
    P, law = circulation(np.array([np.roll(grid, s, a).ravel() for s in (1, -1) for a in (0, 1)]))
    assert_allclose(MarkovChain(P).stationary, law, rtol=1e-12)


@pytest.mark.parametrize(("n", "is_dense"), [(N, False), (1200, True)])
def test_a_queue_whose_tail_underflows(n, is_dense):
    """Customers arrive singly and leave in pairs, so π_i ∝ r^i with 0.6 (r + r²) = 0.144."""
    i = np.arange(n - 1)
    P = from_moves(n, (i, i + 1, 0.144), (i + 1, np.maximum(i - 1, 0), 0.6))
    law = MarkovChain(P.toarray() if is_dense else P).stationary
    assert_allclose(law[:300], 0.8 * 0.2 ** np.arange(300), rtol=1e-11)


def test_iteration_refuses_what_it_cannot_prove():
    P = sparse.block_diag([circulation(shuffles(300, 6, seed))[0] for seed in (0, 1)], "lil")
    P[0, 300] = P[301, 1] = 1e-14
    leak, ones = np.eye(1, 600)[0] / 10, np.ones(600)
    with pytest.raises(TooLarge), np.errstate(all="ignore"):
        Iteration(sparse.csr_array(P), leak).solve(ones)
    P[0, 300] = P[301, 1] = 1e-2
    iteration, elimination = (m(sparse.csr_array(P), leak) for m in (Iteration, SparseElimination))
    signed = np.sin(np.arange(600))
    assert_allclose(iteration.solve(ones), elimination.solve(ones), rtol=1e-9)
    assert_allclose(iteration.solve_left(ones), elimination.solve_left(ones), rtol=1e-9)
    assert_allclose(iteration.solve(signed), elimination.solve(signed), rtol=1e-6)


def test_well_connected_and_nearly_split_is_refused():
    halves = [circulation(shuffles(6000, 30, seed))[0] for seed in (0, 1)]
    bridge = sparse.coo_array(([1e-20, 3e-20], ([0, 6001], [6000, 1])), (12000, 12000))
    with pytest.raises(ModelError, match="nearly split"):
        _ = MarkovChain(sparse.block_diag(halves) + bridge).stationary


def test_gaps_of_large_chains():
    i = np.arange(2**13)
    cube = from_moves(2**13, *((i, i ^ (1 << bit), 1 / 26) for bit in range(13)))
    assert MarkovChain(cube).spectral_gap == pytest.approx(1 / 13)
    ring = from_moves(2**13, (i, (i + 1) % 2**13, 0.25), (i, (i - 1) % 2**13, 0.25))
    assert MarkovChain(ring).spectral_gap == pytest.approx(np.sin(np.pi / 2**13) ** 2, rel=1e-9)


def test_many_closed_classes():
    chain = MarkovChain(sparse.eye_array(N))
    assert (chain.stationary_laws != sparse.eye_array(N)).nnz == 0
    with pytest.raises(ModelError, match="limit"):
        chain.absorption()


def test_limits():
    i = np.arange(N)
    chain = MarkovChain(from_moves(N, (i, (i + 1) % N, 0.5)))
    with pytest.raises(ModelError, match="give a start"):
        chain.mixing_time()
    with pytest.raises(ModelError, match="at most"):
        chain.distribution(10**9, 0)
    with pytest.raises(ModelError, match="limit"):
        chain.sample(10**10)
    with pytest.raises(ModelError, match="limited to 100 states"):
        _ = MarkovChain(sympy.ones(102) / 102).stationary
    with pytest.raises(ModelError, match="limit"):
        MarkovChain(sympy.ones(3) / 3).distribution(10**9, 0)
    moves = sympy.Matrix(6, 6, sympy.symbols("p:36"))
    with pytest.raises(ModelError, match="terms"):
        _ = MarkovChain(moves + sympy.eye(6) - sympy.diag(*(moves * sympy.ones(6, 1)))).stationary
    with pytest.raises(ModelError, match="past what floats"):
        MarkovChain(from_moves(N, (i[:-1], i[1:], 0.1), (i[1:], i[:-1], 0.5))).hitting_time(N - 1)
