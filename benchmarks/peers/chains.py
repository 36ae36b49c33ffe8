"""Stationary distribution of a finite chain (construction included); simulation speed."""

import argparse
import signal
import time

import numpy as np
from scipy import sparse

from benchmarks.processes import emit, peak_rss_mb


def image_chain(beta=0.44):
    """Random-site single-flip Metropolis on a periodic 4x4 Ising image, and its exact law."""
    state = np.arange(2**16)
    spin = (2 * (state[:, None] >> np.arange(16) & 1) - 1).reshape(-1, 4, 4)
    logp = beta * (spin * (np.roll(spin, 1, 1) + np.roll(spin, 1, 2))).sum((1, 2))
    to = state[:, None] ^ (1 << np.arange(16))
    move = np.minimum(1, np.exp(logp[to] - logp[:, None])) / 16
    p = sparse.csr_matrix((move.ravel(), (state.repeat(16), to.ravel())))
    return (p + sparse.diags(1 - move.sum(1))).tocsr(), np.exp(logp) / np.exp(logp).sum()


def dense_chain(n):
    p = np.random.default_rng(0).random((n, n))
    return p / p.sum(1, keepdims=True)


def solver(tool):
    if tool == "quantecon":
        import quantecon

        return lambda p: quantecon.MarkovChain(p).stationary_distributions[0]
    if tool == "pydtmc":
        import pydtmc

        return lambda p: pydtmc.MarkovChain(p).pi[0]
    from deeptime.markov.tools.analysis import stationary_distribution

    if tool == "deeptime_eig":
        return lambda p: stationary_distribution(p, mode="eigenvector")
    return stationary_distribution


def timed(f, *args):
    t = time.perf_counter()
    return f(*args), time.perf_counter() - t


def main():
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("case", choices=["dense512", "dense2000", "sparse65536"])
    tools = ["quantecon", "pydtmc", "deeptime", "deeptime_eig", "simulate"]
    p.add_argument("--tool", choices=tools, default="quantecon")
    a = p.parse_args()
    matrix, exact = image_chain() if "sparse" in a.case else (dense_chain(int(a.case[5:])), None)
    row = {"case": a.case, "tool": a.tool}
    if a.tool == "simulate":
        import quantecon

        chain, steps = quantecon.MarkovChain(matrix), 5_000_000
        chain.simulate(10, init=0)
        row["steps_per_s"] = steps / np.median([timed(chain.simulate, steps, 0)[1] for _ in "abc"])
    else:
        solve, row["import_s"] = timed(solver, a.tool)
        row["first_call_s"] = timed(solve, dense_chain(8))[1]  # any JIT compilation
        signal.alarm(60)  # give up: ends this process
        try:
            pi, seconds = timed(solve, matrix)
            if seconds < 5:
                seconds = np.median([seconds, timed(solve, matrix)[1], timed(solve, matrix)[1]])
            row |= {"seconds": seconds, "residual_l1": np.abs(pi @ matrix - pi).sum()}
            if exact is not None:
                row["error_l1"] = np.abs(pi - exact).sum()
        except Exception as error:  # a refusal is a result
            row["failed"] = f"{type(error).__name__}: {error}"[:200]
    emit(row | {"rss_mb": peak_rss_mb()})


if __name__ == "__main__":
    main()
