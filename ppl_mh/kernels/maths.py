"""Elementary functions with no branches, tables or calls, so that loops over them vectorise.

Each is within a few units in the last place. The polynomials and ratios interpolate the function
named beside them at Chebyshev points, and list their coefficients from the constant term up.
"""

from math import copysign, inf, nan

from numba import int64, uint64

from ppl_mh.kernels.native import float_instruction, from_bits, inline, polynomial, select, to_bits

_unary = inline("float64(float64)", strict=True)
_sqrt = float_instruction("llvm.sqrt")
_floor = float_instruction("llvm.floor")
_ceiling = float_instruction("llvm.ceil")
_fma = float_instruction("llvm.fma")

# log 2 in two parts; the first is short enough for its product with an exponent to be exact.
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
# Adding this rounds to a whole number k, and leaves k + 2046 in the low bits.
_ROUNDER = 1.5 * 2.0**52 + 2046
_ONE_BITS, _ROOT_HALF_BITS = 0x3FF0000000000000, 0x3FE6A09E667F3BCD

# fmt: off
# (exp(r) - 1 - r) / r² for |r| < log(2) / 2
_exp_series = polynomial(
    0.5000000000000001, 0.16666666666666669, 0.041666666666624136, 0.008333333333330063,
    0.001388888891720967, 0.00019841269863050506, 2.4801521302241082e-05, 2.7557268464831627e-06,
    2.7620085455018414e-07, 2.510038319586702e-08,
)
# (2 atanh(s) - 2 s) / s³ in z = s², for |s| < 0.172 and for |s| < 1/3
_atanh_series = polynomial(
    0.666666666666667, 0.3999999999989945, 0.28571428626001427, 0.22222211130560726,
    0.18182889433757515, 0.15331711346672997, 0.14616576421644387,
)
_wide_atanh_series = polynomial(
    0.6666666666666666, 0.40000000000014585, 0.2857142856710876, 0.22222222717427864,
    0.18181789436132859, 0.15385570064958623, 0.13314144209654935, 0.12001072809590713,
    0.08800738486144674, 0.1616404561194353,
)
# (2 atanh(s) - 2 s - 2 s³ / 3) / s⁵ in z = s², for |s| < 0.172
_atanh_remainder = polynomial(
    0.4, 0.28571428571429364, 0.22222222221655907, 0.181818183353876, 0.1538459496307413,
    0.13334804663624544, 0.11706237148811655, 0.11723170160841832,
)
# log Γ(y) / ((y - 1) (y - 2)) for 0.75 < y < 8
_loggamma_above = polynomial(
    2.5877283383223784, 76.15610777606608, 493.3764956624234, 1115.6480763931668,
    1041.7823553810892, 428.2917114367479, 77.40755247255105, 5.753293947694196, 0.1477357610416973,
    0.000820970240775771,
)
_loggamma_below = polynomial(
    1.0, 49.485729732333354, 474.08521411071024, 1519.736958088279, 2001.661366912031,
    1193.5211817948316, 331.53237502245474, 41.88123392791524, 2.2051721587157203,
    0.03948159027218046, 0.00013868166023297298,
)
# ψ(y) / (y - the root of ψ) for 1 < y < 8
_digamma_above = polynomial(
    156634740.9271811, 530222923.6689737, 542159721.4490427, 234188132.10406846, 46609693.34088365,
    4183547.7416511383, 149671.25321726344, 1536.587048337038, 0.7872616333771415,
)
_digamma_below = polynomial(
    1.0, 228942361.05339506, 486207068.2550735, 358163719.2318399, 117976750.4370658,
    18335965.178166673, 1290039.3159247593, 35545.36927546964, 261.9183591050165,
)
# x (log Γ(x) - Stirling's formula) and x² (log(x) - 1 / 2x - ψ(x)) in 1 / x², for x > 8
_stirling_series = polynomial(
    0.0833333333333333, -0.002777777777606244, 0.0007936506649488251, -0.0005952025951802608,
    0.0008372834512064689, -0.001652600445544065,
)
_digamma_series = polynomial(
    0.08333333333333287, -0.008333333331168558, 0.003968252342841618, -0.004166217650696711,
    0.007519088230738725, -0.01771116041565208,
)
# fmt: on


