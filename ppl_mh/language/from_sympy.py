"""sympy objects to syntax trees."""

import math
import reprlib
from collections.abc import Iterator
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

from ppl_mh.algebra.intervals import to_float
from ppl_mh.errors import ModelError
from ppl_mh.language.foreign import translate
from ppl_mh.language.joint import Origin
from ppl_mh.language.limits import MAX_DEPTH
from ppl_mh.language.statements import Length, SimplexSet, as_condition
from ppl_mh.language.symbolic import FAMILIES, Symbolic
from ppl_mh.language.syntax import Mistake, Statement, Syntax, literal, located

_OPERATORS = {sp.Add: "+", sp.Mul: "*", sp.Pow: "^", sp.And: "and", sp.Or: "or", sp.Not: "not"}
_SETS = ("Reals", "Integers", "Naturals", "Naturals0")
_SET_NAMES = (*_SETS, "Simplex", "Interval", "Range", "FiniteSet")


def is_random(value: Any) -> bool:
    """Whether this is a `sympy.stats` variable, which is slow to import."""
    return isinstance(value, sp.Basic) and hasattr(type(value), "pspace")


def _text(value: Any) -> str:
    if is_random(value):
        return str(value.pspace.distribution)
    return sp.sstr(value, order="none", full_prec=False)


def _not_sympy(value: Any) -> str:
    if isinstance(value, type):
        return f"{value.__name__} needs its parameters, as in {value.__name__}(...)"
    if type(value).__module__.startswith(("scipy.stats", "pymc", "pytensor")):
        return "distributions come from ppl_mh, such as mh.Normal(0, 1), or from sympy.stats"
    if callable(value):
        return "a Python function cannot be read; call it on sympy symbols, and give the result"
    return f"{reprlib.repr(value)} is not a sympy expression"


