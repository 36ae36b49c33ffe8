"""Slice sampling by doubling and shrinking (Neal 2003, figures 4 to 6).

The caller owns the loop, so that the density can be compiled into it:

    x = begin(s, x0, lower, upper, width)
    while running(s):
        x = advance(s, rng, log_density(x))

`s` is SLICE_WORDS floats. Whole numbers are sampled as the floor of a real number.
"""

from math import exp, inf, log
from typing import Any

from ppl_mh.kernels.maths import ceiling, floor
from ppl_mh.kernels.native import inline, kernel, select
from ppl_mh.kernels.random import exponential, uniform

SLICE_WORDS = 26
# Positions are offsets from x0. The ends of intervals are counted in widths from an origin.
(
    _PHASE, _X0, _LOWER, _UPPER, _WIDTH, _WHOLE,
    _HEIGHT, _DEPTH,  # the slice is where the log-density is within _DEPTH of _HEIGHT
    _START, _ORIGIN,
    _LEFT, _RIGHT, _LEFT_IN, _RIGHT_IN, _LEVEL,  # an interval 2^_LEVEL widths long
    _DOUBLED, _, _, _, _,  # a copy of those five, from when doubling stopped
    _LOW, _HIGH, _TRIAL, _TRIAL_IN,  # the shrinking interval, and a point drawn from it
    _ASKED,  # which of the _IN words awaits the caller's answer
    _TRIALS,
) = range(SLICE_WORDS)  # fmt: skip
_DONE, _OPEN, _DOUBLE, _PROPOSE, _JUDGE, _HALVE, _TEST = range(7)
_UNKNOWN = -1.0
_MOST_DOUBLINGS = 50
# Enough to shrink from the largest float to the smallest.
_MOST_TRIALS = 5000
_NARROWEST, _WIDEST = 1e-300, 1e200


@inline("float64(float64*, float64, float64, float64, float64)")
def begin(s: Any, x0: float, lower: float, upper: float, width: float) -> float:
    """Start a step from x0 that stays strictly between the bounds."""
    s[_PHASE], s[_X0], s[_LOWER], s[_UPPER], s[_WHOLE] = _OPEN, x0, lower, upper, 0.0
    s[_WIDTH] = select((width > 0.0) & (width <= _WIDEST), width, 1.0)
    return x0


@inline("float64(float64*, float64, float64, float64, float64)")
def begin_integer(s: Any, x0: float, lower: float, upper: float, width: float) -> float:
    """Start a step from x0 among the whole numbers from lower to upper inclusive."""
    begin(s, x0, ceiling(lower) - 1.0, floor(upper) + 1.0, select(width > 4.0, width, 4.0))
    s[_WHOLE] = 1.0
    return x0


@inline("boolean(float64*)")
def running(s: Any) -> bool:
    return s[_PHASE] != _DONE


def _position(s: Any, widths: float) -> float:
    return s[_ORIGIN] + s[_WIDTH] * widths


def _point(s: Any, position: float) -> float:
    return s[_X0] + select(s[_WHOLE], floor(position), position)


def _open(s: Any, rng: Any, log_density: float) -> None:
    s[_HEIGHT], s[_DEPTH] = select(log_density > -inf, log_density, -inf), exponential(rng)
    s[_START] = uniform(rng) if s[_WHOLE] else 0.0
    s[_ORIGIN] = s[_START] - s[_WIDTH] * uniform(rng)
    s[_LEFT], s[_RIGHT], s[_LEFT_IN], s[_RIGHT_IN] = 0.0, 1.0, _UNKNOWN, _UNKNOWN
    s[_LEVEL] = s[_TRIALS] = 0.0


def _double(s: Any, rng: Any) -> None:
    side = int(uniform(rng) < 0.5)
    s[_LEFT + side] = 2.0 * s[_LEFT + side] - s[_RIGHT - side]
    s[_LEFT_IN + side] = _UNKNOWN
    s[_LEVEL] += 1.0


