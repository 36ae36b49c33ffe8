"""Every scalar function that a term may use: its numpy form, sympy form and derivative.

A new function is a row here and a kernel of the same name.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from scipy import special

from ppl_mh.algebra.arithmetic import sqrt
from ppl_mh.algebra.functions import apply, exp
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.terms import ONE, PI, ZERO, Term


@dataclass(frozen=True)
class Function:
    numeric: Callable[..., Any]
    symbolic: Callable[..., sp.Expr]
    # One partial derivative for each argument; None where there is no closed form.
    partials: Callable[..., tuple[Term | None, ...]]


def _unary(numeric: Any, symbolic: Any, derivative: Callable[[Term], Term | None]) -> Function:
    return Function(numeric, symbolic, lambda x: (derivative(x),))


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


def _t_distribution(nu: sp.Expr, x: sp.Expr) -> sp.Expr:
    tail = sp.betainc_regularized(nu / 2, sp.S.Half, 0, nu / (nu + x**2))
    return (1 + sp.sign(x) * (1 - tail)) / 2


FUNCTIONS: dict[str, Function] = {
    "exp": _unary(np.exp, sp.exp, exp),
    "log": _unary(np.log, sp.log, lambda x: 1 / x),
    "abs": _unary(np.abs, sp.Abs, lambda x: apply("sign", x)),
    "sign": _unary(np.sign, sp.sign, lambda x: ZERO),
    "floor": _unary(np.floor, sp.floor, lambda x: ZERO),
    "ceiling": _unary(np.ceil, sp.ceiling, lambda x: ZERO),
    "sin": _unary(np.sin, sp.sin, lambda x: apply("cos", x)),
    "cos": _unary(np.cos, sp.cos, lambda x: -apply("sin", x)),
    "tan": _unary(np.tan, sp.tan, lambda x: 1 + apply("tan", x) ** 2),
    "asin": _unary(np.arcsin, sp.asin, lambda x: 1 / sqrt(1 - x**2)),
    "acos": _unary(np.arccos, sp.acos, lambda x: -1 / sqrt(1 - x**2)),
    "atan": _unary(np.arctan, sp.atan, lambda x: 1 / (1 + x**2)),
    "sinh": _unary(np.sinh, sp.sinh, lambda x: apply("cosh", x)),
    "cosh": _unary(np.cosh, sp.cosh, lambda x: apply("sinh", x)),
    "tanh": _unary(np.tanh, sp.tanh, lambda x: 1 - apply("tanh", x) ** 2),
    "asinh": _unary(np.arcsinh, sp.asinh, lambda x: 1 / sqrt(x**2 + 1)),
    "acosh": _unary(np.arccosh, sp.acosh, lambda x: 1 / sqrt(x**2 - 1)),
    "atanh": _unary(np.arctanh, sp.atanh, lambda x: 1 / (1 - x**2)),
    "erf": _unary(special.erf, sp.erf, lambda x: 2 * exp(-(x**2)) / sqrt(PI)),
    "erfc": _unary(special.erfc, sp.erfc, lambda x: -2 * exp(-(x**2)) / sqrt(PI)),
    "loggamma": _unary(_loggamma, sp.loggamma, lambda x: apply("digamma", x)),
    "digamma": _unary(special.digamma, sp.digamma, lambda x: apply("trigamma", x)),
    "trigamma": _unary(lambda x: special.zeta(2, x), sp.trigamma, lambda x: None),
    "softplus": _unary(
        lambda x: np.logaddexp(0, x), lambda x: sp.log(1 + sp.exp(x)), lambda x: apply("expit", x)
    ),
    "expit": _unary(
        special.expit,
        lambda x: 1 / (1 + sp.exp(-x)),
        lambda x: apply("expit", x) * apply("expit", -x),
    ),
    "log_ndtr": _unary(
        special.log_ndtr,
        lambda x: sp.log(sp.erfc(-x / sp.sqrt(2)) / 2),
        lambda x: exp(-(x**2) / 2 - apply("log_ndtr", x)) / sqrt(2 * PI),
    ),
    "ndtri": _unary(
        special.ndtri,
        lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1),
        lambda p: sqrt(2 * PI) * exp(apply("ndtri", p) ** 2 / 2),
    ),
    "min": Function(np.minimum, sp.Min, lambda a, b: (compare("<=", a, b), compare("<", b, a))),
    "max": Function(np.maximum, sp.Max, lambda a, b: (compare("<=", b, a), compare("<", a, b))),
    "mod": Function(np.mod, sp.Mod, lambda a, b: (ONE, -apply("floor", a / b))),
    "atan2": Function(np.arctan2, sp.atan2, lambda y, x: (x / (x**2 + y**2), -y / (x**2 + y**2))),
    "logaddexp": Function(
        np.logaddexp,
        lambda a, b: sp.log(sp.exp(a) + sp.exp(b)),
        lambda a, b: (apply("expit", a - b), apply("expit", b - a)),
    ),
    "gammainc": Function(
        special.gammainc,
        lambda a, x: sp.lowergamma(a, x) / sp.gamma(a),
        lambda a, x: (None, _gamma_density(a, x)),
    ),
    "gammaincc": Function(
        special.gammaincc,
        lambda a, x: sp.uppergamma(a, x) / sp.gamma(a),
        lambda a, x: (None, -_gamma_density(a, x)),
    ),
    "betainc": Function(
        special.betainc,
        lambda a, b, x: sp.betainc_regularized(a, b, 0, x),
        lambda a, b, x: (None, None, _beta_density(a, b, x)),
    ),
    "stdtr": Function(special.stdtr, _t_distribution, lambda nu, x: (None, _t_density(nu, x))),
    "besseli": Function(
        special.iv,
        sp.besseli,
        lambda v, x: (None, (apply("besseli", v - 1, x) + apply("besseli", v + 1, x)) / 2),
    ),
}