@_unary
def sqrt(x: float) -> float:
    return _sqrt(x)


@_unary
def floor(x: float) -> float:
    return _floor(x)


@_unary
def ceiling(x: float) -> float:
    return _ceiling(x)


def _clamp(x: float, low: float, high: float) -> float:
    x = select(x < low, low, x)
    return select(x > high, high, x)


def _reduce(x: float) -> tuple[float, float, int]:
    """Write x = k log 2 + r. Returns k, r + k _LN2_LOW, and k + 2046 in the low bits of a word."""
    rounded = x * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    return k, x - k * _LN2_HIGH, to_bits(rounded)


def _exp_parts(x: float) -> tuple[float, int]:
    """Write exp(x) = 2^k (1 + p). Returns p, and k as `_reduce` does."""
    k, r, n = _reduce(x)
    r -= k * _LN2_LOW
    return r + r * r * _exp_series(r), n


def _scale(y: float, n: int) -> float:
    """y 2^k in two steps, so that overflow and underflow come out right."""
    half = n >> 1
    return y * from_bits(half << 52) * from_bits((n - half) << 52)


@_unary
def exp(x: float) -> float:
    p, n = _exp_parts(_clamp(x, -746.0, 710.0))
    return _scale(1.0 + p, n)


@_unary
def expm1(x: float) -> float:
    p, n = _exp_parts(_clamp(x, -40.0, 710.0))
    half = from_bits((n - 1024) << 52)
    return select(abs(x) < 2.0**-54, x, 2.0 * (half * p + (half - 0.5)))


@_unary
def tanh(x: float) -> float:
    t = expm1(-2.0 * abs(x))
    return copysign(t / (2.0 + t), x)


def _decay(x: float) -> float:
    """exp(-|x|), which cannot overflow."""
    p, n = _exp_parts(-select(abs(x) > 746.0, 746.0, abs(x)))
    scale = from_bits((n - (1023 - 64)) << 52)
    return (scale + scale * p) * 2.0**-64


@_unary
def softplus(x: float) -> float:
    """log(1 + exp(x))."""
    e = _decay(x)
    s = e / (2.0 + e)
    return select(x > 0.0, x, 0.0) + (e - s * (e - s * s * _wide_atanh_series(s * s)))


@_unary
def expit(x: float) -> float:
    """1 / (1 + exp(-x))."""
    e = _decay(x)
    return select(x > 0.0, 1.0, e) / (1.0 + e)


def _split(x: float) -> tuple[float, float, int]:
    """Write a normal number as 2^k (1 + f), with √½ <= 1 + f < √2. Returns k, f and k + 1023."""
    word = to_bits(x) + (_ONE_BITS - _ROOT_HALF_BITS)
    n = int64(uint64(word) >> uint64(52))
    k = from_bits(n | 0x4330000000000000) - (2.0**52 + 1023)
    return k, from_bits((word & 0xFFFFFFFFFFFFF) + _ROOT_HALF_BITS) - 1.0, n


def _split_any(x: float) -> tuple[float, float]:
    subnormal = x < 2.0**-1022
    k, f, _ = _split(x * select(subnormal, 2.0**54, 1.0))
    return k - select(subnormal, 54.0, 0.0), f


def _log_parts(k: float, f: float) -> float:
    """k log 2 + log(1 + f), from log(1 + f) = 2 atanh(s) with s = f / (2 + f)."""
    s = f / (2.0 + f)
    return k * _LN2_HIGH + ((f + k * _LN2_LOW) - s * (f - s * s * _atanh_series(s * s)))


def _log_or_limit(x: float, logarithm: float) -> float:
    limit = select(x == 0.0, -inf, select(x < 0.0, nan, x))
    return select((x > 0.0) & (x < inf), logarithm, limit)


