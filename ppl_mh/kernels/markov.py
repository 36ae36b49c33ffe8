"""Loops for finite Markov chains. Sparse matrices come as CSR arrays with sorted rows."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint64
from numba.core import cgutils, types
from numba.extending import intrinsic

from ppl_mh.kernels.native import compiled, select, uint64s
from ppl_mh.kernels.random import bits

Array = np.ndarray
BATCH = 64  # steps whose random words are drawn together


@compiled
def invert_block(A: Array, leak: Array, smallest_pivot: float) -> Array:
    """(I − A)⁻¹ by Gauss-Jordan steps whose pivots are the sums of the ways out."""
    n = len(leak)
    work = np.zeros((n, 2 * n + 1))  # [A | leak | I]
    for i in range(n):
        for j in range(n):
            work[i, j] = A[i, j]
        work[i, n] = leak[i]
        work[i, n + 1 + i] = 1.0
    row = np.empty(n + 1)
    for k in range(n):
        pivot = max(work[k, k + 1 : n + 1].sum(), smallest_pivot)
        for j in range(n + 1):
            work[k, k + 1 + j] /= pivot
            row[j] = work[k, k + 1 + j]
        for i in range(n):
            if i != k:
                weight, other = work[i, k], work[i, k + 1 :]
                for j in range(n + 1):
                    other[j] += weight * row[j]
    return work[:, n + 1 :].copy()


@compiled
def balance(indptr: Array, indices: Array, data: Array, roots: Array) -> tuple[Array, Array]:
    """Solve π_j = π_i p_ij / p_ji along a tree from the root of each closed class.

    Also gives, for each class, the worst relative breach of detailed balance by any move; the law
    is stationary only where that is nil. Exponents are kept apart, so that no barrier underflows.
    """
    n = len(indptr) - 1
    mantissa, exponent = np.zeros(n), np.zeros(n, np.int64)
    law, mismatch, queue = np.zeros(n), np.zeros(len(roots)), np.empty(n, np.int64)
    for c in range(len(roots)):
        queue[0], mantissa[roots[c]] = roots[c], 1.0
        head, tail, top, worst = 0, 1, 0, 0.0
        while head < tail and worst < 1e-3:
            i = queue[head]
            head += 1
            for k in range(indptr[i], indptr[i + 1]):
                j = indices[k]
                back, width = indptr[j], indptr[j + 1] - indptr[j]
                while width > 1:
                    half = width >> 1
                    back += select(indices[back + half] <= i, half, 0)
                    width -= half
                if indices[back] != i:
                    worst = np.inf
                    break
                if mantissa[j] > 0 and j <= i:
                    continue  # the other direction is, or was, checked from j
                (up, high), (down, low) = math.frexp(data[k]), math.frexp(data[back])
                value, power = mantissa[i] * up / down, exponent[i] + high - low
                if mantissa[j] > 0:
                    ratio = math.ldexp(value / mantissa[j], power - exponent[j])
                    worst = max(worst, abs(ratio - 1))
                else:
                    mantissa[j], more = math.frexp(value)
                    exponent[j], top = power + more, max(top, power + more)
                    queue[tail] = j
                    tail += 1
        total = 0.0
        for i in queue[:tail]:
            law[i] = math.ldexp(mantissa[i], max(exponent[i] - top, -1100))
            total += law[i]
        for i in queue[:tail]:
            law[i] /= total
        mismatch[c] = worst
    return law, mismatch


@compiled
def independent_set(
    indptr: Array, indices: Array, back_indptr: Array, back_indices: Array, candidates: Array
) -> Array:
    """Take each candidate in turn unless it has a move to or from one already taken."""
    taken, barred = np.zeros(len(indptr) - 1, np.bool_), np.zeros(len(indptr) - 1, np.bool_)
    for i in candidates:
        if not barred[i]:
            taken[i] = True
            for k in range(indptr[i], indptr[i + 1]):
                barred[indices[k]] = True
            for k in range(back_indptr[i], back_indptr[i + 1]):
                barred[back_indices[k]] = True
    return taken


@compiled
def gauss_seidel(
    indptr: Array, indices: Array, data: Array, b: Array, x: Array, sweeps: int
) -> None:
    """Improve x = b + Ax in place, sweeping up and down by turns."""
    n = len(b)
    for sweep in range(sweeps):
        for step in range(n):
            i = n - 1 - step if sweep % 2 else step
            total = b[i]
            for k in range(indptr[i], indptr[i + 1]):
                total += data[k] * x[indices[k]]
            x[i] = total


@compiled
def alias_tables(indptr: Array, indices: Array, data: Array, state_bits: int) -> Array:
    """Walker's alias table for each row (Vose 1991), in one word for each entry.

    The low `state_bits` hold the alias, and the rest the chance of keeping the entry's own state.
    """
    table = np.empty(len(data), np.uint64)
    widest = np.diff(indptr).max()
    mass, small, large = (
        np.empty(widest),
        np.empty(widest + 1, np.int64),
        np.empty(widest + 1, np.int64),
    )
    shift, unit = uint64(state_bits), 2.0 ** (64 - state_bits)
    for i in range(len(indptr) - 1):
        first, width = indptr[i], indptr[i + 1] - indptr[i]
        scale = width / data[first : first + width].sum()
        s = g = 0
        for k in range(width):
            mass[k] = data[first + k] * scale
            table[first + k] = indices[first + k]
            small[s] = large[g] = k
            s += mass[k] < 1
            g += mass[k] >= 1
        while s and g:
            poor, rich = small[s - 1], large[g - 1]
            table[first + poor] = uint64(mass[poor] * unit) << shift | uint64(indices[first + rich])
            mass[rich] -= 1 - mass[poor]
            if mass[rich] < 1:
                small[s - 1] = rich
                g -= 1
            else:
                s -= 1
    return table


def _prefetch_typer(typing: Any, address: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, pointer = ir.IntType(32), cgutils.voidptr_t
        shape = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(values[0], pointer), word(0), word(3), word(1)])
        return context.get_dummy_value()

    return types.none(types.uint64), emit


_prefetch: Any = intrinsic(_prefetch_typer)


@compiled
def walk(
    indptr: Array,
    indices: Array,
    table: Array,
    state_bits: int,
    streams: Array,
    states: Array,
    out: Array,
    begin: int,
    end: int,
) -> None:
    """For each time in [begin, end), record each chain's state, if the time is ≥ 0, and move it.

    One random word serves a step: times the row's width, its whole part picks the entry, and its
    fraction decides between the entry and its alias.
    """
    n = uint64(len(indptr) - 1)
    shift = uint64(state_bits)
    low = (uint64(1) << shift) - uint64(1)
    full, words = len(table) == n * n, np.empty(BATCH, np.uint64)
    for c in range(len(states)):
        rng, i, path = uint64s(streams[c].ctypes.data), uint64(states[c]), out[c]
        for batch in range(begin, end, BATCH):
            steps = min(BATCH, end - batch)
            if full:
                # In full rows the entries picked are known ahead, and most are kept: fetch the
                # table words for that path now, so that their cache misses overlap.
                guess = i
                for s in range(steps):
                    words[s] = bits(rng)
                    k = (words[s] >> shift) * n >> (uint64(64) - shift)
                    _prefetch(table.ctypes.data + uint64(8) * (guess * n + k))
                    guess = k
            for s in range(steps):
                if batch + s >= 0:
                    path[uint64(batch + s)] = i
                first = uint64(indptr[i])
                width = uint64(indptr[i + uint64(1)]) - first
                product = ((words[s] if full else bits(rng)) >> shift) * width
                k = product >> (uint64(64) - shift)
                entry = table[first + k]
                own = k if width == n else uint64(indices[first + k])
                i = select((product << shift | low) < entry, own, entry & low)
        states[c] = i
