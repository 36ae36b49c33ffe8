"""Reverse-mode differentiation of staged loops: gathers scatter, recursions run backwards."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.calculus import derivative
from ppl_mh.algebra.logic import compare, equal, negate
from ppl_mh.algebra.sums import open_sum
from ppl_mh.algebra.terms import (
    ONE,
    ZERO,
    Array,
    Assignment,
    Loop,
    Term,
    index,
    node,
    ordered,
    walk,
)
from ppl_mh.compile.staging import MatrixCall, Operation, Stager, arrange
from ppl_mh.derive.summands import is_constraint
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Factor

Rows = dict[tuple[Term, ...], tuple[Term, Term]]  # indices -> log-density and failed constraints


def stage_factors(stager: Stager, factors: Iterable[Factor]) -> Rows:
    """Factors with the same indices share a loop."""
    groups: dict[tuple[Term, ...], list[Factor]] = {}
    for factor in factors:
        groups.setdefault(ordered(factor.indices), []).append(factor)
    rows = {}
    for indices, group in groups.items():
        smooth = add(*(f.term for f in group if not is_constraint(f)))
        failed = add(*(negate(f.term.args[0]) for f in group if is_constraint(f)))
        smooth, failed = (stager.flatten(term, indices) for term in (smooth, failed))
        rows[arrange(indices, smooth)] = smooth, failed
    return rows


def fill(array: Array, value: Term = ZERO) -> Loop:
    at = tuple(index(f"i{axis}", n) for axis, n in enumerate(array.shape))
    return Loop(at, (Assignment(array[at], value),))


class Reverse:
    """Adjoints of staged operations, with respect to the arrays that `adjoints` starts with."""

    def __init__(self, stager: Stager, adjoints: Mapping[Array, Array]) -> None:
        self.forward, self.adjoints = stager.operations, dict(adjoints)
        self.used = dict.fromkeys(adjoints.values())
        for operation in self.forward:
            for _ in range(1 if isinstance(operation, MatrixCall) else len(operation.assignments)):
                for target, inputs in _flows(operation):
                    if target not in stager.inert and not inputs.isdisjoint(self.adjoints):
                        self.adjoints.setdefault(target, Array("d_" + target.name, target.shape))

    def operations(
        self, rows: Rows, value: Mapping[tuple[Term, ...], Sequence[Assignment]]
    ) -> list[Operation]:
        """The whole computation. Each loop over rows finds its value and its adjoints at once."""
        fused = [
            Loop(at, (*value.get(at, ()), *self._spread(smooth, ONE, at)))
            for at, (smooth, _) in rows.items()
        ]
        backward = [back for op in reversed(self.forward) for back in self._reverse(op)]
        return [
            *self.forward,
            *map(fill, self.used),
            *(loop for loop in fused if loop.steps),
            *backward,
        ]

    def _reverse(self, operation: Operation) -> Iterator[Operation]:
        if isinstance(operation, Loop):
            yield from (loop for loop in self._reverse_loop(operation) if loop.steps)
        elif self.adjoints.get(result := operation.arrays[1]) in self.used:
            source = self.adjoints[operation.arrays[0]]
            self.used[source] = None
            yield MatrixCall(operation.kernel + "_adjoint", (result, self.adjoints[result], source))

    def _reverse_loop(self, loop: Loop) -> list[Loop]:
        written = {a.target.value for a in loop.assignments}
        inside = walk(*(a.value for a in loop.assignments))
        read = ordered({t for t in inside if t.op == "element" and t.value in written})
        carried = dict.fromkeys(self.adjoints[t.value] for t in read if t.value in self.adjoints)
        self.used |= carried
        steps: list[Assignment | Loop] = []
        for a in reversed(loop.assignments):
            if (adjoint := self.adjoints.get(a.target.value)) in self.used:
                steps += self._spread(
                    a.value, node("element", a.target.args, adjoint), loop.indices
                )
        if {a.target for a in loop.assignments}.issuperset(read):
            return [Loop(loop.indices, tuple(steps))]
        # Only the recurrence itself must run in order. The rest follows it, and vectorises.
        serial = [s for s in steps if not Loop((), (s,)).writes.isdisjoint(carried)]
        rest = [s for s in steps if s not in serial]
        return [Loop(loop.indices, tuple(serial), backwards=True), Loop(loop.indices, tuple(rest))]

    def _spread(
        self, term: Term, weight: Term, scope: tuple[Term, ...]
    ) -> Iterator[Assignment | Loop]:
        for leaf in self._leaves(term):
            slope = derivative(term, leaf)
            if slope is ZERO:
                continue
            if weight.op == "element" and slope.unknowns and not self._carries(leaf, slope, weight):
                slope *= compare("!=", weight, 0)  # a branch not taken may have no slope
            slope *= weight
            if leaf.op == "element":
                self.used[self.adjoints[leaf.value]] = None
                yield Assignment(node("element", leaf.args, self.adjoints[leaf.value]), slope, True)
                continue
            if leaf.op not in ("sum", "largest", "logsumexp"):
                raise ModelError(
                    "A matrix function inside a recursion has no gradient; use mh.Slice."
                )
            body, over = open_sum(leaf, scope)
            share = {
                "sum": ONE,
                "largest": equal(body, leaf),
                "logsumexp": node("exp", (body - leaf,)),
            }
            yield Loop(over, tuple(self._spread(body, slope * share[leaf.op], scope + over)))

    def _carries(self, leaf: Term, slope: Term, weight: Term) -> bool:
        """Whether a bounded slope passes an adjoint along a recurrence, where tests are slow."""
        own = leaf.op == "element" and self.adjoints[leaf.value] is weight.value
        return own and math.isfinite(slope.high - slope.low)

    def _leaves(self, term: Term) -> list[Term]:
        leaves: dict[Term, None] = {}

        def descend(t: Term) -> bool:
            if t.boolean or t.unknowns.isdisjoint(self.adjoints):
                return False
            if t.bound or (t.op == "element" and t.value in self.adjoints):
                leaves[t] = None
            return not (t.bound or t.op == "element")

        for _ in walk(term, into=descend):
            pass
        return list(leaves)


def _flows(operation: Operation) -> Iterator[tuple[Array, frozenset[Array]]]:
    if isinstance(operation, MatrixCall):
        yield operation.arrays[1], frozenset(operation.arrays[:1])
    else:
        yield from ((a.target.value, a.value.unknowns) for a in operation.assignments)
