"""Draws and recursions in an order that puts each element after those that it reads."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ppl_mh.algebra.arithmetic import add, factors, mul
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import (
    CHANCE,
    TRUE,
    Array,
    Assignment,
    Loop,
    Term,
    count,
    data,
    index,
    node,
    number,
    ordered,
    size,
    walk,
)
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import Scope
from ppl_mh.compile.staging import Stager
from ppl_mh.errors import ModelError
from ppl_mh.language.checks import failure
from ppl_mh.language.ordering import components
from ppl_mh.language.recursion import reads
from ppl_mh.run.predictive.variates import Body, Repeat

MOST_SWEEPS = 64  # choices of an index for each step of a cycle


@dataclass(frozen=True, eq=False)
class Step:
    """Writes `target` for each row at which `wanted` holds. A vector's target has more indices."""

    what: str
    rows: tuple[Term, ...]
    target: Term
    wanted: Term  # of the rows and, for a vector drawn in part, its entries
    inputs: tuple[Term, ...]
    body: Body

    @cached_property
    def written(self) -> set[Array]:
        return set().union(*((p if isinstance(p, Loop) else p.loop).writes for p in self.body))

    def marked(self, value: Term) -> Array:
        """An array like the target's: a value at each element written, and -1 elsewhere."""
        at = ordered({*self.rows, *self.target.indices})
        wanted, marks = evaluate(self.wanted, at) != 0, np.full(self.target.value.shape, -1.0)
        place = tuple(evaluate(s, at)[wanted].astype(np.intp) for s in self.target.args)
        marks[place] = evaluate(value, at)[wanted] if place else evaluate(value, at).max()
        return data("marks", marks)

    def reads(self, arrays: Iterable[Array]) -> Iterator[tuple[Term, Term]]:
        """Each element read, with a condition on the data that holds whenever it is read."""
        for term in self.inputs:
            for element, context in reads(term, self.wanted, set(arrays), self.rows):
                yield element, mul(*(c for c in factors(context) if not c.unknowns))

    def time(self, sweep: Term, width: int) -> Term:
        """When each row is written, if `sweep` moves slowest and takes `width` for each value."""
        inner = [i for i in self.rows if i is not sweep]
        ranks = (size(count(inner[k + 1 :])) * (i - i.range.start) for k, i in enumerate(inner))
        return size(width) * sweep + add(*ranks)


def _holds(element: Term, marks: Array, op: str, value: Term | int, context: Term) -> bool:
    if any(s.unknowns for s in element.args):
        return False
    return failure(compare(op, marks[element.args], value), context) is None


def write(f: Routine, steps: Sequence[Step], after: Iterable[Loop]) -> None:
    """The steps, with the recursions between them, and then some loops that read the results."""
    drawn, after = {step.target.value for step in steps}, list(after)
    terms = [t for step in steps for t in step.inputs]
    terms += [a.value for loop in after for a in loop.assignments]
    stager, steps = Stager(), list(steps)
    for loop in _recursions(terms):
        stager.defined |= loop.writes
        if all(array.inputs.isdisjoint(drawn) for array in loop.writes):
            stager.add(loop)
            continue
        steps += [
            Step(a.target.name, loop.indices, a.target, TRUE, (a.value,), [Loop((), (a,))])
            for a in loop.assignments
        ]
    f.run(stager.operations)
    for group, sweeps in _schedule([step for step in steps if count(step.rows)]):
        _write_group(f, group, sweeps, Stager(defined=stager.defined))
    stager = Stager(defined=stager.defined)
    for loop in after:
        stager.add(loop)
    f.run(stager.operations)


def _recursions(terms: Iterable[Term]) -> list[Loop]:
    """The loops of the recursions that some terms read, each after those that it reads."""
    seen: set[tuple[Loop, ...]] = set()

    def visit(terms: Iterable[Term]) -> Iterator[Loop]:
        for t in walk(*terms, into=lambda t: t.unknowns):
            if t.op == "element" and (loops := t.value.definition) and loops not in seen:
                seen.add(loops)
                yield from visit(a.value for loop in loops for a in loop.assignments)
                yield from loops

    return list(visit(terms))


