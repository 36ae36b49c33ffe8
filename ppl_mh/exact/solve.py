"""Choosing how to solve with I − P on part of the states, and stationary laws from such solves."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact.elimination import DenseElimination, SparseElimination, TooLarge
from ppl_mh.exact.iteration import Iteration, rough_visits
from ppl_mh.exact.matrix import (
    DENSE_STATES,
    Matrix,
    block,
    dense,
    is_exact,
    is_zero,
)
from ppl_mh.exact.rational import ExactSolver
from ppl_mh.exact.structure import Structure
from ppl_mh.kernels.markov import balance

LONGEST_TIME = 1e280  # below this, what underflows in elimination cannot matter
MANY_MOVES = 10  # for each state: with more, elimination is unlikely to stay sparse


class OutOfRange(ModelError):
    pass


class Visits:
    """Products with N = (I − P[inside, inside])⁻¹, the mean visits before leaving `inside`.

    Every state inside must be able to leave. Vectors run over all states, and are 0 outside.
    `killing` is an added chance of leaving at each step. Iteration for `left` starts at `guess`.
    """

    def __init__(
        self,
        P: Matrix,
        inside: np.ndarray,
        killing: float | np.ndarray = 0,
        guess: np.ndarray | None = None,
    ) -> None:
        self.inside = np.flatnonzero(inside)
        self._solver: Any = None
        self._methods: list[Callable[[], Any]] = []
        if not inside.any():
            return
        A = block(P, self.inside)
        if is_exact(P):
            self._solver = ExactSolver(A)
            return
        leak = (P @ ~inside)[inside] + killing
        self._methods = [lambda: _eliminate(A, leak)]
        if not isinstance(A, np.ndarray) and len(leak) > DENSE_STATES:
            place = 0 if A.nnz > MANY_MOVES * len(leak) else 1
            start = None if guess is None else guess[inside]
            self._methods.insert(place, lambda: Iteration(A, leak, start))

    def right(self, b: np.ndarray) -> np.ndarray:
        return self._apply("solve", b)

    def left(self, b: np.ndarray) -> np.ndarray:
        return self._apply("solve_left", b)

    @np.errstate(all="ignore")  # each method checks its own answer
    def _apply(self, side: str, b: np.ndarray) -> np.ndarray:
        x = np.zeros_like(b)
        while len(self.inside):
            if self._solver is None and not self._methods:
                raise TooLarge(
                    f"cannot solve accurately on these {len(self.inside):,} sparse states: they "
                    "are too well connected to eliminate, and too nearly split or too slow to "
                    f"leave for iteration. Up to {DENSE_STATES:,} states, or given as a dense "
                    "array, a chain is always eliminated"
                )
            try:
                self._solver = self._solver or self._methods.pop(0)()
                x[self.inside] = getattr(self._solver, side)(b[self.inside])
                break
            except TooLarge:
                self._solver = None
        return x


def _eliminate(A: Matrix, leak: np.ndarray) -> DenseElimination | SparseElimination:
    solver = DenseElimination(A, leak) if isinstance(A, np.ndarray) else SparseElimination(A, leak)
    if not solver.solve(np.ones(len(leak))).max() < LONGEST_TIME:
        raise OutOfRange(
            f"a mean passage time of this chain exceeds {LONGEST_TIME:g} steps, "
            "which is past what floats can handle"
        )
    return solver


def all_but(state: int | np.integer, size: int) -> np.ndarray:
    return np.arange(size) != state


def stationary_weights(P: Matrix, structure: Structure) -> np.ndarray:
    """The stationary laws of all closed classes, side by side in one vector."""
    if isinstance(P, np.ndarray):
        weights, pending = np.zeros(len(P), P.dtype), structure.closed
    else:
        weights, mismatch = _balanced(P, structure)
        # Moves wrong by a factor 1 + δ change the law by at most 2nδ (O'Cinneide 1993).
        tolerance = min(1e-11, 1e-7 / P.shape[0])
        pending = [structure.closed[c] for c in np.flatnonzero(mismatch > tolerance)]
    for members in pending:
        try:
            weights[members] = _irreducible_law(block(P, members))
        except OutOfRange:
            if isinstance(P, np.ndarray) and is_reversible(P, structure, weights):
                return _balanced(sparse.csr_array(P), structure)[0]
            raise
    return weights


def _balanced(P: sparse.csr_array, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    return balance(P.indptr, P.indices, P.data, structure.roots[structure.is_closed])


def is_reversible(P: Matrix, structure: Structure, weights: np.ndarray | None) -> bool:
    """Detailed balance in each closed class. Only an exact chain needs its stationary weights."""
    if is_exact(P):
        flow = np.asarray(weights)[:, None] * P
        return all(map(is_zero, (flow - flow.T)[np.triu_indices(len(P), 1)]))
    return bool(_balanced(sparse.csr_array(P), structure)[1].max() < 1e-9)


def _irreducible_law(P: Matrix) -> np.ndarray:
    """π is proportional to the mean visits between two visits to any one state."""
    n = P.shape[0]

    def seen_from(state: int | np.integer, guess: np.ndarray | None = None) -> np.ndarray:
        visits = Visits(P, all_but(state, n), guess=guess).left(dense(P[[int(state)]])[0])
        visits[state] = 1
        return visits / visits.sum()

    if is_exact(P):
        return seen_from(n - 1) if n > 1 else P[0]
    try:
        if isinstance(P, np.ndarray) or n <= DENSE_STATES:
            return seen_from(n - 1)
        return seen_from(*rough_visits(P))
    except OutOfRange:
        # That state is too rare to wait for. Take the one most visited in a very long life.
        return seen_from(Visits(P, np.ones(n, bool), killing=1e-250).left(np.ones(n)).argmax())
