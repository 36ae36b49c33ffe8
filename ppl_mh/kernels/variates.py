"""Random variates. Each takes the stream first, and returns NaN if its parameters are invalid."""

from math import exp, expm1, hypot, inf, log, log1p, nan, sqrt
from typing import Any

from ppl_mh.kernels import maths
from ppl_mh.kernels.linalg import cholesky, gram, solve_transposed
from ppl_mh.kernels.native import from_bits, kernel, select, shift, to_bits
from ppl_mh.kernels.random import exponential, normal, uniform
from ppl_mh.kernels.truncated import draw_between

# The least normal number: its reciprocal and its logarithm are finite.
_TINY = 2.0**-1022
# Below this mean, counting up from zero is the quickest way to draw a count.
_FEW = 16.0
# Plain draws to try before a truncated density gets an envelope of its own.
_TRIES = 4


def _is_positive(x: float) -> bool:
    return (x > 0.0) & (x < inf)


def _at_least(x: float, low: float) -> float:
    return select(x < low, low, x)


def _inside(x: float, lo: float, hi: float) -> float:
    """Move x off the ends of 0 <= lo < hi, where rounding may have put it."""
    x = _at_least(select(x <= lo, from_bits(to_bits(lo) + 1), x), _TINY)
    return select(x >= hi, from_bits(to_bits(hi) - 1), x)


@kernel("float64(uint64*, float64)", strict=True)
def gamma(rng: Any, shape: float) -> float:
    """With rate 1, and never 0 (Marsaglia and Tsang 2000)."""
    if not _is_positive(shape):
        return nan
    d = shape + select(shape < 1.0, 2 / 3, -1 / 3)
    c = (1 / 3) / sqrt(d)
    while True:
        z, u = normal(rng), uniform(rng)
        t = c * z
        if t > -1.0 and (
            u < 1.0 - 0.0331 * (z * z) * (z * z)
            or log(u) < 0.5 * z * z + d * (3.0 * (log1p(t) - t) - t * t * (3.0 + t))
        ):
            break
    x = d * (1.0 + t) * (1.0 + t) * (1.0 + t)
    return _at_least(x * exp(-exponential(rng) / shape), _TINY) if shape < 1.0 else x


@kernel("float64(uint64*, float64)", strict=True)
def log_gamma(rng: Any, shape: float) -> float:
    """The logarithm of a gamma variate, even one too small to represent."""
    if 0.0 < shape < 1.0:
        return log(gamma(rng, shape + 1.0)) - exponential(rng) / shape
    return log(gamma(rng, shape))


@kernel("float64(uint64*, float64, float64)", strict=True)
def beta(rng: Any, a: float, b: float) -> float:
    """Strictly between 0 and 1."""
    if a < 1.0 or b < 1.0:
        odds = exp(log_gamma(rng, b) - log_gamma(rng, a))
    else:
        odds = gamma(rng, b) / gamma(rng, a)
    return _inside(1.0 / (1.0 + odds), 0.0, 1.0)


@kernel("float64(uint64*, float64, float64, float64)", strict=True)
def _count_up(rng: Any, first: float, a: float, b: float) -> float:
    """Invert a binomial with size a and odds b, or if b = 0 a Poisson with mean a. P(0) = first."""
    while True:
        u, k, mass = uniform(rng), 0.0, first
        while mass > 1e-30:  # past this, rounding has left u beyond the total: start again
            if u <= mass:
                return k
            u -= mass
            mass *= b * (a - k) / (k + 1.0) if b else a / (k + 1.0)
            k += 1.0


@kernel("float64(uint64*, float64, float64)", strict=True)
def binomial(rng: Any, n: float, p: float) -> float:
    """Count the uniforms below p, by drawing the one of rank n p (Devroye 1986, X.4.3).

    That leaves a binomial whose mean is about the square root of the last.
    """
    if not (0.0 <= p <= 1.0 and 0.0 <= n < inf and maths.floor(n) == n):
        return nan
    count, sign = 0.0, 1.0
    while True:
        if p > 0.5:
            count, sign, p = count + sign * n, -sign, 1.0 - p
        if n * p < _FEW:
            break
        rank = maths.floor(n * p)
        x = beta(rng, rank, n + 1.0 - rank)
        if x <= p:
            count, n, p = count + sign * rank, n - rank, (p - x) / (1.0 - x)
        else:
            n, p = rank - 1.0, p / x
    if p == 0.0:
        return count
    return count + sign * _count_up(rng, exp(n * log1p(-p)), n, p / (1.0 - p))


