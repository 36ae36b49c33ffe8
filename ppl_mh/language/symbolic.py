"""Each distribution as a sympy object, to write models with and to show conditionals as."""

import reprlib
from typing import Any, NoReturn, Self

import numpy as np
import sympy as sp
from sympy.core.symbol import Str
from sympy.printing.pretty.stringpict import prettyForm

from ppl_mh.language import distributions
from ppl_mh.language.distributions.base import Distribution, Parameters
from ppl_mh.language.statements import Guardable
from ppl_mh.language.syntax import Mistake


class Keyword(sp.Basic):
    """A parameter that was given by a keyword of its own; args: name, value."""


class Symbolic(sp.Basic, Parameters, Guardable):
    """A distribution whose parameters are sympy expressions."""

    def __new__(cls, *args: Any, **keywords: Any) -> Self:
        keywords |= {str(a.args[0]): a.args[1] for a in args if isinstance(a, Keyword)}
        given = cls.by_name([a for a in args if not isinstance(a, Keyword)], keywords)
        given = {name: _to_sympy(value) for name, value in (cls.defaults | given).items()}
        given = cls.by_name([], given)
        parts = [v if name in cls.signature else Keyword(Str(name), v) for name, v in given.items()]
        self = super().__new__(cls, *parts)
        self.given = given
        return self

    def _hashable_content(self) -> tuple[Any, ...]:
        parameters = self.parameters
        return (" ".join(parameters), *parameters.values())

    def __add__(self, other: Any) -> NoReturn:
        raise Mistake(
            f"{self} is a distribution and not a value; make it the value of a symbol in the "
            "dict of statements, and calculate with that symbol"
        )

    __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __add__
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = __add__

    def arguments(self) -> list[tuple[str, Any]]:
        """Each argument as it would be written, after its keyword if it needs one."""
        return [
            (name if name in self.alternatives or name in self.defaults else "", value)
            for name, value in self.given.items()
            if name not in self.defaults or value != _to_sympy(self.defaults[name])
        ]

    def _sympystr(self, printer: Any) -> str:
        parts = [f"{key}=" * bool(key) + printer._print(value) for key, value in self.arguments()]
        return f"{type(self).__name__}({', '.join(parts)})"

    def _latex(self, printer: Any) -> str:
        parts = [rf"\mathrm{{{k}}}=" * bool(k) + printer._print(v) for k, v in self.arguments()]
        return rf"\operatorname{{{type(self).__name__}}}\left({', '.join(parts)}\right)"

    def _pretty(self, printer: Any) -> prettyForm:
        parts = [
            prettyForm(*printer._print(value).left(f"{key}=" * bool(key)))
            for key, value in self.arguments()
        ]
        inside = prettyForm(*printer.join(", ", parts).parens())
        return prettyForm(*inside.left(type(self).__name__))


def _to_sympy(value: Any) -> sp.Basic:
    if isinstance(value, np.ndarray | sp.MatrixBase):
        flat = isinstance(value, sp.MatrixBase) and value.cols == 1
        value = list(value) if flat else value.tolist()
    if isinstance(value, list | tuple):
        return sp.Tuple(*map(_to_sympy, value))
    if not isinstance(value, str):  # sympy would run text as Python
        try:
            return sp.sympify(value, strict=True)
        except sp.SympifyError:
            pass
    if getattr(value, "ndim", 0):
        raise Mistake("a parameter cannot be a table; put that in the data, and subscript its name")
    shown = reprlib.repr(value)
    raise Mistake(f"a parameter must be a number, a sympy expression or a list, not {shown}")


def _symbolic(family: type[Distribution]) -> type[Symbolic]:
    shared = {n: getattr(family, n) for n in ("signature", "alternatives", "defaults", "__doc__")}
    return type(family.__name__, (Symbolic,), shared | {"__module__": __name__})


FAMILIES = {name: _symbolic(family) for name, family in distributions.FAMILIES.items()}


def __getattr__(name: str) -> type[Symbolic]:
    if name not in FAMILIES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return FAMILIES[name]
