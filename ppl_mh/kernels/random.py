"""Random streams, and the uniform, normal and exponential variates that all others are made from.

A stream is nine xoshiro256++ generators (Blackman and Vigna 2021): one for single draws, and
eight that advance together in vector registers for draws in bulk.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import int64, uint64
from numba.core import cgutils, types

from ppl_mh.kernels.native import (
    address_of,
    from_bits,
    inline,
    intrinsic,
    kernel,
    select,
    shift,
    to_bits,
    uint64s,
)

LANES = 8
STREAM_WORDS = 4 + 4 * LANES
_WORD = ir.IntType(64)
_STREAM = types.CPointer(types.uint64)


def streams(seed_sequence: np.random.SeedSequence, n: int) -> np.ndarray:
    """The states of n independent streams, one to a row. Row k does not depend on n."""
    return np.random.PCG64DXSM(seed_sequence).random_raw((n, STREAM_WORDS))


def _xoshiro(builder: ir.IRBuilder, state: list[ir.Value]) -> ir.Value:
    """Emit one step on four pointers, to words or to vectors of words."""
    a, b, c, d = (builder.load(pointer, align=8) for pointer in state)

    def rotate(x: ir.Value, k: int) -> ir.Value:
        return builder.or_(builder.shl(x, x.type(k)), builder.lshr(x, x.type(64 - k)))

    result = builder.add(rotate(builder.add(a, d), 23), a)
    c, d = builder.xor(c, a), builder.xor(d, b)
    shifted = builder.shl(b, b.type(17))
    new = builder.xor(a, d), builder.xor(b, c), builder.xor(c, shifted), rotate(d, 45)
    for value, pointer in zip(new, state, strict=True):
        builder.store(value, pointer, align=8)
    return result


@intrinsic
def _step(typing: Any, rng: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _xoshiro(builder, [builder.gep(values[0], [_WORD(k)]) for k in range(4)])

    return types.uint64(_STREAM), emit


@intrinsic
def _step_lanes(typing: Any, lanes: types.Type, out: types.Type, steps: types.Type) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(_WORD, LANES)
        lanes, out = (builder.bitcast(value, vector.as_pointer()) for value in values[:2])
        homes = [builder.gep(lanes, [_WORD(k)]) for k in range(4)]
        state = [cgutils.alloca_once_value(builder, builder.load(h, align=8)) for h in homes]
        with cgutils.for_range(builder, values[2]) as loop:
            builder.store(_xoshiro(builder, state), builder.gep(out, [loop.index]), align=8)
        for register, home in zip(state, homes, strict=True):
            builder.store(builder.load(register), home, align=8)
        return context.get_dummy_value()

    return types.none(_STREAM, _STREAM, types.int64), emit


@intrinsic
def _wide_product(typing: Any, a: types.Type, b: types.Type) -> Any:
    """The high and low words of a 128-bit product."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        halves = [builder.trunc(x, _WORD) for x in (builder.lshr(product, wide(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), emit


@inline("uint64(uint64*)")
def bits(rng: Any) -> int:
    return _step(rng)


@inline("float64(uint64)", strict=True)
def _unit(word: Any) -> float:
    """The midpoint of one of 2^52 equal parts of (0, 1), chosen by the word's high bits."""
    return from_bits(int64(word >> uint64(12)) | 0x3FF0000000000000) - (1.0 - 2.0**-53)


@inline("float64(uint64*)")
def uniform(rng: Any) -> float:
    """Uniform on the open interval (0, 1)."""
    return _unit(_step(rng))


@inline("int64(uint64*, uint64)")
def below(rng: Any, n: Any) -> int:
    """Exactly uniform on 0, ..., n - 1 (Lemire 2019)."""
    while True:
        high, low = _wide_product(_step(rng), n)
        if low >= n or low >= (uint64(0) - n) % n:
            return int64(high)