@kernel("float64(uint64*, float64)", strict=True)
def poisson(rng: Any, rate: float) -> float:
    """Count the arrivals before time `rate`, by drawing the time of a late one."""
    if not 0.0 <= rate < inf:
        return nan
    count = 0.0
    while rate >= _FEW:
        rank = maths.floor(rate - sqrt(rate))
        time = gamma(rng, rank)
        if time > rate:
            return count + binomial(rng, rank - 1.0, rate / time)
        count, rate = count + rank, rate - time
    return count + _count_up(rng, exp(-rate), rate, 0.0)


@kernel("float64(uint64*, float64, float64)", strict=True)
def truncated_normal(rng: Any, lo: float, hi: float) -> float:
    """A standard normal between lo and hi, by rejection (Robert 1995)."""
    if not lo < hi:
        return select((lo == hi) & (abs(lo) < inf), lo, nan)
    sign = 1.0
    if -lo > hi:
        sign, lo, hi = -1.0, -hi, -lo
    if lo > 0.5:
        excess = 2.0 / (lo + hypot(lo, 2.0))
        rate = lo + excess
        mass = expm1(-rate * (hi - lo))
        while True:
            t = (exponential(rng) if mass == -1.0 else -log1p(uniform(rng) * mass)) / rate
            if (t - excess) * (t - excess) < 2.0 * exponential(rng) and lo + t <= hi:
                return sign * (lo + t)
    while True:
        if hi - lo < 1.5:
            x = lo + uniform(rng) * (hi - lo)
            accepted = x * x < 2.0 * exponential(rng)
        else:
            x = normal(rng)
            x = select(lo >= 0.0, abs(x), x)
            accepted = x >= lo
        if accepted and x <= hi:
            return sign * x


@kernel("float64(uint64*, float64, float64, float64, float64)", strict=True)
def truncated_gamma(rng: Any, shape: float, rate: float, lo: float, hi: float) -> float:
    """The density x^(shape - 1) exp(-rate x) on lo < x < hi, wherever that is proper."""
    lo = select(lo <= 0.0, 0.0, lo)
    proper = (shape > 0.0) | (lo > 0.0)
    proper &= (rate > 0.0) | (hi < inf) | ((rate == 0.0) & (shape < 0.0))
    if not (proper and lo < hi and abs(shape) + abs(rate) < inf):
        return nan
    for _ in range(_TRIES if shape >= 1.0 and rate > 0.0 else 0):
        x = gamma(rng, shape) / rate
        if lo < x < hi:
            return x
    if 0.0 < shape < 1.0 and rate > 0.0:  # in logs, since a plain draw may underflow
        t = log_gamma(rng, shape) - log(rate)
        if log(lo) < t < log(hi):
            return _inside(exp(t), lo, hi)
    return _inside(exp(draw_between(rng, False, shape, rate, log(lo), log(hi))), lo, hi)


@kernel("float64(uint64*, float64, float64, float64, float64)", strict=True)
def truncated_beta(rng: Any, a: float, b: float, lo: float, hi: float) -> float:
    """The density x^(a - 1) (1 - x)^(b - 1) on lo < x < hi, wherever that is proper."""
    lo, hi = select(lo <= 0.0, 0.0, lo), select(hi >= 1.0, 1.0, hi)
    proper = ((a > 0.0) | (lo > 0.0)) & ((b > 0.0) | (hi < 1.0))
    if not (proper and lo < hi and abs(a) + abs(b) < inf):
        return nan
    for _ in range(_TRIES if a > 0.0 and b > 0.0 else 0):
        x = beta(rng, a, b)
        if lo < x < hi:
            return x
    t = draw_between(rng, True, a, b, log(lo) - log1p(-lo), log(hi) - log1p(-hi))
    return _inside(1.0 / (1.0 + exp(-t)), lo, hi)