def _stop_doubling(s: Any) -> None:
    for k in range(5):
        s[_DOUBLED + k] = s[_LEFT + k]
    left, low = _position(s, s[_LEFT]), s[_LOWER] + s[_WHOLE] - s[_X0]
    right, high = _position(s, s[_RIGHT]), s[_UPPER] - s[_X0]
    s[_LOW], s[_HIGH] = select(low > left, low, left), select(high < right, high, right)


def _halve(s: Any) -> bool:
    """Keep the half that holds the trial. Returns whether the start lies outside it."""
    middle = 0.5 * (s[_LEFT] + s[_RIGHT])
    side = int(s[_TRIAL] < _position(s, middle))
    s[_LEFT + side], s[_LEFT_IN + side] = middle, _UNKNOWN
    s[_LEVEL] -= 1.0
    return not _position(s, s[_LEFT]) <= s[_START] < _position(s, s[_RIGHT])


def _shrink(s: Any) -> int:
    s[select(s[_TRIAL] < s[_START], _LOW, _HIGH)] = s[_TRIAL]
    s[_TRIALS] += 1.0
    return _PROPOSE


@kernel("float64(float64*, uint64*, float64)", strict=True)
def advance(s: Any, rng: Any, log_density: float) -> float:
    """Take the log-density at the last point, and return the next point, or at last the draw."""
    phase = int(s[_PHASE])
    if phase == _OPEN:
        _open(s, rng, log_density)
        phase = _DOUBLE
    else:
        s[int(s[_ASKED])] = s[_HEIGHT] - log_density < s[_DEPTH]

    while s[_TRIALS] < _MOST_TRIALS:
        asked, position = 0, 0.0
        if phase == _PROPOSE:
            position = s[_TRIAL] = s[_LOW] + uniform(rng) * (s[_HIGH] - s[_LOW])
            asked, phase = _TRIAL_IN, _JUDGE
        elif phase == _JUDGE:
            for k in range(5):
                s[_LEFT + k] = s[_DOUBLED + k]
            phase = _HALVE if s[_TRIAL_IN] else _shrink(s)
        elif phase == _HALVE:
            # The trial stands unless doubling from it would have stopped short of the start.
            if s[_LEVEL] == 0.0:
                s[_PHASE] = _DONE
                return _point(s, s[_TRIAL])
            phase = _TEST if _halve(s) else _HALVE
        else:
            # Doubling and the test both turn on whether either end is in the slice.
            either = (s[_LEFT_IN] == 1.0) | (s[_RIGHT_IN] == 1.0)
            side = int(s[_LEFT_IN] != _UNKNOWN)
            if not either and s[_LEFT_IN + side] == _UNKNOWN:
                asked, position = _LEFT_IN + side, _position(s, s[_LEFT + side])
            elif phase == _TEST:
                phase = _HALVE if either else _shrink(s)
            elif either and s[_LEVEL] < _MOST_DOUBLINGS:
                _double(s, rng)
            else:
                _stop_doubling(s)
                phase = _PROPOSE
        if asked:
            x = _point(s, position)
            if x != s[_X0] and s[_LOWER] < x < s[_UPPER]:
                s[_PHASE], s[_ASKED] = phase, asked
                return x
            s[asked] = x == s[_X0]
    s[_PHASE] = _DONE
    return s[_X0]


@kernel("float64(float64, float64, float64, int64)", strict=True)
def tuned_width(width: float, x0: float, x: float, iteration: int) -> float:
    """The next width in warm-up: a multiple of the running geometric mean of the moves."""
    move = abs(x - x0)
    gain = 0.15 + 0.5 / (1.0 + iteration)
    width = exp(log(width) + gain * (log(12.0 * move) - log(width))) if move > 0.0 else 0.9 * width
    return select(width > _NARROWEST, select(width < _WIDEST, width, _WIDEST), _NARROWEST)
