"""A search for where to start, so that a small block does not settle in a mode of no weight.

BFGS climbs from the chain's start and from a few other points. The chain stays with its own peak
unless another is far higher and has far more mass, so modes that matter still show in R-hat.
A peak that is nothing like a Gaussian's, as in a funnel's neck or at a wall, is ignored.
"""

import math

from ppl_mh.kernels.native import call, shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.random import uniform
from ppl_mh.kernels.vectors import add, assign, clear, dot, multiply, project

MAX_CLIMBS, CONFIRMATIONS = 6, 2
MAX_PASSES, MAX_STRIDES = 8, 400
MARGIN = 8.0  # in log density and in log mass
STEEP_DEPTH, STEEP_RATIO = 1e4, 8.0  # halving divides a Gaussian's log density by only 4


@method("void(int64*, int64, float64*)")
def retreat(chain: Chain, A: Vector, gradient: int, io: Vector) -> None:
    """Halve a start that is far up a wall as steep as exp(x), down which NUTS only creeps."""
    while chain.log_density < -STEEP_DEPTH:
        assign(io, chain.point, chain.d)
        multiply(io, 0.5, chain.d)
        height = call(gradient, A, 0, 0)
        if not chain.log_density / STEEP_RATIO < height < math.inf:
            break
        assign(chain.point, io, 2 * chain.d)
        chain.log_density = height


@method("float64(int64*, int64, float64*)")
def _climb(chain: Chain, A: Vector, gradient: int, io: Vector) -> float:
    """Take `io` uphill (Nocedal and Wright 2006, algorithm 6.1), leaving the peak in `candidate`.

    Return the peak's log volume by Laplace's approximation, or NaN if none was reached.
    """
    d, x, H = chain.d, chain.candidate, chain.root
    g, s, y, Hy = shift(x, d), chain.ends, shift(chain.ends, d), shift(chain.ends, 2 * d)
    height = call(gradient, A, 0, 0)
    assign(x, io, 2 * d)
    clear(H, d * d)
    log_volume = 0.0
    for i in range(d):
        H[i * d + i] = 1.0 / max(abs(g[i]), 1.0)
        log_volume += 0.5 * math.log(H[i * d + i])

    t, flat = 1.0, 0
    for _ in range(120 + 10 * d):
        project(s, H, g, d, d)
        multiply(s, t, d)
        slope = dot(s, g, d)
        if not 0.0 <= slope < math.inf:
            break
        if (slope < 1e-3 * t and flat >= 2) or slope < 1e-10 * t:
            return log_volume
        assign(io, x, d)
        add(io, 1.0, s, d)
        new_height = call(gradient, A, 0, 0)
        if not height + 1e-4 * slope <= new_height < math.inf:
            t *= 0.3
            continue
        assign(y, g, d)
        add(y, -1.0, shift(io, d), d)
        curvature = dot(s, y, d)
        if curvature > 1e-3 * slope:
            project(Hy, H, y, d, d)
            factor = (1.0 + dot(y, Hy, d) / curvature) / curvature
            for i in range(d):
                add(shift(H, i * d), factor * s[i] - Hy[i] / curvature, s, d)
                add(shift(H, i * d), -s[i] / curvature, Hy, d)
            log_volume += 0.5 * math.log(t * slope / curvature)
            t = 1.0
        else:
            t *= 3.0
        flat = flat + 1 if new_height - height < 0.02 else 0
        height = new_height
        assign(x, io, 2 * d)
    return math.nan


@method("float64(int64*, int64, float64*)")
def _stride(chain: Chain, A: Vector, gradient: int, io: Vector) -> float:
    """Take `io` uphill along each axis in turn, with steps that double, and return the rise.

    This crosses a plateau whose slope is so slight that BFGS takes it for a peak.
    """
    height = bottom = call(gradient, A, 0, 0)
    for i in range(chain.d):
        step = 1.0
        for _ in range(MAX_STRIDES):
            x = io[i]
            io[i] = x + step
            new_height = call(gradient, A, 0, 0)
            if height < new_height < math.inf:
                height, step = new_height, 2.0 * step
            else:
                io[i], step = x, -0.5 * step
            if abs(step) < 0.3:
                break
    return height - bottom


@method("int64(uint64*, int64*, int64, float64*, float64)")
def _is_round(chain: Chain, rng: Vector, A: Vector, gradient: int, io: Vector, top: float) -> bool:
    """Whether the density is about as the peak's curvature predicts where draws would fall."""
    d, H, force, step = chain.d, chain.root, chain.work, chain.ends
    for i in range(d):
        force[i] = math.copysign(1.0, uniform(rng) - 0.5) / math.sqrt(H[i * d + i])
    project(step, H, force, d, d)
    length = math.sqrt(d / dot(step, force, d))  # for a fall of d/2
    for side in range(-1, 2, 2):
        assign(io, chain.candidate, d)
        add(io, side * length, step, d)
        if call(gradient, A, 0, 0) < top - 2.0 * d - 4.0:
            return False
    return True


@method("void(uint64*, int64*, int64, float64*)")
def search(chain: Chain, rng: Vector, A: Vector, gradient: int, io: Vector) -> None:
    """Move to the best peak found, and take the scales from its curvature."""
    d = chain.d
    assign(io, chain.point, d)
    best_height = best_mass = -math.inf
    confirmed = 0
    for climb in range(MAX_CLIMBS):
        for _ in range(MAX_PASSES):
            log_volume = _climb(chain, A, gradient, io)
            assign(io, chain.candidate, d)
            if climb or not _stride(chain, A, gradient, io) > 1.0:
                break
        assign(io, chain.candidate, d)
        height = call(gradient, A, 0, 0)
        mass = height + log_volume if _is_round(chain, rng, A, gradient, io, height) else math.nan
        if climb == 0 and math.isnan(mass):
            best_height = height
        elif abs(height - best_height) < 0.1:
            confirmed += 1
            if confirmed == CONFIRMATIONS:
                break
        elif height > best_height + MARGIN and mass > best_mass + MARGIN:
            best_height, best_mass, chain.log_density = height, mass, height
            confirmed = 0
            assign(chain.point, chain.candidate, 2 * d)
            for i in range(d):
                chain.scale[i] = math.sqrt(chain.root[i * d + i])
        for i in range(d):
            io[i] = 2.0 * uniform(rng) - 1.0
