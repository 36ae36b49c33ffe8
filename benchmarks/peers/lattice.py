"""Single-site updates per second on a 256x256 torus or a random graph, from an ordered start."""

import argparse
import math
import statistics
import time

from benchmarks.harness import START
from benchmarks.processes import emit, peak_rss_mb

SIDE, BETA, COLOURS = 256, 0.44, 8
POTTS_BETA = math.log(1 + math.sqrt(COLOURS))  # the transition point, weight exp(beta [a == b])
NODES, EDGES = 10**5, 3 * 10**5


def grid():
    import numpy as np

    site = np.arange(SIDE * SIDE).reshape(SIDE, SIDE)
    there = np.concatenate([np.roll(site, 1, axis).ravel() for axis in (0, 1)])
    return np.tile(site.ravel(), 2), there, np.indices(site.shape).sum(0).ravel() % 2


def graph():
    """The ends of each edge, none of them a loop, and its weight."""
    import numpy as np

    rng = np.random.default_rng(1)
    here = rng.integers(NODES, size=EDGES)
    return here, (here + rng.integers(1, NODES, EDGES)) % NODES, rng.normal(size=EDGES)


def dwave(rule, weighted):
    import dimod
    import numpy as np
    from dwave.samplers import SimulatedAnnealingSampler

    n = NODES if weighted else SIDE * SIDE
    here, there, weights = graph() if weighted else (*grid()[:2], np.ones(2 * n))
    bqm = dimod.BQM.from_numpy_vectors(np.zeros(n), (here, there, -weights), 0, "SPIN")

    def run(sweeps, seed):
        result = SimulatedAnnealingSampler().sample(
            bqm,
            beta_schedule_type="custom",
            beta_schedule=np.full(sweeps, BETA),
            initial_states=(np.ones((1, n), np.int8), range(n)),
            proposal_acceptance_criteria=rule,
            seed=seed,
        )
        return -result.record.energy[0] / len(here), result.info["timing"]["sampling_ns"] / 1e9

    return run


def block_gibbs(potts, x64):
    import jax
    import jax.numpy as jnp
    import numpy as np
    import thrml
    from thrml import models

    jax.config.update("jax_enable_x64", x64)
    here, there, parity = grid()
    nodes = [(thrml.CategoricalNode if potts else thrml.SpinNode)() for _ in parity]

    def block(index):
        return thrml.Block([nodes[i] for i in index])

    free, ends = [block(np.flatnonzero(parity == c)) for c in (0, 1)], [block(here), block(there)]
    if potts:
        weights = jnp.broadcast_to(POTTS_BETA * jnp.eye(COLOURS), (len(here), COLOURS, COLOURS))
        factor = models.SquareCategoricalEBMFactor(ends, weights)
        rule = models.CategoricalGibbsConditional(COLOURS)
    else:
        factor = models.SpinEBMFactor(ends, jnp.full(len(here), BETA))
        rule = models.SpinGibbsConditional()
    program = thrml.FactorSamplingProgram(thrml.BlockGibbsSpec(free, []), [rule] * 2, [factor], [])
    start = [jnp.ones(len(b.nodes), jnp.uint8 if potts else bool) for b in free]

    def sweep(sweeps, key):
        schedule = thrml.SamplingSchedule(sweeps, 1, 1)
        return thrml.sample_states(key, program, schedule, start, [], [thrml.Block(nodes)])

    jitted = jax.jit(sweep, static_argnums=0)

    def run(sweeps, seed):
        t = time.perf_counter()
        x = np.asarray(jitted(sweeps, jax.random.key(seed))[0][0])
        seconds, same = time.perf_counter() - t, (x[here] == x[there]).mean()
        return same if potts else 2 * same - 1, seconds

    return run


def main():
    p = argparse.ArgumentParser(description=__doc__)
    p.add_argument("case", choices=["dwave_metropolis", "dwave_gibbs", "thrml", "thrml_potts"])
    p.add_argument("--sweeps", type=int, default=1000)
    p.add_argument("--float32", action="store_true", help="thrml's own default")
    p.add_argument("--graph", action="store_true", help="give dwave the weighted graph")
    a = p.parse_args()
    if a.case.startswith("dwave"):
        run = dwave(a.case.split("_")[1].title(), a.graph)
    else:
        run = block_gibbs(a.case == "thrml_potts", not a.float32)
    first = run(a.sweeps, 1)[1]
    wall = time.perf_counter() - START
    bonds, times = zip(*(run(a.sweeps, seed) for seed in (2, 3, 4)), strict=True)
    seconds = statistics.median(times)
    row = {"case": a.case, "float32": a.float32, "sweeps": a.sweeps, "first_call_s": first}
    row |= {"setup_s": wall - seconds, "sample_s": seconds, "rss_mb": peak_rss_mb()}
    sites = NODES if a.graph else SIDE**2
    row |= {"updates_per_s": a.sweeps * sites / seconds, "mean_bond": float(sum(bonds) / 3)}
    emit(row)


if __name__ == "__main__":
    main()
