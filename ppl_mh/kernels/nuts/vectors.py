"""Loops over vectors, compiled once each."""

from ppl_mh.kernels.native import address_of, copy, kernel
from ppl_mh.kernels.nuts.chain import Vector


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


@kernel("void(float64*, float64*, float64*, int64, int64)")
def project(weights: Vector, rows: Vector, x: Vector, m: int, n: int) -> None:
    """weights[k] = rows[k] · x, for m rows of length n."""
    for k in range(m):
        total = 0.0
        for i in range(n):
            total += rows[k * n + i] * x[i]
        weights[k] = total


@kernel("void(float64*, float64*, float64*, int64, int64)")
def combine(y: Vector, rows: Vector, weights: Vector, m: int, n: int) -> None:
    """y += Σ weights[k] rows[k], for m rows of length n."""
    for k in range(m):
        weight = weights[k]
        for i in range(n):
            y[i] += weight * rows[k * n + i]
