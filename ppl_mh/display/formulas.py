"""Full conditionals and acceptance probabilities as sympy objects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from ppl_mh.algebra.arithmetic import add, addends, base_and_exponent, coefficient, factors
from ppl_mh.algebra.functions import log
from ppl_mh.algebra.logic import negate, where
from ppl_mh.algebra.sums import fresh, matrix_function, substitute
from ppl_mh.algebra.terms import INFINITY, ONE, ZERO, Term, number
from ppl_mh.derive.conditional import Conditional, condition
from ppl_mh.derive.families import Law, recognise
from ppl_mh.derive.named import named_steps
from ppl_mh.derive.sites import level_count, levels
from ppl_mh.derive.steps import Metropolis
from ppl_mh.derive.summands import split
from ppl_mh.display.objects import Proportional, Space, Transformed
from ppl_mh.display.ratio import probability, satisfied
from ppl_mh.display.symbolic import Converter
from ppl_mh.display.tidy import collected, exponential, factored, grouped, symmetrised, tidy
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.distributions import FAMILIES, Truncated
from ppl_mh.language.steps import MH

SPACES = {
    "simplex": "the simplex",
    "covariance": "the positive definite matrices",
    "correlation": "the correlation matrices",
}


def conditional(bound: Bound, unknown: Any) -> sp.Basic:
    """The full conditional of an unknown's general element, or of the element named."""
    variable, subscripts = bound.unknown(unknown)
    c = condition(split(bound.joint.factors), variable)
    subscripts = variable.indices if subscripts is None else subscripts
    own, n = subscripts[len(c.site.indices) :], len(c.site.indices)
    others = frozenset().union(*(s.indices for s in subscripts[:n]))
    whole = all(
        s.op == "index" and s.range == i.range for s, i in zip(own, c.site.own_indices, strict=True)
    )
    if not whole or len(set(own) - others) < len(own):
        raise ModelError(
            f"{variable.name} lies in {SPACES[variable.space]}, so it has a conditional only "
            f"as a whole: write {variable.element!r}, not {unknown}."
        )
    if any(s.unknowns for s in subscripts):
        raise ModelError(f"The subscripts of {unknown} must not depend on unknowns.")
    return Element(bound, c, subscripts).law()


def acceptance(bound: Bound, step: Any) -> sp.Expr:
    """min(1, π(x')q(x|x') / π(x)q(x'|x)) for a step that the user named."""
    if not isinstance(step, MH):
        raise ModelError(f"acceptance needs an mh.MH step, not {type(step).__name__}.")
    (derived,) = named_steps(split(bound.joint.factors), bound, [step])
    assert isinstance(derived, Metropolis)
    # The site has the indices of the first unknown, as the user wrote them.
    subscripts = bound.unknown(step.unknowns[0])[1]
    return probability(bound, derived, derived.conditional, subscripts)


