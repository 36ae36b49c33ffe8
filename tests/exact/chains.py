"""Chains with known answers."""

from itertools import product

import numpy as np
from scipy import sparse

FORMS = [np.array, sparse.csr_array]


def with_diagonal(moves):
    moves = sparse.csr_array(moves)
    return sparse.csr_array(moves + sparse.diags_array(1 - moves.sum(axis=1)))


def from_moves(n, *moves):
    """Each argument is (from, to, probability), as arrays."""
    i, j, p = np.hstack([np.broadcast_arrays(*map(np.atleast_1d, move)) for move in moves])
    return with_diagonal(sparse.coo_array((p, (i.astype(int), j.astype(int))), (n, n)))


def random_chain(n, seed=0, density=1.0):
    """Irreducible, aperiodic and not reversible."""
    rng = np.random.default_rng(seed)
    P = rng.random((n, n)) * (rng.random((n, n)) < density)
    P += 0.1 * (np.eye(n) + np.roll(np.eye(n), 1, axis=1))
    return P / P.sum(axis=1, keepdims=True)


def circulation(targets, seed=0, spread=5.0):
    """A chain that is not reversible, and its law. Each row of `targets` is a permutation.

    The jump chain is doubly stochastic, so π is proportional to the time spent in each visit.
    """
    k, n = targets.shape
    rng = np.random.default_rng(seed)
    leave, share = np.exp(-spread * rng.random(n)) / 2, rng.dirichlet(np.full(k, 5))
    moves = [(np.arange(n), to, leave * p) for to, p in zip(targets, share, strict=True)]
    return from_moves(n, *moves), (1 / leave) / (1 / leave).sum()


def shuffles(n, k, seed=0):
    rng = np.random.default_rng(seed)
    return np.array([np.roll(np.arange(n), 1), *(rng.permutation(n) for _ in range(k - 1))])


class Pixels:
    """3 x 3 binary pixels with V = 1 + the number of disagreeing neighbours, at β = 1."""

    def __init__(self, torus=False):
        self.states = list(product((0, 1), repeat=9))
        images = np.array(self.states).reshape(-1, 3, 3)
        if torus:
            unlike = [images != np.roll(images, 1, axis) for axis in (1, 2)]
        else:
            unlike = [np.diff(images, axis=axis) != 0 for axis in (1, 2)]
        self.V = 1.0 + sum(pairs.sum(axis=(1, 2)) for pairs in unlike)
        self.weights = np.exp(-self.V)
        self.flips = [np.arange(512) ^ (256 >> site) for site in range(9)]

    def proposal(self):
        return sum(np.eye(512)[to] for to in self.flips) / 9

    def sweep(self, accept):
        """Row by row; `accept` maps the ratio of weights to the chance of a flip."""
        P = np.eye(512)
        for to in self.flips:
            P = P @ from_moves(512, (np.arange(512), to, accept(np.exp(self.V - self.V[to]))))
        return P
