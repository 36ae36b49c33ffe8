"""Terms in the order, the functions and the index names that a reader expects.

The results are not in normal form, so they are only for showing.
"""

import math
import re
from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from typing import Any

from ppl_mh.algebra.arithmetic import coefficient, factors, mul, partition
from ppl_mh.algebra.logic import compare, negate
from ppl_mh.algebra.terms import (
    INFINITY,
    ONE,
    ZERO,
    Number,
    Term,
    index,
    node,
    number,
    walk,
)
from ppl_mh.display.tidy import exponential

MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!="}


def spelt(term: Term, element: Term) -> Term:
    """A term from a formula about `element`. Indices that it binds get primes only to differ."""
    return _spell(term, {}, {i.name for i in term.indices | element.indices}, element)


def _spell(term: Term, renamed: dict[Term, Term], taken: set[str], element: Term) -> Term:
    @cache
    def visit(t: Term) -> Term:
        t = _elementary(t)
        if not t.args:
            return renamed.get(t, t)
        if t.bound:
            new, names = {}, set(taken)
            for i in t.bound:
                name = unused(i.name.rstrip("'"), names)
                new[i] = index(name, i.range.stop, i.range.start)
                names.add(name)
            body = _spell(t.args[0], renamed | new, names, element)
            return node(t.op, (body, *new.values(), *map(visit, t.args[1 + len(new) :])))
        args = [visit(a) for a in t.args]
        if t.op == "+":
            args = _ordered_addends(args)
        elif t.op in ("min", "max"):
            args = [*dict.fromkeys(b for a in args for b in (a.args if a.op == t.op else (a,)))]
        elif t.op == "or":
            args.sort(key=lambda test: not _about_indices(test))
        elif t.op == "*":
            args = sorted((f for a in args for f in factors(a)), key=_factor_order)
        elif t.op in ("==", "!=") and is_mirrored(args[0], args[1], element):
            args.reverse()
        return node(t.op, tuple(args), t.value)

    return visit(term)


def unused(name: str, taken: Iterable[str]) -> str:
    while name in taken:
        name += "'"
    return name


def _elementary(t: Term) -> Term:
    """The stable forms written out, and infinities as cases."""

    def log_sum(*terms: Term) -> Term:
        return node("log", (node("+", terms),))

    match t.op:
        case "size":
            return number(t.value)
        case "softplus":
            return log_sum(ONE, node("exp", t.args))
        case "logaddexp":
            return log_sum(*(exponential(a, lambda _: True) for a in t.args))
        case "sum":
            inside, outside = partition(t.args[0], lambda f: f.indices & set(t.bound))
            return t if outside is ONE else node("*", (outside, node("sum", (inside, *t.bound))))
        case "logsumexp":
            return node("log", (node("sum", (exponential(t.args[0], lambda _: True), *t.bound)),))
        case "require":
            return node("where", (t.args[0], ZERO, -INFINITY))
        case "where" if t.args[0].op == "!=":
            return node("where", (negate(t.args[0]), t.args[2], t.args[1]))
        case "*" if math.isinf(c := coefficient(t)[0]) and (rest := coefficient(t)[1]).low <= 0:
            if rest.low == 0:  # in a term 0·∞ is 0
                test = rest if rest.boolean else compare("<", 0, rest)
                return node("where", (test, number(c), ZERO))
            signed = node("where", (compare("<", rest, 0), number(-c), ZERO))
            return node("where", (compare("<", 0, rest), number(c), signed))
    return t


def smallest(t: Term) -> Term | None:
    """f, if a term is -max(-f): the algebra has no minimum over an index."""
    c, rest = coefficient(t)
    if c != -1 or rest.op != "largest":
        return None
    return _negated(rest.args[0])


