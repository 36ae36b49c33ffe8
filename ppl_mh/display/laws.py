"""The full conditional of one element, as terms that are fit to show."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ppl_mh.algebra.arithmetic import add, addends, base_and_exponent, coefficient, factors, mul
from ppl_mh.algebra.functions import exp, log
from ppl_mh.algebra.logic import negate, where
from ppl_mh.algebra.sums import fresh, matrix_function, rewrite, substitute
from ppl_mh.algebra.terms import INFINITY, ONE, ZERO, Term, count, number, walk
from ppl_mh.derive.conditional import Conditional
from ppl_mh.derive.families import Law, recognise
from ppl_mh.derive.sites import level_count, levels
from ppl_mh.derive.summands import split
from ppl_mh.display.tidy import (
    binary_arithmetic,
    by_neighbour,
    collected,
    factored,
    grouped,
    one_softplus,
    parts,
    placed,
    satisfied,
    symmetrised,
    tidy,
    upright,
)
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.joint import Factor, Variable

FEW_ELEMENTS = 8  # up to this many get a formula each, if the model names them one by one
SPACES = {
    "simplex": "the simplex",
    "covariance": "the positive definite matrices",
    "correlation": "the correlation matrices",
}


@dataclass(frozen=True)
class Known:
    """`subject`, which is the element or a power or shift of it, has a named distribution."""

    element: Term
    subject: Term
    family: str
    parameters: dict[str, Term]
    bounds: dict[str, Term]  # "lower" and "upper", where they truncate it


@dataclass(frozen=True)
class Kernel:
    """A log-density up to a constant, between two bounds and where a condition holds."""

    element: Term
    variable: Variable
    log_density: Term
    lower: Term
    upper: Term
    allowed: Term


def law_of(c: Conditional, subscripts: Sequence[Term]) -> Known | Kernel:
    """The conditional of the element with these subscripts."""
    return _Element(c, subscripts).law()


def summands(given: Iterable[Factor]) -> tuple[Factor, ...]:
    """The factors split as for sampling, but with each linear predictor the right way up."""
    return split(replace(f, term=one_softplus(f.term)) for f in given)


def places(c: Conditional) -> Sequence[tuple[Term, ...]]:
    """The general element, or each of a few whose formulas differ in kind."""
    indices = c.site.indices
    singled_out = any(
        t.op == "==" and {a.op for a in t.args} == {"index", "number"} and t.indices <= {*indices}
        for t in walk(*c.terms, c.violations)
    )
    if singled_out and count(indices) <= FEW_ELEMENTS:
        return list(itertools.product(*(map(number, i.range) for i in indices)))
    return [indices]


class _Element:
    def __init__(self, c: Conditional, subscripts: Sequence[Term]) -> None:
        site, n = c.site, len(c.site.indices)
        # Recognition needs the site's own indices to stay, so the user's step aside till the end.
        free = frozenset().union(*(s.indices for s in subscripts[:n]))
        aside = {i: fresh(i, [*free, *c.variable.indices]) for i in free if i in site.own_indices}
        place = {i: substitute(s, aside) for i, s in zip(site.indices, subscripts, strict=False)}
        self.names = dict(zip(site.own_indices, subscripts[n:], strict=True))
        self.names |= {new: old for old, new in aside.items()}
        self.c, self.x = _moved(c, place), site.new[0]
        self.place = {self.x.value: (c.variable.array, tuple(subscripts[:n]))}
        self.element = self.show(self.x)

    def show(self, term: Term) -> Term:
        return placed(substitute(term, self.names), self.place)

    def law(self) -> Known | Kernel:
        c, x = self.c, self.element
        if level_count(c.variable) == 2 and list(levels(c.variable)) == [0, 1]:
            return Known(
                x, x, "Bernoulli", {k: self.show(t) for k, t in self._chance().items()}, {}
            )
        law = recognise(c)
        # A truncated gamma may have a shape that no gamma has.
        if law is not None and law.drawable and not ("Gamma" in law.family and _no_shape(law)):
            return self._known(law)
        smooth, varies = tidy(c.smooth), c.site.varies
        forms = (tidy(collected(t, varies)) for t in dict.fromkeys((upright(smooth), smooth)))
        density = tidy(grouped(min(forms, key=parts), varies))
        rest = tidy(c.lower), tidy(c.upper), satisfied(tidy(c.other_violations))
        return Kernel(x, c.variable, *map(self.show, (density, *rest)))

    def _chance(self) -> dict[str, Term]:
        """p(1), or else log p(1) - log p(0), which is infinite where a value is ruled out."""
        c, finite, ruled_out = self.c, [], []
        for value in (ZERO, ONE):
            terms = addends(tidy(substitute(c.smooth, {self.x: value})))
            pairs = {t: coefficient(t) for t in terms}
            zeros = {t: rest for t, (w, rest) in pairs.items() if w == -math.inf and rest.low >= 0}
            finite.append(add(*(t for t in terms if t not in zeros)))
            violations = tidy(substitute(c.violations, {self.x: value}))
            ruled_out.append(negate(satisfied(add(violations, *zeros.values()))))
        if ruled_out == [ZERO, ZERO] and finite[0].op == "log":
            p = 1 - finite[0].args[0]
            if log(p) is finite[1]:
                return {"p": p}
        logit = tidy(collected(finite[1] - finite[0], lambda t: t.args or t.unknowns, True))
        logit = grouped(by_neighbour(binary_arithmetic(logit)), lambda t: t.indices)
        return {"logit": where(ruled_out[0], INFINITY, where(ruled_out[1], -INFINITY, logit))}

    def _known(self, law: Law) -> Known:
        ends = [law.lower, law.upper][:: 1 if law.power.low > 0 else -1]
        bounds = {
            side: self.show(tidy(end**law.power - law.shift))
            for side, end in zip(("lower", "upper"), ends, strict=True)
            if end is not None
        }
        given = {name: self.show(t) for name, t in self._parameters(law).items()}
        subject = self.show(tidy(self.x**law.power - law.shift))
        return Known(self.element, subject, law.family, given, bounds)

    def _parameters(self, law: Law) -> dict[str, Term]:
        if law.family in ("Normal", "LogNormal"):
            t, eta = (self.x if law.family == "Normal" else log(self.x)), self.c.natural
            return _gaussian(eta.get(t, ZERO) + int(t is not self.x), eta[t**2])
        values = [tidy(p) for p in law.parameters]
        if self.c.variable.discrete:  # exp(log(p) + log(q)) is p*q
            values = [rewrite(t, _product_of_logs) for t in values]
        if "Wishart" in law.family:
            own = self.c.site.own_indices
            values[1] = tidy(symmetrised(values[1]))
            if law.family == "Wishart":  # the law has the inverse of the scale
                values[1] = tidy(matrix_function("inverse", values[1], *own, *own))
        return dict(zip(FAMILIES[law.family].signature, values, strict=True))


def _no_shape(law: Law) -> bool:
    return law.truncated and law.parameters[0].high <= 0


def _product_of_logs(t: Term) -> Term | None:
    if t.op != "exp":
        return None
    return mul(*(exp(addend) for addend in addends(t.args[0])))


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
