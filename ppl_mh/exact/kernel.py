"""The Markov chain that `sample` runs on a finite model."""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ppl_mh.derive.steps import Plan
from ppl_mh.errors import ModelError
from ppl_mh.exact.chain import MarkovChain
from ppl_mh.exact.matrix import DENSE_STATES
from ppl_mh.exact.updates import Moves, Update, check_moves, updates
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Joint
from ppl_mh.run.enumeration import Configurations, not_enumerable

SPARSE_STATES = 2**16
MOST_ELEMENTS = 64  # only elements with a single value let a finite model have more than 20


def exact_chain(bound: Bound, make_plan: Callable[[], Plan]) -> MarkovChain:
    """Its states are the configurations of positive density, and its step is one iteration."""
    joint = bound.joint
    if reason := not_enumerable(joint.variables):
        raise ModelError(f"exact needs a small finite model, but {reason}.")
    if (elements := sum(v.array.size for v in joint.variables)) > MOST_ELEMENTS:
        raise ModelError(f"exact takes at most {MOST_ELEMENTS} unknown elements, not {elements:,}.")
    plan, space = make_plan(), Configurations(joint)
    moves = [update for step in plan.steps for update in updates(space, step)]
    codes = _states(space, plan.random_order)
    return MarkovChain(
        (_mixture if plan.random_order else _product)(moves, codes),
        _labels(space, codes),
        observable=partial(_observe, bound, space, codes),
        elements=_element_names(joint),
    )


def _states(space: Configurations, random_order: bool) -> np.ndarray:
    found: list[np.ndarray] = []
    for codes, _ in space.support():
        found.append(codes)
        if sum(map(len, found)) > (SPARSE_STATES if random_order else DENSE_STATES):
            raise ModelError(
                f"exact takes up to {DENSE_STATES:,} states of positive density for a sweep, whose "
                f'matrix is dense, and {SPARSE_STATES:,} with order="random". This model has more.'
            )
    return np.concatenate(found)


def _matrix(moves: Moves, codes: np.ndarray) -> sparse.csr_array:
    """With a column for each of the codes, which must hold all that can be reached."""
    possible = moves.chances > 0
    columns = np.searchsorted(codes, moves.targets[possible])
    rows = np.r_[0, possible.sum(axis=1).cumsum()]
    return sparse.csr_array((moves.chances[possible], columns, rows), (len(possible), len(codes)))


def _reached(moves: Moves, codes: np.ndarray) -> np.ndarray:
    return np.union1d(codes, moves.targets[moves.chances > 0])


def _mixture(each: Sequence[Update], codes: np.ndarray) -> sparse.csr_array:
    P = sparse.csr_array((len(codes), len(codes)))
    for moves in (update(codes) for update in each):
        _require_closed(_reached(moves, codes), codes)
        check_moves(P.nnz + moves.chances.size)
        P += _matrix(moves, codes)
    return P / len(each)


def _product(each: Sequence[Update], codes: np.ndarray) -> np.ndarray:
    """Until what was summed out is drawn again, a sweep may be at a state of zero density."""
    laws, at = np.eye(len(codes)), codes  # a column for each start
    for update in each:
        moves = update(at)
        at = _reached(moves, codes)
        check_moves(len(at) * len(codes))
        K = _matrix(moves, at)
        laws = (K.toarray() if K.nnz > K.shape[0] * K.shape[1] / 30 else K).T @ laws
    _require_closed(at, codes)
    return laws.T


def _require_closed(reached: np.ndarray, codes: np.ndarray) -> None:
    if len(reached) > len(codes):
        raise ModelError("These steps can end an iteration at a state of zero density.")


def _labels(space: Configurations, codes: np.ndarray) -> list[Any]:
    values = space.values(codes).values()
    columns = [column for x in values for column in x.reshape(len(codes), -1).T.tolist()]
    return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))


def _element_names(joint: Joint) -> list[str]:
    names = []
    for v in joint.variables:
        axes = (joint.coords.get(d, range(n)) for d, n in zip(v.dims, v.array.shape, strict=True))
        places = (", ".join(map(str, place)) for place in itertools.product(*axes))
        names += [f"{v.name}[{place}]" if place else v.name for place in places]
    return names


def _observe(bound: Bound, space: Configurations, codes: np.ndarray, expression: Any) -> np.ndarray:
    term = bound.term(expression)
    if term.indices:
        raise ModelError(
            f"{expression} must be one number for each state, but it has the free index "
            f"{min(i.name for i in term.indices)}. Sum over it, or choose an element."
        )
    return space.evaluate(term, codes)
