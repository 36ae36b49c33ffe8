"""sympy objects to syntax trees."""

import math
from collections.abc import Iterator
from fractions import Fraction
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
from ppl_mh.language.symbolic import Symbolic
from ppl_mh.language.syntax import Mistake, Statement, Syntax, literal, located

_OPERATORS = {sp.Add: "+", sp.Mul: "*", sp.Pow: "^", sp.And: "and", sp.Or: "or", sp.Not: "not"}
_SETS = ("Reals", "Integers", "Naturals", "Naturals0")


def is_random(value: Any) -> bool:
    """Whether this is a `sympy.stats` variable, which is slow to import."""
    return isinstance(value, sp.Basic) and hasattr(type(value), "pspace")


def _text(value: Any) -> str:
    if is_random(value):
        return str(value.pspace.distribution)
    return sp.sstr(value, order="none", full_prec=False)


class Reader:
    """Converts the expressions of one model, and remembers the user's symbols by name."""

    def __init__(self, symbols: dict[str, Any]) -> None:
        self.symbols = symbols
        self._done: dict[int, tuple[Any, Syntax]] = {}

    def entry(self, key: Any, value: Any) -> Iterator[Statement]:
        """The statements of one entry of a dict."""
        key = key.symbol if is_random(key) else key
        for item in value if isinstance(value, list) else [value]:
            right, guard = item if isinstance(item, tuple) and len(item) == 2 else (item, None)
            kind: Any = "="
            if isinstance(right, Symbolic) or is_random(right):
                kind = "~"
            elif isinstance(right, sp.Set | SimplexSet | range | set | frozenset):
                kind = "in"
            try:
                if not isinstance(key, sp.Symbol | sp.Indexed | MatrixElement):
                    raise Mistake("a key must be a symbol such as mu, or an element such as y[i]")
                left, tree = self.read(key), self.distribution(right)
                conditions = [] if guard is None else [self.read(as_condition(guard))]
            except Mistake as mistake:
                raise located(str(mistake), f"{key} {kind} ...", None) from None
            text = f"{key} {kind} {_text(right)}" + ("" if guard is None else f" where {guard}")
            late = sorted((i for i in key.atoms(sp.Idx) if i.lower not in (None, 0)), key=str)
            conditions[:0] = [Syntax("<=", map(self.read, (i.lower, i))) for i in late]
            condition = Syntax("and", conditions) if late else next(iter(conditions), None)
            origin = Origin(text, None, left.value if kind == "~" else None)
            yield Statement(kind, origin, tree, left, condition)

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
                raise Mistake(f"{value!r} is not a sympy expression")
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
