"""A site's conditional density, with everything that its value does not touch done ahead."""

from ppl_mh.algebra.arithmetic import add, base_and_exponent, factors, may_be_undefined
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.terms import ONE, Term, walk
from ppl_mh.compile.context import Context
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import Stager
from ppl_mh.derive.conditional import Conditional
from ppl_mh.derive.statistics import statistics


def is_opaque(c: Conditional) -> bool:
    """Whether the site feeds a recursion, which must then be run again for each trial value."""
    return any(a.inputs & c.site.stand_ins.keys() for a in c.log_density.unknowns)


def ahead(context: Context, f: Routine, c: Conditional, *terms: Term) -> list[Term]:
    """Tabulate, for all sites at once, what no move of this step can change."""

    def steady(t: Term) -> bool:
        return not c.site.varies(t) and (c.independent or not c.site.moves(t))

    stager = _recursions(terms)
    staged = terms if context.plan.random_order else [stager.invariants(t, steady) for t in terms]
    f.run(stager.operations)
    return list(staged)


def collected(c: Conditional) -> Term:
    """The smooth part by its statistics, so that sums over rows leave the loop over trial values.

    Powers are taken about the current value, where they cannot cancel.
    """
    if len(c.site.variables) > 1 or is_opaque(c):
        return c.smooth
    (new,), (old,) = c.site.new, c.site.old
    natural = statistics(c.smooth, c.site, about=old)
    products = (map(base_and_exponent, factors(s)) for s in natural if s.op == "*")
    if new.low >= 0 and any(base is new and p.high < 0 for s in products for base, p in s):
        natural = statistics(c.smooth, c.site)  # (x - old)/x + old/x would cancel as x nears 0
    return add(*(s * _strong(s, weight) for s, weight in natural.items() if s is not ONE))


def _strong(statistic: Term, weight: Term) -> Term:
    """A statistic that no row has may overflow or be undefined, and still add nothing."""
    risky = may_be_undefined(statistic) or any(t.op == "exp" for t in walk(statistic))
    return weight * compare("!=", weight, 0) if risky else weight


class SiteDensity:
    def __init__(self, context: Context, f: Routine, c: Conditional, term: Term) -> None:
        self.f, self.c = f, c
        (self.term,) = ahead(context, f, c, term)
        self.writes = set(c.site.stand_ins) if is_opaque(c) else set()

    def at(self, *values: str) -> str:
        """Code for the log-density there. The site itself may be left at those values."""
        f, site = self.f, self.c.site
        for new, value in zip(site.new, values, strict=True):
            f.assign(new, value)
        if is_opaque(self.c):
            for old, new in zip(site.old, site.new, strict=True):
                f.assign(old, new)
            self.refresh(self.term)
        value = f.real(f.with_matrices(self.term))
        # +inf comes of dividing by a tail's mass that underflowed; a chain would never leave it.
        return f.let("density", f.call("select", f"{value} < {f.use('inf')}", value, f.use("nan")))

    def refresh(self, *terms: Term) -> None:
        """Run again the recursions that the terms read."""
        if operations := _recursions(terms).operations:
            with self.f.block("if True"):  # sealed, as they may use the site's own indices
                self.f.run(operations)


def _recursions(terms: tuple[Term, ...]) -> Stager:
    stager = Stager()
    stager.define(*sorted({a for t in terms for a in t.unknowns}, key=lambda a: a.name))
    return stager
