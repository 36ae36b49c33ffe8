"""A block of sites that are drawn together: their log-weights, and the levels that they get."""

import numpy as np

from ppl_mh.algebra.arithmetic import add, addends
from ppl_mh.algebra.logic import equal, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, rewrite, substitute
from ppl_mh.algebra.terms import Array, Term, data, number, ordered, walk
from ppl_mh.compile.fields.lookups import with_lookups
from ppl_mh.compile.memory import from_zero
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import Stager, is_costly
from ppl_mh.derive.fields import ColouredSweep
from ppl_mh.derive.fields.stencil import block_size
from ppl_mh.derive.sites import level_value, levels
from ppl_mh.language.joint import Variable

SELECTED_LEVELS = 8  # up to so many uneven values are chosen by selects, not looked up


def value_of(variable: Variable, level: Term) -> Term:
    """As `level_value`, but by arithmetic, which vectorises."""
    if variable.levels is None or len(variable.levels) < 2:
        return level_value(variable, level)
    first, *rest = values = levels(variable).tolist()
    if variable.array.integer and len(set(np.diff(values))) == 1:
        return first + (rest[0] - first) * level
    if len(values) > SELECTED_LEVELS:
        return level_value(variable, level)
    value = number(first)
    for k, other in enumerate(rest, 1):
        value = where(equal(level, k), other, value)
    return value


def scratch(f: Routine, name: str, n: int, dtype: str) -> str:
    array = Array(name, (n,), integer=True)
    f.memory.declare(array, state=False, dtype=dtype)
    return f.pointer(array)


def constant(f: Routine, name: str, values: np.ndarray) -> str:
    return f.pointer(Array(name, values.shape, values=values))


def code_of(f: Routine, term: Term) -> str:
    return f.whole(term) if term.integer else f.real(term)


def bind(f: Routine, term: Term, code: str) -> None:
    """Make an element that depends on the innermost loop stand for some code."""
    name = f.let(term.name, code)
    f.scopes[-1].known |= {(term, "whole"): name, (term, "real"): f"float({name})"}


class Block:
    def __init__(self, f: Routine, step: ColouredSweep) -> None:
        self.f, self.step, self.variable = f, step, step.variables[0]
        self.levels, self.indices = len(step.level.range), self.variable.indices
        taken = [*self.indices, *(i for rows in step.neighbourhood.rows for i in rows.over)]
        self.level = fresh(step.level, taken)
        self.binary = self.levels == 2
        self.size = block_size(self.levels)
        self.weights = Array("weights", (1 if self.binary else self.levels, self.size))
        self.chosen = scratch(f, "chosen", self.size, "int8")
        self.rng = f.pointer(f.memory.rng)
        self._stager = Stager()

    def by_level(self, term: Term) -> Term:
        """A term in the site's new value, as one in its level."""
        value = value_of(self.variable, self.level)
        return substitute(term, {self.step.conditional.site.new[0]: value})

    def log_weight(self, term: Term, *moving: Term) -> Term:
        """What goes into `weights`: the value at each level or, with two, the log-odds.

        Whatever is costly and does not depend on the field is worked out here, for all sites,
        and so are costly functions of a few neighbours, for all their levels.
        """
        field = {self.variable.array, *(t.value for t in moving)}
        term = self.by_level(term)
        if self.binary:
            ends = ([substitute(t, {self.level: number(k)}) for k in (0, 1)] for t in addends(term))
            term = add(*(one - zero for zero, one in ends))
        term = self._stager.invariants(
            term, lambda t: t.unknowns.isdisjoint(field) and self._worth_storing(t)
        )
        self.f.run(self._stager.operations)
        self._stager.operations.clear()
        finite, sites = dict.fromkeys(field, self.variable), self.variable.array.size
        return with_lookups(self.f, rewrite(term, _tabulated_sum), finite, sites, self.level)

    def _worth_storing(self, t: Term) -> bool:
        """Arithmetic that differs from site to site is quicker to do than to store and fetch."""
        local = walk(t, into=lambda u: u.unknowns and u.indices - {self.level})
        costly = any(u.bound or is_costly(u) for u in local)
        return costly or t.indices <= {self.level} or t.op == "element"

    def weight(self, place: str, level: str | None = None) -> str:
        if self.binary:
            return f"{self.f.pointer(self.weights)}[{place}]"
        row = level or self.f.whole(self.level)
        return f"{self.f.pointer(self.weights)}[{row} * {self._stride()} + {place}]"

    @property
    def level_loops(self) -> tuple[Term, ...]:
        return () if self.binary else (self.level,)

    def draw(self, n: str, sites: int) -> None:
        """From the weights of n sites, which stand for so many in the whole sweep."""
        f = self.f
        arguments = self.rng, f.pointer(self.weights), self.chosen, n
        if self.binary:
            f.line(f.call("draw_odds", *arguments))
        else:
            levels = f.argument((self.level, "levels"), "levels", self.levels)
            f.line(f.call("draw_weights", *arguments, levels, self._stride()))
        f.work += 2 * sites * self.levels

    def _stride(self) -> str:
        return self.f.argument((self.weights, "stride"), "stride", self.size)


def _tabulated_sum(t: Term) -> Term | None:
    if not t.bound:
        return None
    axes = ordered(t.indices)
    return t if t.unknowns else data("table", evaluate(t, axes))[tuple(map(from_zero, axes))]