def _ziggurat(f: Callable, inverse: Callable, edge: float, tail: float) -> tuple[np.ndarray, ...]:
    """Cover a falling density with 256 layers of equal area (Marsaglia and Tsang 2000).

    Layer i is x[i] wide and lies between the heights f[i] and f[i + 1]. Layer 0 holds the tail.
    """
    area = edge * f(edge) + tail
    x = [area / f(edge), edge]
    while len(x) < 256:
        x.append(inverse(f(x[-1]) + area / x[-1]))
    x.append(0.0)
    return np.array(x), np.array([f(value) for value in x])


_NORMAL_EDGE, _EXPONENTIAL_EDGE = 3.6541528853610088, 7.69711747013105
_NORMAL_X, _NORMAL_F = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_EDGE,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_EDGE / math.sqrt(2)),
)
_EXPONENTIAL_X, _EXPONENTIAL_F = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_EDGE, math.exp(-_EXPONENTIAL_EDGE)
)


@kernel("float64(uint64*, uint64)")
def _normal_edge(rng: Any, word: Any) -> float:
    """The ziggurat in full, starting from the given word."""
    while True:
        layer = int64(word) & 255
        x = _unit(word) * _NORMAL_X[layer]
        if x < _NORMAL_X[layer + 1]:
            break
        if layer == 0:
            x = -math.log(uniform(rng)) / _NORMAL_EDGE
            while x * x > -2.0 * math.log(uniform(rng)):
                x = -math.log(uniform(rng)) / _NORMAL_EDGE
            x += _NORMAL_EDGE
            break
        low = _NORMAL_F[layer]
        if low + uniform(rng) * (_NORMAL_F[layer + 1] - low) < math.exp(-0.5 * x * x):
            break
        word = _step(rng)
    return select(int64(word) & 256, -x, x)


@inline("float64(uint64*, uint64)")
def _normal_from(rng: Any, word: Any) -> float:
    # Bits 0-7 choose the layer, bit 8 the sign and bits 12-63 the position.
    layer = int64(word) & 255
    x = _unit(word) * _NORMAL_X[layer]
    if x < _NORMAL_X[layer + 1]:
        return from_bits(to_bits(x) | (int64(word) & 256) << 55)
    return _normal_edge(rng, word)


@inline("float64(uint64*)")
def normal(rng: Any) -> float:
    return _normal_from(rng, _step(rng))


@kernel("float64(uint64*, uint64)")
def _exponential_edge(rng: Any, word: Any) -> float:
    offset = 0.0
    while True:
        layer = int64(word) & 255
        x = _unit(word) * _EXPONENTIAL_X[layer]
        if x < _EXPONENTIAL_X[layer + 1]:
            return offset + x
        low = _EXPONENTIAL_F[layer]
        if layer == 0:
            offset += _EXPONENTIAL_EDGE
        elif low + uniform(rng) * (_EXPONENTIAL_F[layer + 1] - low) < math.exp(-x):
            return offset + x
        word = _step(rng)


@inline("float64(uint64*)")
def exponential(rng: Any) -> float:
    word = _step(rng)
    layer = int64(word) & 255
    x = _unit(word) * _EXPONENTIAL_X[layer]
    return x if x < _EXPONENTIAL_X[layer + 1] else _exponential_edge(rng, word)


@kernel("void(uint64*, uint64*, int64)")
def fill_bits(rng: Any, out: Any, n: int) -> None:
    steps = n // LANES
    _step_lanes(shift(rng, 4), out, steps)
    for i in range(steps * LANES, n):
        out[i] = _step(rng)


@kernel("void(uint64*, float64*, int64)")
def fill_uniform(rng: Any, out: Any, n: int) -> None:
    words = uint64s(address_of(out))
    fill_bits(rng, words, n)
    for i in range(n):
        words[i] = to_bits(_unit(words[i]))


@kernel("void(uint64*, float64*, int64)")
def fill_normal(rng: Any, out: Any, n: int) -> None:
    fill_bits(rng, uint64s(address_of(out)), n)
    for i in range(n):
        out[i] = _normal_from(rng, to_bits(out[i]))
