"""Models whose answers are known at every value of a number in their data."""

import itertools

import numpy as np
from scipy.special import logsumexp

import ppl_mh as mh


def ising(L, beta=0.44):
    return mh.Model(
        "s[i,j] in FiniteSet(-1, 1)\n"
        "bond = Sum(s[i,j]*(s[(i+1) % L, j] + s[i, (j+1) % L]), i, j)/(2*L^2)\n"
        "m = Sum(s[i,j], i, j)/L^2",
        {"L": L, "beta": beta},
        energy="-beta*2*L^2*bond",
        indices={"i": "L", "j": "L"},
    )


def torus_log_z(sites, rows, pair):
    """By the transfer matrix between rows; `pair[a, b]` is the log-weight of two neighbours."""
    row = np.array(list(itertools.product(range(len(pair)), repeat=sites)))
    within = pair[row, np.roll(row, 1, axis=1)].sum(axis=1)
    between = pair[row[:, None], row].sum(axis=2)
    values = np.linalg.eigvalsh(np.exp(between + (within[:, None] + within) / 2))
    return logsumexp(rows * np.log(abs(values) + 1e-300), b=np.sign(values) ** rows)


def ising_log_z(L, beta):
    return torus_log_z(L, L, beta * np.array([[1.0, -1], [-1, 1]]))


def ising_bond(L, beta, h=1e-5):
    return (ising_log_z(L, beta + h) - ising_log_z(L, beta - h)) / (2 * h) / (2 * L**2)
