"""Iterative solves with a proved error bound, for sparse chains that elimination would fill in.

M = D − A has a non-negative inverse. So if u > 0 and Mu ≥ w > 0, then any x with residual
|b − Mx| ≤ εw is within εu of the solution, entry by entry. A small residual alone proves nothing
on a nearly split chain; there u is huge, and the answer is refused.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk

from ppl_mh.exact.elimination import TooLarge
from ppl_mh.exact.matrix import off_diagonal
from ppl_mh.exact.structure import reaching
from ppl_mh.kernels.markov import gauss_seidel

ACCURACY = 1e-6  # the bound on each entry's relative error; the true error is far smaller
ROUNDS = 8
SWEEPS = 10
RESTARTS = 15


class Iteration:
    def __init__(self, A: sparse.csr_array, leak: np.ndarray) -> None:
        self.A = off_diagonal(A)
        self.D = self.A.sum(axis=1) + leak

    def solve(self, b: np.ndarray) -> np.ndarray:
        if b.ndim == 2:
            return np.column_stack([self.solve(column) for column in b.T])
        return _solve(self.A, self.D, b)

    def solve_left(self, b: np.ndarray) -> np.ndarray:
        return _solve(self.A.T.tocsr(), self.D, b)


def _solve(A: sparse.csr_array, D: np.ndarray, b: np.ndarray) -> np.ndarray:
    """M⁻¹b, to within ACCURACY times M⁻¹|b|."""
    answer = np.zeros(len(b))
    positive = reaching(A, b != 0, np.ones(len(b), bool))
    if not positive.any():
        return answer
    if not positive.all():
        A, D, b = A[positive][:, positive], D[positive], b[positive]
    jump, b = sparse.diags_array(1 / D) @ A, b / D
    x = _solve_positive(jump, abs(b))
    if (b < 0).any():
        scale, x = x, np.zeros(len(b))
        for _ in range(3):
            x += scale * _correction(jump, scale, (b + jump @ x - x) / scale, 1e-6)[0]
        _prove(jump, scale, b + jump @ x - x)
    answer[positive] = x
    return answer


def _solve_positive(jump: sparse.csr_array, b: np.ndarray) -> np.ndarray:
    """Sweeps find the size of each entry, and Krylov steps then correct it in relative terms."""
    x = np.zeros(len(b))
    for _ in range(ROUNDS):
        gauss_seidel(jump.indptr, jump.indices, jump.data, b, x, SWEEPS)
        if not x.min() > 1e-290:
            continue
        residual = (b + jump @ x - x) / x
        if abs(residual).max() < 1e-14:
            break
        change, converged = _correction(jump, x, residual, 1e-7)
        x *= np.maximum(1 + change, 1e-3)
        if not converged:
            break
    _prove(jump, x, b + jump @ x - x)
    return x


def _correction(
    jump: sparse.csr_array, scale: np.ndarray, residual: np.ndarray, tolerance: float
) -> tuple[np.ndarray, bool]:
    """Solve (I − jump)(scale · z) = scale · residual for z."""
    if not np.isfinite(residual).all():
        raise TooLarge("iteration diverges")
    scaled = LinearOperator(jump.shape, lambda z: z - jump @ (scale * z) / scale, dtype=float)
    z, failed = gcrotmk(scaled, residual, rtol=tolerance, maxiter=RESTARTS, m=20, k=8)
    return z, not failed


def _prove(jump: sparse.csr_array, scale: np.ndarray, residual: np.ndarray) -> None:
    """Refuse unless the residual implies an error below ACCURACY times the scale."""
    rounding = (np.diff(jump.indptr).max() + 4) * np.finfo(float).eps
    epsilon = abs(residual / scale).max() + rounding
    if scale.min() > 1e-290 and epsilon < ACCURACY:
        u = _correction(jump, scale, np.ones(len(scale)), 0.1 / np.sqrt(len(scale)))[0]
        least = (u - jump @ (scale * u) / scale).min() - rounding * u.max()
        if u.min() > 0 and epsilon * u.max() <= ACCURACY * least:
            return
    raise TooLarge("iteration cannot be proved accurate")
