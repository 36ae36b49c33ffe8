"""Every scalar function that a term may use: its numpy form, sympy form and derivative.

A new function is a row here and a kernel of the same name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ppl_mh.algebra.arithmetic import sqrt
from ppl_mh.algebra.functions import apply, exp
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.terms import ONE, PI, ZERO, Term


@dataclass(frozen=True)
class Function:
    numeric: Callable[..., Any]
    formula: str  # in sympy, of the arguments x, y and z
    # One partial derivative for each argument; None where there is no closed form.
    partials: Callable[..., tuple[Term | None, ...]]

    def symbolic(self, *args: Any) -> Any:
        from sympy import sympify  # a model in text runs without it

        return sympify(self.formula, dict(zip("xyz", args, strict=False)))


def _unary(numeric: Any, formula: str, derivative: Callable[[Term], Term | None]) -> Function:
    return Function(numeric, formula, lambda x: (derivative(x),))


def _loggamma(x: np.ndarray) -> np.ndarray:
    return np.where(x <= 0, np.inf, special.gammaln(x))


def _gamma_density(a: Term, x: Term) -> Term:
    return exp((a - 1) * apply("log", x) - x - apply("loggamma", a))


def _beta_density(a: Term, b: Term, x: Term) -> Term:
    log_beta = apply("loggamma", a) + apply("loggamma", b) - apply("loggamma", a + b)
    return exp((a - 1) * apply("log", x) + (b - 1) * apply("log", 1 - x) - log_beta)


def _t_density(nu: Term, x: Term) -> Term:
    ratio = exp(apply("loggamma", (nu + 1) / 2) - apply("loggamma", nu / 2))
    return ratio / sqrt(nu * PI) * (1 + x**2 / nu) ** (-(nu + 1) / 2)


FUNCTIONS: dict[str, Function] = {
    "exp": _unary(np.exp, "exp(x)", exp),
    "log": _unary(np.log, "log(x)", lambda x: 1 / x),
    "abs": _unary(np.abs, "Abs(x)", lambda x: apply("sign", x)),
    "sign": _unary(np.sign, "sign(x)", lambda x: ZERO),
    "floor": _unary(np.floor, "floor(x)", lambda x: ZERO),
    "ceiling": _unary(np.ceil, "ceiling(x)", lambda x: ZERO),
    "sin": _unary(np.sin, "sin(x)", lambda x: apply("cos", x)),
    "cos": _unary(np.cos, "cos(x)", lambda x: -apply("sin", x)),
    "tan": _unary(np.tan, "tan(x)", lambda x: 1 + apply("tan", x) ** 2),
    "asin": _unary(np.arcsin, "asin(x)", lambda x: 1 / sqrt(1 - x**2)),
    "acos": _unary(np.arccos, "acos(x)", lambda x: -1 / sqrt(1 - x**2)),
    "atan": _unary(np.arctan, "atan(x)", lambda x: 1 / (1 + x**2)),
    "sinh": _unary(np.sinh, "sinh(x)", lambda x: apply("cosh", x)),
    "cosh": _unary(np.cosh, "cosh(x)", lambda x: apply("sinh", x)),
    "tanh": _unary(np.tanh, "tanh(x)", lambda x: 1 - apply("tanh", x) ** 2),
    "asinh": _unary(np.arcsinh, "asinh(x)", lambda x: 1 / sqrt(x**2 + 1)),
    "acosh": _unary(np.arccosh, "acosh(x)", lambda x: 1 / sqrt(x**2 - 1)),
    "atanh": _unary(np.arctanh, "atanh(x)", lambda x: 1 / (1 - x**2)),
    "erf": _unary(special.erf, "erf(x)", lambda x: 2 * exp(-(x**2)) / sqrt(PI)),
    "erfc": _unary(special.erfc, "erfc(x)", lambda x: -2 * exp(-(x**2)) / sqrt(PI)),
    "loggamma": _unary(_loggamma, "loggamma(x)", lambda x: apply("digamma", x)),
    "digamma": _unary(special.digamma, "digamma(x)", lambda x: apply("trigamma", x)),
    "trigamma": _unary(lambda x: special.zeta(2, x), "trigamma(x)", lambda x: None),
    "softplus": _unary(
        lambda x: np.logaddexp(0, x), "log(1 + exp(x))", lambda x: apply("expit", x)
    ),
    "expit": _unary(
        special.expit,
        "1 / (1 + exp(-x))",
        lambda x: apply("expit", x) * apply("expit", -x),
    ),
    "log_ndtr": _unary(
        special.log_ndtr,
        "log(erfc(-x / sqrt(2)) / 2)",
        lambda x: exp(-(x**2) / 2 - apply("log_ndtr", x)) / sqrt(2 * PI),
    ),
    "ndtri": _unary(
        special.ndtri,
        "sqrt(2) * erfinv(2 * x - 1)",
        lambda p: sqrt(2 * PI) * exp(apply("ndtri", p) ** 2 / 2),
    ),
    "min": Function(
        np.minimum, "Min(x, y)", lambda a, b: (compare("<=", a, b), compare("<", b, a))
    ),
    "max": Function(
        np.maximum, "Max(x, y)", lambda a, b: (compare("<=", b, a), compare("<", a, b))
    ),
    "mod": Function(np.mod, "Mod(x, y)", lambda a, b: (ONE, -apply("floor", a / b))),
    "atan2": Function(
        np.arctan2, "atan2(x, y)", lambda y, x: (x / (x**2 + y**2), -y / (x**2 + y**2))
    ),
    "logaddexp": Function(
        np.logaddexp,
        "log(exp(x) + exp(y))",
        lambda a, b: (apply("expit", a - b), apply("expit", b - a)),
    ),
    "gammainc": Function(
        special.gammainc,
        "lowergamma(x, y) / gamma(x)",
        lambda a, x: (None, _gamma_density(a, x)),
    ),
    "gammaincc": Function(
        special.gammaincc,
        "uppergamma(x, y) / gamma(x)",
        lambda a, x: (None, -_gamma_density(a, x)),
    ),
    "betainc": Function(
        special.betainc,
        "betainc_regularized(x, y, 0, z)",
        lambda a, b, x: (None, None, _beta_density(a, b, x)),
    ),
    "stdtr": Function(
        special.stdtr,
        "(1 + sign(y) * (1 - betainc_regularized(x / 2, 1 / 2, 0, x / (x + y**2)))) / 2",
        lambda nu, x: (None, _t_density(nu, x)),
    ),
    "besseli": Function(
        special.iv,
        "besseli(x, y)",
        lambda v, x: (None, (apply("besseli", v - 1, x) + apply("besseli", v + 1, x)) / 2),
    ),
}
