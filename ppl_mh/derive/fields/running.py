"""Sites that interact through sums over all of them, such as (Σ s)² or a linear predictor.

Each sum is kept as a running total, and corrected when a site changes, so that a sweep of n sites
takes n operations and not n². The totals are worked out afresh for each sweep.
"""

import itertools
from dataclasses import dataclass

from ppl_mh.algebra.arithmetic import may_be_log_zero, may_be_undefined
from ppl_mh.algebra.logic import equal, negate
from ppl_mh.algebra.sums import apart, rewrite, substitute, total
from ppl_mh.algebra.terms import FALSE, TRUE, Array, Term, count, mentions, ordered, walk
from ppl_mh.derive.conditional import Conditional
from ppl_mh.derive.locality import Site
from ppl_mh.derive.steps import Enumerate

LEAST_SITES = 12
MOST_TOTALS = 2**24
# A total of fractions gathers rounding errors, which only these functions are sure not to magnify.
SMOOTH = {"+", "*", "sum", "exp", "softplus", "expit", "abs", "cosh", "tanh", "min", "max"}


@dataclass(frozen=True)
class Total:
    element: Term
    value: Term
    change: Term  # when the site takes its new value


@dataclass(frozen=True, eq=False)
class RunningSweep(Enumerate):
    totals: tuple[Total, ...]
    log_density: Term  # the conditional's, in terms of the totals


def running_sweep(step: Enumerate) -> Enumerate:
    """The step itself, unless its conditional has sums that can be kept up to date."""
    c, totals = step.conditional, dict[Term, Total]()
    if c.variable.array.size < LEAST_SITES or any(a.definition for a in c.log_density.unknowns):
        return step
    term = apart(c.log_density, c.site.indices)
    fragile = set(walk(*filter(_magnifies_rounding, walk(term))))

    def rule(t: Term) -> Term | None:
        if not c.site.moves(t):
            return t
        if t.op != "sum" or (cases := _cases(t, c.site)) is None:
            return None
        away, here, at = cases
        if t in fragile and not (away.integer and count(t.bound) * _largest(away) < 2**53):
            return None
        value, rest = total(away, *t.bound), [i for i in t.bound if i not in at]
        if value not in totals:
            if (new := _total(value, total(substitute(away, at), *rest), c)) is None:
                return None
            totals[value] = new
        return totals[value].element + total(substitute(here - away, at), *rest)

    term = rewrite(term, rule)
    if not totals:
        return step
    reason = f"{step.reason}; its sums over all sites are kept as running totals"
    kept = tuple(totals.values())
    return RunningSweep(
        step.variables, step.factors, reason, c, step.level, step.values, kept, term
    )


def _largest(t: Term) -> float:
    return max(-t.low, t.high)


def _magnifies_rounding(t: Term) -> bool:
    if t.op == "^":
        return not (t.args[1].integer and t.args[1].low >= 0)
    return t.op not in SMOOTH and t.op != "where"  # its condition is judged as a comparison


def _cases(t: Term, site: Site) -> tuple[Term, Term, dict[Term, Term]] | None:
    """The body of a sum at other sites and at this one, and the indices that run over the sites."""
    body, found = t.args[0], mentions(t.args[0], site.variables[0].array)
    if len(found) != 1 or any(u.bound for u in walk(body, into=site.moves)):
        return None
    at = dict(zip(found[0].args, site.indices, strict=True))
    if len(at) < len(site.indices) or any(b not in t.bound or b.range != at[b].range for b in at):
        return None
    tests = [equal(b, i) for b, i in at.items()]

    def given(truths: tuple[Term, ...]) -> Term:
        known = dict(zip(tests, truths, strict=True))
        return substitute(body, known | {negate(test): negate(v) for test, v in known.items()})

    here, away, *others = map(given, itertools.product((TRUE, FALSE), repeat=len(tests)))
    if any(other is not away for other in others) or site.varies(away):
        return None
    if may_be_undefined(away) or any(map(may_be_log_zero, walk(away))):
        return None
    return (away, here, at) if away.indices.isdisjoint(site.indices) else None


def _total(value: Term, own: Term, c: Conditional) -> Total | None:
    """`own` is the site's share of the value."""
    free = ordered(value.indices)
    if count(free) > MOST_TOTALS or any(i.range.start for i in free):
        return None
    shape = tuple(len(i.range) for i in free)
    array = Array("total", shape, inputs=frozenset([c.variable.array]))
    return Total(array[free], value, substitute(own, {c.site.old[0]: c.site.new[0]}) - own)
