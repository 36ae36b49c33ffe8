"""Draws for a block of finite sites at once, graph colouring, and clusters.

A draw inverts a distribution function at a uniform U, of which only the first 16 bits are made
for every site. Where those bits, or single precision, leave the level in doubt, the rest of U is
made and the site is decided in double precision, so nothing is biased. The rest of U is a hash of
the site's place and one word, so a block always takes as much from the stream.

Blocks are padded to a multiple of PADDING sites, and a level of -1 means "stay".
"""

from math import ceil, exp, inf
from typing import Any

from llvmlite import ir
from numba import float32, int8, int32, int64, uint16, uint64
from numba.core import cgutils, types

from ppl_mh.kernels.native import address_of, inline, intrinsic, kernel, select, shift, uint64s
from ppl_mh.kernels.random import below, bits, fill_bits
from ppl_mh.kernels.variates import categorical

PADDING = 32  # one step of the bulk generator makes so many heads
MOST_SITES = 1024  # in a block
MOST_WEIGHTS = 4096  # levels × sites, in a block of log-weights
MOST_LEVELS = 128
FEW_ROWS = 8  # a table of so many thresholds is held in registers
HEADS = 2**16
_DOUBT = -2
_LANES = 8  # thresholds that are compared with a head at once
_TIE = 256


def _stack(dtype: types.Type, n: int) -> Any:
    """Memory local to a call. LLVM knows that it overlaps no argument, and so can gather."""

    def allocate(typing: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            memory = cgutils.alloca_once(builder, context.get_value_type(dtype), n)
            memory.align = 64
            return memory

        return types.CPointer(dtype)(), emit

    return intrinsic(allocate)


_heads = _stack(types.uint16, MOST_SITES)
_wholes = _stack(types.int32, MOST_SITES)
_doubles = _stack(types.float64, MOST_SITES)
_singles = _stack(types.float32, MOST_WEIGHTS)


@inline("int16(int64)")
def to_int16(n: int) -> int:
    return n


@inline("int32(int64)")
def to_int32(n: int) -> int:
    return n


@intrinsic
def _rough_exp(typing: Any, x: types.Type) -> Any:
    """exp(x) for |x| <= 30, within a relative 1e-5: 2^k times a Taylor series for the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single, word = ir.FloatType(), ir.IntType(32)
        rounder = single(1.5 * 2**23)  # adding it leaves a whole number in the low bits
        rounded = builder.fadd(builder.fmul(values[0], single(1.442695)), rounder)
        k = builder.sub(builder.bitcast(rounded, word), builder.bitcast(rounder, word))

        def fused(a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        rest, y = fused(builder.sitofp(k, single), single(-0.69314718), values[0]), single(1 / 120)
        for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
            y = fused(y, rest, single(coefficient))
        scaled = builder.add(builder.bitcast(y, word), builder.shl(k, word(23)))
        return builder.bitcast(scaled, single)

    return types.float32(types.float32), emit


def _fill_heads(rng: Any, heads: Any, n: int) -> int:
    """Returns the padded number of sites."""
    n = (n + PADDING - 1) & -PADDING
    fill_bits(rng, uint64s(address_of(heads)), n >> 2)
    return n


@kernel("int64(float64*, int64, int64, uint64, int64)", strict=True)
def _settle(cdf: Any, levels: int, head: int, word: Any, site: int) -> int:
    """The level at U = (head + tail) / 2^16. The tail is SplitMix64's (Steele et al. 2014)."""
    z = word + uint64(site + 1) * uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> uint64(27)) * uint64(0x94D049BB133111EB)
    tail = float((z ^ z >> uint64(31)) >> uint64(11)) * 2.0**-53
    level = 0
    for k in range(levels - 1):
        level += cdf[k] * HEADS - head <= tail
    return level


@kernel("void(float64*, int64, float64*, int64)", strict=True)
def _distribution(weights: Any, stride: int, cdf: Any, levels: int) -> None:
    """From log-weights, of which NaN counts as -inf."""
    top, total = -inf, 0.0
    for k in range(levels):
        top = select(weights[k * stride] > top, weights[k * stride], top)
    for k in range(levels):
        w = weights[k * stride]
        total += 1.0 if w == top or top == -inf else exp(w - top) if w > -inf else 0.0
        cdf[k] = total
    for k in range(levels):
        cdf[k] /= total


