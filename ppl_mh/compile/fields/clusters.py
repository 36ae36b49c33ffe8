"""A Swendsen–Wang update. A cluster moves by turning all its levels by one amount, cyclically."""

from ppl_mh.algebra.functions import apply, exp
from ppl_mh.algebra.logic import compare, either, equal, negate
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term, index, size
from ppl_mh.compile.context import Context
from ppl_mh.compile.fields.blocks import scratch, value_of
from ppl_mh.compile.memory import from_zero
from ppl_mh.compile.routine import Routine
from ppl_mh.derive.fields import SwendsenWang
from ppl_mh.derive.fields.clusters import Bond
from ppl_mh.derive.sites import level_count, level_of
from ppl_mh.language.joint import Variable


def swendsen_wang(context: Context, f: Routine, step: SwendsenWang) -> None:
    (x,), rng = step.variables, f.pointer(context.memory.rng)
    n, levels = x.array.size, int(level_count(x))
    cluster = Array("cluster", x.array.shape, True, 0, n - 1)
    turns = Array("turns", (n,), True, 0, levels - 1)
    for array in (cluster, turns):
        context.memory.declare(array, state=False, dtype="int32")

    with f.loops(x.indices):
        f.assign(cluster[x.indices], f.offset(cluster, x.indices))
    for bond in step.bonds:
        _join(f, x, bond, cluster)
    clusters = f.let("clusters", f.call("number_clusters", f.pointer(cluster), f.whole(size(n))))
    f.wrote(cluster)

    def turned(site: Term, turn: Term) -> Term:
        return value_of(x, apply("mod", level_of(x, site) + turn, size(levels)))

    arguments = rng, f.pointer(turns), clusters, f.whole(size(levels))
    if step.fields:
        weights, turn, k = Array("weights", (n, levels)), index(" turn", levels), f.local("k")
        with f.block(f"for {k} in range({clusters} * {arguments[-1]})"):
            f.line(f"{f.pointer(weights)}[{k}] = 0.0")
        for field in step.fields:
            total = weights[cluster[field.site.args], turn]
            term = substitute(field.term, {field.site: turned(field.site, turn)})
            with f.loops((*field.over, turn)):
                f.line(f"{f.place(total)} += {f.real(f.with_matrices(term))}")
        f.line(f.call("draw_turns", *arguments, f.pointer(weights)), 10 * n * levels)
    else:
        f.line(f.call("draw_uniform_turns", *arguments), 10 * n)
    f.wrote(turns)
    new = turned(x.element, turns[cluster[x.indices]])
    f.run([Loop(x.indices, (Assignment(x.element, new),))])


def _join(f: Routine, x: Variable, bond: Bond, cluster: Array) -> None:
    """The bonds that hold are listed without a branch, and then joined, a line at a time."""
    *outer, inner = bond.over or (index(" bond", 1),)
    n, J, alike = len(inner.range), bond.coupling, equal(bond.first, bond.second)
    first, second = scratch(f, "first", n, "int32"), scratch(f, "second", n, "int32")
    uniforms = Array("uniforms", (n,), low=0, high=1)
    if level_count(x) == 2:
        alike = either(alike * compare("<", 0, J), negate(alike) * compare("<", J, 0))
    holds = alike * compare("<", exp(-apply("abs", J)), uniforms[from_zero(inner)])
    with f.loops(outer, [uniforms]):
        length = f.argument((uniforms, "size"), "n", n)
        f.line(f.call("fill_uniform", f.pointer(f.memory.rng), f.pointer(uniforms), length), n)
        f.wrote(uniforms)
        held = f.let("held", "0")
        with f.loop(inner):
            if level_count(x) > 2 and J.unknowns and J.low < 0:
                f.fail_unless(
                    f"{f.real(J)} >= 0.0",
                    f"SwendsenWang cannot move {x.name}: a coupling became negative, which "
                    "needs two levels. Name no step, and one that fits is chosen.",
                )
            f.line(f"{first}[{held}] = {f.offset(cluster, bond.first.args)}")
            f.line(f"{second}[{held}] = {f.offset(cluster, bond.second.args)}")
            f.line(f"{held} += {f.whole(holds)}")
        f.line(f.call("join", f.pointer(cluster), first, second, held), 10 * n)
