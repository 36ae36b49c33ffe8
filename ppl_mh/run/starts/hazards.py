"""The parts of a log-density that can rule a start out, and the rows at which they do."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ppl_mh.algebra.arithmetic import factors, partition
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.logic import compare, require
from ppl_mh.algebra.numeric import Grid, _Evaluator, blocks
from ppl_mh.algebra.sums import apart, rewrite
from ppl_mh.algebra.terms import COMPARISONS, Array, Term, count, index, node, walk
from ppl_mh.language.joint import Factor, Joint, Origin

Values = Mapping[Array, np.ndarray]  # with a first axis over the chains
MODERATE = 1e30  # sums and products of a few such numbers do not overflow
QUICK = 2**14  # evaluating so many rows is quicker than reasoning about them
ALWAYS_FINITE = {
    *COMPARISONS, "index", "size", "pi", "+", "*", "or", "where", "sum", "largest", "logsumexp",
    "min", "max", "abs", "sign", "floor", "ceiling", "sin", "cos", "tanh", "atan", "erf", "erfc",
    "expit", "softplus", "logaddexp", "log_ndtr",
}  # fmt: skip


@dataclass(frozen=True)
class Hazard:
    """A term that must be finite at every value of its indices.

    If that comes down to a comparison, it is `gap <relation> 0` wherever `guard` is not zero.
    """

    term: Term
    indices: tuple[Term, ...]
    origin: Origin
    relation: str | None = None
    gap: Term | None = None
    guard: Term | None = None

    @cached_property
    def elements(self) -> list[Term]:
        return [t for t in walk(self.term) if t.op == "element"]


_found: WeakKeyDictionary[Joint, list[Hazard]] = WeakKeyDictionary()


def hazards(joint: Joint) -> list[Hazard]:
    if joint not in _found:
        _found[joint] = [hazard for factor in joint.factors for hazard in _split(factor)]
    return _found[joint]


def _split(factor: Factor) -> Iterator[Hazard]:
    for atom, weight, over in expand(factor.term, lambda t: t.unknowns, factor.indices):
        indices = (*factor.indices, *over)
        guard, core = partition(atom, lambda f: f.boolean)
        if core.op == "require":
            options = [(require(c), c) for c in factors(core.args[0])]
        elif core.op in ("log", "loggamma"):
            options = [(core, compare("<", 0, core.args[0]))]
        else:
            options = [(core, core)]
        for term, condition in options:
            hazard = Hazard(apart(weight * guard * term, indices), indices, factor.origin)
            if condition.op in ("<", "<=", "=="):
                gap = apart(condition.args[0] - condition.args[1], indices)
                hazard = replace(hazard, relation=condition.op, gap=gap, guard=weight * guard)
            yield hazard


def surely_finite(term: Term, ranges: Mapping[Array, Array]) -> bool:
    """Whether a term is finite while each unknown stays in the range of its stand-in."""

    def narrowed(t: Term) -> Term | None:
        if t.op == "element" and t.value in ranges:
            return node("element", t.args, ranges[t.value])
        return None if t.unknowns else t

    def moderate(t: Term) -> bool:
        return max(-t.low, t.high) < MODERATE

    def finite(t: Term) -> bool:
        match t.op:
            case "element":
                return moderate(t) and not t.value.definition
            case "number" | "exp":
                return moderate(t)
            case "log" | "loggamma":
                return t.args[0].low > 0
            case "^":
                base, exponent = t.args
                small = exponent.op == "number" and exponent.value in (2, 3, 4)
                return small or (base.low >= 0 and moderate(t))
        return t.op in ALWAYS_FINITE

    narrow = rewrite(term, narrowed)
    values = [narrow]  # a subscript only chooses among an array's values
    seen = set(values)
    for t in values:
        fresh = set() if t.op == "element" else set(t.args) - seen
        seen |= fresh
        values += fresh
    return all(map(finite, values))


def doubtful(suspects: Sequence[Hazard], values: Values, chains: int) -> Sequence[Hazard]:
    """Those that the ranges of the present values do not prove finite."""
    if chains * sum(count(hazard.indices) for hazard in suspects) < QUICK:
        return suspects
    ranges = {
        array: replace(array, low=float(x.min()), high=float(x.max()))
        for array, x in values.items()
        if x.size
    }
    return [hazard for hazard in suspects if not surely_finite(hazard.term, ranges)]


class Rows:
    """Terms evaluated for some chains, a block of rows at a time."""

    def __init__(self, values: Values, chains: int) -> None:
        self.values, self.chain = values, index(" chain", chains)
        self._evaluator = _Evaluator(values, self.chain)

    def at(self, term: Term, points: Grid) -> np.ndarray:
        with np.errstate(all="ignore"):
            value = self._evaluator.value(term, dict(points))
        return np.broadcast_to(value, np.broadcast_shapes(*(p.shape for p in points.values())))

    def blocks(self, indices: tuple[Term, ...]) -> Iterator[Grid]:
        return (grid for _, grid in blocks((self.chain, *indices)))

    def failing(self, hazard: Hazard) -> Iterator[Grid]:
        """The chains and rows at which a hazard is not finite."""
        for grid in self.blocks(hazard.indices):
            if (bad := ~np.isfinite(self.at(hazard.term, grid))).any():
                yield among(grid, bad)

    def place(self, element: Term, points: Grid) -> tuple[Any, ...]:
        """An element's subscripts. One that runs inside a sum stands for its whole axis."""
        return tuple(
            self.at(s, points).clip(0, size - 1).astype(np.intp)
            if s.indices <= points.keys()
            else slice(None)
            for s, size in zip(element.args, element.value.shape, strict=True)
        )


def among(grid: Grid, chosen: np.ndarray) -> Grid:
    return {i: np.broadcast_to(axis, chosen.shape)[chosen] for i, axis in grid.items()}