@kernel("void(uint64*, float64*, int8*, int64)", strict=True)
def draw_odds(rng: Any, log_odds: Any, out: Any, n: int) -> None:
    """Level 1 with the given log-odds, and else 0. At NaN, a site stays."""
    heads, word, doubt = _heads(), bits(rng), False
    for q in range(_fill_heads(rng, heads, n)):
        x = float32(log_odds[q])
        x = select(x < float32(-30), float32(-30), select(x > float32(30), float32(30), x))
        total, head = float32(1) + _rough_exp(x), float32(heads[q])
        one = ((head - float32(1)) * total >= float32(HEADS)) & (x == x)
        sure = one | ((head + float32(2)) * total < float32(HEADS)) & (x == x)
        out[q] = select(sure, int8(one), int8(_DOUBT))
        doubt |= not sure
    if doubt:
        cdf = _doubles()
        for q in range(n):
            if out[q] == _DOUBT:
                cdf[0] = 1.0 / (1.0 + exp(log_odds[q]))
                out[q] = _settle(cdf, 2, heads[q], word, q) if cdf[0] == cdf[0] else -1


@kernel("void(uint64*, float64*, int8*, int64, int64, int64)", strict=True)
def draw_weights(rng: Any, weights: Any, out: Any, n: int, levels: int, stride: int) -> None:
    """Site q has the log-weight `weights[k * stride + q]` at level k."""
    heads, word, top, sums, counts = _heads(), bits(rng), _doubles(), _singles(), _wholes()
    padded, totals = _fill_heads(rng, heads, n), _singles()
    for q in range(padded):
        top[q], totals[q], counts[q] = -inf, 0, 0
    for k in range(levels):
        row = shift(weights, k * stride)
        for q in range(padded):
            top[q] = select(row[q] > top[q], row[q], top[q])
    for k in range(levels):
        row, partial = shift(weights, k * stride), shift(sums, k * padded)
        for q in range(padded):
            x = float32(select(row[q] == top[q], 0.0, row[q] - top[q]))
            totals[q] += _rough_exp(select(x > float32(-30), x, float32(-30)))
            partial[q] = totals[q]
    # The low byte counts the partial sums that are surely below U, the next those that may be.
    for k in range(levels - 1):
        partial = shift(sums, k * padded)
        for q in range(padded):
            gap = partial[q] * float32(HEADS) - float32(heads[q]) * totals[q]
            surely, maybe = gap < float32(-2) * totals[q], gap < float32(3) * totals[q]
            counts[q] += select(surely, int32(257), select(maybe, int32(256), int32(0)))
    doubt = False
    for q in range(padded):
        sure = int8(counts[q]) == int8(counts[q] >> 8)
        out[q] = select(sure, int8(counts[q]), int8(_DOUBT))
        doubt |= not sure
    if doubt:
        for q in range(n):
            if out[q] == _DOUBT:
                _distribution(shift(weights, q), stride, top, levels)
                out[q] = _settle(top, levels, heads[q], word, q)


def row_width(levels: int) -> int:
    """How many thresholds a row of a table has, padding included."""
    return 1 if levels == 2 else ceil((levels - 1) / _LANES) * _LANES


@kernel("void(float64*, int16*, int64, int64, int64)", strict=True)
def tabulate(table: Any, thresholds: Any, rows: int, levels: int, width: int) -> None:
    """Turn rows of log-weights into distribution functions, and note the head of each value."""
    for r in range(rows):
        cdf = shift(table, r * levels)
        _distribution(cdf, 1, cdf, levels)
        for k in range(width):
            thresholds[r * width + k] = min(int64(cdf[min(k, levels - 1)] * HEADS), HEADS - 1)