class Element:
    """The conditional of one element, in the indices that it was asked for with."""

    def __init__(self, bound: Bound, c: Conditional, subscripts: Sequence[Term]) -> None:
        site, n = c.site, len(c.site.indices)
        # Recognition needs the site's own indices to stay, so the user's step aside till the end.
        free = frozenset().union(*(s.indices for s in subscripts[:n]))
        aside = {i: fresh(i, [*free, *c.variable.indices]) for i in free if i in site.own_indices}
        place = {i: substitute(s, aside) for i, s in zip(site.indices, subscripts, strict=False)}
        self.names = dict(zip(site.own_indices, subscripts[n:], strict=True))
        self.names |= {new: old for old, new in aside.items()}
        self.c, self.x = _moved(c, place), site.new[0]
        alias = c.variable.name, tuple(subscripts[:n])
        self.converter = Converter(bound.symbols, {self.x.value: alias})
        self.converter.reserved.update(subscripts[n:])
        self.symbol = self.show(self.x)

    def show(self, term: Term) -> sp.Expr:
        return self.converter(substitute(term, self.names))

    def law(self) -> sp.Basic:
        c, variable = self.c, self.c.variable
        if level_count(variable) == 2 and list(levels(variable)) == [0, 1]:
            return FAMILIES["Bernoulli"](logit=self.show(self._logit()))
        if (law := recognise(c)) is not None and law.drawable:
            return self._known(law)
        density = grouped(collected(tidy(c.smooth), c.site.varies), c.site.varies)
        density = where(satisfied(tidy(c.other_violations)), tidy(density), -INFINITY)
        return Proportional(self.symbol, self.show(density), self._support())

    def _logit(self) -> Term:
        """log p(1) - log p(0), which is infinite where a value is ruled out."""
        c, finite, ruled_out = self.c, [], []
        for value in (ZERO, ONE):
            terms = addends(tidy(substitute(c.smooth, {self.x: value})))
            pairs = {t: coefficient(t) for t in terms}
            zeros = {t: rest for t, (w, rest) in pairs.items() if w == -math.inf and rest.low >= 0}
            finite.append(add(*(t for t in terms if t not in zeros)))
            violations = tidy(substitute(c.violations, {self.x: value}))
            ruled_out.append(negate(satisfied(add(violations, *zeros.values()))))
        logit = tidy(collected(finite[1] - finite[0], lambda t: t.args or t.unknowns, True))
        logit = grouped(logit, lambda t: t.indices)
        return where(ruled_out[0], INFINITY, where(ruled_out[1], -INFINITY, logit))

    def _known(self, law: Law) -> sp.Basic:
        given = self._parameters(law)
        result = FAMILIES[law.family](**{name: self.show(t) for name, t in given.items()})
        ends = [law.lower, law.upper][:: 1 if law.power.low > 0 else -1]
        bounds = {
            side: self.show(tidy(end**law.power))
            for side, end in zip(("lower", "upper"), ends, strict=True)
            if end is not None
        }
        result = Truncated(result, **bounds) if bounds else result
        if law.power is ONE and law.shift is ZERO:
            return result
        return Transformed(self.show(tidy(self.x**law.power - law.shift)), result)

    def _parameters(self, law: Law) -> dict[str, Term]:
        if law.family in ("Normal", "LogNormal"):
            t, eta = (self.x if law.family == "Normal" else log(self.x)), self.c.natural
            return _gaussian(eta.get(t, ZERO) + int(t is not self.x), eta[t**2])
        values = [tidy(p) for p in law.parameters]
        if law.family == "Poisson" and values[0].op == "exp":
            values = [exponential(values[0].args[0], lambda _: True)]
        if "Wishart" in law.family:
            own = self.c.site.own_indices
            values[1] = tidy(symmetrised(values[1]))
            if law.family == "Wishart":  # the law has the inverse of the scale
                matrix = matrix_function("inverse", values[1], *own, *own)
                values[1] = tidy(matrix)
        return dict(zip(FAMILIES[law.family].signature, values, strict=True))

    def _support(self) -> sp.Set:
        variable = self.c.variable
        if variable.space in SPACES:
            return Space(Str(SPACES[variable.space]))
        low, high = (self.show(tidy(end)) for end in (self.c.lower, self.c.upper))
        if variable.levels is not None:
            whole = sp.FiniteSet(*(self.show(number(v)) for v in variable.levels))
            cut = bool(self.c.bounds)
        elif not variable.discrete:
            return sp.Interval.open(low, high)
        elif low.is_Integer and high.is_Integer:
            return sp.Range(low, high + 1)
        else:
            whole, cut = sp.Integers, (low, high) != (-sp.oo, sp.oo)
        return sp.Intersection(whole, sp.Interval(low, high), evaluate=False) if cut else whole


def _moved(c: Conditional, place: dict[Term, Term]) -> Conditional:
    def at(term: Term) -> Term:
        return substitute(term, place)

    bounds = []
    incoming = frozenset().union(*(s.indices for s in place.values()))
    for b in c.bounds:
        over = {i: fresh(i, [*incoming, *b.over, *place]) if i in incoming else i for i in b.over}
        value, guard = (substitute(t, place | over) for t in (b.value, b.guard))
        if guard is not ZERO:
            bounds.append(b._replace(value=value, guard=guard, over=tuple(over.values())))
    return replace(
        c,
        terms=tuple(map(at, c.terms)),
        bounds=tuple(bounds),
        violations=at(c.violations),
        other_violations=at(c.other_violations),
    )


def _gaussian(linear: Term, quadratic: Term) -> dict[str, Term]:
    """For the log-density linear·t + quadratic·t²; the sd, unless the precision is plainer."""
    precision = factored(tidy(-2 * quadratic))
    mean, sd = factored(tidy(linear)) / precision, precision ** Fraction(-1, 2)
    powers = [base_and_exponent(f)[1] for f in factors(sd)]
    if any(p.high < 0 and not p.integer for p in powers if p.op == "number"):
        return {"mu": mean, "prec": precision}
    return {"mu": mean, "sigma": sd}
