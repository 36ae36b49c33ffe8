"""Transition matrices as users give them, checked and put into one of three forms.

The forms are a float array, a CSR array with no stored zeros, and an object array of sympy
expressions, which is called exact.
"""

from fractions import Fraction
from typing import Any, NoReturn, TypeAlias

import numpy as np
import sympy
from scipy import sparse

from ppl_mh.errors import ModelError

Matrix: TypeAlias = np.ndarray | sparse.csr_array
SUM_TOLERANCE = 1e-9
DENSE_STATES = 4096  # the largest square array that an analysis makes from a sparse chain


def is_exact(array: Matrix) -> bool:
    return array.dtype == object


def numbers(values: Any, name: str) -> np.ndarray:
    """An exact array if the values hold a symbol, or fractions and no float; else floats."""
    try:
        array = np.asarray(values.tolist() if isinstance(values, sympy.MatrixBase) else values)
    except ValueError:
        raise ModelError(_ragged(values, name)) from None
    if array.dtype.kind in "biuf":
        return array.astype(float, order="C")
    cells = np.asarray(values, dtype=object) if array.dtype != object else array
    for where, cell in np.ndenumerate(cells):
        known = isinstance(cell, int | float | Fraction | np.integer | np.floating | sympy.Expr)
        if not known or (isinstance(cell, sympy.Expr) and cell.is_number and not cell.is_real):
            raise ModelError(f"{name} holds {cell!r} at {list(where)}, which is not a real number")
    exact = [sympy.sympify(cell, strict=True) for cell in cells.flat]
    if any(cell.has(sympy.Float, sympy.nan) for cell in exact):
        if all(cell.is_number for cell in exact):
            return cells.astype(float)
        exact = [sympy.nsimplify(cell, rational=True) for cell in exact]
    return np.array(exact, dtype=object).reshape(cells.shape)


def _ragged(rows: Any, name: str) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
    if odd is None:
        return f"{name} is not a table of numbers"
    return f"row {odd} of {name} has {lengths[odd]} entries, but row 0 has {lengths[0]}"


def floats(array: Any, purpose: str) -> Any:
    if not is_exact(array):
        return array
    if symbols := sympy.Tuple(*array.flat).free_symbols:
        names = ", ".join(sorted(map(str, symbols)))
        raise ModelError(f"{purpose} needs numbers: substitute values for {names}")
    return array.astype(float)


def alike(P: Matrix, vector: np.ndarray) -> tuple[Matrix, np.ndarray]:
    """Both exact or both floats; symbols make floats exact, and floats make fractions floats."""
    if is_exact(P) == is_exact(vector):
        return P, vector
    if is_exact(P) and (sympy.Tuple(*P.flat).free_symbols or (vector % 1 == 0).all()):
        return P, np.array([sympy.Rational(repr(x)) for x in vector.tolist()], dtype=object)
    purpose = "a chain given in floats"
    return floats(P, purpose), floats(vector, purpose)


def off_diagonal(P: Matrix) -> sparse.csr_array:
    moves = sparse.csr_array(P, copy=True)
    moves.data[moves.indices == rows_of(moves)] = 0
    moves.eliminate_zeros()
    return moves


def rows_of(P: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(P.shape[0], dtype=P.indices.dtype), np.diff(P.indptr))


def block(P: Matrix, inside: np.ndarray) -> Matrix:
    """The rows and columns at the increasing positions `inside`; it may share memory with P."""
    if len(inside) == P.shape[0]:
        return P
    if inside[-1] - inside[0] == len(inside) - 1:
        return P[inside[0] : inside[-1] + 1, inside[0] : inside[-1] + 1]
    return P[inside][:, inside]


def dense(P: Matrix) -> np.ndarray:
    return P if isinstance(P, np.ndarray) else P.toarray()


