"""Slice and Metropolis–Hastings moves of one site at a time."""

import math

from ppl_mh.algebra.functions import log
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import CHANCE, Array, Term, count
from ppl_mh.compile.context import Context
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.site import SiteDensity, ahead, collected
from ppl_mh.compile.source import Scope
from ppl_mh.derive.conditional import closure, gated
from ppl_mh.derive.steps import Metropolis, SliceStep
from ppl_mh.kernels.slice import SLICE_WORDS
from ppl_mh.language.joint import Variable

LOG_RANGE = 700.0  # exp stays a normal float
LARGEST_WHOLE = 2.0**52
NEAR = 2.0  # slice widths; doubling also probes so far out that a NaN there is mere overflow
WALK_ACCEPTANCE = 0.44  # the best for one dimension (Gelman, Roberts and Gilks 1996)


def slice_step(context: Context, f: Routine, step: SliceStep) -> None:
    c, x = step.conditional, step.variables[0].array
    (old,), (new,) = c.site.old, c.site.new
    logged = not x.integer and closure(x) == (0, math.inf)
    term = gated(c.violations if x.integer else c.other_violations, collected(c))
    t = Array("log_" + x.name, inputs=frozenset([new.value]))[()]
    density = SiteDensity(context, f, c, substitute(term, {log(new): t}) + t if logged else term)
    bounds = ahead(context, f, c, c.lower, c.upper)
    width = context.memory.state("width_" + x.name, x.shape, 1.0)[c.site.indices]
    s, rng = f.pointer(Array("slice", (SLICE_WORDS,))), f.pointer(context.memory.rng)
    with context.sites(f, c.site.indices, x, width.value):
        ends, start = [f.real(f.with_matrices(b)) for b in bounds], f.real(old)
        if logged:
            start, ends = f.call("log", start), [f.call("log", end) for end in ends]
        if logged or x.integer:
            limit = LOG_RANGE if logged else LARGEST_WHOLE
            ends = [f"max({ends[0]}, {-limit})", f"min({ends[1]}, {limit})"]
        start = f.let("start", start)
        begin = "begin_integer" if x.integer else "begin"
        trial = f.let("trial", f.call(begin, s, start, *ends, f.real(width)))
        with f.block(
            f"while {f.call('running', s)}",
            Scope(writes={t.value, new.value, *density.writes}, trips=7),
        ):
            if logged:
                f.assign(t, trial)
            value = density.at(f.call("exp", trial) if logged else trial)
            near = f"abs({trial} - {start}) <= {NEAR} * {f.real(width)}"
            context.count_nan(f, f.let("nearby", f.call("select", near, value, 0.0)))
            f.line(f"{trial} = {f.call('advance', s, rng, value)}", 20)
        f.assign(old, f.call("exp", trial) if logged else trial)
        with f.block(f"if {context.warming(f)}"):
            f.assign(width, f.call("tuned_width", f.real(width), start, trial, "iteration"))


def _possible(f: Routine, variable: Variable, value: str) -> str:
    """Whether a value is in the unknown's own range, which every derived term assumes."""
    x = variable.array
    if variable.levels is not None:
        return "(" + " or ".join(f"{value} == {float(level)!r}" for level in variable.levels) + ")"
    low, high = (
        (max(x.low, -LARGEST_WHOLE), min(x.high, LARGEST_WHOLE)) if x.integer else (x.low, x.high)
    )
    below, above = ("<" if math.isinf(end) else "<=" for end in (low, high))
    inside = f"{f.literal(float(low))} {below} {value} {above} {f.literal(float(high))}"
    return f"{inside} and {value} == {f.call('floor', value)}" if x.integer else inside


def metropolis(context: Context, f: Routine, step: Metropolis) -> None:
    c, site = step.conditional, step.conditional.site
    density = SiteDensity(context, f, c, gated(c.violations, collected(c)))
    rate = context.statistic(f"accepted_{'_'.join(v.name for v in step.variables)}")
    for width in step.widths:
        context.memory.declare(width, state=True, initial=1.0)
    accepted, block = f.let("accepted", "0.0"), len(step.variables)
    rng = f.pointer(context.memory.rng)
    with context.sites(f, site.indices, *site.stand_ins, *step.widths):
        density.refresh(*step.draws, step.hastings)
        current = [f.let("current", f.real(old)) for old in site.old]
        proposed = []
        for n, (draw, stay) in enumerate(zip(step.draws, current, strict=True)):
            proposed.append(f.let("proposed", f.real(f.with_matrices(draw))))
            f.wrote(CHANCE)
            if step.widths and block > 1:  # warm-up tunes one width at a time
                with f.block(f"if {context.warming(f)} and iteration % {block} != {n}"):
                    f.line(f"{proposed[-1]} = {stay}")
        ratio = f.let("log_ratio", f.literal(-math.inf))
        possible = " and ".join(
            _possible(f, v, p) for v, p in zip(step.variables, proposed, strict=True)
        )
        with f.block(f"if {possible}", Scope(writes={*site.stand_ins.values(), *density.writes})):
            for new, value in zip(site.new, proposed, strict=True):
                f.assign(new, value)
            f.line(f"{ratio} = {f.real(f.with_matrices(step.hastings))}")
            side = f.local("side")
            with f.block(
                f"for {side} in (1.0, -1.0)",
                Scope(writes={*site.stand_ins.values(), *density.writes}, trips=2),
            ):
                values = (
                    f.call("select", f"{side} > 0.0", *pair)
                    for pair in zip(proposed, current, strict=True)
                )
                value = density.at(*values)
                context.count_nan(f, value)
                f.line(f"{ratio} += {side} * {value}")
        with f.block(f"if {ratio} > -{f.call('exponential', rng)}"):
            f.line(f"{accepted} += 1.0")
            for old, value in zip(site.old, proposed, strict=True):
                f.assign(old, value)
        if step.widths:
            _adapt(context, f, [width[site.indices] for width in step.widths], ratio)
    sites = 1 if context.plan.random_order else count(site.indices)
    f.assign(rate, f"{accepted} / {f.argument((rate, 'sites'), 'sites', sites)}")


def _adapt(context: Context, f: Routine, widths: list[Term], ratio: str) -> None:
    """Robbins–Monro on each log width. A block then takes steps 1/√d as long."""
    warmup = f.argument("warmup", "warmup", context.warmup)
    with f.block(f"if {context.warming(f)}"):
        chance = f.call("select", f"{ratio} < 0.0", f.call("exp", ratio), f"1.0 * ({ratio} >= 0.0)")
        gain = f"3.0 / {f.call('sqrt', f'1.0 + iteration // {len(widths)}')}"
        change = f.let("change", f.call("exp", f"{gain} * ({chance} - {WALK_ACCEPTANCE})"))
        for n, width in enumerate(widths):
            factor = change
            if len(widths) > 1:
                factor = f.call("select", f"iteration % {len(widths)} == {n}", change, 1.0)
                factor += " * " + f.call(
                    "select", f"iteration == {warmup} - 1", len(widths) ** -0.5, 1.0
                )
            f.assign(width, f"min({f.real(width)} * {factor}, 1e200)")
