"""Known families, recognised by their sufficient statistics. A new family is a new row."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ppl_mh.algebra.arithmetic import addends, base_and_exponent, coefficient, factors, sqrt
from ppl_mh.algebra.functions import apply, exp, log, loggamma
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, substitute, total
from ppl_mh.algebra.terms import INFINITY, ONE, TRUE, ZERO, Term, ordered, size, variate
from ppl_mh.derive.conditional import Conditional
from ppl_mh.derive.locality import Site
from ppl_mh.derive.statistics import Natural, of_matrix, statistics


@dataclass(frozen=True)
class Law:
    """x^power - shift has this distribution, restricted to where lower < x < upper."""

    family: str  # a distribution's name; the parameters are its positional ones
    parameters: tuple[Term, ...]
    kernel: Term  # the log-density of x up to a constant, written from the parameters
    draw: Term | None = None  # None for a simplex or a matrix
    lower: Term | None = None
    upper: Term | None = None
    power: Term = ONE
    shift: Term = ZERO
    log_normaliser: Term | None = None  # log ∫ exp(Σ η T(x)) dx, where it is safe to use
    proper: Term = TRUE  # checked at each draw, beside the draw not being NaN
    drawable: bool = True  # False if the bounds may hide parameters that the family forbids

    @property
    def truncated(self) -> bool:
        return self.lower is not None or self.upper is not None


def recognise(c: Conditional) -> Law | None:
    if len(c.site.variables) > 1 or c.other_violations is not ZERO or c.variable.levels:
        return None
    if (law := _match(c, c.natural)) is not None or c.variable.space != "real":
        return law
    plainer = rewrite(c.smooth, lambda t: _unmasked(t, c.site))
    law = None if plainer is c.smooth else _match(c, statistics(plainer, c.site))
    return law and replace(law, log_normaliser=None)  # the rewriting has moved the constant


def _match(c: Conditional, natural: Natural) -> Law | None:
    eta = {statistic: weight for statistic, weight in natural.items() if statistic is not ONE}
    laws = (match(c, c.site.new[0], eta) for match in FAMILIES[c.variable.space])
    return next((law for law in laws if law is not None), None)


def _unmasked(t: Term, site: Site) -> Term | None:
    """Identities that bring out a statistic of a positive x."""
    x = site.new[0]
    if x.low <= 0 or not site.varies(t):
        return t
    if t is loggamma(x + 1):
        return loggamma(x) + log(x)
    if t.op not in ("abs", "log"):
        return None
    inner = statistics(t.args[0], site)
    if t.op == "abs" and len(inner) == 1 and (statistic := next(iter(inner))).low >= 0:
        return statistic * apply("abs", inner[statistic])
    odds = x / (1 - x)
    if t.op == "log" and x.high < 1 and inner.keys() == {ONE, odds} and inner[ONE] is inner[odds]:
        return log(inner[ONE]) - log(1 - x)  # 1 + odds = 1/(1 - x)
    return None


def _positive(term: Term) -> bool:
    """Whatever the unknowns are. A part that has none of them is asked of the data."""
    if term.low > 0 or term.high <= 0:
        return term.low > 0
    if not term.unknowns:
        return bool((evaluate(term, ordered(term.indices)) > 0).all())
    if term.op == "+":
        return all(a.low >= 0 for a in addends(term)) and any(map(_positive, addends(term)))
    if term.op == "*":
        weight, rest = coefficient(term)
        return weight > 0 and all(map(_positive, factors(rest)))
    return term.op == "^" and _positive(term.args[0])


def _cut(law: Law, c: Conditional, lower: Term, upper: Term, draw: Term) -> Law:
    """Truncate a law whose own support is (lower, upper), if the conditional is narrower."""
    if c.lower is lower and c.upper is upper:
        return law
    return replace(
        law,
        lower=None if c.lower is lower else c.lower,
        upper=None if c.upper is upper else c.upper,
        draw=draw,
        log_normaliser=None,
        proper=TRUE,
    )


def _finite(bound: Term) -> bool:
    return bound.op != "number" or abs(bound.value) < INFINITY.value


def _gaussian(linear: Term, quadratic: Term, lower: Term, upper: Term) -> tuple[Term, ...]:
    """Mean, sd, a draw and a truncated draw for the log-density linear·t + quadratic·t²."""
    mean, sd = linear / (-2 * quadratic), 1 / sqrt(-2 * quadratic)
    cut = variate(
        "truncated_normal", *((b - mean) / sd if _finite(b) else b for b in (lower, upper))
    )
    return mean, sd, mean + sd * variate("normal"), mean + sd * cut


def _concave(law: Law, quadratic: Term) -> Law:
    drawable = not law.truncated or _positive(-quadratic)
    return replace(law, proper=compare("<", quadratic, 0), drawable=drawable)


def normal(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{x, x²}."""
    if x**2 not in eta or not eta.keys() <= {x, x**2}:
        return None
    mean, sd, draw, cut = _gaussian(eta.get(x, ZERO), eta[x**2], c.lower, c.upper)
    law = _cut(
        Law("Normal", (mean, sd), -(((x - mean) / sd) ** 2) / 2, draw), c, -INFINITY, INFINITY, cut
    )
    return _concave(law, eta[x**2])


