"""The law after n steps, and its total-variation distance from the stationary law."""

from collections.abc import Iterator, Sequence

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.exact import rational
from ppl_mh.exact.matrix import DENSE_STATES, Matrix, dense, is_exact

MOST_WORK = 1e10  # multiplications, when a law is advanced one step at a time
MOST_STORED = 2**28  # entries in all the powers of P kept while searching for a mixing time
CALL_COST = 10_000  # of one product, in multiplications
BLAS_GAIN = 30  # how much faster a multiplication is within a dense matrix product


def distance(laws: np.ndarray, stationary: np.ndarray) -> float:
    """The largest total-variation distance of any row from the stationary law."""
    return abs(laws - stationary).sum(axis=-1).max() / 2


def every_start(P: Matrix) -> np.ndarray:
    if P.shape[0] > DENSE_STATES:
        raise ModelError(
            f"the worst start is sought only up to {DENSE_STATES:,} states, "
            f"and this chain has {P.shape[0]:,}; give a start"
        )
    return np.eye(P.shape[0])


def laws_at(P: Matrix, laws: np.ndarray, times: Sequence[int]) -> Iterator[np.ndarray]:
    """μPⁿ for each of the increasing times n, for one law μ or a stack of them."""
    if is_exact(P):
        yield from (rational.advance(laws, P, n) for n in times)
        return
    gaps = np.diff(np.array([0, *times], dtype=object))
    if not _can_square(P) and sum(gaps) * _step_cost(P, laws) > MOST_WORK:
        raise ModelError(f"{_limit(P, laws)}, and {times[-1]:,} were asked for")
    for gap in gaps:
        if _can_square(P) and gap * _step_cost(P, laws) > gap.bit_length() * _square_cost(P):
            for bit, power in zip(reversed(f"{gap:b}"), _squares(P), strict=False):
                laws = laws @ power if bit == "1" else laws
        else:
            for _ in range(gap):
                laws = laws @ P
        yield _normalised(laws)


def mixing_time(P: Matrix, laws: np.ndarray, stationary: np.ndarray, eps: float) -> int:
    """The distance never grows, so step while that is cheap, then double and bisect."""
    budget = 4 * _square_cost(P) if _can_square(P) else MOST_WORK
    time, cost = 0, _step_cost(P, laws)
    while distance(laws, stationary) > eps:
        if time * cost > budget:
            if not _can_square(P):
                raise ModelError(f"{_limit(P, laws)}, and it has not mixed by then")
            return time + _bisect(P, laws, stationary, eps)
        laws, time = _normalised(laws @ P), time + 1
    return time


def _bisect(P: Matrix, laws: np.ndarray, stationary: np.ndarray, eps: float) -> int:
    powers: list[np.ndarray] = []
    for power in _squares(P):
        if distance(laws @ power, stationary) <= eps:
            break
        if len(powers) >= min(1000, MOST_STORED // power.size):
            raise ModelError(f"the mixing time is over 2^{len(powers)}, the limit at this size")
        powers.append(power)
    time = 0
    while powers:
        later = laws @ powers.pop()
        if distance(later, stationary) > eps:
            laws, time = later, time + 2 ** len(powers)
    return time + 1


def _squares(P: Matrix) -> Iterator[np.ndarray]:
    """P, P², P⁴, ... Unless rows are renormalised, the error in their sums doubles each time."""
    power = dense(P)
    while True:
        power = _normalised(power)
        power[power < 1e-300] = 0  # subnormal numbers slow a product a hundredfold
        yield power
        power = power @ power


def _normalised(laws: np.ndarray) -> np.ndarray:
    return laws / laws.sum(axis=-1, keepdims=True)


def _can_square(P: Matrix) -> bool:
    return P.shape[0] <= DENSE_STATES


def _square_cost(P: Matrix) -> int:
    return CALL_COST + P.shape[0] ** 3 // BLAS_GAIN


def _step_cost(P: Matrix, laws: np.ndarray) -> int:
    if isinstance(P, np.ndarray):
        return CALL_COST + P.size * (1 + len(np.atleast_2d(laws)) // BLAS_GAIN)
    return CALL_COST + (P.nnz + 4 * P.shape[0]) * len(np.atleast_2d(laws))


def _limit(P: Matrix, laws: np.ndarray) -> str:
    most = MOST_WORK // _step_cost(P, laws)
    return f"a chain of this size is followed for at most {most:,.0f} steps"
