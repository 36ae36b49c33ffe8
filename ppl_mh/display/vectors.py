"""The multivariate normal conditional of a whole vector, whose elements are densely coupled."""

from collections.abc import Iterable
from dataclasses import replace

from ppl_mh.algebra.arithmetic import add, mul
from ppl_mh.algebra.logic import equal, negate
from ppl_mh.algebra.sums import fresh, matrix_function, open_sum, rewrite, substitute, total
from ppl_mh.algebra.terms import ZERO, Array, Term, mentions, number, ordered, walk
from ppl_mh.derive.conditional import condition
from ppl_mh.display.laws import Known
from ppl_mh.display.tidy import symmetrised, tidy
from ppl_mh.language.joint import Factor, Joint, Variable


def vector_law(factors: Iterable[Factor], variable: Variable, joint: Joint) -> Known | None:
    """Over the last axis: h·x - x·P·x/2 is MvNormal(P⁻¹h, prec=P)."""
    if variable.space != "real" or not variable.indices:
        return None
    own = [f for f in factors if variable.array in f.term.unknowns]
    last = [m.args[-1] for f in own for m in mentions(f.term, variable.array)]
    if any(s.op != "index" for s in last) or not any(_couples(f, variable.array) for f in own):
        return None
    # A site spans the last axis of a simplex, and nothing else here depends on the space.
    c = condition(own, replace(variable, space="simplex"))
    x, row = c.site.new[0].value, variable.indices[-1]
    column = fresh(row, variable.indices)
    if c.violations is not ZERO or any(variable.array in a.inputs for a in c.smooth.unknowns):
        return None
    gradient = _slope(c.smooth, x, row)
    curvature = None if gradient is None else _slope(gradient, x, column)
    if gradient is None or curvature is None or curvature is ZERO or x in curvature.unknowns:
        return None
    symmetric = [v.array for v in joint.variables if v.space in ("covariance", "correlation")]
    linear = rewrite(gradient, lambda t: ZERO if t.value is x else None)
    h, precision = (_merged(t, row, symmetric) for t in (linear, -curvature))
    inverse = matrix_function("inverse", precision, row, column, row, column)
    mean = total(inverse * substitute(h, {row: column}), column)
    return Known(
        variable.element, variable.element, "MvNormal", {"mu": mean, "prec": precision}, {}
    )


def _couples(factor: Factor, array: Array) -> bool:
    """Whether a row has several elements of the last axis."""
    last = {m.args[-1] for m in mentions(factor.term, array)}
    return len(last) > 1 or not last <= factor.term.indices


def _slope(t: Term, x: Array, k: Term) -> Term | None:
    """The derivative of a polynomial by x[k]."""
    if x not in t.unknowns:
        return ZERO
    if t.value is x:
        return equal(t.args[0], k)
    if t.op == "sum":
        body, over = open_sum(t, t.indices | {k})
        inner = _slope(body, x, k)
        return inner and add(*(total(part, *over) for part in _opened(inner, k)))
    if t.op == "where" and x not in t.args[0].unknowns:
        return _slope(t.args[0] * t.args[1] + negate(t.args[0]) * t.args[2], x, k)
    slopes = [s for a in t.args if (s := _slope(a, x, k)) is not None]
    if len(slopes) < len(t.args):
        return None
    if t.op == "*":
        return add(*(mul(s, *t.args[:n], *t.args[n + 1 :]) for n, s in enumerate(slopes)))
    if t.op == "^" and t.args[1] is number(2):
        return 2 * t.args[0] * slopes[0]
    return add(*slopes) if t.op == "+" else None


def _opened(term: Term, k: Term) -> list[Term]:
    """Addends, multiplied out until each condition on k is a factor that can pin a sum's index."""
    if term.op == "+":
        return [part for a in term.args for part in _opened(a, k)]
    for f in term.args if term.op == "*" else ():
        if f.op == "+" and any(t.op == "==" and k in t.args for t in walk(f)):
            rest = mul(*(g for g in term.args if g is not f))
            return [part for a in f.args for part in _opened(rest * a, k)]
    return [term]


def _merged(term: Term, row: Term, symmetric: list[Array]) -> Term:
    """The halves of a symmetric form added up, by giving their summed indices one name."""
    term = tidy(term)
    spans = ordered(
        {i for t in walk(term) if t.op == "sum" for i in t.bound if i.range == row.range}
    )
    taken = {*term.indices, *(i for t in walk(term) for i in t.bound)} | {row}
    shared = fresh(row, taken)

    pair = fresh(row, {*taken, shared}), fresh(row, {*taken, shared, fresh(row, {*taken, shared})})

    def same_names(t: Term) -> Term | None:
        if t.op != "inverse" or t.bound[0].range != row.range:
            return None
        entry = substitute(t.args[0], dict(zip(t.bound, pair, strict=True)))
        return matrix_function("inverse", entry, *pair, *t.args[3:])

    def rule(t: Term) -> Term | None:
        if t.op != "sum" or len(found := [i for i in t.bound if i in spans]) != 1:
            return None
        if any(u.op == "sum" for u in walk(t.args[0])):
            return None
        others = (i for i in t.bound if i is not found[0])
        return total(substitute(t.args[0], {found[0]: shared}), shared, *others)

    return tidy(symmetrised(rewrite(rewrite(term, rule), same_names), symmetric))
