"""A Plan as a Program."""

from collections.abc import Callable, Mapping
from typing import Any

from ppl_mh.algebra.terms import ZERO, count
from ppl_mh.compile import blocks, fields, gibbs, moves
from ppl_mh.compile.context import Context
from ppl_mh.compile.gaussian import gaussian
from ppl_mh.compile.memory import Memory, compact_dtype
from ppl_mh.compile.observe import observe
from ppl_mh.compile.program import Program, Update
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import module_text
from ppl_mh.derive import steps
from ppl_mh.kernels import nuts

WARMUP = 200  # iterations, for steps that have little or nothing to adapt
WALK_WARMUP = 1000
LONG_ROUTINE = 250  # lines; numba's time grows faster than a function's length


def _interweave(context: Context, f: Routine, step: steps.Interweave) -> None:
    f.run_staged([step.before])
    WRITERS[type(step.inner)](context, f, step.inner)
    f.run_staged([step.after])


def _window(context: Context, f: Routine, step: steps.Window) -> None:
    f.run_staged([step.locate])


WRITERS: dict[type, Callable[[Context, Routine, Any], None]] = {
    steps.Draw: gibbs.draw,
    steps.Enumerate: gibbs.enumerate_levels,
    steps.ForwardBackward: gibbs.forward_backward,
    steps.SliceStep: moves.slice_step,
    steps.Metropolis: moves.metropolis,
    steps.GaussianBlock: gaussian,
    steps.Hamiltonian: blocks.hamiltonian,
    steps.Interweave: _interweave,
    steps.Window: _window,
    **fields.WRITERS,
}


def sites(step: steps.Step) -> int:
    return count(step.conditional.site.indices) if isinstance(step, steps.SiteStep) else 1


def default_warmup(plan: steps.Plan) -> int:
    def needed(step: steps.Step) -> int:
        if isinstance(step, steps.Hamiltonian):
            return nuts.default_warmup(
                step.target.dimension, any(t.centring for t in step.target.transforms)
            )
        return WALK_WARMUP if isinstance(step, steps.Metropolis) and step.widths else WARMUP

    scale = min(sum(map(sites, plan.steps)), 100) if plan.random_order else 1
    return scale * max(map(needed, plan.steps))


def compile_plan(
    plan: steps.Plan,
    keep: Mapping[str, str],
    warmup: int | None = None,
    target_accept: float | None = None,
    search: bool = True,
) -> Program:
    memory = Memory()
    for variable in plan.joint.variables:
        memory.declare(variable.array, state=True, dtype=compact_dtype(variable.array))
    warmup = default_warmup(plan) if warmup is None else warmup
    context = Context(plan, memory, warmup, target_accept, search)
    updates: list[tuple[Routine, int]] = []
    for step in plan.steps:
        if not updates or plan.random_order or len(updates[-1][0].scopes[0].lines) > LONG_ROUTINE:
            updates.append((context.routine("update"), sites(step)))
            if len(updates) == 1 or plan.random_order:
                updates[-1][0].assign(context.nans, ZERO)
        f = updates[-1][0]
        f.comment(f"{type(step).__name__}:", *(v.name for v in step.variables))
        WRITERS[type(step)](context, f, step)
    observer, kept = observe(context, keep)
    return Program(
        module_text(context.routines),
        tuple(memory.table),
        tuple(Update(f.name, n) for f, n in updates),
        plan.random_order,
        warmup,
        observer,
        kept["draws"],
        kept["last"],
        kept["marginals"],
        context.statistics,
        tuple(memory.failures),
        max(1, int(sum(f.work for f in context.routines))),
    )
