"""An order in which recursive definitions can run, so that nothing is read before it is written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import permutations, product

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.logic import compare, either, equal, negate, where
from ppl_mh.algebra.sums import open_sum, substitute
from ppl_mh.algebra.terms import FALSE, TRUE, ZERO, Array, Assignment, Loop, Term, size
from ppl_mh.language.checks import failure, spread_over_unknowns
from ppl_mh.language.limits import MAX_RECURSION_AXES
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake


@dataclass(frozen=True)
class Piece:
    """One statement of a definition."""

    region: Region
    value: Term


def by_cases(pieces: Sequence[Piece], subscripts: Sequence[Term]) -> Term:
    """The value of whichever piece holds an element; the last serves for any that none holds."""
    *first, last = pieces
    value = last.region.moved(last.value, subscripts)
    for piece in reversed(first):
        region = piece.region
        value = where(region.contains(subscripts), region.moved(piece.value, subscripts), value)
    return value


def schedule(pieces: dict[Array, list[Piece]], whole: tuple[Term, ...]) -> tuple[Loop, ...]:
    """Loops that write each element once: those for the base cases, then one for the rest."""
    if len(whole) > MAX_RECURSION_AXES:
        raise Mistake(f"a recursion may have at most {MAX_RECURSION_AXES} axes")
    bases, steps, indices = _split(pieces, whole)
    loops = [
        Loop(p.region.indices, (Assignment(array[p.region.subscripts], p.value),))
        for array, some in bases.items()
        for p in some
    ]
    uses = []  # who reads which element, and when that is not a base case
    for array, value in steps.items():
        for element, context in dict.fromkeys(reads(value, TRUE, pieces, indices)):
            ready = either(*(p.region.contains(element.args) for p in bases[element.value]))
            uses.append((array, element, context * negate(ready)))
    for axes in permutations(range(len(indices))):
        for signs in product((1, -1), repeat=len(indices)):
            if (order := _order(uses, list(steps), indices, axes, signs)) is not None:
                backwards = (i for i, sign in zip(indices, signs, strict=True) if sign < 0)
                flip = {i: size(i.range.start + i.range.stop - 1) - i for i in backwards}
                body = [
                    Assignment(substitute(a[indices], flip), substitute(steps[a], flip))
                    for a in order
                ]
                return (*loops, Loop(tuple(indices[k] for k in axes), tuple(body)))
    names = " and ".join(array.name for array in pieces)
    raise Mistake(f"the definition of {names} is circular: an element is needed before it is known")


def _split(
    pieces: dict[Array, list[Piece]], whole: tuple[Term, ...]
) -> tuple[dict[Array, list[Piece]], dict[Array, Term], tuple[Term, ...]]:
    """Base cases stand apart if that leaves each array one plain statement, over the same box."""
    bases = {
        array: [p for p in some if p.region.guard is TRUE and p.value.unknowns.isdisjoint(pieces)]
        for array, some in pieces.items()
    }
    rest = {array: [p for p in some if p not in bases[array]] for array, some in pieces.items()}
    regions = [p.region for some in rest.values() for p in some]
    plain = all(len(some) == 1 for some in rest.values()) and all(
        r.guard is TRUE and not r.fixed_axes for r in regions
    )
    if plain and len({tuple(i.range for i in r.subscripts) for r in regions}) == 1:
        indices = regions[0].subscripts
        return bases, {array: by_cases(some, indices) for array, some in rest.items()}, indices
    steps = {
        array: where(either(*(p.region.contains(whole) for p in some)), by_cases(some, whole), ZERO)
        for array, some in pieces.items()
    }
    return {array: [] for array in pieces}, steps, whole


def reads(
    term: Term, context: Term, arrays: Collection[Array], free: tuple[Term, ...]
) -> Iterator[tuple[Term, Term]]:
    """The elements of some arrays that a term reads, each with the condition for reading it."""
    if term.unknowns.isdisjoint(arrays):
        return
    if term.op == "element" and term.value in arrays:
        yield term, context
    parts = [(arg, context) for arg in term.args]
    if term.op == "where":
        test, then, otherwise = term.args
        parts = [(test, context), (then, context * test), (otherwise, context * negate(test))]
    elif term.op == "*":
        tests = [f for f in factors(term) if f.boolean and f.unknowns.isdisjoint(arrays)]
        parts = [(arg, mul(context, *tests)) for arg in term.args]
    elif term.bound:
        body, bound = open_sum(term, free)
        parts, free = [(body, context)], (*free, *bound)
    for part, condition in parts:
        yield from reads(part, condition, arrays, free)


def _order(
    uses: list[tuple[Array, Term, Term]],
    arrays: list[Array],
    indices: tuple[Term, ...],
    axes: tuple[int, ...],
    signs: tuple[int, ...],
) -> list[Array] | None:
    """The order of the arrays within a step, if the loops may run in this order and direction."""
    needs: dict[Array, list[Array]] = {array: [] for array in arrays}
    for reader, element, context in uses:
        later, same = FALSE, TRUE
        for k in axes:
            lead = signs[k] * (element.args[k] - indices[k])
            later, same = either(later, same * compare("<", 0, lead)), same * equal(lead, 0)
        if _can_hold(later, context):
            return None
        if _can_hold(same, context):
            needs[reader].append(element.value)
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError:
        return None


def _can_hold(condition: Term, context: Term) -> bool:
    absent, context = spread_over_unknowns([negate(condition), context], 1000)
    return failure(absent, context) is not None
