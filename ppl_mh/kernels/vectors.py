"""Loops over vectors, compiled once each."""

from typing import Any

from ppl_mh.kernels.native import address_of, copy, kernel, shift

Vector = Any  # a pointer to float64


def assign(y: Vector, x: Vector, n: int) -> None:
    copy(address_of(y), address_of(x), 8 * n)


@kernel("void(float64*, int64)")
def clear(y: Vector, n: int) -> None:
    for i in range(n):
        y[i] = 0.0


@kernel("float64(float64*, float64*, int64)")
def dot(x: Vector, y: Vector, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += x[i] * y[i]
    return total


@kernel("void(float64*, float64, float64*, int64)")
def add(y: Vector, a: float, x: Vector, n: int) -> None:
    """y += a x."""
    for i in range(n):
        y[i] += a * x[i]


@kernel("void(float64*, float64, int64)")
def multiply(y: Vector, a: float, n: int) -> None:
    for i in range(n):
        y[i] *= a


@kernel("void(float64*, int64, float64, float64*, int64, int64, float64*, int64)")
def add_dots(
    y: Vector, step: int, a: float, rows: Vector, stride: int, count: int, x: Vector, n: int
) -> None:
    """y[i step] += a rows[i] · x for i < count, four rows at a time to share the loads of x."""
    for i in range(0, count - 3, 4):
        row = shift(rows, i * stride)
        p = q = r = s = 0.0
        for k in range(n):
            p += x[k] * row[k]
            q += x[k] * row[k + stride]
            r += x[k] * row[k + 2 * stride]
            s += x[k] * row[k + 3 * stride]
        y[i * step] += a * p
        y[(i + 1) * step] += a * q
        y[(i + 2) * step] += a * r
        y[(i + 3) * step] += a * s
    for i in range(count & ~3, count):
        y[i * step] += a * dot(shift(rows, i * stride), x, n)


@kernel("void(float64*, float64, float64*, int64, float64*, int64, int64, int64)")
def add_rows(
    y: Vector, a: float, c: Vector, step: int, rows: Vector, stride: int, count: int, n: int
) -> None:
    """y += a Σ c[k step] rows[k] for k < count, four rows at a time to share the stores to y."""
    for k in range(0, count - 3, 4):
        row = shift(rows, k * stride)
        p, q, r, s = c[k * step], c[(k + 1) * step], c[(k + 2) * step], c[(k + 3) * step]
        for i in range(n):
            pair = p * row[i] + q * row[i + stride]
            y[i] += a * (pair + r * row[i + 2 * stride] + s * row[i + 3 * stride])
    for k in range(count & ~3, count):
        add(y, a * c[k * step], shift(rows, k * stride), n)


def project(weights: Vector, rows: Vector, x: Vector, m: int, n: int) -> None:
    """weights[k] = rows[k] · x, for m rows of length n."""
    clear(weights, m)
    add_dots(weights, 1, 1.0, rows, n, m, x, n)


def combine(y: Vector, rows: Vector, weights: Vector, m: int, n: int) -> None:
    """y += Σ weights[k] rows[k], for m rows of length n."""
    add_rows(y, 1.0, weights, 1, rows, n, m, n)
