"""Sites that interact through sums, such as (Σ s)², a linear predictor or a blur.

Each sum is kept as a running total, and corrected when a site changes, so that a sweep of n sites
takes n operations and not n².
"""

import itertools
from dataclasses import dataclass

from ppl_mh.algebra.logic import equal, negate
from ppl_mh.algebra.sums import apart, rewrite, substitute, total
from ppl_mh.algebra.terms import FALSE, TRUE, Term, count, mentions
from ppl_mh.derive.conditional import condition
from ppl_mh.derive.fields.totals import Total, element_for, keepable
from ppl_mh.derive.fields.windows import Windows, windows
from ppl_mh.derive.locality import Site
from ppl_mh.derive.steps import Enumerate

LEAST_SITES = 12
MOST_TOTALS = 2**24


@dataclass(frozen=True, eq=False)
class RunningSweep(Enumerate):
    """The conditional is `log_weight`, which reads `totals`, plus that of each of `windows`."""

    log_weight: Term
    totals: tuple[Total, ...]
    windows: tuple[Windows, ...]


def running_sweep(step: Enumerate) -> Enumerate:
    """The step itself, unless its conditional has sums that need not be worked out in full."""
    c = step.conditional
    if c.variable.array.size < LEAST_SITES or any(a.definition for a in c.log_density.unknowns):
        return step
    term, listed = c.log_density, windows(step.factors, c.site)
    if listed:
        others = [f for f in step.factors if not any(f in w.factors for w in listed)]
        rest = condition(others, c.variable)
        term = substitute(rest.log_density, {rest.site.new[0]: c.site.new[0]})
    term, totals = _with_totals(apart(term, c.site.indices), c.site)
    if not (totals or listed):
        return step
    kept = totals or any(w.totals for w in listed)
    how = "its sums are kept as running totals" if kept else "each site visits only its own rows"
    plain = step.variables, step.factors, f"{step.reason}; {how}", c, step.level, step.values
    return RunningSweep(*plain, term, totals, tuple(listed))


def _with_totals(term: Term, site: Site) -> tuple[Term, tuple[Total, ...]]:
    """Each sum over all sites becomes its total, corrected for the site in hand."""
    x, totals, replacements = site.variables[0].array, dict[Term, Total](), {}
    for t in keepable(term, x):
        if (cases := _cases(t, site)) is None:
            continue
        away, here, at = cases
        value, rest = total(away, *t.bound), [i for i in t.bound if i not in at]
        if count(value.indices) > MOST_TOTALS:
            continue
        if value not in totals:
            element, own = element_for(value, x), total(substitute(away, at), *rest)
            change = substitute(own, {site.old[0]: site.new[0]}) - own
            totals[value] = Total(element, value, element, change)
        replacements[t] = totals[value].element + total(substitute(here - away, at), *rest)
    return rewrite(term, replacements.get), tuple(totals.values())


def _cases(t: Term, site: Site) -> tuple[Term, Term, dict[Term, Term]] | None:
    """The body of a sum at other sites and at this one, and the indices that run over the sites."""
    body = t.args[0]
    at = dict(zip(mentions(body, site.variables[0].array)[0].args, site.indices, strict=True))
    if len(at) < len(site.indices) or any(b not in t.bound or b.range != at[b].range for b in at):
        return None
    tests = [equal(b, i) for b, i in at.items()]

    def given(truths: tuple[Term, ...]) -> Term:
        known = dict(zip(tests, truths, strict=True))
        return substitute(body, known | {negate(test): negate(v) for test, v in known.items()})

    here, away, *others = map(given, itertools.product((TRUE, FALSE), repeat=len(tests)))
    if any(other is not away for other in others) or site.varies(away):
        return None
    return (away, here, at) if away.indices.isdisjoint(site.indices) else None
