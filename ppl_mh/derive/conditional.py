"""Full conditionals: the factors that mention a site, and the bounds that constraints put on it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ppl_mh.algebra.arithmetic import add, may_be_undefined, mul
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.logic import compare, equal, negate, where
from ppl_mh.algebra.sums import pin, reduction, substitute, total
from ppl_mh.algebra.terms import FALSE, INFINITY, ONE, TRUE, ZERO, Array, Term, number, walk
from ppl_mh.derive.locality import Site
from ppl_mh.derive.statistics import Natural, statistics
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor, Variable


class Bound(NamedTuple):
    """sign·x >= sign·value, for all `over` at which the guard holds."""

    sign: int
    value: Term
    guard: Term
    over: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class Conditional:
    """The log-density of `site.new`, up to a constant, given everything else."""

    site: Site
    terms: tuple[Term, ...]
    bounds: tuple[Bound, ...]
    violations: Term  # how many constraints fail
    other_violations: Term  # how many fail among those that the bounds do not express

    @property
    def variable(self) -> Variable:
        return self.site.variables[0]

    @cached_property
    def smooth(self) -> Term:
        return add(*self.terms)

    @cached_property
    def natural(self) -> Natural:
        return statistics(self.smooth, self.site)

    @cached_property
    def log_density(self) -> Term:
        """Valid within the unknown's own range."""
        return gated(self.violations, self.smooth)

    @cached_property
    def independent(self) -> bool:
        """Whether the unknown's elements are conditionally independent of each other."""
        return not (self.site.moves(self.smooth) or self.site.moves(self.violations))

    @cached_property
    def lower(self) -> Term:
        return tightest(self.variable.array, self.bounds, 1)

    @cached_property
    def upper(self) -> Term:
        return tightest(self.variable.array, self.bounds, -1)


def gated(violations: Term, log_density: Term) -> Term:
    return where(equal(violations, 0) if violations is not ZERO else TRUE, log_density, -INFINITY)


def defined(weight: Term) -> Term:
    """A level at which the density is undefined is impossible."""
    if may_be_undefined(weight) or -INFINITY in walk(weight):
        return where(compare("<", -INFINITY, weight), weight, -INFINITY)
    return weight


def condition(factors: Iterable[Factor], *variables: Variable) -> Conditional:
    """The conditional of one element of the unknowns, from factors that `split` gave."""
    site = Site(variables)
    terms, bounds, violations, others = [], [], [], []
    for factor in factors:
        if not site.moves(factor.term):
            continue
        if not is_constraint(factor):
            rows = site.rows(factor.term, factor.indices)
            terms += [total(gate * body, *over) for gate, body, over in rows]
            continue
        for gate, test, over in site.rows(factor.term.args[0], factor.indices):
            violations.append(total(gate * negate(test), *over))
            found = _bounds(site, gate, test, over)
            bounds += found or []
            others += violations[-1:] if found is None else []
    return Conditional(site, tuple(terms), tuple(bounds), add(*violations), add(*others))


def _bounds(site: Site, gate: Term, test: Term, over: tuple[Term, ...]) -> list[Bound] | None:
    """Solve a constraint that is linear in the site's value."""
    options = test.args if test.op == "or" else (test,)
    varying = [option for option in options if site.varies(option)]
    if not varying:
        return []
    if len(site.variables) > 1 or site.own_indices or len(varying) > 1:
        return None
    if varying[0].op not in ("<", "<="):
        return None
    line = statistics(varying[0].args[1] - varying[0].args[0], site)
    if not line.keys() <= {ONE, site.new[0]}:
        return None
    slope = line.get(site.new[0], ZERO)
    if slope is ZERO:
        return []
    gate = mul(gate, *(negate(option) for option in options if option is not varying[0]))
    root = -line.get(ONE, ZERO) / slope
    sides = ((sign, gate * compare("<", 0, sign * slope)) for sign in (1, -1))
    strict = varying[0].op == "<" and site.new[0].integer  # then the root itself may be hit
    return [
        _solved(
            Bound(sign, sign * (apply("floor", sign * root) + 1) if strict else root, guard, over)
        )
        for sign, guard in sides
        if guard is not FALSE
    ]


def _solved(bound: Bound) -> Bound:
    sign, value, guard, over = bound
    for i in bound.over:
        if (pinned := pin(guard, i)) is not None:
            value, guard = substitute(value, {i: pinned[0]}), pinned[1]
    return Bound(sign, value, guard, tuple(i for i in over if i in value.indices | guard.indices))


def tightest(array: Array, bounds: Iterable[Bound], sign: int) -> Term:
    """The greatest lower bound (sign 1) or the least upper bound (sign -1)."""
    own = number(closure(array)[sign < 0])
    candidates = [sign * own, *_candidates(bounds, sign)]
    return sign * apply("max", *candidates)


def _candidates(bounds: Iterable[Bound], sign: int) -> Iterator[Term]:
    for bound in bounds:
        if bound.sign == sign:
            value = where(bound.guard, sign * bound.value, -INFINITY)
            yield reduction("largest", value, *bound.over) if bound.over else value


def closure(array: Array) -> tuple[float, float]:
    """An array's range as it was written: (0, 1), not the floats just inside."""
    if array.integer:
        return array.low, array.high
    ends = ((array.low, -math.inf), (array.high, math.inf))
    low, high = (min(x, math.nextafter(x, out), key=lambda y: len(repr(y))) for x, out in ends)
    return low, high
