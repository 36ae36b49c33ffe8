"""Hitting, absorption and the variance of time averages: each is one solve with I − P."""

import numpy as np
import sympy

from ppl_mh.errors import ModelError
from ppl_mh.exact.matrix import Matrix, block, is_exact
from ppl_mh.exact.solve import Visits, all_but
from ppl_mh.exact.structure import Structure, reaching

MOST_ABSORPTION_ENTRIES = 2**25


def infinity(P: Matrix) -> float:
    return sympy.oo if is_exact(P) else np.inf


def _indicator(P: Matrix, mask: np.ndarray) -> np.ndarray:
    return mask.astype(int).astype(P.dtype)


def _fates(structure: Structure, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The masks of states that can reach the target, and of those that are sure to."""
    can = reaching(structure.graph, target, ~target)
    return can, ~reaching(structure.graph, ~can, ~target)


def hitting_time(P: Matrix, structure: Structure, target: np.ndarray) -> np.ndarray:
    sure = _fates(structure, target)[1]
    time = Visits(P, sure & ~target).right(_indicator(P, sure))
    time[~sure] = infinity(P)
    return time


def hitting_probability(P: Matrix, structure: Structure, target: np.ndarray) -> np.ndarray:
    can, sure = _fates(structure, target)
    return Visits(P, can & ~sure).right(P @ _indicator(P, sure)) + _indicator(P, sure)


def absorption(P: Matrix, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
    """For each start, the chance of ending in each closed class, and the mean time to enter one."""
    n, closed = P.shape[0], structure.closed
    if n * len(closed) > MOST_ABSORPTION_ENTRIES:
        raise ModelError(
            f"absorption from {n:,} states into {len(closed):,} classes passes the limit of "
            f"{MOST_ABSORPTION_ENTRIES:,} entries; ask for hitting_probability of one class"
        )
    visits = Visits(P, ~structure.recurrent)
    time = visits.right(np.ones(n, P.dtype))
    if len(closed) == 1:
        return np.ones((n, 1), P.dtype), time
    member = _indicator(P, structure.class_of[:, None] == np.flatnonzero(structure.is_closed))
    return visits.right(P @ member) + member, time


def asymptotic_variance(P: Matrix, members: np.ndarray, law: np.ndarray, f: np.ndarray) -> float:
    """σ² = 2 π(g h) − π(g²), where g = f − πf and h solves Poisson's equation (I − P)h = g."""
    P, law, f = block(P, members), law[members], f[members]
    heaviest = 0 if is_exact(P) else law.argmax()
    g = f - f[heaviest]  # first, so that a large offset costs no digits
    g = g - law @ g
    visits = Visits(P, all_but(heaviest, len(law)))
    variance = 2 * law @ (g * visits.right(g)) - law @ g**2
    if is_exact(P):
        return variance
    # Rounding g by 1e-15 of itself disturbs σ² by 1e-30 of this, which a deep well makes large.
    reach = law @ (abs(g) * visits.right(abs(g)))
    if 1e-30 * reach > 1e-7 * max(variance, law @ g**2):
        raise ModelError(
            "the chain is so nearly split that rounding in f decides its asymptotic variance; "
            "give the matrix and f as fractions"
        )
    return max(variance, 0.0)
