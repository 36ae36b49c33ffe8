"""Stationary distribution of a finite chain (construction included); simulation speed."""

import argparse
import time

import numpy as np
from scipy import sparse

from benchmarks.processes import emit

STEPS = 5_000_000


def image_chain(beta=0.44):
    """Random-site single-flip Metropolis on a periodic 4x4 Ising image, and its exact law."""
    state = np.arange(2**16)
    spin = (2 * (state[:, None] >> np.arange(16) & 1) - 1).reshape(-1, 4, 4)
    logp = beta * (spin * (np.roll(spin, 1, 1) + np.roll(spin, 1, 2))).sum((1, 2))
    to = state[:, None] ^ (1 << np.arange(16))
    move = np.minimum(1, np.exp(logp[to] - logp[:, None])) / 16
    return from_moves(to, move), np.exp(logp) / np.exp(logp).sum()


def random_flips():
    """The same graph with random probabilities, so that detailed balance is of no use."""
    to = np.arange(2**16)[:, None] ^ (1 << np.arange(16))
    return from_moves(to, np.random.default_rng(0).random(to.shape) / 16)


def from_moves(to, move):
    p = sparse.csr_matrix((move.ravel(), (np.arange(len(to)).repeat(to.shape[1]), to.ravel())))
    return (p + sparse.diags(1 - move.sum(1))).tocsr()


def dense_chain(n):
    p = np.random.default_rng(0).random((n, n))
    return p / p.sum(1, keepdims=True)


CASES = {  # a matrix, and its law if that is known
    "dense512": lambda: (dense_chain(512), None),
    "dense2000": lambda: (dense_chain(2000), None),
    "sparse65536": image_chain,
    "irreversible65536": lambda: (random_flips(), None),
}


def solver(tool):
    if tool == "quantecon":
        import quantecon

        return lambda p: quantecon.MarkovChain(p).stationary_distributions[0]
    from deeptime.markov.tools.analysis import stationary_distribution

    if tool == "deeptime_eig":
        return lambda p: stationary_distribution(p, mode="eigenvector")
    return stationary_distribution


def timed(job):
    """The result of a first call, which may compile or build tables, and the median of 3 more."""
    result, times = job(), []
    for _ in range(3):
        begin = time.perf_counter()
        job()
        times.append(time.perf_counter() - begin)
    return result, float(np.median(times))


def stationary(case, solve):
    matrix, exact = CASES[case]()
    law, seconds = timed(lambda: solve(matrix))
    error = abs(law - (law @ matrix if exact is None else exact)).sum() + abs(law.sum() - 1)
    return {"seconds": seconds} if error < 1e-8 else {"failed": f"the law is off by {error:.1g}"}


def main():
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("case", choices=CASES)
    p.add_argument("tool", choices=["quantecon", "deeptime", "deeptime_eig", "simulate"])
    a = p.parse_args()
    if a.tool == "simulate":
        import quantecon

        chain = quantecon.MarkovChain(CASES[a.case]()[0])
        emit({"seconds": timed(lambda: chain.simulate(STEPS, init=0))[1]})
    else:
        emit(stationary(a.case, solver(a.tool)))


if __name__ == "__main__":
    main()