def unlabel(table: Any, states: Any) -> tuple[Any, Any]:
    """Split a DataFrame into values and states. Labelled columns are joined to rows by label."""
    if not (hasattr(table, "columns") and hasattr(table, "index")):
        return table, states
    rows, columns = list(table.index), list(table.columns)
    positions = list(range(len(rows)))
    if len(set(rows)) == len(columns) and set(rows) == set(columns):
        table = table[rows]
    elif rows == positions:
        rows = columns
    elif columns != positions and len(rows) == len(columns):
        odd = next((label for label in rows if label not in columns), None)
        odd = next((label for label in columns if label not in rows), odd)
        if odd is not None:
            raise ModelError(f"{odd!r} must label both a row and a column")
    if states is None:
        return table.to_numpy(), rows
    states = list(states)
    if len(states) == len(rows) and set(states) == set(rows):
        order = np.argsort([states.index(label) for label in rows])
        return table.to_numpy()[np.ix_(order, order)], states
    return table.to_numpy(), states


def square(values: Any, name: str) -> Matrix:
    """A private copy of a square matrix."""
    if sparse.issparse(values):
        if values.dtype.kind == "c":
            raise ModelError(f"{name} holds complex numbers")
        P = sparse.csr_array(values, dtype=float, copy=True)
        P.sum_duplicates()
    else:
        P = numbers(values, name)
    if P.ndim != 2 or P.shape[0] != P.shape[1] or P.shape[0] == 0:
        raise ModelError(f"{name} must be a square matrix, but its shape is {P.shape}")
    if getattr(values, "dtype", None) == np.float32:
        sums = P.sum(axis=1)  # single precision cannot meet SUM_TOLERANCE
        P = sparse.diags_array(1 / np.where(abs(sums - 1) < 1e-6, sums, 1)) @ P
    return P


def stochastic(P: Matrix, name: str, labels: Any) -> Matrix:
    """Check that each row is a probability vector. The entries are never rescaled."""

    def refuse(i: int, fault: str) -> NoReturn:
        label = "" if labels[i] == i else f" (state {labels[i]!r})"
        raise ModelError(f"row {i}{label} of {name} {fault}")

    if is_exact(P):
        for (i, j), entry in np.ndenumerate(P):
            P[i, j] = entry = entry if entry.is_Atom or sympy.cancel(entry) else sympy.S.Zero
            if entry.is_negative:
                refuse(i, f"has the negative entry {entry} in column {j}")
    else:
        entries = P if isinstance(P, np.ndarray) else P.data
        if not entries.min(initial=0) >= 0:
            stored = sparse.coo_array(P)
            # 1 - (sum of the rest) may round to just below zero.
            bad = ~(stored.data >= np.where(stored.row == stored.col, -1e-14, 0))
            if bad.any():
                k = bad.argmax()
                kind = "missing" if np.isnan(stored.data[k]) else "negative"
                fault = f"has the {kind} entry {stored.data[k]:g} in column {stored.col[k]}"
                refuse(stored.row[k], fault)
            np.maximum(entries, 0, out=entries)
        if not isinstance(P, np.ndarray):
            P.eliminate_zeros()
            P.sort_indices()

    sums = P @ np.ones(P.shape[0], P.dtype)
    if (wrong := ~is_one(sums)).any():
        i = int(wrong.argmax())
        total = sympy.simplify(sums[i]) if is_exact(P) else f"{sums[i]:.12g}"
        hint = ""
        if is_one(P.sum(axis=0)).all():
            hint = "; the columns sum to 1, but the matrix is read by rows, so transpose it"
        elif not is_exact(P) and abs(sums[i] - 1) < 0.02:
            hint = "; if the entries were rounded, give fractions or divide each row by its sum"
        elif not is_exact(P) and 2 <= sums[i] < np.inf:
            hint = "; if the entries are counts or percentages, divide each row by its sum"
        refuse(i, f"sums to {total}, not 1{hint}")
    return P


def is_one(sums: np.ndarray) -> np.ndarray:
    if is_exact(sums):
        return np.array([is_zero(total - 1) for total in sums])
    return abs(sums - 1) <= SUM_TOLERANCE


def is_zero(expression: Any) -> bool:
    reduced = sympy.cancel(expression)
    return reduced == 0 or (not reduced.is_Rational and sympy.simplify(reduced) == 0)
