"""Terms evaluated by numpy, over whole grids of indices.

This serves what happens once: facts about the data, hoisted sums, starts and checks.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from ppl_mh.algebra.arithmetic import strong_zeros
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.logic import where
from ppl_mh.algebra.sums import scatter, substitute
from ppl_mh.algebra.terms import (
    INFINITY,
    MATRIX_FUNCTIONS,
    TRUE,
    Array,
    Term,
    count,
    index,
    node,
    ordered,
)

State = Mapping[Array, np.ndarray]
Grid = dict[Term, Any]  # index -> its values, shaped to broadcast
BLOCK = 2**18  # grid points evaluated at once, which bounds the temporaries
_COMPARE = {"<": np.less, "<=": np.less_equal, "==": np.equal, "!=": np.not_equal}


def evaluate(term: Term, indices: tuple[Term, ...] = (), state: State | None = None) -> np.ndarray:
    """The term's values as floats, with one axis for each index."""
    with np.errstate(all="ignore"):
        return _Evaluator(state or {}, None).table(term, indices)


def evaluate_batch(term: Term, indices: tuple[Term, ...], states: State, n: int) -> np.ndarray:
    """As `evaluate`, for n states stacked along a first axis; the result has that axis too."""
    batch = index(" batch", n)
    with np.errstate(all="ignore"):
        return _Evaluator(states, batch).table(term, (batch, *indices))


