"""The spectral gap 1 − |λ₂| of a float chain with one closed class, which is aperiodic.

The eigenvalues of P are those of its classes' diagonal blocks. Close to 1 they are lost in
rounding, so a small gap is read from the inverse of I − P, which elimination gives accurately.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs, eigsh

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import DENSE_STATES, Matrix, block, dense
from ppl_mh.exact.solve import Visits, all_but, is_reversible
from ppl_mh.exact.structure import Structure

SMALL_GAP = 1e-7
DIRECT_STATES = 600  # up to here all eigenvalues are found; beyond, Arnoldi's method goes first
Operator = Callable[[np.ndarray], np.ndarray]


def spectral_gap(P: Matrix, structure: Structure, law: np.ndarray) -> float:
    (closed,) = structure.closed
    reversible = is_reversible(P, structure, law)
    gaps = [_closed_gap(block(P, closed), law[closed], reversible)]
    if not structure.recurrent.all():
        moves = sparse.coo_array(P)
        leaves = structure.class_of[moves.row] != structure.class_of[moves.col]
        leak = np.bincount(moves.row, moves.data * leaves, len(law))
        for members in (structure.classes[c] for c in np.flatnonzero(~structure.is_closed)):
            if len(members) == 1:
                gaps.append(leak[members[0]])
            elif leak[members].min() < min(gaps):  # a class's gap is at least its least leak
                gaps.append(_transient_gap(block(P, members), leak[members]))
    return float(min(gaps))


def _transient_gap(A: Matrix, leak: np.ndarray) -> float:
    """1 over the Perron root of N, which lies between the least and greatest of Nx / x."""
    n = len(leak)
    visits, x = Visits(A, np.ones(n, bool), killing=leak), np.ones(n)
    for _ in range(40):
        y = visits.right(x)
        least, most = (x / y).min(), (x / y).max()
        if most < least * (1 + 1e-10):
            return least
        x = np.maximum(y / y.max(), 1e-250)
    values = _all_eigenvalues(dense(A), False) if n <= DENSE_STATES else _largest(A.dot, n, False)
    if values is not None and max(least, SMALL_GAP) <= (gap := 1 - abs(values).max()) <= most:
        return gap
    if most < least * (1 + 1e-6):
        return least
    raise _unresolved("a transient class has no well-separated leading eigenvalue")


def _closed_gap(P: Matrix, law: np.ndarray, reversible: bool) -> float:
    n = len(law)
    if n == 1:
        return 1.0
    B, root = _balanced(P, law, reversible), np.sqrt(law)
    values = None
    if n > DIRECT_STATES and (reversible or law.min() > 0):
        values = _largest(lambda x: B @ x - root * (root * x).sum(), n, reversible)
    complete = n <= DENSE_STATES and (values is None or 1 - abs(values).max() < SMALL_GAP)
    if complete and reversible:
        values = np.linalg.eigvalsh(dense(B))[:-1]
    elif complete:
        values = _all_eigenvalues(dense(B), closed=True)
    if values is not None and (gap := 1 - abs(values).max()) > SMALL_GAP:
        return gap

    # The inverse sees only eigenvalues near 1, so none may be near the circle elsewhere.
    is_clear = False
    if values is not None and complete:
        is_clear = (abs(1 - values[abs(values) > 1 - SMALL_GAP]) < 2 * SMALL_GAP).all()
    if is_clear or reversible:
        gap = _gap_near_one(P, law)
        if is_clear or gap <= 2 * P.diagonal().min():  # λ ≥ 2 min P_ii − 1, by Gershgorin
            return gap
    raise _unresolved("the chain is nearly periodic, or too many eigenvalues are near the circle")


def _balanced(P: Matrix, law: np.ndarray, reversible: bool) -> Matrix:
    """√π P / √π, which has the eigenvalues of P and is symmetric if P is reversible."""
    if reversible:
        return P**0.5 * P.T**0.5
    if not law.min() > 0:
        return P
    return sparse.diags_array(law**0.5) @ P @ sparse.diags_array(law**-0.5)


def _all_eigenvalues(B: np.ndarray, closed: bool) -> np.ndarray:
    """All but the eigenvalue 1. They can be very sensitive, so two routes must agree."""
    order = np.random.default_rng(0).permutation(len(B))
    both = [np.linalg.eigvals(M) for M in (B, B.T[order][:, order])]
    if closed:
        both = [np.delete(values, abs(values - 1).argmin()) for values in both]
    first, second = (abs(values).max() for values in both)
    if abs(first - second) > 1e-12 + 1e-6 * (1 - first):
        raise _unresolved("the eigenvalues are too sensitive to rounding")
    return both[0]


def _largest(operator: Operator, n: int, symmetric: bool) -> np.ndarray | None:
    """The eigenvalues of largest modulus, if two starts converge and agree."""
    linear = LinearOperator((n, n), lambda x: operator(x.ravel()), dtype=float)
    solve, k, tries = (eigsh, 1, 1) if symmetric else (eigs, 3, 2)
    options = {"k": k, "ncv": 30, "maxiter": 60, "tol": 1e-13, "return_eigenvectors": False}
    try:
        starts = np.random.default_rng(0).standard_normal((tries, n))
        found = [solve(linear, v0=start, **options) for start in starts]
    except ArpackError:
        return None
    return found[0] if np.isclose(abs(found[0]).max(), abs(found[-1]).max(), 1e-9, 1e-12) else None


def _gap_near_one(P: Matrix, law: np.ndarray) -> float:
    """On functions of mean zero, the inverse of I − P has the eigenvalues 1 / (1 − λ)."""
    n = len(law)
    visits = Visits(P, all_but(law.argmax(), n))

    def inverse(f: np.ndarray) -> np.ndarray:
        h = visits.right(f - law @ f)
        return h - law @ h

    if n <= DIRECT_STATES:
        values = np.linalg.eigvals(inverse(np.eye(n)))
    elif (largest := _largest(inverse, n, symmetric=False)) is not None:
        values = largest
    else:
        raise _unresolved("too many eigenvalues are near 1")
    mu = 1 / values[abs(values) > abs(values).max() / 1e6]
    mu = mu[abs(mu) <= 1]
    return ((2 * mu.real - abs(mu) ** 2) / (1 + abs(1 - mu))).min(initial=np.inf)  # 1 − |1 − μ|


def _unresolved(reason: str) -> ModelError:
    return ModelError(f"the spectral gap cannot be found to six digits in floats: {reason}")
