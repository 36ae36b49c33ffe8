"""Linear recurrences, cut so that only a multiplication and an addition wait for each other."""

from dataclasses import replace

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import CHANCE, ONE, Assignment, Loop, Term, index, mentions

SHORTEST = 16  # steps


def cut_recurrence(loop: Loop) -> list[Loop]:
    """x[t] = a[t] + b[t] x[t-1] as x = a, then x[t] += b[t] x[t-1], then whatever else it sets."""
    first, *rest = loop.assignments
    x, value = first.target.value, first.value
    earlier = [m for m in mentions(value, x) if m.indices]
    if not (earlier and loop.indices) or len(loop.indices[-1].range) < SHORTEST:
        return [loop]
    others = {CHANCE, *(a.target.value for a in rest)}
    parts = expand(value, lambda f: x in f.unknowns, loop.indices)
    carried = [p for p in parts if p.atom is not ONE]
    linear = all(not p.over and (p.atom is ONE or p.atom.value is x) for p in parts)
    if not linear or first.accumulate or x in others or not value.unknowns.isdisjoint(others):
        return [loop]
    *lead, t = loop.indices
    later = _within_range(t, [p.atom for p in carried])
    target, carry = (
        substitute(term, {t: later})
        for term in (first.target, add(*(p.weight * p.atom for p in carried)))
    )
    start = replace(first, value=add(*(p.weight for p in parts if p.atom is ONE)))
    return [
        Loop(loop.indices, (start,)),
        Loop((*lead, later), (Assignment(target, carry, accumulate=True),)),
        *([Loop(loop.indices, tuple(rest))] if rest else []),
    ]


def _within_range(t: Term, elements: list[Term]) -> Term:
    """The index, less the first step if all that it would read there is before the start."""
    if all(t - 1 in element.args for element in elements) and t.range.start == 0:
        return index(t.name, t.range.stop, 1)
    return t
