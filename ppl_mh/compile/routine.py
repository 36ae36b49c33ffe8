"""Loops and assignments as Python statements."""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.sums import fresh, open_sum
from ppl_mh.algebra.terms import (
    CHANCE,
    MATRIX_FUNCTIONS,
    Array,
    Assignment,
    Loop,
    Term,
    count,
    size,
    walk,
)
from ppl_mh.compile.expressions import Expressions
from ppl_mh.compile.incidence import incidence
from ppl_mh.compile.memory import from_zero
from ppl_mh.compile.source import Scope
from ppl_mh.compile.staging import MatrixCall, Operation, Stager, is_costly, shifted_logsumexp

SHORT_LOOP = range(3, 61)  # these lengths gain from a masked vector loop


class Routine(Expressions):
    @contextmanager
    def loop(
        self,
        i: Term,
        writes: Iterable[Array] = (),
        start: Term | None = None,
        stop: Term | None = None,
        backwards: bool = False,
    ) -> Iterator[None]:
        """Over an index's range or a part of it. `writes` has what the body reads, then writes."""
        first = self.whole(start) if start else "0"
        if start is None and i.range.start:
            first = self.argument((i, "start"), f"first_{i.name}", i.range.start)
        last = self.whole(stop) if stop else self.argument((i, "stop"), f"n_{i.name}", i.range.stop)
        span = (
            f"{last} - 1, {first} - 1, -1"
            if backwards
            else last
            if first == "0"
            else f"{first}, {last}"
        )
        name = self.local(i.name)
        trips = len(i.range) if stop is None else math.sqrt(len(i.range))
        with self.block(f"for {name} in range({span})", Scope({i: name}, set(writes), trips=trips)):
            yield

    @contextmanager
    def loops(
        self, indices: Iterable[Term], writes: Iterable[Array] = (), backwards: bool = False
    ) -> Iterator[None]:
        written = set(writes)
        with ExitStack() as stack:
            for i in indices:
                stack.enter_context(self.loop(i, written, backwards=backwards))
            yield

    def run(self, operations: Iterable[Operation]) -> None:
        for operation in operations:
            if isinstance(operation, MatrixCall):
                self._matrices(operation)
            else:
                self._loop(operation, len(self.scopes) - 1, operation.reads)

    def run_staged(self, loops: Iterable[Loop]) -> None:
        """Loops whose values may hold sums, recursions or matrix functions."""
        stager = Stager()
        for loop in loops:
            stager.add(loop)
        self.run(stager.operations)

    def _loop(self, loop: Loop, floor: int, reads: set[Array]) -> None:
        with self.loops(loop.indices, loop.writes, loop.backwards):
            values = [a.value for a in loop.steps if isinstance(a, Assignment)]
            if (
                loop.indices
                and len(loop.indices[-1].range) in SHORT_LOOP
                and reads.isdisjoint(loop.writes)
            ):
                inner = loop.indices[-1]
                if any(is_costly(t) and t.unknowns and inner in t.indices for t in walk(*values)):
                    self.line(self.call("short_loop"), 0)
            for step in loop.steps:
                if isinstance(step, Loop):
                    self._loop(step, floor, reads)
                elif step.accumulate:
                    self._accumulate(
                        step, len(self.scopes) if step.target.value in reads else floor
                    )
                else:
                    self.assign(step.target, step.value)

    def assign(self, target: Term, value: Term | str) -> None:
        if isinstance(value, Term):
            exact = self.memory.address(target.value)[1] != "float64" and value.integer
            value = (self.whole if exact else self.real)(self.with_matrices(value))
        self.line(f"{self.place(target)} = {value}")
        self.wrote(target.value, CHANCE)

    def _accumulate(self, step: Assignment, floor: int) -> None:
        """A target that inner loops do not move is summed in a register."""
        code, depth = (
            self.real(self.with_matrices(step.value)),
            max(floor, self.depth(*step.target.args)),
        )
        if depth >= len(self.scopes) - 1:
            self.line(f"{self.place(step.target)} += {code}")
        else:
            with self.at(depth):
                total, place = self.let("total", "0.0"), self.place(step.target)
            self.scopes[depth].after.append(f"{place} += {total}")
            self.line(f"{total} += {code}")
        self.wrote(step.target.value, CHANCE)

    def with_matrices(self, term: Term) -> Term:
        """Work out here the matrix functions that were not staged ahead."""
        if not any(t.op in MATRIX_FUNCTIONS for t in walk(term, into=lambda t: t.unknowns)):
            return term
        stager = Stager(fixed=frozenset(self.bound()))
        term = stager.matrices(term)
        self.run(stager.operations)
        return term

    def _matrices(self, call: MatrixCall) -> None:
        first = call.arrays[0]
        n, work = first.shape[-1], Array("work", (3 * first.shape[-1] ** 2,))
        order = self.argument((first, "order"), "order", n)
        matrices = self.argument((first, "count"), "matrices", first.size // max(1, n * n))
        with self.block(f"for {(m := self.local('m'))} in range({matrices})"):
            arguments = [
                self.call("shift", self.pointer(a), f"{m} * {order} * {order}") for a in call.arrays
            ]
            arguments += [] if call.kernel == "cholesky" else [self.pointer(work)]
            self.line(self.call(call.kernel, *arguments, order), first.size * n / 4)
        self.wrote(call.arrays[-1])

    def reduce(self, term: Term) -> str:
        if term.op == "logsumexp":
            return self.real(shifted_logsumexp(term))
        body, over = open_sum(term, self.bound())
        if term.op == "categorical":
            weights = Array("weights", (count(over),))
            with self.loop(over[0]):
                self.assign(weights[from_zero(over[0])], body)
            return f"float({self.categorical(weights)} + {self.whole(size(over[0].range.start))})"
        result = self.let("total", "0.0" if term.op == "sum" else self.literal(-math.inf))
        with ExitStack() as stack:
            if term.op == "sum":
                body = self._enter_rows(stack, body, over)
                self.line(f"{result} += {self.real(body)}")
            else:
                stack.enter_context(self.loops(over))
                x = self.real(body)
                self.line(f"{result} = {self.call('select', f'{x} > {result}', x, result)}")
        return result

    def categorical(self, weights: Array) -> str:
        n = self.argument((weights, 0), "levels", weights.size)
        return self.call("categorical", self.pointer(self.memory.rng), self.pointer(weights), n)

    def _enter_rows(self, stack: ExitStack, body: Term, over: tuple[Term, ...]) -> Term:
        """Open loops over no more rows than the conditions of a sum allow."""
        name = fresh(over[0], [*self.bound(), *over]).name
        if (rows := incidence(body, over, name)) is not None:
            stack.enter_context(self.loop(rows.row, start=rows.start, stop=rows.stop))
            body, over = rows.body, rows.over
        for n, i in enumerate(over):
            start = stop = None
            for test in (f for f in factors(body) if f.op in ("<", "<=") and i in f.args):
                limit = test.args[test.args[0] is i]
                if limit.integer and limit.indices.isdisjoint(over[n:]):
                    if test.args[0] is i:
                        stop = apply(
                            "min", limit + int(test.op == "<="), stop or size(i.range.stop)
                        )
                    else:
                        start = apply(
                            "max", limit + int(test.op == "<"), start or size(i.range.start)
                        )
                    body = mul(*(f for f in factors(body) if f is not test))
            stack.enter_context(self.loop(i, start=start, stop=stop))
        return body