def _negated(t: Term) -> Term:
    if t.op == "where":
        return node("where", (t.args[0], *map(_negated, t.args[1:])))
    if t.op == "+":
        return node("+", tuple(_ordered_addends(list(map(_negated, t.args)))))
    c, rest = coefficient(t)
    product = (*factors(number(-c)), *factors(rest))
    return node("*", product) if len(product) > 1 else next(iter(product), ONE)


def is_mirrored(left: Term, right: Term, element: Term) -> bool:
    """Whether a comparison reads better from right to left, with its subject first."""

    def weight(side: Term) -> tuple[bool, ...]:
        primed = side.op in ("element", "index") and side.name.endswith("'")
        return side.op != "number", side.op != "index", primed, side is element

    return weight(left) < weight(right)


def is_negative(t: Term) -> bool:
    return coefficient(t)[0] < 0


def _natural(t: Term) -> str:
    """A sort key that puts b2 before b12."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), repr(t))


def _ordered_addends(terms: list[Term]) -> list[Term]:
    """Prior before data in a sum, value before mean in a difference, and a positive term first."""
    constant = [t for t in terms if t.op == "number"]
    others = [t for t in terms if t.op != "number"]
    difference = any(map(is_negative, others))

    def order(t: Term) -> tuple[Any, ...]:
        inside = list(walk(t))
        names = sorted(_natural(e) for e in inside if e.op == "element" and e.value.values is None)
        is_sum = any(u.bound for u in inside)
        return is_sum, bool(t.unknowns) == difference, names, repr(coefficient(t)[1])

    others.sort(key=order)
    lead = next((t for t in others if not is_negative(t)), None)
    others = sorted(others, key=lambda t: t is not lead)
    counts = all(t.integer and coefficient(t)[1].op in ("index", "element") for t in others)
    if constant and constant[0].value > 0 and (lead is None or not (counts or difference)):
        return [*constant, *others]
    return [*others, *constant]


def _about_indices(test: Term) -> bool:
    """Such a test comes first, since it may guard a subscript."""
    return all(t.op != "element" for t in walk(test))


def _factor_order(t: Term) -> tuple[Any, ...]:
    base = t.args[0] if t.op == "^" else t
    kinds = (
        t.op == "number",
        t.boolean and _about_indices(t),
        t.boolean,
        base.op in ("element", "index", "number", "pi"),
        base.op in ("+", "*"),
        not base.bound and base.op != "exp",
        True,
    )
    short = base.op == "element" and len(base.name.rstrip("'")) == 1 and base.name.isascii()
    within = base.op == "exp", bool(base.args), short, not base.unknowns  # rho*y, and beta*x
    return kinds.index(True), *within, repr(base)


def fraction(t: Term) -> tuple[bool, list[Term], list[Term]]:
    """Whether a product is negative, and its factors above and below the line."""
    c, rest = coefficient(t)
    top: Number
    bottom: Number
    top, bottom = (abs(c), 1) if isinstance(c, float) else abs(Fraction(c)).as_integer_ratio()
    if isinstance(c, float) and len(str(shortest(1 / top))) + 8 < len(str(top)):
        top, bottom = 1, 1 / top  # 1/0.72, not 1.388888888888889
    above, below = list(factors(number(top))), list(factors(number(bottom)))
    for f in factors(rest):
        if f.op == "^" and f.args[1].op == "number" and f.args[1].value < 0:
            exponent = mul(-1, f.args[1])
            below.append(f.args[0] if exponent is ONE else node("^", (f.args[0], exponent)))
        else:
            above.append(f)
    return c < 0, above, below


def shortest(value: Number) -> Number:
    """The shortest decimal within the rounding of (a - 1) + 1, which is how a shape is derived."""
    if not isinstance(value, float) or not math.isfinite(value):
        return value
    slack = 4e-16 * abs(value) + min(2e-16, 1e-7 * abs(value))
    decimals = (float(f"{value:.{digits}e}") for digits in range(17))
    short = next(d for d in decimals if abs(d - value) <= slack)
    return int(short) if short.is_integer() and abs(short) < 1e15 else short