def _schedule(steps: list[Step]) -> Iterator[tuple[list[Step], dict[Step, Term]]]:
    """Groups of steps; those of a cycle advance together, each along one of its indices."""
    writers: dict[Array, list[int]] = {}
    for k, step in enumerate(steps):
        writers.setdefault(step.target.value, []).append(k)
    needs = {
        str(k): [
            str(other)
            for element, context in step.reads(writers)
            for other in writers[element.value]
            if (other != k and len(writers[element.value]) == 1)
            or not _holds(element, steps[other].marked(TRUE), "<", 0, context)
        ]
        for k, step in enumerate(steps)
    }
    for names in components(needs):
        group = [steps[int(name)] for name in names]
        yield _sweep(group) if len(names) > 1 or names[0] in needs[names[0]] else (group, {})


def _sweep(group: list[Step]) -> tuple[list[Step], dict[Step, Term]]:
    width = max(count(step.rows) for step in group)
    choices = itertools.product(*(step.rows for step in group))
    for choice in itertools.islice(choices, MOST_SWEEPS):
        sweeps = dict(zip(group, choice, strict=True))
        times = {step: step.marked(step.time(i, width)) for step, i in sweeps.items()}
        needs: dict[str, list[str]] = {str(k): [] for k in range(len(group))}
        for (k, step), (n, other) in itertools.product(enumerate(group), repeat=2):
            start = size(width) * sweeps[step]
            for element, context in step.reads([other.target.value]):
                now = step.time(sweeps[step], width) if step is other else start
                if not _holds(element, times[other], "<", now, context):
                    same = n != k and _holds(element, times[other], "<", start + width, context)
                    needs[str(k)].append(str(n) if same else "later")
        order = components(needs)
        if len(order) == len(group) and not any("later" in found for found in needs.values()):
            return [group[int(name)] for (name,) in order], sweeps
    raise ModelError(
        f"{' and '.join(dict.fromkeys(step.what for step in group))} cannot be drawn in order: "
        "an element depends on itself or on a later one"
    )


def _write_group(f: Routine, group: list[Step], sweeps: dict[Step, Term], stager: Stager) -> None:
    written = set().union(*(step.written for step in group))

    def staged(a: Assignment) -> Assignment:
        value = stager.invariants(a.value, lambda t: t.unknowns.isdisjoint({CHANCE, *written}))
        return replace(a, value=_inside(value, a.target.value))

    def prepared(part: Loop | Repeat) -> Any:
        if isinstance(part, Repeat):
            return replace(part, loop=prepared(part.loop))
        return replace(part, steps=tuple(map(staged, part.assignments)))

    bodies = [list(map(prepared, step.body)) for step in group]
    f.run(stager.operations)
    if not sweeps:
        _write_rows(f, group[0], group[0].rows, bodies[0], written)
        return
    spans = [i.range for i in sweeps.values()]
    t = index(" t", max(s.stop for s in spans), min(s.start for s in spans))
    with f.loop(t, written):
        for step, body in zip(group, bodies, strict=True):
            i, now = sweeps[step], f.whole(t)
            first, stop = (f.whole(size(end)) for end in (i.range.start, i.range.stop))
            with f.block(f"if {first} <= {now} < {stop}", Scope({i: now}, set(written))):
                _write_rows(f, step, [j for j in step.rows if j is not i], body, written)


def _write_rows(
    f: Routine, step: Step, rows: Sequence[Term], body: Body, written: set[Array]
) -> None:
    with f.loops(rows, written), ExitStack() as stack:
        if step.wanted is not TRUE and step.wanted.indices <= set(step.rows):
            stack.enter_context(f.block(f"if {f.test(step.wanted)}", Scope(writes=set(written))))
        for part in body:
            if isinstance(part, Loop):
                f.run([part])
                continue
            with f.block(f"for {f.local('attempt')} in range({part.tries})"):
                with f.block(f"if {f.test(part.until)}"):
                    f.line("break")
                f.run([part.loop])
            if part.needed:
                message = f"{step.what} has too little mass between its bounds to draw from"
                f.fail_unless(f.test(part.until), message)


def _inside(value: Term, array: Array) -> Term:
    """An unknown may be a subscript, so even a draw with bad parameters stays in its range."""
    if array.definition or not (array.integer or math.isfinite(array.high - array.low)):
        return value
    for op, end in (("max", array.low), ("min", array.high)):
        value = node(op, (value, number(end))) if math.isfinite(end) else value
    return value
