"""Finite chains, side by side with quantecon and deeptime: python -m benchmarks.chains

Times are seconds, the best of five after a first call that compiles. A stationary law is timed
from the bare matrix, checks included, and each side's answer is checked. `ratio` is peer / ours.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ppl_mh import MarkovChain

STEPS = 5_000_000


def dense_chain(n: int) -> np.ndarray:
    P = np.random.default_rng(0).random((n, n))
    return P / P.sum(axis=1, keepdims=True)


def ising_chain(beta: float = 0.44) -> sparse.csr_matrix:
    """Metropolis flips of a random site on a 4 x 4 torus: 65,536 states, reversible."""
    state = np.arange(2**16)
    spin = (2 * (state[:, None] >> np.arange(16) & 1) - 1).reshape(-1, 4, 4)
    logp = beta * (spin * (np.roll(spin, 1, 1) + np.roll(spin, 1, 2))).sum(axis=(1, 2))
    to = state[:, None] ^ (1 << np.arange(16))
    return _from_moves(to, np.minimum(1, np.exp(logp[to] - logp[:, None])) / 16)


def random_flips() -> sparse.csr_matrix:
    """The same graph with random probabilities, so that detailed balance is of no use."""
    to = np.arange(2**16)[:, None] ^ (1 << np.arange(16))
    return _from_moves(to, np.random.default_rng(0).random(to.shape) / 16)


def _from_moves(to: np.ndarray, chance: np.ndarray) -> sparse.csr_matrix:
    rows = np.arange(len(to)).repeat(to.shape[1])
    moves = sparse.csr_matrix((chance.ravel(), (rows, to.ravel())))
    return (moves + sparse.diags(1 - chance.sum(axis=1))).tocsr()


def _seconds(job: Callable[[], Any]) -> float:
    times = []
    for _ in range(5):
        begin = time.perf_counter()
        job()
        times.append(time.perf_counter() - begin)
    return min(times)


def _row(case: str, ours: Callable, peer: Callable, target: float | None) -> dict[str, Any]:
    mine, theirs = _seconds(ours), _seconds(peer)
    return {"case": case, "ours": mine, "peer": theirs, "ratio": theirs / mine, "target": target}


def _stationary(case: str, P: Any, peer: Callable, target: float | None) -> dict[str, Any]:
    def ours() -> np.ndarray:
        return MarkovChain(P).stationary

    if abs(ours() - peer(P)).sum() > 1e-8:
        raise RuntimeError(f"{case}: the two laws differ")
    return _row(f"stationary, {case}", ours, lambda: peer(P), target)


def _simulation(case: str, P: Any) -> dict[str, Any]:
    """Both sides build their tables in the first call, which is not timed."""
    import quantecon

    ours, peer = MarkovChain(P), quantecon.MarkovChain(P)
    ours.sample(10, chains=1, start=0)
    peer.simulate(10, init=0)
    return _row(
        f"simulation, {case}, quantecon",
        lambda: ours.sample(STEPS, chains=1, start=0),
        lambda: peer.simulate(STEPS, init=0),
        2,
    )


def run() -> list[dict[str, Any]]:
    import quantecon
    from deeptime.markov.tools.analysis import stationary_distribution

    def by_gth(P: np.ndarray) -> np.ndarray:
        return quantecon.MarkovChain(P).stationary_distributions[0]

    def by_arnoldi(P: sparse.csr_matrix) -> np.ndarray:
        return stationary_distribution(P, mode="eigenvector")

    dense, ising = dense_chain(2000), ising_chain()
    return [
        _stationary("dense 2,000, quantecon", dense, by_gth, 5),
        _stationary("dense 2,000, deeptime", dense, stationary_distribution, 1),
        _stationary("sparse 65,536, deeptime", ising, by_arnoldi, 2),
        _stationary("sparse 65,536 not reversible, deeptime", random_flips(), by_arnoldi, None),
        _simulation("dense 512", dense_chain(512)),
        _simulation("dense 2,000", dense),
        _simulation("sparse 65,536", ising),
    ]


if __name__ == "__main__":
    print(f"{'case':52} {'ours':>8} {'peer':>8} {'ratio':>6} target")
    for row in run():
        line = "{case:52} {ours:8.4f} {peer:8.4f} {ratio:6.2f}".format(**row)
        print(line, row["target"] or "")
