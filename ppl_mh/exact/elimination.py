"""GTH elimination (Grassmann, Taksar and Heyman 1985), dense and sparse.

A set of states has moves A among themselves, and probabilities `leak` of leaving the set. The
matrix to invert is M = I − A. Its diagonal is never read: each pivot is the sum of the ways out
of its state. Nothing is subtracted, so for b ≥ 0 every entry of M⁻¹b and bM⁻¹ keeps its relative
accuracy, however nearly split the chain is.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import DENSE_STATES, off_diagonal
from ppl_mh.kernels.markov import independent_set, invert_block

BLOCK = 96
SMALLEST_PIVOT = 1e-300
MOST_ENTRIES = 12_000_000  # in one sparse Schur complement
MOST_WORK = 400_000_000  # entries, summed over all of them


class TooLarge(ModelError):
    """A sparse system that this method cannot solve within its limits."""


class DenseElimination:
    """Blocked, in Crout's order, so that nearly all the work is in matrix products.

    With N the inverse of a pivot block, `factors` holds N on the diagonal, the moves into the
    block below it, and N times the moves out of the block to its right.
    """

    def __init__(self, A: np.ndarray, leak: np.ndarray) -> None:
        n = len(leak)
        F = np.column_stack([A, leak])
        self.blocks = [(a, min(a + BLOCK, n)) for a in range(0, n, BLOCK)]
        for a, b in self.blocks:
            F[b:, a:b] += F[b:, :a] @ F[:a, a:b]
            rows = F[a:b, :a] @ F[:a, a:]
            rows += F[a:b, a:]
            within, out = rows[:, : b - a], rows[:, b - a :]
            N = invert_block(within.copy(), out.sum(axis=1), SMALLEST_PIVOT)
            F[a:b, a:b] = N
            np.matmul(N, out, out=F[a:b, b:])
        self.factors = F[:, :n]

    def solve(self, b: np.ndarray) -> np.ndarray:
        F, x = self.factors, b.astype(float)
        for i, j in self.blocks:
            x[i:j] = F[i:j, i:j] @ (x[i:j] + F[i:j, :i] @ x[:i])
        for i, j in reversed(self.blocks):
            x[i:j] += F[i:j, j:] @ x[j:]
        return x

    def solve_left(self, b: np.ndarray) -> np.ndarray:
        F, x = self.factors, b.astype(float)
        for i, j in self.blocks:
            x[i:j] += x[:i] @ F[:i, i:j]
        for i, j in reversed(self.blocks):
            x[i:j] = (x[i:j] + x[j:] @ F[j:, i:j]) @ F[i:j, i:j]
        return x


@dataclass(frozen=True)
class Level:
    """States with no moves among themselves, which can therefore be eliminated at once."""

    gone: np.ndarray
    kept: np.ndarray
    stay: sparse.dia_array  # the mean length of a visit to each gone state
    into: sparse.csr_array  # moves from kept states to gone ones
    out: sparse.csr_array  # where a visit ends


class SparseElimination:
    """Eliminates the states that add the fewest moves, until a small, well-filled core is left."""

    def __init__(self, A: sparse.csr_array, leak: np.ndarray) -> None:
        self.levels: list[Level] = []
        A, work = off_diagonal(A), 0
        while (n := len(leak)) > DENSE_STATES or (n > BLOCK and 64 * A.nnz < n * n):
            back = A.T.tocsr()
            fill = np.diff(A.indptr).astype(int) * np.diff(back.indptr)
            cheap = np.argsort(fill, kind="stable")
            cheap = cheap[fill[cheap] <= fill[cheap[n // 2]]]
            chosen = independent_set(A.indptr, A.indices, back.indptr, back.indices, cheap)
            work += A.nnz
            if A.nnz > MOST_ENTRIES or fill[chosen].sum() > 2 * MOST_ENTRIES or work > MOST_WORK:
                if n <= DENSE_STATES:
                    break
                raise TooLarge("elimination fills the matrix in")
            gone, kept = np.flatnonzero(chosen), np.flatnonzero(~chosen)
            leaving, staying = A[gone][:, kept], A[kept]
            pivots = np.maximum(leaving.sum(axis=1) + leak[gone], SMALLEST_PIVOT)
            stay = sparse.diags_array(1 / pivots)
            level = Level(gone, kept, stay, staying[:, gone], stay @ leaving)
            self.levels.append(level)
            A = off_diagonal(staying[:, kept] + level.into @ level.out)
            leak = leak[kept] + level.into @ (leak[gone] / pivots)
        self.core = DenseElimination(A.toarray(), leak)

    def solve(self, b: np.ndarray) -> np.ndarray:
        parts = []
        for level in self.levels:
            parts.append(level.stay @ b[level.gone])
            b = b[level.kept] + level.into @ parts[-1]
        x = self.core.solve(b)
        for level in reversed(self.levels):
            x = _merge(level, parts.pop() + level.out @ x, x)
        return x

    def solve_left(self, b: np.ndarray) -> np.ndarray:
        parts = []
        for level in self.levels:
            parts.append(b[level.gone])
            b = b[level.kept] + parts[-1] @ level.out
        x = self.core.solve_left(b)
        for level in reversed(self.levels):
            x = _merge(level, level.stay @ (parts.pop() + x @ level.into), x)
        return x


def _merge(level: Level, gone: np.ndarray, kept: np.ndarray) -> np.ndarray:
    x = np.empty((len(gone) + len(kept), *gone.shape[1:]))
    x[level.gone], x[level.kept] = gone, kept
    return x