def lognormal(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log x, log² x}."""
    t = log(x)
    if t**2 not in eta or not eta.keys() <= {t, t**2} or c.lower.low < 0:
        return None
    ends = log(c.lower), log(c.upper) if _finite(c.upper) else INFINITY
    mean, sd, draw, cut = _gaussian(eta.get(t, ZERO) + 1, eta[t**2], *ends)
    law = Law("LogNormal", (mean, sd), -(((t - mean) / sd) ** 2) / 2 - t, exp(draw))
    law = _cut(law, c, ZERO, INFINITY, exp(cut))
    return _concave(law, eta[t**2])


def uniform(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """No statistic, between two bounds."""
    if eta or not (_finite(c.lower) and _finite(c.upper)):
        return None
    draw = c.lower + (c.upper - c.lower) * variate("uniform")
    return Law("Uniform", (c.lower, c.upper), ZERO, draw)


def beta(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log x, log(1 - x)}."""
    if not eta.keys() <= {log(x), log(1 - x)} or c.lower.low < 0 or c.upper.high > 1:
        return None
    a, b = eta.get(log(x), ZERO) + 1, eta.get(log(1 - x), ZERO) + 1
    kernel = (a - 1) * log(x) + (b - 1) * log(1 - x)
    normaliser = loggamma(a) + loggamma(b) - loggamma(a + b)
    law = Law("Beta", (a, b), kernel, variate("beta", a, b), log_normaliser=normaliser)
    law = _cut(law, c, ZERO, ONE, variate("truncated_beta", a, b, c.lower, c.upper))
    return replace(law, drawable=not law.truncated or (_positive(a) and _positive(b)))


def gamma(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log x, x^p}: a·log x + b·x^p makes x^p Gamma((a + 1)/p, -b)."""
    others = [statistic for statistic in eta if statistic is not log(x)]
    if len(others) != 1 or c.lower.low < 0:
        return None
    base, p = base_and_exponent(others[0])
    if base is not x or c.site.varies(p) or p.low <= 0 <= p.high:
        return None
    shape, rate = (eta.get(log(x), ZERO) + 1) / p, -eta[others[0]]
    law = Law(
        "InverseGamma" if p is -ONE else "Gamma",
        (shape, rate),
        (shape * p - 1) * log(x) - rate * x**p,
        (variate("gamma", shape) / rate) ** (1 / p),
        power=ONE if p is -ONE else p,
        log_normaliser=loggamma(shape) - shape * log(rate) if p in (ONE, -ONE) else None,
        proper=compare("<", 0, rate),
    )
    ends = (c.lower**p, c.upper**p)[:: 1 if p.low > 0 else -1]
    return _cut(law, c, ZERO, INFINITY, variate("truncated_gamma", shape, rate, *ends) ** (1 / p))


def pareto(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log x}, above a positive bound."""
    if eta.keys() != {log(x)} or c.lower is ZERO or c.lower.low < 0:
        return None
    shape = -eta[log(x)] - 1
    draw = variate("truncated_gamma", -shape, 0, c.lower, c.upper)
    law = Law("Pareto", (shape, c.lower), -(shape + 1) * log(x), draw)
    return _cut(law, c, c.lower, INFINITY, draw)


