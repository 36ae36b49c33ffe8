"""Scalar functions. `log` finds the stable form of its argument however that was spelt."""

from fractions import Fraction
from functools import reduce

from ppl_mh.algebra.arithmetic import (
    add,
    addends,
    coefficient,
    factors,
    log_odds,
    mul,
    partition,
    power,
    sqrt,
)
from ppl_mh.algebra.logic import require
from ppl_mh.algebra.terms import INFINITY, ONE, ZERO, Operand, Term, as_term, node, number, ordered


def apply(name: str, *operands: Operand) -> Term:
    """A function by its name in `catalogue.FUNCTIONS`."""
    args = tuple(map(as_term, operands))
    x = args[0]
    match name:
        case "exp":
            return exp(x)
        case "log":
            return log(x)
        case "min" | "max":
            return _extreme(name, args)
        case "abs" if x.low >= 0 or x.high <= 0:
            return x if x.low >= 0 else -x
        case "floor" | "ceiling" if x.integer:
            return x
        case "loggamma" if x.op == "number" and x.value in (1, 2):
            return ZERO
        case "mod" if x.op == args[1].op == "number" and args[1] is not ZERO:
            return number(x.value % args[1].value)
        case "mod" if x.low >= 0 and x.high < args[1].low:
            return x
        case "logaddexp" if -INFINITY in args:
            return args[1] if x is -INFINITY else x
    return node(name, args)


def _extreme(name: str, args: tuple[Term, ...]) -> Term:
    def pair(a: Term, b: Term) -> Term:
        if a is b or a.high <= b.low:
            return a if name == "min" else b
        if b.high <= a.low:
            return b if name == "min" else a
        return node(name, ordered([a, b]))

    return reduce(pair, args)


def exp(x: Operand) -> Term:
    x = as_term(x)
    if x is ZERO or x is -INFINITY:
        return ONE if x is ZERO else ZERO
    weight, rest = coefficient(x)
    if rest.op == "log" and rest.args[0].low >= 0:
        return power(rest.args[0], weight)
    return node("exp", (x,))


def log(x: Operand) -> Term:
    x = as_term(x)
    if x.boolean:
        return -INFINITY if x is ZERO else require(x)
    match x.op:
        case "exp":
            return x.args[0]
        case "expit":
            return -node("softplus", (-x.args[0],))
        case "erfc":  # erfc(x) = 2 Φ(-√2 x)
            return log(2) + node("log_ndtr", (-sqrt(2) * x.args[0],))
        case "^":
            base, exponent = x.args
            if exponent.op == "number" and exponent.value % 2 == 0:
                return exponent * log(apply("abs", base))
            if base.low >= 0 or exponent.op == "number" or not exponent.integer:
                return exponent * log(base)
        case "*":
            free, rest = partition(x, lambda f: f.low >= 0)
            if free is not ONE:
                return add(*map(log, factors(free)), log(rest))
        case "+" if (stable := _log_of_addends(x)) is not None:
            return stable
        case "sum" if _is_exponential(x.args[0]):
            return node("logsumexp", (log(x.args[0]), *x.bound))
    return node("log", (x,))


def _is_exponential(term: Term) -> bool:
    """Not beside a square: its log has no slope at 0."""
    square = any(f.op == "^" and f.args[0].low < 0 for f in factors(term))
    return term.low >= 0 and not square and any(f.op == "exp" for f in factors(term))


def difference(x: Term) -> tuple[Term, Term] | None:
    """f(a) and f(b), if x is a positive multiple of f(a) - f(b)."""
    if len(parts := addends(x)) != 2:
        return None
    (down, low), (up, high) = sorted(map(coefficient, parts), key=lambda part: part[0])
    return (high, low) if up == -down and high.op == low.op and len(high.args) == 1 else None


def gap(a: Term, b: Term) -> Term:
    """a - b with a common factor taken out, so that c (u + w) - c (v + w) loses w."""
    common = mul(*(f for f in factors(a) if f in factors(b)))
    return common * (a / common - b / common)


def _log_of_addends(x: Term) -> Term | None:
    if (pair := difference(x)) and x is pair[0] - pair[1] and pair[0].op == "expit":
        a, b = pair[0].args[0], pair[1].args[0]  # σ(a) - σ(b) = σ(a) σ(-b) (1 - exp(b - a))
        return log(pair[0]) + log(node("expit", (-b,))) + node("log", (1 - exp(gap(b, a)),))
    if (odds := log_odds(x)) is not None:
        return node("softplus", (odds,))
    parts = addends(x)
    if len(parts) == 2 and parts[1].op == "number" and parts[1].value > 0:
        (weight, rest), constant = coefficient(parts[0]), parts[1].value
        if rest.op == "erf" and abs(weight) == constant:  # 1 ± erf(x) = erfc(∓x)
            return log(constant * node("erfc", (mul(-1 if weight > 0 else 1, rest.args[0]),)))
        if rest.op == "erfc" and 2 * weight == -constant:  # 2 - erfc(x) = erfc(-x)
            return log(-weight * node("erfc", (-rest.args[0],)))
    if any(map(_is_exponential, parts)) and all(part.low >= 0 for part in parts):
        return reduce(lambda a, b: apply("logaddexp", a, b), map(log, parts))
    return None


def loggamma(x: Operand) -> Term:
    return apply("loggamma", x)


def ndtr(x: Term) -> Term:
    """The standard normal distribution function."""
    return Fraction(1, 2) * node("erfc", (-x / sqrt(2),))
