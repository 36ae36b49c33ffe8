"""The metric: a linear map from whitened coordinates z, and the estimate of its diagonal.

    x = scale ⊙ (z + Σ stretch[k] (axes[k] · z) axes[k]),    k < rank

The metric is diagonal at rank 0 and dense at rank d. It is chosen to bring the whitened gradient
closest to -z, which takes draws and gradients together, and is exact for a Gaussian however the
draws are spread (Seyboldt, Carlson and Carpenter, "Preconditioning Hamiltonian Monte Carlo by
minimizing Fisher divergence").
"""

import math

from ppl_mh.kernels.native import shift
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.vectors import clear, combine, project

MAX_SCALE = 1e50  # where an improper target stops spreading


def stretch(chain: Chain, z: Vector) -> None:
    rank, components = chain.rank, chain.components
    if rank:
        project(components, chain.axes, z, rank, chain.d)
        for k in range(rank):
            components[k] *= chain.stretch[k]
        combine(z, chain.axes, components, rank, chain.d)


def whiten_gradient(chain: Chain, gradient: Vector, force: Vector) -> None:
    scale = chain.scale
    for i in range(chain.d):
        force[i] = scale[i] * gradient[i]
    stretch(chain, force)


@method("void()")
def guess_scale(chain: Chain) -> None:
    """A unit away from the mode of a Gaussian, the gradient is 1/variance."""
    for i in range(chain.d):
        slope = abs(chain.point[chain.d + i])
        chain.scale[i] = 1.0 / math.sqrt(slope) if 1.0 < slope < math.inf else 1.0


def moments(chain: Chain, which: int) -> Vector:
    """The means of position and gradient, then their sums of squared deviations."""
    return shift(chain.moments, 4 * chain.d * which)


@method("void()")
def observe_moments(chain: Chain) -> None:
    """Add the current point to both sets of moments (Welford 1962)."""
    chain.older_count += 1
    chain.newer_count += 1
    n, point = 2 * chain.d, chain.point
    for which in range(2):
        share = 1.0 / (chain.older_count if which == chain.older else chain.newer_count)
        mean = moments(chain, which)
        for i in range(n):
            deviation = point[i] - mean[i]
            mean[i] += share * deviation
            mean[n + i] += (1.0 - share) * deviation * deviation


@method("void()")
def forget_older_moments(chain: Chain) -> None:
    clear(moments(chain, chain.older), 4 * chain.d)
    chain.older = 1 - chain.older
    chain.older_count, chain.newer_count = chain.newer_count, 0


@method("float64()")
def fit_scale(chain: Chain) -> float:
    """Set scale² = sd(x) / sd(gradient), and return the largest factor by which one changed."""
    d, n = chain.d, chain.older_count
    mean = moments(chain, chain.older)
    change = 1.0
    for i in range(d):
        old, spread = chain.scale[i], math.sqrt(mean[2 * d + i] / n)
        variation = mean[3 * d + i] / n
        # Where a slope is straight, only the draws say how far it goes.
        limit = max(100.0 * spread, old)
        if chain.walls and n >= 10:
            variation += mean[d + i] ** 2  # a wall holds the mean gradient away from 0
            limit = max(2.0 * spread, 0.7 * old)
        new = min(math.sqrt(spread / math.sqrt(variation)), limit, MAX_SCALE)
        if spread > 0.0 and new > 0.0:
            chain.scale[i] = new
            change = max(change, new / old, old / new)
    return change
