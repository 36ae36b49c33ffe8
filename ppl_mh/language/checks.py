"""Finding where a condition fails for the data, and saying where that is."""

from collections.abc import Iterable, Iterator

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.numeric import BLOCK, State, evaluate
from ppl_mh.algebra.sums import rewrite, substitute, total
from ppl_mh.algebra.terms import (
    COMPARISONS,
    FALSE,
    TRUE,
    ZERO,
    Term,
    count,
    data,
    index,
    number,
    ordered,
    walk,
)
from ppl_mh.language.limits import MAX_GUESSES, MAX_TERMS
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.syntax import Mistake

Point = dict[Term, Term]  # index -> number
_WHOLE_OPERATIONS = {"+", "*", "where", "or", "mod", "min", "max", "abs", *COMPARISONS}


def failure(holds: Term, context: Term = TRUE, state: State | None = None) -> Point | None:
    """The first values of the indices at which the context holds and the condition does not."""
    if holds is TRUE or context is FALSE:
        return None
    indices = ordered(holds.indices | context.indices)
    if count(indices) > MAX_TERMS:
        raise Mistake(f"checking this takes over {MAX_TERMS:,} cases")
    return _first(context * (1 - holds), indices, state)  # unlike a negation, this catches NaN


def _first(fault: Term, indices: tuple[Term, ...], state: State | None) -> Point | None:
    if not indices:
        return {} if evaluate(fault, (), state) else None
    i, rest = indices[0], indices[1:]
    for part in _windows(indices):
        there = substitute(fault, {i: part})
        if there is not ZERO and (found := evaluate(total(there, *rest), (part,), state)).any():
            point = {i: number(part.range[int(np.argmax(found != 0))])}
            return point | (_first(substitute(fault, point), rest, state) or {})
    return None


def truth(condition: Term, indices: tuple[Term, ...]) -> np.ndarray:
    """Where a condition on the data holds, as booleans."""
    if not indices:
        return evaluate(condition) != 0
    i, found = indices[0], np.empty([len(i.range) for i in indices], bool)
    for part in _windows(indices):
        there = substitute(condition, {i: part})
        rows = slice(part.range.start - i.range.start, part.range.stop - i.range.start)
        found[rows] = there.value if there.op == "number" else evaluate(there, (part, *indices[1:]))
    return found


def _windows(indices: tuple[Term, ...]) -> Iterator[Term]:
    """Parts of the first index. Within one, the range of the index often decides a condition."""
    i, parts = indices[0], min(16, 1 + count(indices) // BLOCK)
    step = max(1, -(-len(i.range) // parts))
    for start in i.range[::step]:
        yield index(i.name, min(start + step, i.range.stop), start)


def relevant(context: Term, term: Term) -> Term:
    """The conditions of a context that bear on a term, directly or through each other."""
    kept: set[Term] = set()
    reach = {*term.indices, *term.unknowns}
    while new := {c for c in factors(context) if reach & (c.indices | c.unknowns)} - kept:
        kept |= new
        reach.update(*(c.indices | c.unknowns for c in new))
    return FALSE if context is FALSE else mul(*kept)


def spread_over_unknowns(terms: Iterable[Term], reach: int) -> list[Term]:
    """Whole-number terms with each unknown part made data, over an index of its possible values.

    An unbounded one takes the values within `reach` of zero, and a few far beyond.
    """
    stand_ins: dict[Term, Term] = {}

    def rule(t: Term) -> Term | None:
        if not t.unknowns:
            return t
        if t.op in _WHOLE_OPERATIONS and all(a.integer or not a.unknowns for a in t.args):
            return None
        if t not in stand_ins:
            low, high = np.clip([t.low, t.high], -reach, reach)
            if (high - low + 1) * count(s.args[0] for s in stand_ins.values()) > MAX_GUESSES:
                raise Mistake(
                    f"the unknowns here take over {MAX_GUESSES:,} values together, too many to "
                    "check; keep a subscript in range with Min and Max, and end a Piecewise in True"
                )
            near = np.arange(low, high + 1) if t.low <= reach and -reach <= t.high else np.empty(0)
            far = np.clip([-(2**50), 2**50], t.low, t.high)
            values = np.unique(np.concatenate([near, far]))
            stand_ins[t] = data("", values)[index(f" {len(stand_ins)}", len(values))]
        return stand_ins[t]

    return [rewrite(term, rule) for term in terms]


def value_at(term: Term, point: Point, state: State | None = None) -> float:
    first = {i: number(i.range.start) for i in term.indices}
    return float(evaluate(substitute(term, first | point), (), state))


def digits(value: float) -> str:
    """All the digits, since a value may miss a bound by only the last."""
    return repr(float(value)).removesuffix(".0")


def describe(point: Point, subject: Term, namespace: Namespace) -> str:
    """The end of a message: the indices at a point, and the data that the subject reads there."""
    where = ", ".join(f"{i.name} = {n}" for i, n in point.items() if not i.name.startswith(" "))
    facts = []
    for element in walk(subject, into=lambda t: not t.bound):
        name = namespace.columns.get(element.value) if element.op == "element" else None
        if name and not element.unknowns and element.indices <= point.keys():
            place = tuple(int(value_at(s, point)) for s in element.args)
            if all(0 <= k < n for k, n in zip(place, element.value.shape, strict=True)):
                row = f" at {namespace.axes.row_name(name, place)}" if place else ""
                facts.append(f"{name} is {digits(element.value.values[place])}{row}")
    return f" for {where}" * bool(where) + f" ({'; '.join(facts[:3])})" * bool(facts)