@intrinsic
def _count_below(typing: Any, thresholds: types.Type, head: types.Type) -> Any:
    """Of _LANES thresholds, how many are below a head, plus _TIE or more if any equals it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, mask, word = (
            ir.VectorType(ir.IntType(16), _LANES),
            ir.IntType(_LANES),
            ir.IntType(32),
        )
        row = builder.load(builder.bitcast(values[0], lanes.as_pointer()), align=2)
        head = builder.insert_element(lanes(None), values[1], word(0))
        head = builder.shuffle_vector(head, head, ir.VectorType(word, _LANES)(None))
        below, ties = (
            builder.zext(builder.bitcast(builder.icmp_unsigned(op, row, head), mask), word)
            for op in ("<", "==")
        )
        return builder.add(builder.ctpop(below), builder.mul(ties, word(_TIE)))

    return types.int32(thresholds, types.uint16), emit


@kernel("void(uint64*, int32*, int8*, int64, float64*, int16*, int64, int64)")
def draw_rows(
    rng: Any, rows: Any, out: Any, n: int, table: Any, thresholds: Any, levels: int, width: int
) -> None:
    """Each site from its own row of a table."""
    heads, word, counts, doubt = _heads(), bits(rng), _wholes(), False
    padded = _fill_heads(rng, heads, n)
    if width == 1:
        for q in range(padded):
            threshold = uint16(thresholds[rows[q]])
            counts[q] = select(threshold == heads[q], int32(_TIE), int32(threshold < heads[q]))
    else:
        for q in range(padded):
            counts[q] = _count_below(shift(thresholds, rows[q] * width), heads[q])
        for k in range(_LANES, width, _LANES):
            for q in range(padded):
                counts[q] += _count_below(shift(thresholds, rows[q] * width + k), heads[q])
    for q in range(padded):
        out[q] = counts[q]
        doubt |= counts[q] >= _TIE
    if doubt:
        for q in range(n):
            if counts[q] >= _TIE:
                out[q] = _settle(shift(table, rows[q] * levels), levels, heads[q], word, q)


@kernel("void(uint64*, int8*, int8*, int64, float64*, int16*)")
def draw_few_rows(rng: Any, rows: Any, out: Any, n: int, table: Any, thresholds: Any) -> None:
    """As `draw_rows`, for two levels and a table of FEW_ROWS rows."""
    heads, word, doubt = _heads(), bits(rng), int8(0)
    t0, t1 = uint16(thresholds[0]), uint16(thresholds[1])
    t2, t3 = uint16(thresholds[2]), uint16(thresholds[3])
    t4, t5 = uint16(thresholds[4]), uint16(thresholds[5])
    t6, t7 = uint16(thresholds[6]), uint16(thresholds[7])
    for q in range(_fill_heads(rng, heads, n)):
        odd, second = rows[q] & 1 != 0, rows[q] & 2 != 0
        low = select(second, select(odd, t3, t2), select(odd, t1, t0))
        high = select(second, select(odd, t7, t6), select(odd, t5, t4))
        threshold = select(rows[q] > 3, high, low)
        level = select(threshold == heads[q], int8(_DOUBT), int8(threshold < heads[q]))
        out[q], doubt = level, min(doubt, level)
    if doubt:
        for q in range(n):
            if out[q] == _DOUBT:
                out[q] = _settle(shift(table, 2 * rows[q]), 2, heads[q], word, q)


@kernel("void(int64*, int64*, int64*, int64*, int64)")
def colour_greedily(starts: Any, neighbours: Any, colours: Any, seen: Any, n: int) -> None:
    """Give each site the least colour that no earlier neighbour has. `seen` is n times -1."""
    for site in range(n):
        for e in range(starts[site], starts[site + 1]):
            if neighbours[e] < site:
                seen[colours[neighbours[e]]] = site
        colour = 0
        while seen[colour] == site:
            colour += 1
        colours[site] = colour


@kernel("void(int64*, int64*, int64*, int64)")
def colour_in_order(starts: Any, neighbours: Any, colours: Any, n: int) -> None:
    """Give each site the least colour that is above those of all its earlier neighbours."""
    for site in range(n):
        colours[site] = 0
        for e in range(starts[site], starts[site + 1]):
            if neighbours[e] < site:
                colours[site] = max(colours[site], colours[neighbours[e]] + 1)


@kernel("void(int32*, int32*, int32*, int64)")
def join(parents: Any, first: Any, second: Any, n: int) -> None:
    """Unite the clusters at the ends of n bonds, by Rem's splicing. Parents never increase."""
    for e in range(n):
        a, b = first[e], second[e]
        up_a, up_b = parents[a], parents[b]
        while up_a != up_b:
            swap = up_a < up_b
            a, b = select(swap, b, a), select(swap, a, b)
            up_a, up_b = max(up_a, up_b), min(up_a, up_b)
            parents[a] = up_b
            a = up_a
            up_a = parents[a]


@kernel("int64(int32*, int64)")
def number_clusters(parents: Any, n: int) -> int:
    """Replace each site's parent by the number of its cluster. Returns how many there are."""
    clusters = 0
    for site in range(n):
        parent = parents[site]
        parents[site] = select(parent == site, int32(clusters), parents[parent])
        clusters += parent == site
    return clusters


@kernel("void(uint64*, int32*, int64, int64)")
def draw_uniform_turns(rng: Any, turns: Any, clusters: int, levels: int) -> None:
    for c in range(clusters):
        turns[c] = below(rng, levels)


@kernel("void(uint64*, int32*, int64, int64, float64*)")
def draw_turns(rng: Any, turns: Any, clusters: int, levels: int, weights: Any) -> None:
    """Each cluster has a row of log-weights."""
    for c in range(clusters):
        turns[c] = max(0, categorical(rng, shift(weights, c * levels), levels))
