"""Exact draws from any stretch of a gamma or beta density, however little mass it holds.

With t = log x for a gamma, or t = logit x for a beta, the log-density has at most one turning
point, at t = log(a / b), so it is made of two monotone slopes. Steps that double in width as they
go down a slope cover it with at most about three times its area (Devroye 1986, chapter 7).
"""

from math import exp, inf, log, log1p, nan
from typing import Any

from ppl_mh.kernels.native import kernel, select
from ppl_mh.kernels.random import exponential, uniform


@kernel("float64(boolean, float64, float64, float64)", strict=True)
def _log_density(is_beta: bool, a: float, b: float, t: float) -> float:
    if is_beta:
        return select(t < 0.0, a, -b) * t - (a + b) * log1p(exp(-abs(t)))
    return a * t - (b * exp(t) if b else 0.0)


def _descend(
    is_beta: bool, a: float, b: float, peak: float, foot: float, top: float, target: float
) -> tuple[float, float, float]:
    """Go down the steps of one slope until their area, relative to exp(top), reaches the target.

    Returns the area passed, and if the target was reached, the point and its step's log height.
    """
    if peak == foot:
        return 0.0, nan, nan
    length, direction = abs(foot - peak), select(foot > peak, 1.0, -1.0)
    height = _log_density(is_beta, a, b, peak)
    area, near, far = 0.0, 0.0, select(length < 1.0, length, 1.0)
    while far > 1e-300 and height - _log_density(is_beta, a, b, peak + direction * far) > 1.0:
        far *= 0.25
    while near < length and height - top > -745.0:
        density = exp(height - top)
        step = density * (far - near)
        if area + step >= target:
            return area, peak + direction * (near + (target - area) / density), height
        area, near, far = area + step, far, select(2.0 * far < length, 2.0 * far, length)
        height = _log_density(is_beta, a, b, peak + direction * near)
    return area, nan, nan


@kernel("float64(uint64*, boolean, float64, float64, float64, float64)", strict=True)
def draw_between(rng: Any, is_beta: bool, a: float, b: float, lo: float, hi: float) -> float:
    """Draw t from (lo, hi), where the density must be proper."""
    if lo == hi:
        return lo
    if (a > 0.0 and b > 0.0) or (a < 0.0 and b < 0.0):
        turn = log(abs(a)) - log(abs(b))
        turn = select(turn < lo, lo, select(turn > hi, hi, turn))
    else:
        turn = select((a > 0.0) | (b < 0.0), hi, lo)
    valley = (a < 0.0) & (b < 0.0)
    peaks, feet = ((lo, hi), (turn, turn)) if valley else ((turn, turn), (lo, hi))
    left, right = _log_density(is_beta, a, b, peaks[0]), _log_density(is_beta, a, b, peaks[1])
    top = select(left > right, left, right)
    first = _descend(is_beta, a, b, peaks[0], feet[0], top, inf)[0]
    second = _descend(is_beta, a, b, peaks[1], feet[1], top, inf)[0]
    for _ in range(1000):  # only overflow can use these up
        side = int(uniform(rng) * (first + second) > first)
        target = uniform(rng) * select(side, second, first)
        _, t, height = _descend(is_beta, a, b, peaks[side], feet[side], top, target)
        if height - _log_density(is_beta, a, b, t) < exponential(rng):
            return t
    return nan