def _gamma_offset(c: Conditional, x: Term, eta: Natural, weight: Term) -> Term | None:
    """r, if log Γ(x + r) has this weight."""
    offsets = (t.args[0] - x for t, w in eta.items() if t.op == "loggamma" and w is weight)
    return next((r for r in offsets if not c.site.varies(r)), None)


def _least_count(c: Conditional, x: Term, eta: Natural) -> Term | None:
    """m, if the density has the factor 1/(x - m)! and nothing else bounds x."""
    if (r := _gamma_offset(c, x, eta, -ONE)) is None or _finite(c.upper):
        return None
    m = 1 - r
    return m if m is c.lower or (m.integer and m.low >= c.lower.high) else None


def poisson(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{x, log (x - m)!} on x >= m."""
    if (m := _least_count(c, x, eta)) is None or len(eta.keys() - {x}) != 1:
        return None
    rate = exp(eta.get(x, ZERO))
    kernel = (x - m) * log(rate) - loggamma(x - m + 1)
    return Law("Poisson", (rate,), kernel, m + variate("poisson", rate), shift=m)


def negative_binomial(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{x, log (x - m)!, log Γ(x + r)} on x >= m: a Poisson whose rate is gamma."""
    m, r = _least_count(c, x, eta), _gamma_offset(c, x, eta, ONE)
    if m is None or r is None or x not in eta or len(eta) != 3 or not _positive(m + r):
        return None
    odds = 1 / (exp(-eta[x]) - 1)
    return Law(
        "NegativeBinomial",
        ((m + r) * odds, m + r),
        (x - m) * eta[x] + loggamma(x + r) - loggamma(x - m + 1),
        m + variate("poisson", odds * variate("gamma", m + r)),
        shift=m,
        proper=compare("<", eta[x], 0),
    )


def geometric(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{x} on x >= m."""
    if eta.keys() != {x} or _finite(c.upper) or not (c.lower.integer and c.lower.low > -1e15):
        return None
    return Law(
        "Geometric",
        (1 - exp(eta[x]),),
        (x - c.lower) * eta[x],
        c.lower + apply("floor", -variate("exponential") / eta[x]),
        shift=c.lower - 1,
        proper=compare("<", eta[x], 0),
    )


def dirichlet(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log x_k}."""
    if not eta.keys() <= {log(x)}:
        return None
    a = eta.get(log(x), ZERO) + 1
    return Law("Dirichlet", (a,), total((a - 1) * log(x), *c.site.own_indices))


def wishart(c: Conditional, x: Term, eta: Natural) -> Law | None:
    """{log det X, X} or {log det X, X⁻¹}; the second parameter is the matrix in the trace."""
    a, b = c.site.own_indices
    logdet, n = of_matrix("logdet", c.site), size(len(a.range))
    for family, statistic, sign in (
        ("Wishart", x, 1),
        ("InverseWishart", of_matrix("inverse", c.site), -1),
    ):
        if statistic in eta and eta.keys() <= {statistic, logdet}:
            nu = sign * (2 * eta.get(logdet, ZERO) + n + 1)
            matrix = -(eta[statistic] + substitute(eta[statistic], {a: b, b: a}))
            kernel = (sign * nu - n - 1) * logdet / 2 - total(matrix * statistic, a, b) / 2
            return Law(family, (nu, matrix), kernel)
    return None


FAMILIES: dict[str, tuple[Callable[[Conditional, Term, Natural], Law | None], ...]] = {
    "real": (uniform, normal, beta, gamma, lognormal, pareto),
    "integer": (poisson, negative_binomial, geometric),
    "simplex": (dirichlet,),
    "covariance": (wishart,),
    "correlation": (),
}
