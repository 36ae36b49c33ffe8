"""Sums over sites that are kept up to date through a sweep, and worked out afresh for the next."""

from dataclasses import dataclass

from ppl_mh.algebra.arithmetic import may_be_log_zero, may_be_undefined
from ppl_mh.algebra.terms import Array, Term, count, mentions, ordered, size, walk

# A total of fractions gathers rounding errors, which these functions do not magnify. The
# condition of a `where` is judged by itself.
SMOOTH = {"+", "*", "sum", "where", "exp", "softplus", "expit", "abs", "cosh", "tanh", "min", "max"}
FAR_FROM_ZERO = 1e-6  # as a share of an argument's greatest value


@dataclass(frozen=True)
class Total:
    element: Term  # in the indices of `value`
    value: Term
    target: Term  # an element that the site's new value changes
    change: Term


def keepable(term: Term, x: Array) -> list[Term]:
    """The innermost sums of one element of x at a time that can be corrected by subtraction."""
    fragile = set(walk(*filter(_magnifies_rounding, walk(term))))

    def fits(t: Term) -> bool:
        body = t.args[0]
        if len(mentions(body, x)) != 1:
            return False
        if any(u.bound or may_be_log_zero(u) for u in walk(body)) or may_be_undefined(body):
            return False
        exact = body.integer and count(t.bound) * max(-body.low, body.high) < 2**53
        return exact or t not in fragile

    return [t for t in walk(term, into=lambda t: x in t.unknowns) if t.op == "sum" and fits(t)]


def _magnifies_rounding(t: Term) -> bool:
    if t.op == "^" and t.args[1].integer and t.args[1].low >= 0:
        return False
    if t.op in ("^", "log"):
        return not t.args[0].low > FAR_FROM_ZERO * t.args[0].high
    return t.op not in SMOOTH


def element_for(value: Term, x: Array) -> Term:
    """Where a sum's values are kept. The array counts as a function of x."""
    free = ordered(value.indices)
    array = Array("total", tuple(len(i.range) for i in free), inputs=frozenset([x]))
    return array[tuple(i - size(i.range.start) if i.range.start else i for i in free)]
