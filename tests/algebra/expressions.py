"""Random expressions, each as a Term and as a plain function that simplifies nothing."""

import itertools
import math
import operator
import random
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from ppl_mh.algebra import logic, sums
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.intervals import BELOW_ONE, TINY
from ppl_mh.algebra.terms import Array, Term, data, index, number, size

N = 3
INDICES = (index("i", N), index("j", N), index("k", N, 1))
REAL, POSITIVE, UNIT = Array("x"), Array("s", low=TINY), Array("p", low=TINY, high=BELOW_ONE)
VECTOR, LABELS = Array("a", (N,)), Array("z", (N,), True, 0, N - 1)
GROUP, WEIGHT = data("g", [2, 0, 2]), data("w", [0.0, -1.5, 0.5])
NUMBERS = (0, 1, 1, -1, -1, 2, -2, 3, 0.3, Fraction(1, 2), Fraction(-1, 2), Fraction(2, 3))
UNARY = [name for name, f in FUNCTIONS.items() if name not in ("floor", "ceiling", "sign")][:21]
TESTS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
TESTS |= {">": operator.gt, ">=": operator.ge}


class Undefined(Exception):
    """Some part has no value, or one that rounding decides: simplifying may then change it."""


class Expression(NamedTuple):
    term: Term
    at: object  # from a dict of the arrays' and indices' values to a float


def state(seed):
    rng = np.random.default_rng(seed)
    return {
        REAL: rng.normal(size=()),
        POSITIVE: rng.gamma(2, size=()),
        UNIT: rng.random(()),
        VECTOR: rng.normal(size=N),
        LABELS: rng.integers(N, size=N),
    }


def plain(function, *parts):
    def at(values):
        with np.errstate(all="ignore"):
            result = float(function(*(part.at(values) for part in parts)))
        if not (result == 0 or 1e-5 < abs(result) < 1e5):
            raise Undefined
        return result

    return at


def _clear(a, b):
    if abs(a - b) < 1e-4 and (a % 1 or b % 1 or a != b):
        raise Undefined
    return a, b


class Writer:
    """Earlier parts are used again, since the rules act on parts that match."""

    def __init__(self, seed):
        self.rng, self.made = random.Random(seed), []

    def pick(self, *options):
        return self.rng.choice(options)

    def constant(self, value):
        return Expression(number(value), lambda _: float(value))

    def element(self, array, *subscripts):
        def at(values):
            held = values[array] if array.values is None else array.values
            return float(held[tuple(int(s.at(values)) for s in subscripts)])

        return Expression(array[tuple(s.term for s in subscripts)], at)

    def subscript(self):
        i = self.pick(*INDICES)
        own, shift = Expression(i, lambda values: values[i]), self.pick(-1, 1, 2)
        return self.pick(
            *(own, own, own, self.constant(self.pick(0, 2))),
            *(self.element(GROUP, own), self.element(LABELS, own)),
            Expression(apply("mod", i + shift, size(N)), lambda values: (values[i] + shift) % N),
            Expression(N - 1 - i, lambda values: N - 1 - values[i]),
        )

    def leaf(self):
        return self.pick(
            *(self.element(array) for array in (REAL, POSITIVE, UNIT)),
            *(self.element(array, self.subscript()) for array in (VECTOR, VECTOR, WEIGHT)),
            *(self.constant(self.pick(*NUMBERS)), self.subscript()),
        )

    def condition(self, depth):
        kind = self.pick("whole", "whole", "real", *["and", "or", "not"] * (depth > 0))
        if kind in ("whole", "real"):
            op = self.pick(*TESTS, "==", "==") if kind == "whole" else self.pick("<", ">=")
            a, b = (self.subscript() if kind == "whole" else self.real(depth - 1) for _ in "ab")
            if kind == "whole" and self.pick(False, False, True):
                b = self.join(operator.add, b, self.constant(self.pick(-1, 1)))
            term = logic.compare(op, a.term, b.term)
            return Expression(term, plain(lambda *pair: TESTS[op](*_clear(*pair)), a, b))
        a, b = self.condition(depth - 1), self.condition(depth - 1)
        if kind == "not":
            return Expression(logic.negate(a.term), plain(operator.not_, a))
        if kind == "or":
            return Expression(logic.either(a.term, b.term), plain(max, a, b))
        return self.join(operator.mul, a, b)

    def join(self, op, a, b):
        return Expression(op(a.term, b.term), plain(lambda x, y: op(np.float64(x), y), a, b))

    def call(self, name, *parts):
        term = apply(name, *(part.term for part in parts))
        return Expression(term, plain(FUNCTIONS[name].numeric, *parts))

    def reduction(self, op, body):
        over = self.rng.sample(INDICES, self.pick(1, 1, 2))
        combine = {"sum": math.fsum, "largest": max, "logsumexp": np.logaddexp.reduce}[op]

        def at(values):
            points = itertools.product(*(i.range for i in over))
            return combine([body.at(values | dict(zip(over, p, strict=True))) for p in points])

        return Expression(sums.reduction(op, body.term, *over), plain(float, Expression(None, at)))

    def real(self, depth):
        if self.made and self.rng.random() < 0.2:
            return self.pick(*self.made)
        self.made.append(self.leaf() if depth <= 0 else self._compound(depth))
        return self.made[-1]

    def _compound(self, depth):
        a, one = self.real(depth - 1), self.constant(1)
        match self.pick(*"+++**^^fflllsssgwm1"):
            case "+":
                return self.join(self.pick(operator.add, operator.sub), a, self.real(depth - 1))
            case "*":
                return self.join(self.pick(operator.mul, operator.truediv), a, self.real(depth - 1))
            case "^":
                exponent = self.constant(self.pick(*NUMBERS))
                return self.join(operator.pow, a, self.pick(exponent, exponent, self.leaf()))
            case "f":
                return self.call(self.pick(*UNARY, *["exp", "exp", "abs", "expit", "erf"] * 4), a)
            case "l":
                return self.call(self.pick("log", "exp"), a)
            case "1":
                inner = self.call(self.pick("exp", "expit", "erf", "erfc"), a)
                return self.join(self.pick(operator.add, operator.sub), one, inner)
            case "m":
                return self.call(self.pick("min", "max", "logaddexp"), a, self.real(depth - 1))
            case "g":
                return self.join(operator.mul, self.condition(depth - 1), a)
            case "w":
                c, b = self.condition(depth - 1), self.real(depth - 1)
                term = logic.where(c.term, a.term, b.term)
                return Expression(term, lambda values: (a if c.at(values) else b).at(values))
        if self.pick(True, False):
            a = self.join(operator.mul, self.condition(0), a)
        return self.reduction(self.pick(*["sum"] * 6, "largest", "logsumexp"), a)


def tabulate(expression, values):
    """At every value of the indices; NaN where it is undefined."""
    table = np.full([len(i.range) for i in INDICES], np.nan)
    points = itertools.product(*(i.range for i in INDICES))
    for n, point in enumerate(points):
        try:
            table.flat[n] = expression.at(values | dict(zip(INDICES, point, strict=True)))
        except Undefined:
            continue
    return table