def blocks(indices: tuple[Term, ...]) -> Iterator[tuple[tuple[slice, ...], Grid]]:
    """Cut a grid along its longest axis; yields each block's place and index values."""
    spans = [i.range for i in indices]
    longest = max(range(len(spans)), key=lambda a: len(spans[a]), default=0)
    length = len(spans[longest]) if spans else 1
    step = max(1, BLOCK * length // max(1, count(indices)))
    for start in range(0, length if count(indices) else 0, step):
        cut = slice(start, start + step)
        place = tuple(cut if a == longest else slice(None) for a in range(len(spans)))
        parts = [span[p] for span, p in zip(spans, place, strict=True)]
        axes = np.ix_(*(np.arange(part.start, part.stop) for part in parts))
        yield place, dict(zip(indices, axes, strict=True))


class _Evaluator:
    def __init__(self, state: State, batch: Term | None, fixed: Grid | None = None) -> None:
        self.state, self.batch = dict(state), batch
        self.fixed = fixed or {}  # the indices of an enclosing recursion
        self.tables: dict[Any, np.ndarray] = {}

    def table(self, term: Term, indices: tuple[Term, ...]) -> np.ndarray:
        out = np.empty([len(i.range) for i in indices])
        for place, grid in blocks(indices):
            out[place] = self.value(term, self.fixed | grid)
        return out

    def value(self, term: Term, known: Grid) -> Any:
        if term not in known:
            known[term] = self._compute(term, known)
        return known[term]

    def _compute(self, term: Term, known: Grid) -> Any:
        if term.bound:
            return self._look_up(term, known)
        args = [self.value(a, known) for a in term.args]
        match term.op:
            case "number" | "size" | "pi":
                return np.float64(term.low)
            case "element":
                return self._element(term, args, known)
            case "+":
                return reduce(np.add, args)
            case "*":
                return _product(term, args)
            case "^":
                return np.power(args[0] * 1.0, args[1])
            case "or":
                return reduce(np.maximum, args)
            case "where":
                return np.where(args[0] != 0, args[1], args[2])
            case "require":
                return np.where(args[0] != 0, 0.0, -np.inf)
            case op if op in _COMPARE:
                return _COMPARE[op](*args) * 1.0
        return FUNCTIONS[term.op].numeric(*args)

    def _element(self, term: Term, subscripts: list[Any], known: Grid) -> Any:
        array = term.value
        if array.size == 0:
            return np.float64(0)
        place = _clamp(term.args, subscripts, array.shape)
        if array.values is not None:
            return array.values[place].astype(float, copy=False)
        if array not in self.state:
            self._recur(array)
        lead = () if self.batch is None else (known[self.batch],)
        return np.asarray(self.state[array])[*lead, *place].astype(float, copy=False)

    def _recur(self, array: Array) -> None:
        batch = () if self.batch is None else (self.batch,)
        lead = {i: np.arange(len(i.range)) for i in batch}
        for loop in array.definition:
            for target in (a.target.value for a in loop.assignments):
                self.state.setdefault(target, np.zeros((*map(len, lead.values()), *target.shape)))
        inner = _Evaluator({}, self.batch)
        inner.state = self.state
        for loop in array.definition:
            for point in itertools.product(*(i.range for i in loop.indices)):
                inner.fixed = dict(zip(loop.indices, point, strict=True))
                for assignment in loop.assignments:
                    inner.tables, known, target = {}, inner.fixed | lead, assignment.target
                    place: Any = (..., *(int(inner.value(s, known)) for s in target.args))
                    self.state[target.value][place] = inner.value(assignment.value, known)

    def _look_up(self, term: Term, known: Grid) -> Any:
        """A term that binds indices is tabulated once over its free ones."""
        free = ordered(term.args[0].indices.difference(term.bound, self.fixed))
        if self.batch is not None and term.unknowns:
            free = (self.batch, *free)
        key = (term.op, term.args[0], term.bound)
        if key not in self.tables:
            self.tables[key] = self._tabulate(term, free)
        outer = term.args[1 + len(term.bound) :]
        inner = _clamp(outer, [self.value(a, known) for a in outer], self.tables[key].shape[-2:])
        return self.tables[key][*(known[i] - i.range.start for i in free), *inner]

    def _tabulate(self, term: Term, free: tuple[Term, ...]) -> np.ndarray:
        if term.op == "sum":
            return self._sum(term, free)
        if term.op == "largest":
            return self._largest(term, free)
        values = self.table(term.args[0], (*free, *term.bound))
        if term.op in MATRIX_FUNCTIONS:
            return _matrix_function(term.op, values)
        return special.logsumexp(values, tuple(range(len(free), values.ndim)))

    def _sum(self, term: Term, free: tuple[Term, ...]) -> np.ndarray:
        subscripts, indices, body = scatter(term, free)
        out = np.zeros([len(i.range) for i in free])
        for place, grid in blocks(indices):
            known = self.fixed | grid
            shape = np.broadcast_shapes(*(axis.shape for axis in grid.values()))
            values = np.broadcast_to(self.value(body, known), shape)
            if subscripts == free:
                out[place[: len(free)]] += values.sum(tuple(range(len(free), len(indices))))
                continue
            flat = self._positions(subscripts, free, known, shape)
            out += np.bincount(flat, values.ravel(), out.size).reshape(out.shape)
        return out

    def _largest(self, term: Term, free: tuple[Term, ...]) -> np.ndarray:
        """The largest in each group takes one pass over the rows, as the sum does."""
        body = term.args[0]
        guarded = body.op == "where" and body.args[2] is -INFINITY
        guard, value = body.args[:2] if guarded else (TRUE, body)
        subscripts, indices, guard = scatter(node("sum", (guard, *term.bound)), free)
        pinned = {i: s for i, s in zip(free, subscripts, strict=True) if s is not i}
        body = where(guard, substitute(value, pinned), -INFINITY)
        out = np.full([len(i.range) for i in free], -np.inf)
        for _, grid in blocks(indices):
            known = self.fixed | grid
            shape = np.broadcast_shapes(*(axis.shape for axis in grid.values()))
            values = np.broadcast_to(self.value(body, known), shape).ravel()
            np.maximum.at(out.reshape(-1), self._positions(subscripts, free, known, shape), values)
        return out

    def _positions(
        self, subscripts: tuple[Term, ...], free: tuple[Term, ...], known: Grid, shape: Any
    ) -> np.ndarray:
        """Where each point of a block falls in a flat table over the free indices."""
        flat = np.zeros(shape, np.intp)
        for s, i in zip(subscripts, free, strict=True):
            place = np.asarray(self.value(s, known) - i.range.start).astype(np.intp)
            flat = flat * len(i.range) + np.clip(place, 0, len(i.range) - 1)
        return flat.ravel()


def _clamp(terms: tuple[Term, ...], values: list[Any], shape: tuple[int, ...]) -> tuple[Any, ...]:
    """Subscripts as integers. One out of range is under a false condition: any element will do."""
    whole = (np.asarray(v).astype(np.intp, copy=False) for v in values)
    return tuple(
        v if t.op == "index" and t.low >= 0 and t.high < n else np.clip(v, 0, n - 1)
        for t, v, n in zip(terms, whole, shape, strict=False)
    )


def _product(term: Term, args: list[Any]) -> Any:
    value, zeros = reduce(np.multiply, args), strong_zeros(term)
    for factor, values in zip(term.args, args, strict=True):
        if factor in zeros:
            value = np.where(values == 0, 0.0, value)
    return value


def _matrix_function(op: str, matrices: np.ndarray) -> np.ndarray:
    try:
        factor = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim > 2:
            return np.stack([_matrix_function(op, matrix) for matrix in matrices])
        return np.full(() if op == "logdet" else matrices.shape, np.nan)
    if op == "logdet":
        return 2 * np.log(np.diagonal(factor, axis1=-2, axis2=-1)).sum(-1)
    if op == "cholesky":
        return factor
    root = np.linalg.inv(np.nan_to_num(factor, nan=1.0)) + 0 * factor
    return np.swapaxes(root, -1, -2) @ root