@_unary
def log(x: float) -> float:
    k, f = _split_any(x)
    return _log_or_limit(x, _log_parts(k, f))


@_unary
def log1p(x: float) -> float:
    k, _, n = _split(1.0 + x)
    scale = 0.25 * from_bits((2048 - n) << 52)  # 2^-k
    return _log_or_limit(1.0 + x, _log_parts(k, x * scale + (scale - 1.0)))


def _exact_sum(large: float, small: float) -> tuple[float, float]:
    total = large + small
    return total, (large - total) + small


def _exact_product(a: float, b: float) -> tuple[float, float]:
    product = _fma(a, b, 0.0)  # a plain product could be fused into a later sum
    return product, _fma(a, b, -product)


def _long_log(x: float) -> tuple[float, float]:
    """log(x) as the sum of two floats."""
    k, f = _split_any(x)
    d, d_low = _exact_sum(2.0, f)
    s = _fma(f, 1.0 / d, 0.0)
    s_low = (_fma(-s, d, f) - s * d_low) * (1.0 / d)
    z, z_low = _exact_product(s, s)
    cube, cube_low = _exact_product(z, s)
    term, low = _exact_product(cube, 2 / 3)
    low += (cube_low + z_low * s) * (2 / 3) + cube * 3.700743415417188e-17
    low += cube * z * _atanh_remainder(z) + 2.0 * s_low * (1.0 + z + z * z)
    high, first = _exact_sum(k * _LN2_HIGH, 2.0 * s)
    high, second = _exact_sum(high, term)
    return _exact_sum(high, low + first + second + k * _LN2_LOW)


@inline("float64(float64, float64)", strict=True)
def power(x: float, y: float) -> float:
    """As numpy.power."""
    high, low = _long_log(abs(x))
    t, t_low = _exact_product(y, _log_or_limit(abs(x), high))
    k, r, n = _reduce(_clamp(t, -746.0, 710.0))
    r, r_low = _exact_sum(r, select(abs(t) < 746.0, t_low + y * low, 0.0) - k * _LN2_LOW)
    head, tail = _exact_sum(1.0, r)
    size = _scale(head + (tail + r_low * head + r * r * _exp_series(r)), n)

    whole = _floor(y) == y
    size = select(whole & (_floor(0.5 * y) != 0.5 * y), copysign(size, x), size)
    size = select((x < 0.0) & (x > -inf) & (not whole), nan, size)
    return select((y == 0.0) | (x == 1.0) | ((x == -1.0) & (abs(y) == inf)), 1.0, size)


@_unary
def loggamma(x: float) -> float:
    """log Γ(x) for x > 0, and infinity for x <= 0."""
    small, large, logarithm = x < 0.75, x >= 8.0, log(x)
    y = x + select(small, 1.0, 0.0)
    roots = (x - 1.0) * select(small, x, x - 2.0)
    ratio = select(large, 1.0, _loggamma_above(y)) / select(large, x, _loggamma_below(y))
    near = roots * ratio - select(small, logarithm, 0.0)
    correction = 0.4189385332046727 + ratio * _stirling_series(ratio * ratio)
    return select(x <= 0.0, inf, select(large, (x - 0.5) * (logarithm - 1.0) + correction, near))


@_unary
def digamma(x: float) -> float:
    """The derivative of log Γ(x) for x >= 0, and NaN for x < 0."""
    small, inverse = x < 1.0, 1.0 / abs(x)
    y = x + select(small, 1.0, 0.0)
    from_root = (
        x - select(small, 1.4616321449683622 - 1, 1.4616321449683622)
    ) - 9.549995429965697e-17
    near = from_root * _digamma_above(y) / _digamma_below(y) - select(small, inverse, 0.0)
    far = log(x) - inverse * (0.5 + inverse * _digamma_series(inverse * inverse))
    return select(x < 0.0, nan, select(x < 8.0, near, far))
