"""Symmetric positive definite matrices, stored by rows, of which the lower triangle is read.

A matrix that is not positive definite gives NaN. `work` has room for three matrices. Adjoints
add to `a_bar`, and hold for changes that keep the matrix symmetric.
"""

from math import inf, log, nan, sqrt
from typing import Any

from ppl_mh.kernels.native import kernel, select, shift
from ppl_mh.kernels.random import fill_normal
from ppl_mh.kernels.vectors import add, add_dots, add_rows, dot

# Columns of the border taken at a time, so that they stay in the processor's cache.
_PANEL = 512


@kernel("float64(float64*, float64*, int64)")
def cholesky(a: Any, out: Any, n: int) -> float:
    """The lower triangular L with L Lᵀ = a. `out` may be `a`. Returns 0, or NaN."""
    for i in range(n * n):
        out[i] = a[i]
    for j in range(n):
        row = shift(out, j * n)
        if j:
            add_dots(shift(row, j), n, -1.0, row, n, n - j, row, j)
        if not 0.0 < row[j] < inf:
            for i in range(n * n):
                out[i] = nan
            return nan
        row[j] = sqrt(row[j])
        scale = 1.0 / row[j]
        for i in range(j + 1, n):
            out[i * n + j] *= scale
            row[i] = 0.0
    return 0.0


def _solve_row(L: Any, X: Any, i: int, columns: int, n: int) -> None:
    """The first columns of row i of L⁻ᵀ X, given those of the rows below."""
    row, scale = shift(X, i * n), 1.0 / L[i * n + i]
    add_rows(row, -1.0, shift(L, (i + 1) * n + i), n, shift(row, n), n, n - 1 - i, columns)
    for j in range(columns):
        row[j] *= scale


@kernel("void(float64*, float64*, int64)")
def solve_transposed(L: Any, X: Any, n: int) -> None:
    """X <- L⁻ᵀ X."""
    for i in range(n - 1, -1, -1):
        _solve_row(L, X, i, n, n)


@kernel("void(float64*, float64*, int64)")
def gram(X: Any, out: Any, n: int) -> None:
    """X Xᵀ, exactly symmetric."""
    for i in range(n):
        for j in range(i + 1):
            out[i * n + j] = out[j * n + i] = dot(shift(X, i * n), shift(X, j * n), n)


@kernel("float64(float64*, float64*, float64*, int64)")
def inverse(a: Any, out: Any, work: Any, n: int) -> float:
    """Returns 0, or NaN."""
    status, X = cholesky(a, work, n), shift(work, n * n)
    for i in range(n):
        for j in range(n):
            X[i * n + j] = i == j
    solve_transposed(work, X, n)
    gram(X, out, n)
    return status


@kernel("float64(float64*, float64*, int64)")
def logdet(a: Any, work: Any, n: int) -> float:
    total = cholesky(a, work, n)
    for i in range(n):
        total += 2.0 * log(work[i * n + i])
    return total


@kernel("void(float64*, float64*, float64*, float64*, int64)")
def cholesky_adjoint(L: Any, L_bar: Any, a_bar: Any, work: Any, n: int) -> None:
    """a_bar += L⁻ᵀ P L⁻¹ / 2, where P mirrors the lower triangle of Lᵀ L_bar (Murray 2016)."""
    for i in range(n):
        row = shift(work, i * n)
        for j in range(i + 1):
            row[j] = 0.0
        add_rows(row, -1.0, shift(L, i * n + i), n, shift(L_bar, i * n), n, n - i, i + 1)
        for j in range(i):
            work[j * n + i] = row[j]
    solve_transposed(L, work, n)
    for i in range(n):
        for j in range(i):
            work[i * n + j], work[j * n + i] = work[j * n + i], work[i * n + j]
    for i in range(n - 1, -1, -1):
        _solve_row(L, work, i, i + 1, n)
    for i in range(n):
        for j in range(i):
            work[j * n + i] = work[i * n + j]
    add(a_bar, -0.5, work, n * n)


@kernel("void(float64*, float64*, float64*, float64*, int64)")
def inverse_adjoint(inv: Any, inv_bar: Any, a_bar: Any, work: Any, n: int) -> None:
    """a_bar -= inv inv_bar inv."""
    for i in range(n):
        for j in range(n):
            work[i * n + j] = dot(shift(inv, i * n), shift(inv_bar, j * n), n)
    for i in range(n):
        add_dots(shift(a_bar, i * n), 1, -1.0, work, n, n, shift(inv, i * n), n)


def _reach(i: int, w: int) -> int:
    return select(i < w, i, w)


