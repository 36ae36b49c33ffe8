"""Linear algebra on fractions and symbols."""

from math import comb
from typing import Any

import numpy as np
import sympy
from sympy.polys.matrices import DomainMatrix

from ppl_mh.errors import ModelError

MOST_STATES = 100
MOST_SYMBOLIC_STATES = 20
MOST_TERMS = 2000  # possible in a polynomial answer
MOST_BITS = 400_000  # in an entry of μPⁿ


def over_field(array: np.ndarray) -> DomainMatrix:
    """Each symbol, and each irrational part such as exp(-b), becomes an indeterminate."""
    rows = array.reshape(len(array), -1).tolist()
    return DomainMatrix.from_list_sympy(len(rows), len(rows[0]), rows, field=True, composite=True)


def check_size(matrix: DomainMatrix, degree: int) -> None:
    """Refuse work whose answers may be huge: polynomials of this degree in the entries."""
    symbols = len(getattr(matrix.domain, "symbols", ()))
    most = MOST_SYMBOLIC_STATES if symbols else MOST_STATES
    if matrix.shape[0] > most:
        kind = "symbols or irrational numbers" if symbols else "fractions"
        raise ModelError(
            f"exact arithmetic on {kind} is limited to {most} states; give the matrix in floats"
        )
    if comb(degree + symbols, symbols) > MOST_TERMS:
        raise ModelError(
            f"an exact answer of degree {degree} in {symbols} symbols or irrational numbers may "
            f"pass the limit of {MOST_TERMS} terms; give some of them values, or use floats"
        )


class ExactSolver:
    """Fraction-free elimination, after scaling each row of I − A to be free of denominators."""

    def __init__(self, A: np.ndarray) -> None:
        M = over_field(np.eye(len(A), dtype=object) - A)
        check_size(M, len(A))
        scale, self.M = M.clear_denoms_rowwise(convert=True)
        self.scale = _array(scale).diagonal()

    def solve(self, b: np.ndarray) -> np.ndarray:
        return _solve(self.M, (self.scale * b.T).T)

    def solve_left(self, b: np.ndarray) -> np.ndarray:
        return _solve(self.M.transpose(), b) * self.scale


def _solve(M: DomainMatrix, b: np.ndarray) -> np.ndarray:
    common, whole = over_field(b).clear_denoms(convert=True)
    M, whole = M.unify(whole)
    x, denominator = M.solve_den(whole)
    return _array(x.to_field() / denominator).reshape(b.shape) / common.to_sympy()


def advance(law: np.ndarray, P: np.ndarray, steps: int) -> np.ndarray:
    check_size(over_field(P), steps)
    denominator, both = over_field(np.vstack([law, P])).clear_denoms(convert=True)
    size = max(abs(q).bit_length() for q in _integers(denominator.to_sympy()))
    if steps * size * len(P) > MOST_BITS:
        raise ModelError(
            f"the exact law after {steps} steps may pass the limit of {MOST_BITS} bits; "
            "give the matrix in floats"
        )
    row, matrix = both[:1, :], both[1:, :]
    for _ in range(steps):
        row *= matrix
    return _array(row)[0] / denominator.to_sympy() ** (steps + 1)


def _integers(expression: sympy.Expr) -> list[int]:
    return [1, *(int(number) for number in expression.atoms(sympy.Integer))]


def _array(matrix: DomainMatrix) -> np.ndarray:
    return np.array(matrix.to_Matrix().tolist(), dtype=object)


def spectral_gap(P: np.ndarray) -> sympy.Expr | None:
    """1 − |λ₂|, if the characteristic polynomial splits into linear and quadratic factors."""
    if len(P) > MOST_SYMBOLIC_STATES:
        return None
    matrix, x = over_field(P), sympy.Dummy()
    check_size(matrix, len(P))
    polynomial = sympy.Poly(matrix.charpoly(), x, domain=matrix.domain).quo(sympy.Poly(x - 1, x))
    factors = [factor for factor, _ in polynomial.factor_list()[1]]
    if any(factor.degree() > 2 for factor in factors):
        return None
    return 1 - sympy.Max(0, *(abs(root) for factor in factors for root in sympy.roots(factor)))


def present(value: Any) -> Any:
    """What users get: floats and arrays, or sympy expressions, row vectors and matrices."""
    array = np.asarray(value)
    if array.dtype != object:
        return array.item() if array.ndim == 0 else array.copy()
    tidy = sympy.Matrix(np.atleast_2d(array).tolist()).applyfunc(_tidy)
    return tidy[0] if array.ndim == 0 else tidy


def _tidy(expression: sympy.Expr) -> sympy.Expr:
    if expression.is_Atom:
        return expression
    reduced = sympy.cancel(expression)
    return sympy.factor(reduced) if sympy.count_ops(reduced) < 200 else reduced
