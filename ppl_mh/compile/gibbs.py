"""Exact draws of one site at a time."""

import sys
from functools import reduce
from itertools import accumulate

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import (
    INFINITY,
    TRUE,
    ZERO,
    Array,
    Assignment,
    Loop,
    Term,
    node,
    number,
    variate,
)
from ppl_mh.compile.context import Context
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.site import SiteDensity, ahead, is_opaque
from ppl_mh.derive.conditional import Conditional, defined
from ppl_mh.derive.steps import Draw, Enumerate, ForwardBackward

UNROLLED_LEVELS = 8


def _improper(context: Context, step: Draw) -> str:
    near = {a for factor in step.factors for a in factor.term.unknowns}
    names = ", ".join(v.name for v in context.plan.joint.variables if v.array in near)
    name = f"an element of {step.names}" if step.conditional.site.indices else step.names
    return (
        f"The conditional of {name} has no finite mass, at values that a chain reached, so the "
        f"target may be improper. Check that the priors or the data pin down {names or name}."
    )


def draw(context: Context, f: Routine, step: Draw) -> None:
    c, law, x = step.conditional, step.law, step.variables[0].array
    if law.draw is None:
        _draw_vector(context, f, step)
        return
    ends = [b for b in (law.lower, law.upper) if b is not None]
    value, proper, *ends = ahead(context, f, c, law.draw, law.proper, *ends)
    with context.sites(f, c.site.indices, x):
        new = f.let(x.name + "_new", f.real(f.with_matrices(value)))
        valid = "" if proper is TRUE else f" and {f.test(f.with_matrices(proper))}"
        f.fail_unless(f"{new} == {new}{valid}", _improper(context, step))
        if law.lower is not None:  # rounding may cross a bound
            new = f"max({new}, {f.real(ends[0])})"
        if law.upper is not None:
            new = f"min({new}, {f.real(ends[-1])})"
        if x.low > -INFINITY.value and not x.integer:
            new = f"min(max({new}, {float(x.low)!r}), {float(min(x.high, sys.float_info.max))!r})"
        f.assign(c.site.old[0], new)


def _draw_vector(context: Context, f: Routine, step: Draw) -> None:
    c, law, x = step.conditional, step.law, step.variables[0].array
    site, new = c.site, c.site.new[0]
    *scalars, entry = ahead(context, f, c, *law.parameters)
    given, work = Array("parameters", new.value.shape), Array("work", (3 * new.value.size,))
    rng, n = f.pointer(context.memory.rng), f.argument((x, "order"), "order", x.shape[-1])
    with context.sites(f, site.indices, x):
        f.run([Loop(site.own_indices, (Assignment(given[site.own_indices], entry),))])
        out = f.pointer(new.value)
        if law.family == "Dirichlet":
            status = f.let("status", f.call("dirichlet", rng, f.pointer(given), out, n))
        else:
            first = out if law.family == "Wishart" else f.pointer(Array("inverse", given.shape))
            arguments = rng, f.real(scalars[0]), f.pointer(given), first, f.pointer(work), n
            status = f.let("status", f.call("wishart", *arguments))
            if first != out:
                f.line(f"{status} += {f.call('inverse', first, out, f.pointer(work), n)}")
        f.fail_unless(f"{status} == 0.0", _improper(context, step))
        f.wrote(new.value)
        f.run([Loop(site.own_indices, (Assignment(site.old[0], new),))])


