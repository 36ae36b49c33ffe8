"""What is worked out for each stored draw: definitions, and running marginals."""

from collections.abc import Mapping

from ppl_mh.algebra.terms import ONE, Array, Assignment, Loop, Term
from ppl_mh.compile.context import Context
from ppl_mh.compile.fields.totals import with_totals
from ppl_mh.compile.memory import from_zero
from ppl_mh.compile.program import Buffer
from ppl_mh.derive.sites import MOST_LEVELS, level_count, level_of
from ppl_mh.language.joint import Variable

Kept = dict[str, dict[str, Buffer]]  # "draws", "last" or "marginals" -> name -> buffer


def observe(context: Context, keep: Mapping[str, str]) -> tuple[str | None, Kept]:
    memory, joint = context.memory, context.plan.joint
    kept: Kept = {"draws": {}, "last": {}, "marginals": {}}
    elements: dict[str, tuple[Term, tuple[Term, ...], Variable | None]] = {
        v.name: (v.element, v.indices, v) for v in joint.variables
    }
    definitions, tallies = [], []
    for d in (d for d in joint.definitions if keep[d.name] != "none"):
        array = Array(d.name, tuple(len(i.range) for i in d.indices))
        memory.declare(array, state=keep[d.name] == "last")
        elements[d.name] = array[tuple(map(from_zero, d.indices))], d.indices, None
        definitions.append((elements[d.name][0], d))
    n = memory.state("draws_seen")[()]
    for name, (element, at, variable) in elements.items():
        if keep[name] == "marginals":
            tallies.append(_tally(context, element, at, variable, n))
            element = tallies[-1].assignments[-1].target
        if keep[name] != "none":
            kept[keep[name]][name] = memory.buffer(element.value)
    if not (definitions or tallies):
        return None, kept
    f = context.routine("observe")
    terms = with_totals(f, [d.term for _, d in definitions], joint.variables)
    pairs = zip(definitions, terms, strict=True)
    f.run_staged([Loop(d.indices, (Assignment(target, term),)) for (target, d), term in pairs])
    if tallies:
        with f.block(f"if not {context.warming(f)}"):
            f.assign(n, n + 1)
            f.run(tallies)
    return f.name, kept


def _tally(
    context: Context, x: Term, at: tuple[Term, ...], variable: Variable | None, n: Term
) -> Loop:
    name, shape = x.name + "_marginals", x.value.shape
    if variable is not None and level_count(variable) <= MOST_LEVELS:
        level = level_of(variable, x)
        counts = Array(name, (*shape, int(level_count(variable))), integer=True)
        context.memory.declare(counts, state=True, dtype="int32")
        return Loop(at, (Assignment(counts[*at, level], counts[*at, level] + ONE),))
    moments = context.memory.state(name, (*shape, 2))
    mean, squares = moments[*x.args, 0], moments[*x.args, 1]
    # Welford's update
    return Loop(
        at,
        (
            Assignment(squares, squares + (x - mean) ** 2 * (n - 1) / n),
            Assignment(mean, mean + (x - mean) / n),
        ),
    )
