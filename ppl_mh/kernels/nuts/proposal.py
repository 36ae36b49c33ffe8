"""Metropolis-Hastings with a Student-t fitted in warm-up, for small, nearly Gaussian blocks.

A move costs one density and no gradient. The proposal is reversible with respect to the fitted t
(Kamatani 2018), so it is accepted by the ratio of weights, target / t, as an independent draw
would be. It leans to the far side of the mean, which offsets the correlation that rejections cause.
"""

import math

from ppl_mh.kernels.native import call, shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.nuts.metric import moments
from ppl_mh.kernels.random import normal, uniform
from ppl_mh.kernels.variates import gamma
from ppl_mh.kernels.vectors import assign, clear, combine, dot, project

MAX_DIMENSION = 24
CORRELATION = -0.3
MIN_TRIALS = 20
MIN_ACCEPTANCE = 0.35
MAX_LOG_WEIGHT = 3.0  # above the mean
NEAR = 4.0  # standard deviations; the t also goes so far out that a NaN there is mere overflow


@method("void()")
def fit_proposal(chain: Chain) -> None:
    """Take the shape from a full set of the metric's axes, and begin a trial."""
    d, mean = chain.d, moments(chain, chain.older)
    # The further the target is from Gaussian, the wider the t and the heavier its tails.
    chain.freedom = min(max(0.3 / max(chain.misfit, 1e-9), 4.0), 40.0)
    for k in range(d):
        length = (1.0 + chain.stretch[k]) * (1.0 + 2.0 * chain.misfit)
        for i in range(d):
            chain.root[k * d + i] = chain.axes[k * d + i] * length * chain.scale[i]
            chain.inverse_root[k * d + i] = chain.axes[k * d + i] / (length * chain.scale[i])
    # The mean gradient should be 0. A Newton step on it removes most of the error in the mean.
    assign(chain.mean, mean, d)
    project(chain.work, chain.root, shift(mean, d), d, d)
    combine(chain.mean, chain.root, chain.work, d, d)
    chain.proposals, chain.period = 1, 3
    chain.trials = chain.accepted = chain.mean_log_weight = 0.0
    chain.visits, chain.max_log_weight = 0, -math.inf


def _log_weight(chain: Chain, log_density: float, square: float) -> float:
    return log_density + 0.5 * (chain.freedom + chain.d) * math.log(chain.freedom + square)


@method("void(uint64*, int64*, int64, float64*)")
def propose(chain: Chain, rng: Vector, A: Vector, density: int, io: Vector) -> None:
    """Make this iteration's moves. The gradient follows if `density` is a routine that gives it."""
    d, z, new, mean = chain.d, chain.standardised, chain.work, chain.mean
    for i in range(d):
        new[i] = chain.point[i] - mean[i]
    project(z, chain.inverse_root, new, d, d)
    square = dot(z, z, d)
    log_weight = _log_weight(chain, chain.log_density, square)
    for _ in range(chain.proposals):
        # A t is a Gaussian of random variance: draw that given z, then move within the Gaussian.
        variance = 0.5 * (chain.freedom + square) / gamma(rng, 0.5 * (chain.freedom + d))
        spread = math.sqrt((1.0 - CORRELATION**2) * variance)
        new_square = 0.0
        for i in range(d):
            new[i] = CORRELATION * z[i] + spread * normal(rng)
            new_square += new[i] * new[i]
        clear(io, d)
        combine(io, chain.root, new, d, d)
        for i in range(d):
            io[i] += mean[i]
        log_density = call(density, A, 0, 0)
        if not log_density < math.inf:
            chain.nan_rejections += new_square < (math.sqrt(d) + NEAR) ** 2
            continue
        new_log_weight = _log_weight(chain, log_density, new_square)
        probability = math.exp(min(new_log_weight - log_weight, 0.0))
        chain.acceptance_rate += probability / chain.proposals
        if uniform(rng) < probability:
            assign(chain.point, io, 2 * d)
            assign(z, new, d)
            chain.log_density, log_weight, square = log_density, new_log_weight, new_square
    chain.n_steps = chain.proposals
    chain.energy = gamma(rng, 0.5 * d) - chain.log_density  # with a fresh momentum's energy


@method("void()")
def observe_proposal(chain: Chain) -> None:
    """Note the weight of the current point, and drop a proposal that is plainly failing."""
    d, z = chain.d, chain.standardised
    for i in range(d):
        chain.work[i] = chain.point[i] - chain.mean[i]
    project(z, chain.inverse_root, chain.work, d, d)
    log_weight = _log_weight(chain, chain.log_density, dot(z, z, d))
    chain.visits += 1
    chain.mean_log_weight += (log_weight - chain.mean_log_weight) / chain.visits
    chain.max_log_weight = max(chain.max_log_weight, log_weight)
    if chain.accepted + 2.0 < MIN_ACCEPTANCE * chain.trials * 0.8:
        chain.proposals = 0


@method("void()")
def judge_proposal(chain: Chain) -> None:
    """Keep the proposal only if its trial went well, with enough tries that most draws move."""
    acceptance = chain.accepted / chain.trials
    bounded = chain.max_log_weight - chain.mean_log_weight < MAX_LOG_WEIGHT
    if chain.proposals and chain.trials >= MIN_TRIALS and acceptance > MIN_ACCEPTANCE and bounded:
        chain.proposals = 1 if acceptance > 0.87 else 2 if acceptance > 0.5 else 3
        chain.period = 12 if acceptance > 0.87 else 6
        if acceptance < 0.75:
            chain.step_size *= 0.85  # NUTS is there for tails that are unlike the bulk
    else:
        chain.proposals = 0
