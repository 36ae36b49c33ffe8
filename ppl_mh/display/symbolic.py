"""Spelt terms as sympy expressions, in the user's own symbols."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import sympy as sp

from ppl_mh.algebra.arithmetic import coefficient, factors
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.terms import Term
from ppl_mh.display.objects import Cholesky, Inverse, Largest, LogDet, Primed, Smallest
from ppl_mh.display.spelling import is_mirrored, shortest, smallest, spelt
from ppl_mh.language.statements import indicator

_RELATIONS = {"<": sp.Lt, "<=": sp.Le, "==": sp.Eq, "!=": sp.Ne}
_BINDERS = {"largest": Largest, "inverse": Inverse, "cholesky": Cholesky, "logdet": LogDet}


class Converter:
    """For a formula about `element`. x' has the assumptions of x, unless it is `loose`."""

    def __init__(
        self, symbols: Mapping[str, Any], element: Term, loose: Collection[str] = ()
    ) -> None:
        self.symbols, self.element, self.loose = symbols, element, loose
        self.done: dict[Term, sp.Expr] = {}

    def expression(self, term: Term) -> sp.Expr:
        return self._value(spelt(term, self.element))

    def condition(self, term: Term) -> sp.Basic:
        return self._test(spelt(term, self.element))

    def _value(self, t: Term) -> sp.Expr:
        if t not in self.done:
            self.done[t] = self._convert(t)
        return self.done[t]

    def _test(self, t: Term) -> sp.Basic:
        if t.op == "number":
            return sp.sympify(bool(t.value))
        if t.op in ("*", "or"):
            return (sp.And if t.op == "*" else sp.Or)(*map(self._test, t.args))
        relation = _RELATIONS[t.op](*map(self._value, t.args), evaluate=False)
        return relation.reversed if is_mirrored(t.args[0], t.args[1], self.element) else relation

    def _convert(self, t: Term) -> sp.Expr:
        if t.op == "number":
            return sp.sympify(shortest(t.value))
        if t.boolean:
            return sp.Mul(*(indicator(self._test(f)) for f in factors(t)))
        if (body := smallest(t)) is not None:
            return Smallest(self._value(body), *self._limits(coefficient(t)[1].bound))
        match t.op:
            case "pi":
                return sp.pi
            case "index":
                return self._symbol(t.name, integer=True)
            case "where":
                then, otherwise = map(self._value, t.args[1:])
                rest = otherwise.args if t.args[2].op == "where" else [(otherwise, True)]
                return sp.Piecewise((then, self._test(t.args[0])), *rest, evaluate=False)
            case "sum":
                return _sum(self._value(t.args[0]), *self._limits(t.bound))
            case op if op in _BINDERS:
                subscripts = map(self._value, t.args[1 + len(t.bound) :])
                return _BINDERS[op](self._value(t.args[0]), *self._limits(t.bound), *subscripts)
        args = tuple(map(self._value, t.args))
        if t.op == "element":
            symbol = self._symbol(t.name)
            indexed = sp.IndexedBase(symbol) if args and isinstance(symbol, sp.Symbol) else symbol
            return indexed[args] if args else symbol
        if t.op in ("+", "*", "^"):
            return {"+": sp.Add, "*": sp.Mul, "^": sp.Pow}[t.op](*args)
        if t.op in ("min", "max"):
            return (sp.Min if t.op == "min" else sp.Max)(*args, evaluate=False)
        blanks = sp.symbols("x y z")[: len(args)]
        form = FUNCTIONS[t.op].symbolic(*blanks)
        if form.args == blanks:  # left unevaluated: sympy would work out loggamma(10**8) exactly
            return form.func(*args, evaluate=False)
        return form.xreplace(dict(zip(blanks, args, strict=True)))

    def _symbol(self, name: str, **assumptions: bool) -> Any:
        if name in self.symbols:
            return self.symbols[name]
        plain: Any = None if name in self.loose else self.symbols.get(name.rstrip("'"))
        kind = Primed if name.endswith("'") and len(name.rstrip("'")) > 1 else sp.Symbol
        if isinstance(plain, sp.IndexedBase):
            return sp.IndexedBase(kind(name, **plain.assumptions0), **plain.assumptions0)
        return kind(name, **(plain.assumptions0 if type(plain) is sp.Symbol else assumptions))

    def _limits(self, over: Iterable[Term]) -> list[sp.Tuple]:
        return [sp.Tuple(self._value(i), i.range.start, i.range.stop - 1) for i in over]


def _sum(body: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
    # Sum's own constructor would multiply out the cases of every Piecewise in the body.
    result = sp.Expr.__new__(sp.Sum, body, *limits)
    result.is_commutative = True
    return result