@kernel("int64(uint64*, float64*, int64)", strict=True)
def categorical(rng: Any, logw: Any, n: int) -> int:
    """An index, or -1 if none is possible. NaN counts as -inf. Overwrites the log weights."""
    top = -inf
    for i in range(n):
        top = select(logw[i] > top, logw[i], top)
    if top == -inf:
        return -1
    for i in range(n):
        logw[i] = select(logw[i] == top, 1.0, select(logw[i] > -inf, maths.exp(logw[i] - top), 0.0))
    total = 0.0
    for i in range(n):
        total += logw[i]
        logw[i] = total
    target, index = uniform(rng) * total, 0
    for i in range(n):
        index += logw[i] < target
    return index


@kernel("float64(uint64*, float64*, float64*, int64)", strict=True)
def dirichlet(rng: Any, alpha: Any, out: Any, n: int) -> float:
    """No entry is 0. `out` may be `alpha`. Returns 0, or NaN."""
    small = False
    for i in range(n):
        small |= alpha[i] < 1.0
    top, total = -inf, 0.0
    for i in range(n):
        out[i] = log_gamma(rng, alpha[i]) if small else gamma(rng, alpha[i])
        top = select(out[i] > top, out[i], top)
    for i in range(n):
        if small:
            out[i] = exp(out[i] - top)
        total += out[i]
    for i in range(n):
        out[i] = _inside(out[i] / total, 0.0, inf)
    return 0.0 * total


@kernel("float64(uint64*, float64, float64*, float64*, float64*, int64)", strict=True)
def wishart(rng: Any, df: float, inverse_scale: Any, out: Any, work: Any, n: int) -> float:
    """By Bartlett's decomposition. `work` has 3 n² entries. Returns 0, or NaN."""
    status, X = cholesky(inverse_scale, work, n), shift(work, n * n)
    for i in range(n):
        for j in range(n):
            X[i * n + j] = normal(rng) if j < i else 0.0
        X[i * n + i] = sqrt(2.0 * gamma(rng, 0.5 * (df - i)))
        status += 0.0 * X[i * n + i]
    solve_transposed(work, X, n)
    gram(X, out, n)
    return status


@kernel("float64(uint64*, float64*, int64*, float64*, int64, int64)", strict=True)
def markov_chain(rng: Any, logw: Any, out: Any, work: Any, T: int, K: int) -> float:
    """Draw a path by forward filtering and backward sampling, all in logarithms.

    logw[t, a, b] is the log potential of z[t - 1] = a and z[t] = b, with a = 0 at t = 0; NaN counts
    as -inf. `work` has T K + K² entries. Returns the log normaliser; unless that is finite,
    `out` is left as it was.
    """
    if T == 0:
        return 0.0
    terms = shift(work, T * K)
    for b in range(K):
        work[b] = logw[b]
    for t in range(1, T + 1):
        # One step past the end, every state leads to a single one, whose weight is the normaliser.
        before, step = shift(work, (t - 1) * K), shift(logw, t * K * K)
        for b in range(K if t < T else 1):
            top, total = -inf, 0.0
            for a in range(K):
                term = before[a] + (step[a * K + b] if t < T else 0.0)
                terms[a] = term
                top = select(term > top, term, top)
            for a in range(K):
                if terms[a] == top:
                    total += 1.0
                elif terms[a] > top - 40.0:  # the rest are lost in rounding
                    total += exp(terms[a] - top)
            before[K + b] = top + log(total)
    log_normaliser = terms[0]
    if abs(log_normaliser) < inf:
        for t in range(T - 1, -1, -1):
            weights = shift(work, t * K)
            for a in range(K if t < T - 1 else 0):
                weights[a] += logw[((t + 1) * K + a) * K + out[t + 1]]
            out[t] = categorical(rng, weights, K)
    return log_normaliser
