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
SETTLED = 3e-14  # a relative residual that is little more than rounding


class Iteration:
    def __init__(
        self, A: sparse.csr_array, leak: np.ndarray, guess: np.ndarray | None = None
    ) -> None:
        self.A, self.guess = off_diagonal(A), guess
        self.D = self.A.sum(axis=1) + leak

    def solve(self, b: np.ndarray) -> np.ndarray:
        if b.ndim == 2:
            return np.column_stack([self.solve(column) for column in b.T])
        return _solve(self.A, self.D, b)

    def solve_left(self, b: np.ndarray) -> np.ndarray:
        back = self.A.T.tocsr()
        if self.guess is None:
            return _solve(back, self.D, b)
        return _solve_positive(_divided(back, self.D), b / self.D, self.guess.copy())


@np.errstate(all="ignore")
def rough_visits(P: sparse.csr_array) -> tuple[np.integer, np.ndarray | None]:
    """A state that is entered often and, if sweeps settle, the visits between returns to it.

    Iteration is only as accurate as that return is quick. Sweeps over the whole of an irreducible
    chain settle as fast as it mixes, which is far sooner; but they prove nothing.
    """
    moves = off_diagonal(P)
    out, flow = moves.sum(axis=1), np.ones(P.shape[0])
    back, nothing = _divided(moves, out).T.tocsr(), np.zeros(P.shape[0])
    steps = np.empty((SWEEPS, len(flow)))
    for _ in range(ROUNDS):
        for step in steps:
            step[:] = flow
            gauss_seidel(back.indptr, back.indices, back.data, nothing, flow, 1)
            np.subtract(flow, step, out=step)
        steps /= flow
        if not (change := abs(steps[-1]).max()) > SETTLED:
            break
        # Reduced-rank extrapolation: the mixture of the iterates that a sweep changes least.
        turns = steps[:-1] - steps[-1]
        if change < 1 and np.isfinite(gram := turns @ turns.T).all():
            shares = np.linalg.lstsq(gram, turns @ steps[-1], rcond=1e-14)[0]
            flow *= np.maximum(1 + shares.cumsum() @ steps[1:], 0.1)
    busy, visits = flow.argmax(), flow / out
    return busy, visits / visits[busy] if change < 1e-3 else None


def _divided(A: sparse.csr_array, D: np.ndarray) -> sparse.csr_array:
    """D⁻¹A."""
    return sparse.csr_array((A.data / D.repeat(np.diff(A.indptr)), A.indices, A.indptr), A.shape)


def _solve(A: sparse.csr_array, D: np.ndarray, b: np.ndarray) -> np.ndarray:
    """M⁻¹b, to within ACCURACY times M⁻¹|b|."""
    answer = np.zeros(len(b))
    positive = reaching(A, b != 0, np.ones(len(b), bool))
    if not positive.any():
        return answer
    if not positive.all():
        A, D, b = A[positive][:, positive], D[positive], b[positive]
    jump, b = _divided(A, D), b / D
    x = _solve_positive(jump, abs(b), np.zeros(len(b)))
    if (b < 0).any():
        scale, x = x, np.zeros(len(b))
        for _ in range(3):
            x += scale * _correction(jump, scale, (b + jump @ x - x) / scale, 1e-6)[0]
        _prove(jump, scale, b + jump @ x - x)
    answer[positive] = x
    return answer


def _solve_positive(jump: sparse.csr_array, b: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Sweeps find the size of each entry, and Krylov steps then correct it in relative terms."""
    for _ in range(ROUNDS):
        if x.any() and abs((b + jump @ x - x) / x).max() < SETTLED:
            break
        gauss_seidel(jump.indptr, jump.indices, jump.data, b, x, SWEEPS)
        if not x.min() > 1e-290:
            continue
        residual = (b + jump @ x - x) / x
        if abs(residual).max() < SETTLED:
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
