"""The warm-up schedule.

Warm-up is cut into windows that grow geometrically. As each ends, the metric and the proposal are
refitted from the last two. The centring is refitted in the early ones, and the last stretch tunes
the step size and tries the proposal with all else fixed.
"""

from ppl_mh.kernels.native import call
from ppl_mh.kernels.nuts.centring import observe_centring, recentre
from ppl_mh.kernels.nuts.chain import Chain, Vector, method
from ppl_mh.kernels.nuts.low_rank import fit_axes, remember, step_cost
from ppl_mh.kernels.nuts.metric import fit_scale, forget_older_moments, observe_moments
from ppl_mh.kernels.nuts.proposal import (
    MAX_DIMENSION,
    fit_proposal,
    judge_proposal,
    observe_proposal,
)
from ppl_mh.kernels.nuts.step_size import loosen_step_size
from ppl_mh.kernels.nuts.trajectory import MAX_DEPTH
from ppl_mh.kernels.vectors import assign

CENTRING_ENDS, METRIC_ENDS = 0.4, 0.78  # as shares of warm-up
GROWTH = 1.5
OPENING, OPENING_WINDOW = 18, 3  # short windows while the chain is still finding the bulk


def default_warmup(d: int, hierarchical: bool) -> int:
    return min(150 + 3 * d, 300) + (80 if hierarchical else 0)


def depth_limit(chain: Chain) -> int:
    """Long trajectories are wasted until the metric has had a chance."""
    return min(3 + chain.iteration // 6, MAX_DEPTH) if _fitting(chain) else MAX_DEPTH


def _fitting(chain: Chain) -> bool:
    return chain.iteration < int(METRIC_ENDS * chain.warmup)


def _centring(chain: Chain) -> bool:
    return chain.hierarchical != 0 and chain.window_end <= CENTRING_ENDS * chain.warmup


@method("void()")
def open_window(chain: Chain) -> None:
    done, end = chain.window_end, int(METRIC_ENDS * chain.warmup)
    if done < OPENING:
        end = min(end, done + OPENING_WINDOW)
    else:
        while end / GROWTH > 1.2 * done:
            end = int(end / GROWTH)
    chain.window_end, chain.walls = end, 0


@method("void(int64, float64*)")
def _close_window(chain: Chain, density: int, io: Vector) -> None:
    d, last = chain.d, chain.window_end == int(METRIC_ENDS * chain.warmup)
    change, old_rank = fit_scale(chain), chain.rank
    spent = chain.evaluations * step_cost(chain, chain.rank)
    if chain.walls * 4 > chain.newer_count:
        found = chain.rank = 0
    else:
        found = fit_axes(chain, spent * (0.7 if last else 0.1))
    if chain.rank and not old_rank:
        change = max(change, 2.0)

    chain.proposals = 0
    if _centring(chain):
        change = max(change, recentre(chain, io, chain.newer_count))
        chain.has_gradient = 0
        forget_older_moments(chain)  # both sets, as the coordinates have changed
    elif density and found == d and d <= MAX_DIMENSION and chain.older_count >= 2 * d + 8:
        fit_proposal(chain)
    forget_older_moments(chain)
    loosen_step_size(chain, change)
    open_window(chain)


@method("void(int64*, int64, int64, float64*)")
def adapt(chain: Chain, A: Vector, gradient: int, density: int, io: Vector) -> None:
    """Learn from the iteration just made."""
    if chain.proposals:
        observe_proposal(chain)
    if _fitting(chain):
        chain.evaluations += chain.n_steps
        observe_moments(chain)
        remember(chain)
        if _centring(chain):
            assign(io, chain.point, chain.d)
            call(gradient, A, 0, 0)  # for the locations and scales at this point
            observe_centring(chain, io)
        if chain.iteration + 1 == chain.window_end:
            _close_window(chain, density, io)
    if chain.iteration + 1 == chain.warmup:
        judge_proposal(chain)