class Reader:
    """Converts the expressions of one model, and remembers the user's symbols by name."""

    def __init__(self, symbols: dict[str, Any]) -> None:
        self.symbols = symbols
        self._done: dict[int, tuple[Any, Syntax]] = {}

    def entry(self, key: Any, value: Any) -> Iterator[Statement]:
        """The statements of one entry of a dict."""
        key = key.symbol if is_random(key) else key
        items = value if isinstance(value, list) else [value]
        try:
            if isinstance(value, list) and all(isinstance(item, Real) for item in items):
                raise Mistake("a list holds several statements; an array belongs in the data")
            for item in items:
                guarded = isinstance(item, tuple) and len(item) == 2
                yield self._statement(key, *(item if guarded else [item]))
        except Mistake as mistake:
            raise located(str(mistake), f"{key}: ...", None) from None

    def _statement(self, key: Any, right: Any, guard: Any = None) -> Statement:
        named = isinstance(key, str | sp.Symbol | sp.Indexed | MatrixElement)
        if not named or (left := self._part(key)).op != "name":
            raise Mistake("a key must be a symbol such as mu, or an element such as y[i]")
        tree, conditions = self._part(right), []
        kind: Any = "="
        if is_random(right) or (tree.op == "call" and tree.value in FAMILIES):
            kind = "~"
        elif isinstance(right, sp.Set) or tree.value in _SET_NAMES:
            kind = "in"
        indices = [] if isinstance(key, str) else sorted(key.atoms(sp.Idx), key=str)
        for i in (i for i in indices if i.lower not in (None, 0)):
            conditions.append(Syntax("<=", map(self.read, (i.lower, i))))
        if guard is not None:
            conditions.append(self._part(guard if isinstance(guard, str) else as_condition(guard)))
        text = f"{key} {kind} {_text(right)}" + ("" if guard is None else f" where {guard}")
        condition = Syntax("and", conditions) if conditions[1:] else next(iter(conditions), None)
        origin = Origin(text, None, left.value if kind == "~" else None)
        return Statement(kind, origin, tree, left, condition)

    def _part(self, value: Any) -> Syntax:
        if isinstance(value, str):
            from ppl_mh.language.grammar import parse_expression

            return parse_expression(value)[0]
        return self.distribution(value)

    def expression(self, value: Any, kind: str) -> tuple[Syntax, str]:
        """A tree, and the text to show for it."""
        value = as_condition(value) if kind == "require" else value
        try:
            tree = self.distribution(value) if kind == "expression" else self.read(value)
        except Mistake as mistake:
            raise ModelError(f"in the {kind}: {mistake}") from None
        return tree, _text(value)

    def lengths(self) -> Iterator[tuple[str, Syntax]]:
        """Those that the indices read so far carry with them."""
        for name, symbol in list(self.symbols.items()):
            if isinstance(symbol, sp.Idx) and symbol.upper not in (None, sp.oo):
                yield name, self.read(symbol.upper + 1)

    def read(self, value: Any, depth: int = 0) -> Syntax:
        if depth > MAX_DEPTH:
            raise Mistake(f"the expression is nested over {MAX_DEPTH} deep")
        if id(value) not in self._done:
            self._done[id(value)] = value, self._convert(value, depth + 1)
        return self._done[id(value)][1]

    def distribution(self, value: Any) -> Syntax:
        """As `read`, but a `sympy.stats` variable stands for its distribution and not its name."""
        return translate(value, self.read) if is_random(value) else self.read(value)

    def _name(self, symbol: Any) -> str:
        name = str(symbol.label if isinstance(symbol, sp.Idx) else symbol.name)
        if self.symbols.setdefault(name, symbol) != symbol:
            both = " and ".join(map(sp.srepr, (self.symbols[name], symbol)))
            raise ModelError(f"two different symbols are named {name}: {both}; use one of them")
        return name

    def _convert(self, value: Any, depth: int) -> Syntax:
        def each(values: Any) -> list[Syntax]:
            return [self.read(v, depth) for v in values]

        if isinstance(value, np.generic):
            value = value.item()
        match value:
            case int() | float() | Fraction():
                return literal(value + 0)
            case range():
                return Syntax("call", each([value.start, value.stop, value.step]), "Range")
            case set() | frozenset():
                return Syntax("call", each(value), "FiniteSet")
            case SimplexSet():
                return Syntax("name", (), "Simplex")
            case sp.Rational():
                return literal(Fraction(value.p, value.q))
            case _ if not isinstance(value, sp.Basic):
                raise Mistake(_not_sympy(value))
            case _ if value is sp.pi:
                return Syntax("call", (), "pi")
            case _ if value in (sp.true, sp.false):
                return literal(int(bool(value)))
            case _ if value in (sp.nan, sp.zoo, sp.I):
                raise Mistake(f"sympy has turned part of this into {value}, which is not real")
            case sp.Number() | sp.NumberSymbol():
                return literal(math.copysign(to_float(value), float(sp.sign(value))))
            case Length():
                if value.name.startswith("|"):
                    return Syntax("call", [Syntax("limit", (), value.name[1:-1])], "length")
                return Syntax("name", (), value.name)
            case sp.Indexed():
                return Syntax("name", each(value.indices), self._name(value.base))
            case MatrixElement() if value.parent.is_symbol:
                return Syntax("name", each([value.i, value.j]), self._name(value.parent))
            case sp.Symbol() | sp.Idx() | sp.IndexedBase():
                return Syntax("name", (), self._name(value))
            case _ if is_random(value):
                return self.read(value.symbol, depth)
            case sp.Sum() | sp.Product():
                limits = [self._limit(*limit, depth=depth) for limit in value.limits]
                return Syntax(type(value).__name__.lower(), [*each([value.function]), *limits])
            case Relational():
                return Syntax(value.rel_op, each(value.args))
            case sp.Tuple():
                return Syntax("list", each(value))
            case Symbolic():
                return self._family(value, depth)
            case sp.Interval():
                flags = [bool(value.left_open), bool(value.right_open)]
                return Syntax("call", each([value.start, value.end, *flags]), "Interval")
            case sp.Set() if type(value).__name__ in _SETS:
                return Syntax("name", (), type(value).__name__)
            case AppliedUndef():
                raise Mistake(f"the function {value.func} has no definition")
        if type(value) in _OPERATORS:
            return Syntax(_OPERATORS[type(value)], each(value.args))
        if isinstance(value, sp.Function | sp.Max | sp.Min | sp.Set | sp.ITE | sp.Xor | sp.Implies):
            return Syntax("call", each(value.args), type(value).__name__)
        if isinstance(value, sp.UnevaluatedExpr):
            return self.read(value.args[0], depth)
        raise Mistake(f"a model cannot use {type(value).__name__}; write it with indices and Sum")

    def _limit(self, index: Any, *ends: Any, depth: int) -> Syntax:
        whole = isinstance(index, sp.Idx) and index.lower == 0 and ends == (0, index.upper)
        ends = () if whole else ends
        return Syntax("limit", [self.read(end, depth) for end in ends], self._name(index))

    def _family(self, distribution: Symbolic, depth: int) -> Syntax:
        args = []
        for keyword, value in distribution.arguments():
            inner = value is distribution.given.get("dist")
            tree = self.distribution(value) if inner else self.read(value, depth)
            args.append(Syntax("keyword", [tree], keyword) if keyword else tree)
        return Syntax("call", args, type(distribution).__name__)
