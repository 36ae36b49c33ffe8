"""Sums, products and powers in normal form: flat, with like terms collected."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ppl_mh.algebra.terms import (
    ONE,
    ZERO,
    Number,
    Operand,
    Term,
    as_term,
    node,
    number,
    ordered,
    walk,
)

_DOMAINS = {
    **dict.fromkeys(["log", "loggamma", "digamma", "trigamma"], (0, math.inf)),
    **dict.fromkeys(["asin", "acos", "atanh"], (-1, 1)),
    "acosh": (1, math.inf),
    "ndtri": (0, 1),
}


def addends(term: Term) -> tuple[Term, ...]:
    return term.args if term.op == "+" else () if term is ZERO else (term,)


def factors(term: Term) -> tuple[Term, ...]:
    return term.args if term.op == "*" else () if term is ONE else (term,)


def base_and_exponent(term: Term) -> tuple[Term, Term]:
    return (term.args[0], term.args[1]) if term.op == "^" else (term, ONE)


def coefficient(term: Term) -> tuple[Number, Term]:
    """Split a term into its numeric coefficient and the rest."""
    if term.op == "number":
        return term.value, ONE
    if term.op == "*" and term.args[0].op == "number":
        return term.args[0].value, _join("*", term.args[1:], ONE)
    return 1, term


def partition(term: Term, test: Callable[[Term], Any]) -> tuple[Term, Term]:
    """Split a product into the factors that pass a test and the others."""
    parts = factors(term)
    return mul(*(f for f in parts if test(f))), mul(*(f for f in parts if not test(f)))


def may_be_log_zero(term: Term) -> bool:
    if term.op in ("+", "*"):
        return any(map(may_be_log_zero, term.args))
    if term.op == "element":
        return term.value.logs
    return term.op in ("log", "require", "number") and math.isinf(term.low)


def may_be_undefined(term: Term) -> bool:
    """Whether a function in it can leave its domain, or meet a pole with more than zero chance."""
    return any(map(_may_leave_domain, walk(term)))


def _may_leave_domain(t: Term) -> bool:
    if t.op != "^" and t.op not in _DOMAINS:
        return False
    x = t.args[0]
    low, high = _DOMAINS.get(t.op, (-math.inf if t.args[-1].integer else 0, math.inf))
    pole = t.args[1].low < 0 if t.op == "^" else low == 0
    lumpy = not x.unknowns or any(array.integer for array in x.unknowns)
    return x.low < low or x.high > high or (pole and lumpy and x.low <= 0 <= x.high)


def strong_zeros(product: Term) -> list[Term]:
    """The factors of a product that make it zero even if another is infinite or undefined."""
    risky = [f for f in product.args if may_be_log_zero(f)]
    return [
        f for f in product.args if f.boolean or (risky and f not in risky and f.low <= 0 <= f.high)
    ]


def add(*operands: Operand) -> Term:
    weights: dict[Term, Number] = {}
    for operand in operands:
        for term in addends(as_term(operand)):
            weight, rest = coefficient(term)
            summed = weights.get(rest, 0) + weight
            weights[rest] = summed if summed == summed else -math.inf  # impossible stays so
    constant = weights.pop(ONE, 0)
    parts = [mul(weight, rest) for rest, weight in weights.items() if weight != 0]
    if any(part.op == "+" for part in parts):
        return add(constant, *parts)
    if len(parts) == 1 and constant != 0:
        weight, rest = coefficient(parts[0])
        if rest.op == "expit" and weight == -constant:  # 1 - expit(x) would round to 0
            return mul(constant, node("expit", (-rest.args[0],)))
    return _join("+", (*ordered(parts), *addends(number(constant))), ZERO)


def mul(*operands: Operand) -> Term:
    scale: Number = 1
    exponents: dict[Term, Term] = {}
    for operand in operands:
        for term in factors(as_term(operand)):
            if term is ZERO:
                return ZERO
            if term.op == "number":
                scale *= term.value
            else:
                base, exponent = base_and_exponent(term)
                exponents[base] = add(exponents[base], exponent) if base in exponents else exponent
    for base in [b for b in exponents if b.op == "expit"]:  # exp(x) expit(-x) = expit(x)
        growth = node("exp", (-base.args[0],))
        if exponents.get(growth) is exponents[base]:
            flipped, shared = node("expit", growth.args), exponents.pop(growth)
            del exponents[base]
            return mul(scale, power(flipped, shared), *(power(*p) for p in exponents.items()))
    parts = [power(base, exponent) for base, exponent in exponents.items()]
    if any(part.op in ("*", "number") for part in parts):
        return mul(scale, *parts)
    if scale == -1 and len(parts) == 1 and parts[0].op == "+":
        return add(*(mul(-1, term) for term in parts[0].args))
    return _join("*", (*factors(number(scale)), *ordered(parts)), ONE)


def power(base: Operand, exponent: Operand) -> Term:
    base, exponent = as_term(base), as_term(exponent)
    if exponent is ONE:
        return base
    if exponent is ZERO or base is ONE:
        return ONE
    whole = exponent.op == "number" and exponent.integer
    if base.op == exponent.op == "number" and (folded := _fold(base.value, exponent.value)):
        return folded
    if base.boolean and exponent.low > 0:
        return base
    if base.op == "exp":
        return node("exp", (mul(base.args[0], exponent),))
    if base.op == "^":
        inner, first = base.args
        if whole or inner.low >= 0 or (first.op == "number" and first.value % 2):
            return power(inner, mul(first, exponent))
        if first.op == "number":
            return power(node("abs", (inner,)), mul(first, exponent))
    if base.op == "abs" and whole and exponent.value % 2 == 0:
        return power(base.args[0], exponent)
    if base.op == "*":
        free, rest = partition(base, lambda f: whole or f.low > 0)
        if free is not ONE:
            return mul(*(power(f, exponent) for f in factors(free)), power(rest, exponent))
    if exponent.high < 0 and (x := log_odds(base)) is not None:
        return power(node("expit", (-x,)), -exponent)
    return node("^", (base, exponent))


def log_odds(term: Term) -> Term | None:
    """x, if the term is 1 + exp(x)."""
    if term.op == "+" and len(term.args) == 2 and term.args[1] is ONE:
        parts = factors(term.args[0])
        if all(part.op == "exp" for part in parts):
            return add(*(part.args[0] for part in parts))
    return None


def _fold(base: Number, exponent: Number) -> Term | None:
    """A power of numbers, unless that would round an exact root such as sqrt(2)."""
    if base == 0:
        return ZERO if exponent > 0 else number(math.inf)
    if isinstance(exponent, int) and not isinstance(base, float) and abs(exponent) <= 64:
        return number(Fraction(base) ** exponent)
    try:
        value = math.pow(base, exponent)
    except (OverflowError, ValueError):
        return None
    if isinstance(base, float) or not isinstance(exponent, Fraction):
        return number(value)
    root = Fraction(value).limit_denominator(10**6) if math.isfinite(value) else Fraction(0)
    small = max(abs(exponent.numerator), exponent.denominator) <= 8
    exact = small and root**exponent.denominator == Fraction(base) ** exponent.numerator
    return number(root) if exact else None


def _join(op: str, args: tuple[Term, ...], empty: Term) -> Term:
    return node(op, args) if len(args) > 1 else args[0] if args else empty


def sqrt(x: Operand) -> Term:
    return power(x, Fraction(1, 2))
