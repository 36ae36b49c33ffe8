"""Which continuous unknowns would crawl if they were moved one at a time."""

from collections.abc import Collection, Sequence

from ppl_mh.algebra.arithmetic import factors as parts_of
from ppl_mh.algebra.terms import Array, Term, number
from ppl_mh.derive.steps import Draw, SiteStep
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor


def tangled(step: SiteStep, continuous: Collection[Array]) -> bool:
    """Whether an unknown is tied to another by more than being the weight of its square.

    A scale that multiplies a sum of squares is nearly independent of what is inside it.
    """
    c = step.conditional
    x, conjugate = c.variable.array, isinstance(step, Draw)
    if c.site.own_indices:
        return not conjugate
    if c.site.moves(c.smooth):
        return True
    for factor in (f for f in step.factors if not is_constraint(f)):
        parts = [p for p in parts_of(factor.term) if not p.unknowns.isdisjoint(continuous)]
        squares = [p for p in parts if _is_square(p)]
        if len(lines := [p for p in parts if _is_line(p)]) > 1:
            squares += lines
        own = [p for p in parts if x in p.unknowns]
        if any(p in squares for p in own):
            own += squares
        together = own if conjugate or squares else parts
        if any(a is not x and a in continuous for p in together for a in p.unknowns):
            return True
    return False


def _is_square(part: Term) -> bool:
    return part.op == "^" and part.args[1] is number(2) and _is_line(part.args[0])


def _is_line(part: Term) -> bool:
    return part.op in ("+", "sum", "element") and part.low < 0 < part.high


def connected(factors: Sequence[Factor], seeds: set[Array], among: Collection[Array]) -> set[Array]:
    """The unknowns that a path of shared factors joins to the seeds."""
    groups, found = [f.term.unknowns.intersection(among) for f in factors], set(seeds)
    while new := {a for group in groups if not group.isdisjoint(found) for a in group} - found:
        found |= new
    return found
