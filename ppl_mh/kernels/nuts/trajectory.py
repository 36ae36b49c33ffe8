"""One move of multinomial NUTS (Hoffman and Gelman 2014; Betancourt 2017, appendix A).

Momenta and forces are kept in whitened coordinates, where the mass matrix is the identity.
"""

import math

from ppl_mh.kernels.native import call, kernel, shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.nuts.metric import stretch, whiten_gradient
from ppl_mh.kernels.random import fill_normal, uniform
from ppl_mh.kernels.vectors import assign, dot

MAX_DEPTH = 10
DIVERGENCE = 1000.0  # the error in energy that ends a trajectory


@method("float64(int64*, int64, float64*, float64*, float64, float64*)")
def _leapfrog(
    chain: Chain, A: Vector, gradient: int, io: Vector, end: Vector, h: float, span: Vector
) -> float:
    """Move an end by a step h, make it a span of its own, and return its log density."""
    d, scale, velocity = chain.d, chain.scale, chain.work
    momentum, force = shift(end, d), shift(end, 2 * d)
    for i in range(d):
        momentum[i] = velocity[i] = momentum[i] + 0.5 * h * force[i]
    stretch(chain, velocity)
    for i in range(d):
        end[i] = io[i] = end[i] + h * scale[i] * velocity[i]
    log_density = call(gradient, A, 0, 0)
    whiten_gradient(chain, shift(io, d), force)
    for i in range(d):
        momentum[i] = span[i] = span[d + i] = span[2 * d + i] = momentum[i] + 0.5 * h * force[i]
    return log_density


@kernel("int64(float64*, int64, int64, int64)")
def _join(a: Vector, outer: int, inner: int, d: int) -> bool:
    """Extend span a by the span stored after it, and say whether the result has turned.

    `outer` and `inner` locate the momenta at a's far end and at the junction. Besides the whole,
    each half is checked together with the nearest point of the other.
    """
    a_outer, a_inner, a_sum = shift(a, outer), shift(a, inner), shift(a, 2 * d)
    b_inner, b_outer, b_sum = shift(a, 3 * d), shift(a, 4 * d), shift(a, 5 * d)
    whole_a = whole_b = left_a = left_b = right_a = right_b = 0.0
    for i in range(d):
        whole, left, right = a_sum[i] + b_sum[i], a_sum[i] + b_inner[i], a_inner[i] + b_sum[i]
        whole_a += whole * a_outer[i]
        whole_b += whole * b_outer[i]
        left_a += left * a_outer[i]
        left_b += left * b_inner[i]
        right_a += right * a_inner[i]
        right_b += right * b_outer[i]
        a_sum[i], a_inner[i] = whole, b_outer[i]
    return min(whole_a, whole_b, left_a, left_b, right_a, right_b) <= 0.0


@method("float64(uint64*)")
def _launch(chain: Chain, rng: Vector) -> float:
    """Draw a momentum, put both ends at the current point, and return the energy."""
    d, end = chain.d, chain.ends
    momentum = shift(end, d)
    assign(end, chain.point, d)
    fill_normal(rng, momentum, d)
    whiten_gradient(chain, shift(chain.point, d), shift(end, 2 * d))
    assign(shift(end, 3 * d), end, 3 * d)
    for row in range(3):
        assign(shift(chain.spans, row * d), momentum, d)
    return 0.5 * dot(momentum, momentum, d) - chain.log_density


@method("void(uint64*, int64*, int64, float64*, int64)")
def nuts(chain: Chain, rng: Vector, A: Vector, gradient: int, io: Vector, max_depth: int) -> None:
    d = chain.d
    start = chain.energy = _launch(chain, rng)
    if not math.isfinite(start):
        chain.nan_rejections += 1
        return
    rounding = 1e-14 * abs(start)  # far from the mode, this much of an error means nothing
    total, unit = 1.0, 0.0  # a point weighs exp(start - energy - unit)
    accepted, judged = 0.0, 0
    candidate_energy = candidate_log_density = 0.0
    ended = False
    while chain.tree_depth < max_depth and not ended:
        forward = int(uniform(rng) < 0.5)
        end, h = shift(chain.ends, 3 * d * forward), (2 * forward - 1) * chain.step_size
        subtotal, top = 0.0, 0
        for leaf in range(1 << chain.tree_depth):
            top += 1
            span = shift(chain.spans, 3 * d * top)
            log_density = _leapfrog(chain, A, gradient, io, end, h, span)
            energy = 0.5 * dot(span, span, d) - log_density
            chain.n_steps += 1
            if not log_density > -math.inf or not energy > -math.inf:
                # No step size avoids a wall, so it counts against the first step only.
                chain.walls += 1
                chain.nan_rejections += log_density != -math.inf
                ended = True
                break
            judged += 1
            gain = start - energy
            if gain < -DIVERGENCE - rounding:
                chain.diverging = 1
                ended = True
                break

            if gain > unit + 300.0:
                shrink = math.exp(unit - gain)
                total, subtotal, unit = total * shrink, subtotal * shrink, gain
            weight = math.exp(gain - unit)
            accepted += 1.0 if gain >= -rounding else weight
            subtotal += weight
            if uniform(rng) * subtotal <= weight:
                assign(chain.candidate, io, 2 * d)
                candidate_energy, candidate_log_density = energy, log_density

            # Each trailing 1 of the leaf's number completes a subtree.
            carry = leaf
            while carry & 1 and not ended:
                top -= 1
                ended = _join(shift(chain.spans, 3 * d * top), 0, d, d) != 0
                carry >>= 1
            if ended:
                break
        if ended:
            break

        chain.tree_depth += 1
        if uniform(rng) * total < subtotal:
            assign(chain.point, chain.candidate, 2 * d)
            chain.energy, chain.log_density = candidate_energy, candidate_log_density
        total += subtotal
        ended = _join(chain.spans, d - d * forward, d * forward, d) != 0
    chain.acceptance_rate = accepted / max(judged, 1)
