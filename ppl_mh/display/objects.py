"""The sympy objects that conditionals need beside the distributions."""

from typing import Any

import sympy as sp
from sympy.printing.pretty.stringpict import prettyForm


class Proportional(sp.Basic):
    """A density of no known family: ∝ exp(log_density), for `variable` in `support`."""

    variable = property(lambda self: self.args[0])
    log_density = property(lambda self: self.args[1])
    support = property(lambda self: self.args[2])

    def _sympystr(self, printer: Any) -> str:
        x, log_density, support = map(printer._print, self.args)
        return f"proportional to exp({log_density}) for {x} in {support}"

    def _latex(self, printer: Any) -> str:
        x, log_density, support = map(printer._print, self.args)
        return rf"p({x} \mid \cdot) \propto \exp\left({log_density}\right), \quad {x} \in {support}"

    def _pretty(self, printer: Any) -> prettyForm:
        density = sp.exp(self.log_density, evaluate=False)
        words = ["proportional to ", density, " for ", self.variable, " in ", self.support]
        return printer.join("", [printer._print(word) for word in words])


class Transformed(sp.Basic):
    """The law of an unknown of which `expression`, a power or a shift, has a `distribution`."""

    expression = property(lambda self: self.args[0])
    distribution = property(lambda self: self.args[1])

    def _sympystr(self, printer: Any) -> str:
        return " ~ ".join(map(printer._print, self.args))

    def _latex(self, printer: Any) -> str:
        return r" \sim ".join(map(printer._print, self.args))

    def _pretty(self, printer: Any) -> prettyForm:
        return printer.join(" ~ ", [printer._print(arg) for arg in self.args])


class Primed(sp.Symbol):
    """A proposed value such as alpha'. It equals the plain symbol, but is typeset as α'."""

    def _latex(self, printer: Any) -> str:
        return "{" + printer._print(sp.Symbol(self.name[:-1])) + "}'"

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, sp.Symbol) and self._hashable_content() == other._hashable_content()
        )

    def __hash__(self) -> int:
        return hash(sp.Symbol(self.name, **self._assumptions_orig))


class Space(sp.Set):
    """A set of vectors or matrices, by its name."""

    def _sympystr(self, printer: Any) -> str:
        return str(self.args[0])

    def _latex(self, printer: Any) -> str:
        return rf"\text{{{self.args[0]}}}"


class Binder(sp.Expr):
    """A function of an expression over indices; args: it, its limits as in Sum, any subscripts."""

    is_commutative = True
    is_number = False

    function = property(lambda self: self.args[0])
    limits = property(lambda self: [a for a in self.args[1:] if isinstance(a, sp.Tuple)])
    subscripts = property(lambda self: self.args[1 + len(self.limits) :])
    variables = property(lambda self: [limit[0] for limit in self.limits])

    @property
    def free_symbols(self) -> set[sp.Basic]:
        inside = self.function.free_symbols - set(self.variables)
        return inside.union(*(s.free_symbols for s in self.subscripts))


class _Extreme(Binder):
    symbol = ""

    def _sympystr(self, printer: Any) -> str:
        inside = ", ".join(map(printer._print, [self.function, *self.variables]))
        return f"{type(self).__name__}({inside})"

    def _latex(self, printer: Any) -> str:
        over = ",".join(map(printer._print, self.variables))
        return rf"{self.symbol}_{{{over}}}\left({printer._print(self.function)}\right)"


class Largest(_Extreme):
    symbol = r"\max"


class Smallest(_Extreme):
    symbol = r"\min"


class _OfMatrix(Binder):
    """Its matrix has the entry `function` in the row and column that its two indices give."""

    template = ""

    def _matrix(self) -> sp.Basic | None:
        entry = self.function
        named = isinstance(entry, sp.Indexed) and list(entry.indices) == self.variables
        return entry.base if named else None

    def _sympystr(self, printer: Any) -> str:
        entry, row, column = map(printer._print, [self.function, *self.variables])
        matrix = f"[{entry} for {row}, {column}]"
        matrix = matrix if self._matrix() is None else printer._print(self._matrix())
        at = ", ".join(map(printer._print, self.subscripts))
        return f"{type(self).__name__.lower()}({matrix})" + (at and f"[{at}]")

    def _latex(self, printer: Any) -> str:
        entry, row, column = map(printer._print, [self.function, *self.variables])
        matrix = rf"\left({entry}\right)_{{{row},{column}}}"
        matrix = matrix if self._matrix() is None else printer._print(self._matrix())
        at = ",".join(map(printer._print, self.subscripts))
        return rf"\left[{self.template % matrix}\right]" + (at and f"_{{{at}}}")


class Inverse(_OfMatrix):
    template = "{%s}^{-1}"


class Cholesky(_OfMatrix):
    template = r"\operatorname{chol} %s"


class LogDet(_OfMatrix):
    template = r"\log\det %s"
