"""A coloured sweep: the interior of a lattice, then the sites that are listed by class."""

from contextlib import AbstractContextManager

import numpy as np

from ppl_mh.algebra.arithmetic import factors, may_be_log_zero, mul
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Term, index
from ppl_mh.compile.context import Context
from ppl_mh.compile.fields.blocks import Block, bind, code_of, constant, value_of
from ppl_mh.compile.fields.interior import sweep_interior
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import Scope
from ppl_mh.derive.fields import ColouredSweep
from ppl_mh.derive.fields.neighbours import Rows, listed
from ppl_mh.derive.sites import level_of


def coloured_sweep(context: Context, f: Routine, step: ColouredSweep) -> None:
    block = Block(f, step)
    if step.stencil is not None:
        sweep_interior(block, step.stencil)
    if step.classes:
        _Lists(block).write()


class _Lists:
    """Each class is cut into blocks, and the rows of every sum are sorted by their site's block."""

    def __init__(self, block: Block) -> None:
        self.block, self.f, classes = block, block.f, block.step.classes
        self.sites = np.concatenate(classes)
        lengths = [
            min(block.size, len(c) - k) for c in classes for k in range(0, len(c), block.size)
        ]
        self.starts = np.cumsum([0, *lengths])
        self.part = index(" block", len(lengths))

    def write(self) -> None:
        f, block, near = self.f, self.block, self.block.step.neighbourhood
        x, p = block.variable, index(" site", len(self.sites))
        at = listed(block.indices, self.sites, p)
        local = substitute(block.log_weight(near.local), at)
        sums = [self._summand(rows) for rows in near.rows]
        with f.loop(self.part, [x.array]):
            starts, b = constant(f, "starts", self.starts), f.whole(self.part)
            first, end = f.let("first", f"{starts}[{b}]"), f.let("end", f"{starts}[{b} + 1]")
            with f.loops(block.level_loops), self._span(p, first, end):
                f.line(f"{block.weight(f'{f.whole(p)} - {first}')} = {f.real(local)}")
            for rows, (level, weight) in zip(near.rows, sums, strict=True):
                self._add(rows, level, weight)
            block.draw(f"{end} - {first}", len(self.sites))
            with self._span(p, first, end):
                chosen = Array("level", (len(self.sites),), True, 0, block.levels - 1)[p]
                bind(f, chosen, f"{block.chosen}[{f.whole(p)} - {first}]")
                place, value = f.place(substitute(x.element, at)), code_of(f, value_of(x, chosen))
                with f.block(f"if {f.whole(chosen)} >= 0"):
                    f.line(f"{place} = {value}")
        f.wrote(x.array)

    def _span(self, i: Term, first: str, end: str) -> AbstractContextManager[None]:
        name = self.f.local(i.name)
        scope = Scope({i: name}, trips=len(i.range) / len(self.part.range))
        return self.f.block(f"for {name} in range({first}, {end})", scope)

    def _summand(self, rows: Rows) -> tuple[Term | None, Term]:
        """The log-weight of a row and, if it favours just one neighbour's level, that level."""
        block, body = self.block, rows.body
        x, new = block.variable, block.step.conditional.site.new[0]
        for test in factors(body):
            if block.binary or test.op not in ("==", "!=") or new not in test.args:
                continue
            other = test.args[test.args[0] is new]
            rest = mul(*(f for f in factors(body) if f is not test))
            if other.value is x.array and test.op == "==":
                return level_of(x, other), block.log_weight(substitute(rest, {new: other}))
            if other.value is x.array and not (new.value in rest.unknowns or may_be_log_zero(rest)):
                return level_of(x, other), block.log_weight(-rest)
        return None, block.log_weight(body)

    def _add(self, rows: Rows, level: Term | None, weight: Term) -> None:
        f, block = self.f, self.block
        position = np.empty(len(self.sites), np.intp)
        position[self.sites] = np.arange(len(self.sites))
        part = np.repeat(np.arange(len(self.part.range)), np.diff(self.starts))[
            position[rows.sites]
        ]
        order = np.argsort(part, kind="stable")
        slots = (position[rows.sites] - self.starts[part])[order].astype(np.int16)
        ends = constant(f, "ends", np.searchsorted(part[order], np.arange(len(self.starts))))
        r, b = index(" row", len(order)), f.whole(self.part)
        at = listed(rows.over, rows.places[order], r)
        with (
            f.loops(block.level_loops if level is None else ()),
            self._span(r, f"{ends}[{b}]", f"{ends}[{b} + 1]"),
        ):
            slot = f"{constant(f, 'slots', slots)}[{f.whole(r)}]"
            target = block.weight(slot, f.whole(substitute(level, at)) if level else None)
            f.line(f"{target} += {f.real(substitute(weight, at))}")
