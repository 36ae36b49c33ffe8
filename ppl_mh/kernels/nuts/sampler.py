"""A chain from the outside: make one, advance it, and say what it has learnt."""

import numpy as np

from ppl_mh.kernels.native import call, kernel, shift
from ppl_mh.kernels.nuts.centring import SUMS
from ppl_mh.kernels.nuts.chain import FIELDS, Chain, Vector, as_chain, method
from ppl_mh.kernels.nuts.metric import guess_scale
from ppl_mh.kernels.nuts.proposal import MAX_DIMENSION, propose
from ppl_mh.kernels.nuts.search import retreat, search
from ppl_mh.kernels.nuts.step_size import natural_step_size, tune_step_size
from ppl_mh.kernels.nuts.trajectory import MAX_DEPTH, nuts
from ppl_mh.kernels.nuts.warmup import adapt, depth_limit, open_window
from ppl_mh.kernels.vectors import assign

STATS = (
    "diverging",
    "energy",
    "tree_depth",
    "n_steps",
    "step_size",
    "acceptance_rate",
    "reached_max_treedepth",
    "nan_rejections",
)


def allocate(
    d: int,
    warmup: int,
    target_accept: float = 0.8,
    cost: float = 1000.0,
    hierarchical: bool = False,
    searches: bool = True,
) -> np.ndarray:
    """The whole state and workspace of a new chain.

    `cost` is a rough count of the operations in one evaluation of the density. A chain that
    `searches` may leave its start for a far better one before warm-up.
    """
    capacity = min(warmup // 2, 256, 2**17 // d)
    axes = min(d, 2 * capacity)
    small = d if d <= MAX_DIMENSION else 0
    nested = d if hierarchical else 0
    lengths = {
        "point": 2 * d,
        "ends": 6 * d,
        "spans": 3 * d * (MAX_DEPTH + 1),
        "candidate": 2 * d,
        "work": d,
        "scale": d,
        "axes": axes * d,
        "stretch": axes,
        "components": axes,
        "moments": 8 * d,
        "history": 2 * d * capacity,
        "basis": axes * d,
        "matrices": 3 * axes * axes,
        "mean": small,
        "root": small * small,
        "inverse_root": small * small,
        "standardised": small,
        "centring": 2 * nested,
        "regressions": SUMS * nested,
    }
    *starts, size = np.cumsum([len(FIELDS), *lengths.values()])
    fields = dict(zip(lengths, starts, strict=True)) | {
        "d": d,
        "warmup": warmup,
        "target_accept": target_accept,
        "cost": cost,
        "hierarchical": hierarchical,
        "capacity": capacity,
        "searches": searches and warmup > 0,
    }
    state = np.zeros(size)
    state[[FIELDS[name] for name in fields]] = list(fields.values())
    return state


def describe(state: np.ndarray) -> str:
    """What warm-up chose, in a few words."""
    d, rank, period, centring = (int(state[FIELDS[f]]) for f in ("d", "rank", "period", "centring"))
    metric = "diagonal" if rank == 0 else "dense" if rank >= d - 1 else f"rank-{rank}"
    parts = [f"{metric} metric", f"step size {state[FIELDS['step_size']]:.2g}"]
    if state[FIELDS["hierarchical"]]:
        centred = np.count_nonzero(state[centring : centring + d])
        parts.append(f"{centred} of {d} coordinates partly centred" if centred else "non-centred")
    if state[FIELDS["proposals"]]:
        parts.append(f"fitted Student-t proposals in {period - 1} of {period} draws")
    return ", ".join(parts)


def _reset_stats(chain: Chain) -> None:
    chain.diverging = chain.tree_depth = chain.n_steps = chain.nan_rejections = 0
    chain.acceptance_rate = 0.0


@method("void(uint64*, int64*, int64, float64*)")
def _begin(chain: Chain, rng: Vector, A: Vector, gradient: int, io: Vector) -> None:
    """Guess a metric, and halve the step size until a single step is likely to be accepted."""
    if chain.searches:
        retreat(chain, A, gradient, io)
    guess_scale(chain)
    if chain.searches and chain.d <= MAX_DIMENSION and not chain.hierarchical:
        search(chain, rng, A, gradient, io)
    open_window(chain)
    chain.step_size = natural_step_size(chain)
    for _ in range(60):
        nuts(chain, rng, A, gradient, io, 1)
        acceptance = chain.acceptance_rate
        _reset_stats(chain)
        if acceptance > 0.7:
            break
        chain.step_size *= 0.5


def _share_centring(chain: Chain, io: Vector) -> None:
    if chain.hierarchical:
        assign(shift(io, 4 * chain.d), chain.centring, 2 * chain.d)


@kernel("void(float64*, uint64*, int64*, int64, int64, float64*, int64, float64*)")
def transition(
    state: Vector,
    rng: Vector,
    A: Vector,
    gradient: int,
    density: int,
    io: Vector,
    stale: int,
    stats: Vector,
) -> None:
    """Move the position in `io` by one iteration, and write `STATS`.

    `density` may be 0. `stale` says that the position or the target changed since the last call.
    """
    chain = as_chain(state)
    d, warming = chain.d, chain.iteration < chain.warmup
    fitted = chain.proposals and chain.iteration % chain.period
    # The metric learns from every point's gradient.
    needs_gradient = not fitted or chain.iteration < chain.window_end
    routine = gradient if needs_gradient else density

    _reset_stats(chain)
    _share_centring(chain, io)
    if stale or chain.iteration == 0 or (needs_gradient and not chain.has_gradient):
        assign(chain.point, io, d)
        chain.log_density = call(routine, A, 0, 0)
        assign(chain.point, io, 2 * d)
    chain.has_gradient = needs_gradient
    if chain.iteration == 0:
        _begin(chain, rng, A, gradient, io)

    stats[4] = chain.step_size
    if fitted:
        propose(chain, rng, A, routine, io)
        chain.trials += 1.0
        chain.accepted += chain.acceptance_rate
    else:
        nuts(chain, rng, A, gradient, io, depth_limit(chain))
        if warming:
            tune_step_size(chain)
    if warming:
        adapt(chain, A, gradient, density, io)
    chain.iteration += 1
    assign(io, chain.point, d)
    _share_centring(chain, io)

    stats[0] = chain.diverging
    stats[1] = chain.energy
    stats[2] = chain.tree_depth
    stats[3] = chain.n_steps
    stats[5] = chain.acceptance_rate
    stats[6] = chain.tree_depth == MAX_DEPTH
    stats[7] = chain.nan_rejections
