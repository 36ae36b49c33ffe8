"""Partial derivatives of terms."""

from ppl_mh.algebra.arithmetic import add, may_be_log_zero, mul, strong_zeros
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.functions import apply, log
from ppl_mh.algebra.logic import compare, where
from ppl_mh.algebra.terms import INFINITY, ONE, ZERO, Term


def derivative(term: Term, leaf: Term) -> Term:
    """∂term/∂leaf, holding fixed every other element and every term that binds indices."""
    done = {leaf: ONE}

    def d(t: Term) -> Term:
        if t not in done:
            constant = t.boolean or t.bound or t.op in ("element", "require")
            done[t] = ZERO if constant or not leaf.unknowns <= t.unknowns else chain(t)
        return done[t]

    def chain(t: Term) -> Term:
        if t.op == "where":
            return where(t.args[0], d(t.args[1]), d(t.args[2]))
        return add(*(_partial(t, n) * d(a) for n, a in enumerate(t.args) if d(a) is not ZERO))

    return d(term)


def _partial(term: Term, n: int) -> Term:
    args = term.args
    match term.op:
        case "+":
            return ONE
        case "*":
            zeros = [f for f in strong_zeros(term) if not f.boolean and may_be_log_zero(args[n])]
            return mul(*args[:n], *args[n + 1 :], *(compare("!=", f, 0) for f in zeros))
        case "^" if n == 0:
            base, p = args
            root = p.high > 0 and p.low < 1  # infinitely steep at 0, where a distance may stay
            return p * base ** (p - 1) * (compare("!=", base, 0) if root else ONE)
        case "^":
            return term * log(args[0])
    partial = FUNCTIONS[term.op].partials(*args)[n]
    if partial is None:  # a central difference: errors near 1e-10, and NUTS is exact regardless
        h = 1e-5 * args[n]
        above, below = (apply(term.op, *args[:n], args[n] + s, *args[n + 1 :]) for s in (h, -h))
        return (above - below) / (2 * h)
    if term.op == "logaddexp":  # an impossible branch may have no slope
        return compare("<", -INFINITY, args[n]) * partial
    return partial
