"""Unknowns integrated out of the other steps, and drawn after them."""

from collections.abc import Sequence
from dataclasses import replace

from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.sums import reduction, substitute, unrolled
from ppl_mh.algebra.terms import ONE, ZERO, Array, Term, index, mentions, node, number
from ppl_mh.derive.conditional import defined, tightest
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.steps import Draw, Enumerate, SiteStep, Window
from ppl_mh.derive.summands import split
from ppl_mh.derive.transforms import assign
from ppl_mh.language.joint import Factor, Origin

WINDOW = 32  # values of an unbounded count that are summed over at once


def separable(step: SiteStep) -> bool:
    """Whether every row of the step's factors belongs to exactly one element."""
    x = step.conditional.variable.array
    named = (m for factor in step.factors for m in mentions(factor.term, x))
    inside = all(
        s.low >= 0 and s.high < n for m in named for s, n in zip(m.args, x.shape, strict=True)
    )
    return step.conditional.independent and inside


def integrate_out(factors: Sequence[Factor], step: Draw | Enumerate) -> tuple[Factor, ...]:
    """Replace a separable step's factors by the log of its conditional's normaliser."""
    c = step.conditional
    if isinstance(step, Draw):
        assert step.law.log_normaliser is not None
        term = c.natural.get(ONE, ZERO) + step.law.log_normaliser
    else:
        weight = substitute(c.log_density, {c.site.new[0]: step.values[0]})
        term = unrolled(reduction("logsumexp", defined(weight), step.level))
    marginal = Factor(term, c.site.indices, Origin(f"{step.names} integrated out"))
    return (*(f for f in factors if f not in step.factors), *hoist(split([marginal])))


def window(step: SiteStep) -> tuple[Window, Enumerate]:
    """Make an unbounded count finite by conditioning on the stretch of WINDOW values it is in.

    The stretches are fixed, so nothing is cut off; the count's own step crosses between them.
    """
    c, x = step.conditional, step.conditional.variable
    known = [b for b in c.bounds if not (b.value.unknowns or b.guard.unknowns)]
    origin: Term = apply("ceiling", tightest(x.array, known, 1)) if x.array.low > -1e15 else ZERO
    start = Array(x.name + "_window", x.array.shape, True, x.array.low)[x.indices]
    locate = assign(
        x.indices, start, origin + WINDOW * apply("floor", (x.element - origin) / WINDOW)
    )
    level = index("level", WINDOW)
    within = replace(c, violations=c.violations + _beyond(c.site.new[0], x.array.high))
    draw = Enumerate(
        (x,), step.factors, f"{WINDOW} values around it", within, level, (start + level,)
    )
    return Window((x,), (), "its values are summed over a stretch at a time", locate), draw


def _beyond(value: Term, high: float) -> Term:
    """Whether a value is above its own range, which `compare` would take as impossible."""
    return node("<", (number(high), value)) if high < 1e15 else ZERO
