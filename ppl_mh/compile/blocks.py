"""The NUTS step: its density, its gradient, and the call that moves a block by them."""

from collections.abc import Iterable
from dataclasses import replace

from ppl_mh.algebra.terms import ZERO, Array, Assignment, Loop
from ppl_mh.compile.context import Context
from ppl_mh.compile.gradient import Reverse, Rows, fill, stage_factors
from ppl_mh.compile.memory import Memory
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import Stager
from ppl_mh.derive.conditional import gated
from ppl_mh.derive.steps import Hamiltonian
from ppl_mh.derive.summands import is_constraint
from ppl_mh.derive.target import Target
from ppl_mh.kernels import nuts
from ppl_mh.language.joint import Factor

FITTED_DIMENSIONS = 24  # only a block this small can use a density without its gradient
_STAT_TYPES = {
    "diverging": "bool",
    "reached_max_treedepth": "bool",
    "tree_depth": "int64",
    "n_steps": "int64",
}


def place_coordinates(memory: Memory, target: Target) -> tuple[Array, dict[Array, Array]]:
    """The rows that `nuts` shares with the model, and the gradient of each position."""
    d, offset, slopes = target.dimension, 0, {}
    io = memory.state("nuts_io", (6, d))
    for t in target.transforms:
        slopes[t.position] = Array("d_" + t.position.name, t.position.shape)
        c = t.centring
        rows = [
            t.position,
            slopes[t.position],
            *((c.location, c.scale, c.precision, c.centre) if c else ()),
        ]
        for row, array in enumerate(rows):
            memory.view(array, io, row * d + offset)
        offset += t.position.size
    return io, slopes


def write_density(
    f: Routine, target: Target, factors: Iterable[Factor], slopes: dict[Array, Array] | None
) -> None:
    """A routine that returns the log-density at the position, and its gradient if asked."""
    stager = Stager(split_gathers=slopes is not None)
    for loop in (loop for t in target.transforms for loop in t.constrain):
        stager.add(loop)
    rows: Rows = stage_factors(stager, factors)
    totals = Array("log_density")[()], Array("violations")[()]
    sums = {
        at: [
            Assignment(total, term, True)
            for total, term in zip(totals, terms, strict=True)
            if term is not ZERO
        ]
        for at, terms in rows.items()
    }
    f.run(fill(total.value) for total in totals)
    if slopes is None:
        f.run([*stager.operations, *(Loop(at, tuple(steps)) for at, steps in sums.items())])
    else:
        f.run(Reverse(stager, slopes).operations(rows, sums))
    f.line(f"return {f.real(gated(totals[1], totals[0]))}")


def hamiltonian(context: Context, f: Routine, step: Hamiltonian) -> None:
    target, memory, plan = step.target, context.memory, context.plan
    io, slopes = place_coordinates(memory, target)
    moved = {
        *slopes,
        *(
            a.target.value
            for t in target.transforms
            for loop in t.constrain
            for a in loop.assignments
        ),
    }
    moved |= {row for t in target.transforms if t.centring for row in vars(t.centring).values()}
    read = {a for factor in step.factors for a in factor.term.unknowns if not a.definition}
    shared = any(set(s.variables) & set(step.variables) for s in plan.steps if s is not step)
    stale = shared or plan.random_order or plan.disturbed or not read <= moved

    prelude = Stager()
    factors = [
        x
        if is_constraint(x)
        else replace(x, term=prelude.invariants(x.term, lambda t: moved.isdisjoint(t.unknowns)))
        for x in target.factors
    ]
    gradient = context.routine("gradient")
    write_density(gradient, target, factors, slopes)
    addresses = [f.argument(gradient.name, "gradient", gradient.name), "0"]
    if target.dimension <= FITTED_DIMENSIONS:
        density = context.routine("density")
        write_density(density, target, factors, None)
        addresses[1] = f.argument(density.name, "density", density.name)

    sites = sum(max(1, v.array.size) for v in plan.joint.variables) if plan.random_order else 1
    initial = nuts.allocate(
        target.dimension,
        context.warmup // sites,
        step.target_accept or context.target_accept or 0.8,
        cost=gradient.work,
        hierarchical=any(t.centring for t in target.transforms),
        searches=context.search,
    )
    state, stats = (
        memory.state("nuts", initial.shape, initial),
        memory.state("nuts_stats", (len(nuts.STATS),)),
    )
    fresh = "True" if stale else "iteration == 0"
    with f.block(f"if {fresh}"):
        f.run_staged(loop for t in target.transforms for loop in t.unconstrain)
    f.run(prelude.operations)
    pointers = f.pointer(state), f.pointer(memory.rng), "A", *addresses, f.pointer(io)
    f.line(f.call("transition", *pointers, f"int({fresh})", f.pointer(stats)), 10 * gradient.work)
    f.wrote(*moved, stats)
    f.run_staged(loop for t in target.transforms for loop in t.constrain)
    _report(context, f, stats)


def _report(context: Context, f: Routine, stats: Array) -> None:
    """The first NUTS step gives the statistics; a later one adds its divergences."""
    for position, name in enumerate(nuts.STATS):
        value = f.place(stats[position])
        if name == "nan_rejections":
            f.line(f"{f.place(context.nans)} += {value}")
        elif name not in context.statistics:
            f.assign(context.statistic(name, _STAT_TYPES.get(name, "float64")), value)
        elif name == "diverging":
            earlier = f.place(context.reported[name])
            f.line(f"{earlier} = max({earlier}, {value})")
