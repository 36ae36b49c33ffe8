"""A second step on the scale of a Gaussian hierarchy, with the effects standardised."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ppl_mh.algebra.functions import log
from ppl_mh.algebra.logic import where
from ppl_mh.algebra.sums import replace_array
from ppl_mh.algebra.terms import Array, Assignment, Loop
from ppl_mh.derive.conditional import condition
from ppl_mh.derive.hierarchy import reads_earlier, standardise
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
    x, at = effects.array, effects.indices
    own = [f for f in relevant(factors, effects) if any(s.array in f.term.unknowns for s in scales)]
    if not own or any(a.definition for f in relevant(factors, effects) for a in f.term.unknowns):
        return
    prior = standardise(
        condition(own, effects), False, lambda term, guard: reads_earlier(term, effects, guard)
    )
    if prior is None or x in prior.scale.unknowns:
        return
    location, before = prior.location, []
    if x in location.unknowns:  # a series spreads about the path that it would take without noise
        location = Array(x.name + "_path", x.shape)[at]
        step = replace_array(prior.location, x, at, location)
        before.append(Assignment(location, where(prior.known, step, effects.element)))
    z = Array(x.name + "_standard", x.shape)[at]
    before.append(Assignment(z, (effects.element - location) / prior.scale))
    value = location + prior.scale * z
    jacobian = hoist(split([Factor(log(prior.scale), at, Origin("a Jacobian"))]))
    for scale in (s for s in scales if s.array in prior.scale.unknowns - prior.location.unknowns):
        shared = relevant(factors, effects, scale)
        moved = [replace(f, term=replace_array(f.term, x, at, value)) for f in shared]
        yield Interweave(
            (scale, effects),
            shared,
            f"{scale.name} sets the scale of {x.name}, so it also moves with {x.name} standardised",
            Loop(at, tuple(before)),
            site_step([*moved, *jacobian], scale),
            assign(at, effects.element, value),
        )
