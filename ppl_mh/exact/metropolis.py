"""The Metropolis-Hastings matrix for given weights and proposals."""

import numpy as np
import sympy
from scipy import sparse

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import Matrix, is_exact, rows_of


def metropolis_hastings(weights: np.ndarray, Q: Matrix) -> Matrix:
    """p_ij = min(q_ij, q_ji w_j / w_i). From a state of weight 0, any two-way move is accepted.

    The diagonal is the sum of what is rejected, not 1 − the rest, whose rounding error would
    give a periodic chain a false chance of staying put.
    """
    if not (weights != 0).any():
        raise ModelError("every weight is zero")
    if is_exact(Q):
        P = Q.copy()
        for i, j in zip(*np.nonzero(Q != 0), strict=True):
            if weights[i] != 0:
                P[i, j] = sympy.Min(Q[i, j], Q[j, i] * weights[j] / weights[i])
            elif Q[j, i] == 0:
                P[i, j] = sympy.S.Zero
        return P + np.diag((Q - P).sum(axis=1))

    moves = sparse.csr_array(Q, copy=True)
    i, j, forward = rows_of(moves), moves.indices, moves.data
    back = moves[j, i]
    with np.errstate(all="ignore"):
        ratio = np.where(weights[i] > 0, weights[j] / weights[i], np.inf)
        limit = np.where(back > 0, back * ratio, 0)
    moves.data = np.where(limit < forward * (1 - 1e-15), limit, forward)  # a tie is not a rejection
    P = moves + sparse.diags_array(np.bincount(i, forward - moves.data, len(weights)))
    return P.toarray() if isinstance(Q, np.ndarray) else P