def enumerate_levels(context: Context, f: Routine, step: Enumerate) -> None:
    c = step.conditional
    if len(step.level.range) > UNROLLED_LEVELS or is_opaque(c) or len(step.variables) > 1:
        _enumerate_in_loop(context, f, step)
        return
    x, at = step.variables[0].array, c.site.indices
    values = (substitute(step.values[0], {step.level: number(k)}) for k in step.level.range)
    weights = [defined(substitute(c.log_density, {c.site.new[0]: value})) for value in values]
    if c.independent and at and not context.plan.random_order:
        uniforms = Array("uniforms", x.shape, low=0, high=1)
        n = f.argument((x, "size"), "n", x.size)
        f.line(
            f.call("fill_uniform", f.pointer(context.memory.rng), f.pointer(uniforms), n), x.size
        )
        f.wrote(uniforms)
        value = substitute(step.values[0], {step.level: _choose(weights, uniforms[at])})
        f.run_staged([Loop(at, (Assignment(c.site.old[0], value),))])
        return
    weights = ahead(context, f, c, *weights)
    with context.sites(f, at, x):
        f.assign(
            c.site.old[0],
            substitute(step.values[0], {step.level: _choose(weights, variate("uniform"))}),
        )


def _choose(weights: list[Term], uniform: Term) -> Term:
    """The level that a uniform variate picks, by inverting the distribution function."""
    if len(weights) <= 2:
        return (
            ZERO
            if len(weights) == 1
            else compare("<", uniform, node("expit", (_difference(*weights),)))
        )
    top = reduce(lambda a, b: apply("max", a, b), weights)
    sums = list(accumulate((node("exp", (_difference(top, w),)) for w in weights), add))
    return add(*(compare("<=", partial, uniform * sums[-1]) for partial in sums[:-1]))


def _difference(a: Term, b: Term) -> Term:
    return b if b is -INFINITY else b - a


def _enumerate_in_loop(context: Context, f: Routine, step: Enumerate) -> None:
    c: Conditional = step.conditional
    weights, arrays = Array("weights", (len(step.level.range),)), [v.array for v in step.variables]
    if is_opaque(c):
        density = SiteDensity(context, f, c, c.log_density)
    else:  # in terms of the level, so that the loop over levels vectorises
        (term,) = ahead(context, f, c, c.log_density)
        term = substitute(term, dict(zip(c.site.new, step.values, strict=True)))
    with context.sites(f, c.site.indices, *arrays):
        with f.loop(step.level):
            f.assign(
                weights[step.level], density.at(*map(f.real, step.values)) if is_opaque(c) else term
            )
        chosen = Array("level", integer=True, low=0, high=weights.size - 1)[()]
        level = f.let("level", f.categorical(weights))
        f.fail_unless(f"{level} >= 0", f"No value of {step.names} has a positive, finite density.")
        f.assign(chosen, level)
        for old, value in zip(c.site.old, step.values, strict=True):
            f.assign(old, substitute(value, {step.level: chosen}))


def forward_backward(context: Context, f: Routine, step: ForwardBackward) -> None:
    (variable,), K = step.variables, len(step.level.range)
    (*lead, t), z = variable.indices, variable.array
    T, pair = z.shape[-1], (step.previous, step.level)
    potentials, work = Array("potentials", (*z.shape, K, K)), Array("work", (T * K + K * K,))
    path = Array("path", (T,), True, 0, K - 1)
    context.memory.declare(path, state=False, dtype="int64")
    fill = Assignment(potentials[*lead, t, *pair], step.potential)
    f.run_staged([Loop((*variable.indices, *pair), (fill,))])
    with f.loops(lead):
        first = f.call(
            "shift", f.pointer(potentials), f.offset(potentials, (*lead, ZERO, ZERO, ZERO))
        )
        sizes = f.argument((z, "length"), "length", T), f.argument((z, "levels"), "levels", K)
        rng = f.pointer(context.memory.rng)
        log_z = f.let(
            "log_z", f.call("markov_chain", rng, first, f.pointer(path), f.pointer(work), *sizes)
        )
        f.fail_unless(
            f"abs({log_z}) < {f.use('inf')}", f"No path of {z.name} has a positive, finite density."
        )
        f.wrote(path)
        f.work += 20 * potentials.size
        f.run(
            [
                Loop(
                    (t,),
                    (Assignment(variable.element, substitute(step.value, {step.level: path[t]})),),
                )
            ]
        )
