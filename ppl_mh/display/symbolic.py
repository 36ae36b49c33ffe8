"""Terms as sympy expressions, in the user's own symbols."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import sympy as sp

from ppl_mh.algebra.arithmetic import coefficient, factors, partition
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.logic import compare, negate
from ppl_mh.algebra.sums import fresh, substitute
from ppl_mh.algebra.terms import ZERO, Array, Number, Term
from ppl_mh.display.objects import Cholesky, Inverse, Largest, LogDet, Smallest
from ppl_mh.display.tidy import scaled
from ppl_mh.language.statements import indicator

Alias = tuple[str, tuple[Term, ...]]  # the name that an array shows, and its leading subscripts
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, "==": sp.Eq, "!=": sp.Ne}
_BINDERS = {"largest": Largest, "inverse": Inverse, "cholesky": Cholesky, "logdet": LogDet}


class Converter:
    """A name with primes has the assumptions of the name without them."""

    def __init__(self, symbols: Mapping[str, Any], aliases: Mapping[Array, Alias]) -> None:
        self.symbols, self.aliases = symbols, aliases
        self.reserved = {i for _, at in aliases.values() for s in at for i in s.indices}
        self.done: dict[Term, sp.Expr] = {}

    def __call__(self, term: Term) -> sp.Expr:
        if term not in self.done:
            self.done[term] = self._convert(term)
        return self.done[term]

    def condition(self, t: Term) -> sp.Basic:
        if t.op == "number":
            return sp.sympify(bool(t.value))
        if t.op in ("*", "or"):
            return (sp.And if t.op == "*" else sp.Or)(*map(self.condition, t.args))
        relation = _RELATIONS[t.op](*map(self, t.args), evaluate=False)
        left, right = (self._weight(side) for side in t.args)
        return relation.reversed if left < right else relation

    def _weight(self, side: Term) -> tuple[bool, ...]:
        """The heavier side of a comparison goes on the left."""
        aliased = not side.unknowns.isdisjoint(self.aliases)
        return side.op != "number", side.op != "index", aliased and side.op == "element"

    def _convert(self, t: Term) -> sp.Expr:
        if t.op in ("number", "size"):
            return _number(t.value)
        if t.boolean:
            return sp.Mul(*(indicator(self.condition(f)) for f in factors(t)))
        match t.op:
            case "pi":
                return sp.pi
            case "index":
                return self._symbol(t.name, integer=True)
            case "element":
                return self._element(t)
            case "+":
                return sp.Add(*map(self, t.args))
            case "*":
                return self._product(t)
            case "^":
                return sp.Pow(*map(self, t.args))
            case "where":
                return self._cases(t.args[0], self(t.args[1]), self(t.args[2]))
            case "require":
                return self._cases(t.args[0], sp.S.Zero, -sp.oo)
            case "sum":
                over = set(t.bound)
                inside, outside = partition(t.args[0], lambda f: f.indices & over)
                return self(outside) * _sum(*self._bind(inside, t.bound))
            case "logsumexp":
                body, *limits = self._bind(t.args[0], t.bound)
                return sp.log(_sum(sp.exp(body, evaluate=False), *limits), evaluate=False)
            case op if op in _BINDERS:
                subscripts = map(self, t.args[1 + len(t.bound) :])
                return _BINDERS[op](*self._bind(t.args[0], t.bound), *subscripts)
        function, args = FUNCTIONS[t.op].symbolic, list(map(self, t.args))
        # Terms are in normal form already, and sympy's attempts at more are slow.
        return function(*args, evaluate=False) if isinstance(function, type) else function(*args)

    def _symbol(self, name: str, **assumptions: bool) -> Any:
        if name in self.symbols:
            return self.symbols[name]
        plain = self.symbols.get(name.rstrip("'"))
        if isinstance(plain, sp.IndexedBase):
            return sp.IndexedBase(name, **plain.assumptions0)
        return sp.Symbol(name, **(plain.assumptions0 if type(plain) is sp.Symbol else assumptions))

    def _element(self, t: Term) -> sp.Expr:
        name, leading = self.aliases.get(t.value, (t.name, ()))
        symbol, subscripts = self._symbol(name), tuple(map(self, (*leading, *t.args)))
        if not subscripts:
            return symbol
        return (sp.IndexedBase(symbol) if isinstance(symbol, sp.Symbol) else symbol)[subscripts]

    def _product(self, t: Term) -> sp.Expr:
        c, rest = coefficient(t)
        if math.isinf(c):  # in a term 0·∞ is 0
            nonzero = rest if rest.boolean else compare("!=", rest, ZERO)
            return self._cases(
                nonzero, _number(c) * (1 if rest.low >= 0 else self(rest)), sp.S.Zero
            )
        if c == -1 and rest.op == "largest":
            return Smallest(*self._bind(scaled(-1, rest.args[0]), rest.bound))
        return sp.Mul(*map(self, t.args))

    def _cases(self, test: Term, then: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
        if test.op == "!=":
            test, then, otherwise = negate(test), otherwise, then
        rest = otherwise.args if isinstance(otherwise, sp.Piecewise) else [(otherwise, True)]
        return sp.Piecewise((then, self.condition(test)), *rest, evaluate=False)

    def _bind(self, body: Term, over: Iterable[Term]) -> list[Any]:
        """A body and its limits. Indices of one name are one symbol, so a clash gets a prime."""
        taken, renamed = {*(body.indices - set(over)), *self.reserved}, {}
        for i in over:
            clash = i.name in {j.name for j in taken}
            renamed[i] = fresh(i, {*taken, *over}) if clash else i
            taken.add(renamed[i])
        limits = (sp.Tuple(self(i), i.range.start, i.range.stop - 1) for i in renamed.values())
        return [self(substitute(body, renamed)), *limits]


def _sum(body: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
    # Sum's own constructor would multiply out the cases of every Piecewise in the body.
    result = sp.Expr.__new__(sp.Sum, body, *limits)
    result.is_commutative = True
    return result


def _number(value: Number) -> sp.Expr:
    if isinstance(value, int | Fraction) or not math.isfinite(value):
        return sp.sympify(value)
    # The shortest decimal within the rounding of (a - 1) + 1, which is how a shape a is derived.
    slack = 4e-16 * abs(value) + min(2e-16, 1e-7 * abs(value))
    decimals = (float(f"{value:.{digits}e}") for digits in range(17))
    short = next(d for d in decimals if abs(d - value) <= slack)
    return sp.Integer(int(short)) if short.is_integer() and abs(short) < 1e15 else sp.Float(short)