def _substitute(L: Any, x: Any, r: Any, i: int, n: int, w: int) -> None:
    """Row i of x <- L⁻¹ x."""
    value = x[i]
    for d in range(_reach(i, w), 0, -1):
        value -= L[d * n + i] * x[i - d]
    x[i] = value * r[i]


@kernel("float64(float64*, float64*, float64*, int64, int64, int64)", strict=True)
def _eliminate_band(Q: Any, y: Any, r: Any, n: int, w: int, m: int) -> float:
    """B <- L, y <- L⁻¹ y, C <- C L⁻ᵀ and r <- 1 / diag(L). Returns the least pivot ratio."""
    least = 1.0
    # Square roots wait until the recurrence is over, where they can be taken together.
    for i in range(n):
        pivot, reach = Q[i], _reach(i, w)
        for d in range(reach, 0, -1):
            entry = Q[d * n + i]
            for e in range(reach, d, -1):
                entry -= Q[e * n + i] * r[i - e] * Q[(e - d) * n + i - d]
            Q[d * n + i] = entry
            pivot -= entry * r[i - d] * entry
        if not 0.0 < pivot < inf:
            return nan
        r[i] = 1.0 / pivot
        least = select(pivot < least * Q[i], pivot / Q[i], least)
        Q[i] = pivot
    for i in range(n):
        r[i] = sqrt(r[i])
    for d in range(w + 1):
        for i in range(d, n):
            Q[d * n + i] *= r[i - d]
    for i in range(n):
        _substitute(Q, y, r, i, n, w)
        for k in range(m):
            _substitute(Q, shift(Q, (w + 1 + k) * n), r, i, n, w)
    return least


def _eliminate_diagonal(Q: Any, y: Any, r: Any, n: int, m: int) -> float:
    """The same for w = 0, with no recurrence to stop the loops from vectorising."""
    bad = 0
    for i in range(n):
        bad += not ((Q[i] > 0.0) & (Q[i] < inf))
        r[i] = 1.0 / sqrt(Q[i])
        y[i] *= r[i]
    for k in range(m + 1):
        for i in range(n):
            Q[k * n + i] *= r[i]
    return nan if bad else 1.0


@kernel("void(float64*, float64*, float64*, int64, int64)", strict=True)
def _solve_band_transposed(L: Any, x: Any, r: Any, n: int, w: int) -> None:
    for i in range(n - 1, -1, -1):
        value = x[i]
        for d in range(_reach(n - 1 - i, w), 0, -1):
            value -= L[d * n + i + d] * x[i + d]
        x[i] = value * r[i]


@kernel("float64(uint64*, float64*, float64*, float64*, float64*, int64, int64, int64)")
def bordered_normal(rng: Any, Q: Any, g: Any, out: Any, work: Any, n: int, w: int, m: int) -> float:
    """Draw from the normal with precision Q = [[B, Cᵀ], [C, D]] and mean Q⁻¹ g (Rue 2001).

    Q holds the n × n band B as w + 1 rows, with Q[d n + i] = B[i, i - d], then the m rows of C,
    then D. It is overwritten by its Cholesky factor L, packed alike. `work` has 2 (n + m) entries
    and is left starting with L⁻¹ g. Returns the least ratio of a pivot to its diagonal entry,
    which is small if precision was lost, or NaN if Q is not positive definite.
    """
    C, D = shift(Q, (w + 1) * n), shift(Q, (w + 1 + m) * n)
    y, r = work, shift(work, n + m)
    for i in range(n + m):
        y[i] = g[i]
    for k in range(m):
        r[n + k] = D[k * m + k]

    least = _eliminate_band(Q, y, r, n, w, m) if w else _eliminate_diagonal(Q, y, r, n, m)
    for first in range(0, n, _PANEL):
        panel, length = shift(C, first), _reach(n - first, _PANEL)
        for k in range(m):
            add_dots(shift(D, k * m), 1, -1.0, panel, n, k + 1, shift(panel, k * n), length)
        add_dots(shift(y, n), 1, -1.0, panel, n, m, shift(y, first), length)
    least += cholesky(D, D, m)
    for k in range(m):
        root = D[k * m + k]
        least = select(root * root < least * r[n + k], root * root / r[n + k], least)
        r[n + k] = 1.0 / root
        y[n + k] = (y[n + k] - dot(shift(D, k * m), shift(y, n), k)) * r[n + k]

    fill_normal(rng, out, n + m)
    add(out, 1.0, y, n + m)
    for k in range(m - 1, -1, -1):
        out[n + k] *= r[n + k]
        add(shift(out, n), -out[n + k], shift(D, k * m), k)
        add(out, -out[n + k], shift(C, k * n), n)
    if w:
        _solve_band_transposed(Q, out, r, n, w)
    else:
        for i in range(n):
            out[i] *= r[i]
    return least
