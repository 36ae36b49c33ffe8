"""A second step on the scale of a Gaussian hierarchy, with the effects standardised."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ppl_mh.algebra.arithmetic import partition
from ppl_mh.algebra.functions import log
from ppl_mh.algebra.logic import where
from ppl_mh.algebra.sums import replace_array
from ppl_mh.algebra.terms import Array, Assignment, Loop, mentions
from ppl_mh.derive.hierarchy import Standard, reads_earlier, standardise
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.sites import relevant, site_step
from ppl_mh.derive.steps import Interweave
from ppl_mh.derive.summands import split
from ppl_mh.derive.transforms import assign
from ppl_mh.language.joint import Factor, Origin, Variable


def interweave(
    factors: Sequence[Factor], effects: Variable, scales: Sequence[Variable]
) -> Iterator[Interweave]:
    """Centred steps stall where the scale is small and non-centred ones where it is large."""
    x, own = effects.array, relevant(factors, effects)
    if any(a.definition for f in own for a in f.term.unknowns):
        return
    for factor in own:
        near = [s for s in scales if s.array in factor.term.unknowns]
        if not near or partition(factor.term, lambda f: x in f.unknowns)[0].op != "^":
            continue
        prior = standardise(
            [factor], effects, False, lambda t, guard: reads_earlier(t, effects, guard)
        )
        if prior is not None:
            rest = [f for f in factors if f is not factor]
            for scale in (s for s in near if _stretches(s, effects, prior)):
                yield _step(rest, relevant(factors, effects, scale), effects, scale, prior)


def _stretches(scale: Variable, effects: Variable, prior: Standard) -> bool:
    """Whether the prior's square stays as it is when the effects are stretched with this scale."""
    if scale.array not in prior.scale.unknowns - prior.location.unknowns:
        return False
    lagged = {
        i
        for mention in mentions(prior.location, effects.array)
        for subscript, i in zip(mention.args, effects.indices, strict=True)
        if subscript is not i
    }
    width = prior.scale.args[1] if prior.scale.op == "where" else prior.scale
    return lagged.isdisjoint(partition(width, lambda f: scale.array in f.unknowns)[0].indices)


def _step(
    rest: Sequence[Factor],
    shared: tuple[Factor, ...],
    effects: Variable,
    scale: Variable,
    prior: Standard,
) -> Interweave:
    """The constant square is left out: at a tiny scale it would round to 0, and trap the chain."""
    x, at = effects.array, effects.indices
    location, before = prior.location, []
    if x in location.unknowns:  # a series spreads about the path that it would take without noise
        location = Array(x.name + "_path", x.shape)[at]
        step = replace_array(prior.location, x, at, location)
        before.append(Assignment(location, where(prior.known, step, effects.element)))
    z = Array(x.name + "_standard", x.shape)[at]
    before.append(Assignment(z, (effects.element - location) / prior.scale))
    value = location + prior.scale * z
    jacobian = hoist(split([Factor(log(prior.scale), at, Origin("a Jacobian"))]))
    moved = [
        replace(f, term=replace_array(f.term, x, at, value)) for f in relevant(rest, effects, scale)
    ]
    return Interweave(
        (scale, effects),
        shared,
        f"{scale.name} sets the scale of {x.name}, so it also moves with {x.name} standardised",
        Loop(at, tuple(before)),
        site_step([*moved, *jacobian], scale),
        assign(at, effects.element, value),
    )
