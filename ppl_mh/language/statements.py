"""What a model written in Python needs beside sympy and the distributions."""

from numbers import Integral
from typing import Any

import sympy as sp
from sympy.logic.boolalg import Boolean

from ppl_mh.errors import ModelError


class Length(sp.Symbol):
    """The length of an index: a number in the data or, as |i|, whatever the model implies."""


def indices(names: str = "", /, **lengths: int | str) -> Any:
    """Indices for which plain `Sum(expr, i)` works: `i, j, k = indices("i j", k=3)`.

    A length is a number, or the name of a number in the data.
    """
    if not isinstance(names, str):
        raise ModelError('indices are named in one string, as in indices("i j", k=3)')
    made = []
    for name, length in (dict.fromkeys(names.replace(",", " ").split()) | lengths).items():
        if length is None or isinstance(length, str):
            made.append(sp.Idx(name, Length(length or f"|{name}|", integer=True, positive=True)))
        elif isinstance(length, Integral) and int(length) > 0:
            made.append(sp.Idx(name, int(length)))
        else:
            raise ModelError(f"the length of {name} must be a positive whole number or a name")
    return made[0] if len(made) == 1 else tuple(made)


def as_condition(condition: Any) -> Boolean:
    if isinstance(condition, bool):
        raise ModelError(
            f"a condition is just {condition}: Python settles == and != on symbols at once, "
            "so write sympy.Eq(a, b) or sympy.Ne(a, b)"
        )
    if not isinstance(condition, Boolean):
        raise ModelError(f"{condition!r} is not a sympy condition")
    return condition


class indicator(sp.Function):
    """1 where a condition holds and 0 elsewhere.

    It is no Piecewise, since a Sum would multiply out the cases of several.
    """

    is_integer = True
    is_nonnegative = True

    def __new__(cls, condition: Any, **options: Any) -> Any:
        condition = as_condition(condition)
        if condition in (sp.true, sp.false):
            return sp.Integer(int(bool(condition)))
        return sp.Expr.__new__(cls, condition)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.S.Zero

    def _eval_rewrite_as_Piecewise(self, condition: Boolean, **hints: Any) -> sp.Expr:
        return sp.Piecewise((1, condition), (0, True))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return rf"\left[{printer._print(self.args[0])}\right]" + (f"^{{{exp}}}" if exp else "")


class Guardable:
    def where(self, condition: Any) -> tuple[Any, Boolean | str]:
        """The same statement, for only those elements that meet a condition on indices and data."""
        return self, condition if isinstance(condition, str) else as_condition(condition)


class SimplexSet(Guardable):
    """Positive numbers that sum to 1 over the last index."""

    def __repr__(self) -> str:
        return "Simplex"


Simplex = SimplexSet()
