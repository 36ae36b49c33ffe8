"""Scalar special functions, with the names and arguments of scipy.special."""

import ctypes
import math
import re

import numpy as np
from numba.extending import get_cython_function_address

from ppl_mh.kernels.functions import External
from ppl_mh.kernels.native import kernel, polynomial


def _scipy(name: str, arity: int) -> External:
    """The float64 version of a function in cython_special. It takes a further, unused integer."""

    def locate() -> int:
        from scipy.special import cython_special

        declaration = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
            ("PyCapsule_GetName", ctypes.pythonapi)
        )
        # Cython numbers the versions, and the numbers change between releases.
        (export,) = (
            export
            for export, capsule in cython_special.__pyx_capi__.items()
            if re.fullmatch(rf"(__pyx_fuse[_\d]+)?{name}", export)
            and declaration(capsule).decode().startswith(f"double ({'double, ' * arity}int")
        )
        return get_cython_function_address(cython_special.__name__, export)

    return External(f"ppl_mh_scipy_{name}", f"float64({'float64, ' * arity}intc)", locate)


_log_ndtr, _ndtri = _scipy("log_ndtr", 1), _scipy("ndtri", 1)
_gammainc, _gammaincc = _scipy("gammainc", 2), _scipy("gammaincc", 2)
_betainc, _stdtr, _iv = _scipy("betainc", 3), _scipy("stdtr", 2), _scipy("iv", 2)
_bernoulli_series = polynomial(1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_LOG_FACTORIALS = np.array([math.log(math.factorial(n)) for n in range(256)])


@kernel("float64(float64)")
def erf(x: float) -> float:
    return math.erf(x)


@kernel("float64(float64)")
def erfc(x: float) -> float:
    return math.erfc(x)


@kernel("float64(float64)")
def log_ndtr(x: float) -> float:
    return _log_ndtr(x, 0)


@kernel("float64(float64)")
def ndtri(p: float) -> float:
    return _ndtri(p, 0)


@kernel("float64(float64, float64)")
def gammainc(a: float, x: float) -> float:
    return _gammainc(a, x, 0)


@kernel("float64(float64, float64)")
def gammaincc(a: float, x: float) -> float:
    return _gammaincc(a, x, 0)


@kernel("float64(float64, float64, float64)")
def betainc(a: float, b: float, x: float) -> float:
    return _betainc(a, b, x, 0)


@kernel("float64(float64, float64)")
def stdtr(df: float, t: float) -> float:
    return _stdtr(df, t, 0)


@kernel("float64(float64, float64)")
def besseli(v: float, x: float) -> float:
    return _iv(v, x, 0)


@kernel("float64(float64)", strict=True)
def trigamma(x: float) -> float:
    """By reflection, recurrence and the asymptotic series (DLMF 5.15.6, 5.15.5 and 5.15.8)."""
    y, total = (1.0 - x if x < 0.0 else x), 0.0
    while y < 12.0:
        total += 1.0 / (y * y)
        y += 1.0
    r = 1.0 / y
    total += r * (1.0 + r * (0.5 + r * _bernoulli_series(r * r)))
    if x < 0.0:
        return (math.pi / math.sin(math.pi * (x - np.rint(x)))) ** 2 - total
    return total


@kernel("float64(int64)")
def log_factorial(n: int) -> float:
    if n < 0:
        return math.inf
    return _LOG_FACTORIALS[n] if n < 256 else math.lgamma(n + 1.0)
