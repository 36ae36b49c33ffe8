"""Interval arithmetic: a range that holds every value of a term, wherever it is defined."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ppl_mh.algebra.terms import Number, Term

Interval = tuple[float, float]
INF = math.inf
TINY = math.ulp(0.0)  # the lower end of "positive"
BELOW_ONE = math.nextafter(1.0, 0.0)

_RANGES: dict[str, Interval] = {
    "pi": (math.pi, math.pi),
    "require": (-INF, 0),
    "expit": (TINY, BELOW_ONE),
    "log_ndtr": (-INF, 0),
    "erfc": (TINY, 2),
    **dict.fromkeys(["softplus", "cosh", "trigamma"], (TINY, INF)),
    **dict.fromkeys(["sin", "cos", "sign"], (-1, 1)),
    **dict.fromkeys(["tanh", "erf"], (-BELOW_ONE, BELOW_ONE)),
    **dict.fromkeys(["gammainc", "gammaincc", "betainc", "stdtr"], (0, 1)),
}


def to_float(value: Number) -> float:
    try:
        return float(value)
    except OverflowError:
        return INF if value > 0 else -INF


def enclose(term: Term) -> Interval:
    low, high = _enclose(term, [(a.low, a.high) for a in term.args])
    return (-INF if math.isnan(low) else low, INF if math.isnan(high) else high)


def _enclose(term: Term, args: list[Interval]) -> Interval:
    lows, highs = [a[0] for a in args], [a[1] for a in args]
    match term.op:
        case "number" | "size":
            return float(term.value), float(term.value)
        case "index":
            return term.range.start, max(term.range.start, term.range.stop - 1)
        case "element":
            return term.value.low, term.value.high
        case "+":
            return sum(lows), sum(highs)
        case "*":
            return reduce(_product, args)
        case "^":
            return _power(*args)
        case "where":
            return min(lows[1:]), max(highs[1:])
        case "min":
            return min(lows), min(highs)
        case "max":
            return max(lows), max(highs)
        case "abs":
            return _magnitude(args[0])
        case "mod" if lows[1] > 0:
            return 0, highs[1] - term.integer
        case "floor" | "ceiling":
            return _increasing(math.floor if term.op == "floor" else math.ceil, args[0])
        case "exp":
            return _increasing(lambda x: max(TINY, math.exp(x)), (lows[0], highs[0]), TINY)
        case "log":
            return _increasing(lambda x: math.log(x) if x > 0 else -INF, args[0])
        case "sum":
            n = math.prod(len(i.range) for i in term.bound)
            return _product(args[0], (n, n))
        case "largest":
            return args[0]
        case "categorical":
            return args[1]
    return _RANGES.get(term.op, (-INF, INF))


def _increasing(f: Callable[[float], float], x: Interval, least: float = -INF) -> Interval:
    def at(value: float) -> float:
        try:
            return f(value)
        except OverflowError:
            return INF if value > 0 else least

    return at(x[0]), at(x[1])


def _magnitude(x: Interval) -> Interval:
    return max(0, x[0], -x[1]), max(-x[0], x[1])


def _times(a: float, b: float) -> float:
    if a == 0 or b == 0:
        return 0
    return a * b or math.copysign(TINY, a * b)  # underflow must not lose the sign


def _product(a: Interval, b: Interval) -> Interval:
    corners = [_times(x, y) for x in a for y in b]
    return min(corners), max(corners)


def _power(base: Interval, exponent: Interval) -> Interval:
    fixed = exponent[0] == exponent[1]
    if fixed and exponent[0] % 2 == 0:
        base = _magnitude(base)
    elif fixed and exponent[0] % 1:
        base = (max(0, base[0]), max(0, base[1]))
    if base[0] < 0:
        return -INF, INF

    def at(x: float, p: float) -> float:
        try:
            return max(float(x) ** p, TINY if x else 0)
        except (OverflowError, ZeroDivisionError):
            return INF

    corners = [at(x, p) for x in base for p in exponent]
    return min(corners), max(corners)
