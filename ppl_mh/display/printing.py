"""Formulas as text in the notation of spec files, and as LaTeX in which names stay text."""

import re
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from ppl_mh.language import typeset
from ppl_mh.language.statements import indicator


def _positive_first(expression: sp.Expr) -> list[sp.Expr]:
    terms = expression.as_ordered_terms()
    return sorted(terms, key=lambda term: bool(term.as_coeff_Mul()[0].is_negative))


def _is_whole_axis(limit: sp.Tuple, lengths: dict[str, int]) -> bool:
    return limit[1] == 0 and limit[2] + 1 == lengths.get(str(limit[0]).rstrip("'"))


def _members(values: sp.Range, dots: str) -> str:
    shown = [*values] if len(values) <= 4 else [values[0], dots, values[-1]]
    return ", ".join(map(str, shown))


class Text(StrPrinter):
    """`lengths` has the length of each index that a sum may name without limits."""

    def __init__(self, lengths: dict[str, int]) -> None:
        super().__init__({"full_prec": False})
        self.lengths = lengths

    def doprint(self, expr: Any) -> str:
        return super().doprint(expr).replace("**", "^")

    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return _positive_first(expr)

    def _print_Pow(self, expr: sp.Pow, rational: bool = False) -> str:
        if expr.exp.is_Integer and expr.exp < -1:
            return "1/" + self._print(sp.Pow(expr.base, -expr.exp, evaluate=False))
        return super()._print_Pow(expr, rational)

    def _print_Sum(self, expr: sp.Sum) -> str:
        limits = (x[0] if _is_whole_axis(x, self.lengths) else x for x in expr.limits)
        return f"Sum({self.stringify([expr.function, *limits], ', ')})"

    def _print_Relational(self, expr: Any) -> str:
        return f"{self._print(expr.lhs)} {expr.rel_op} {self._print(expr.rhs)}"

    def _print_And(self, expr: sp.And) -> str:
        return self.stringify(expr.args, " and ", PRECEDENCE["Or"])

    def _print_Or(self, expr: sp.Or) -> str:
        return self.stringify(expr.args, " or ")

    def _print_indicator(self, expr: indicator) -> str:
        return f"({self._print(expr.args[0])})"

    def _print_Interval(self, expr: sp.Interval) -> str:
        ends = self.stringify(expr.args[:2], ", ")
        return "[("[bool(expr.left_open)] + ends + "])"[bool(expr.right_open)]

    def _print_Range(self, expr: sp.Range) -> str:
        return "{" + _members(expr, "...") + "}"

    def _print_Intersection(self, expr: sp.Intersection) -> str:
        return self.stringify(expr.args, " within ")


class Latex(LatexPrinter):
    def __init__(self, lengths: dict[str, int]) -> None:
        super().__init__()
        self.lengths = lengths

    def _as_ordered_terms(self, expr: sp.Expr, order: Any = None) -> list[sp.Expr]:
        return _positive_first(expr)

    def _name(self, name: str, subscripts: Any = ()) -> str:
        plain = name.rstrip("'")
        return typeset._name(plain, map(self._print, subscripts)) + name[len(plain) :]

    def _print_Symbol(self, expr: Any, style: str = "plain") -> str:
        return self._name(expr.name)

    _print_IndexedBase = _print_Idx = _print_MatrixSymbol = _print_Symbol

    def _print_Indexed(self, expr: sp.Indexed) -> str:
        return self._name(expr.base.name, expr.indices)

    def _print_MatrixElement(self, expr: Any) -> str:
        return self._name(expr.parent.name, (expr.i, expr.j))

    def _print_Sum(self, expr: sp.Sum) -> str:
        """Conditions go under the sign."""
        tests, rest = sp.sift(sp.Mul.make_args(expr.function), _is_test, binary=True)
        body = sp.Mul(*rest) if tests and rest else expr.function
        signs = []
        for limit in expr.limits:
            i, first, last = map(self._print, limit)
            below = ", ".join(self._print(t.args[0]) for t in tests if rest)
            below = rf"\,:\,{below}" if below and limit is expr.limits[-1] else ""
            whole = _is_whole_axis(limit, self.lengths)
            signs.append(
                rf"\sum_{{{i}{below}}}" if whole else rf"\sum_{{{i}={first}{below}}}^{{{last}}}"
            )
        text = self._print(body)
        loose = body.is_Add or text.startswith("-")
        return " ".join([*signs, rf"\left({text}\right)" if loose else text])

    def _print_Range(self, expr: sp.Range) -> str:
        return r"\{" + _members(expr, r"\dots") + r"\}"


def _is_test(factor: sp.Expr) -> bool:
    return isinstance(factor, indicator)


def prose(text: str) -> str:
    """Words for math mode, with nothing that LaTeX, MathJax or HTML could take as markup."""
    safe = re.sub(r"[^A-Za-z0-9 _.,;:()'=+/-]", "?", text.replace("–", "-"))
    return r"\_".join(rf"\text{{{part}}}" for part in safe.split("_"))
