"""Sums of small whole numbers over a lattice, added up in narrow vector lanes."""

from functools import cache

import numpy as np

from ppl_mh.algebra.arithmetic import add, addends, partition
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, substitute
from ppl_mh.algebra.terms import Array, Term, count, index, size, walk
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import arrange

LEAST_TERMS = 1024
LEAST_LINE = 16


def with_totals(f: Routine, terms: list[Term]) -> list[Term]:
    """Work out such sums here, and return the terms with their results in place."""

    @cache
    def rule(t: Term) -> Term | None:
        if not t.unknowns or (t.bound and (t.op != "sum" or t.indices)):
            return t
        if not t.bound:
            return None
        # The parts of the body that share a coefficient make one whole number.
        groups: dict[Term, list[Term]] = {}
        for addend in addends(t.args[0]):
            whole, weight = partition(addend, lambda u: u.indices)
            groups.setdefault(weight, []).append(whole)
        bodies = {weight: add(*parts) for weight, parts in groups.items()}
        if count(t.bound) < LEAST_TERMS or not all(map(_is_small, bodies.values())):
            return t
        return add(*(weight * _total(f, body, t.bound) for weight, body in bodies.items()))

    return [rewrite(term, rule) for term in terms]


def _is_small(body: Term) -> bool:
    plain = not any(t.bound for t in walk(body)) and not any(a.definition for a in body.unknowns)
    return plain and body.integer and max(-body.low, body.high) < 2**15


def _total(f: Routine, body: Term, over: tuple[Term, ...]) -> Term:
    *outer, j = arrange(over, body)
    total = f.let("total", "0")
    with f.loops(outer):
        for span in filter(None, _spans(body, j)):
            k = index(j.name, span.stop, span.start)
            part = substitute(body, {j: k})
            if len(span) == 1:
                f.line(f"{total} += {f.whole(substitute(body, {j: size(span.start)}))}")
                continue
            largest = max(-part.low, part.high) * len(span)
            narrow = "to_int16" if largest < 2**15 else "to_int32" if largest < 2**31 else "int"
            cast = f.use(narrow) if narrow != "int" else narrow
            line = f.let("line", f"{cast}(0)")
            with f.loop(k):
                if len(span) >= LEAST_LINE:
                    f.line(f.call("short_loop"), 0)
                f.line(f"{line} = {cast}({line} + {f.whole(part)})")
            f.line(f"{total} += {line}")
    result = Array("total", (), True, body.low * count(over), body.high * count(over))[()]
    f.assign(result, total)
    return result


def _spans(body: Term, j: Term) -> list[range]:
    """An index's range, cut so that in the middle part no subscript wraps round."""
    regular = np.ones(len(j.range), bool)
    for t in walk(body):
        if t.op == "mod" and t.indices == {j} and not t.unknowns:
            regular &= evaluate(t - t.args[0], (j,)) == 0
    places = np.flatnonzero(regular)
    if 2 * len(places) < len(regular):
        return [j.range]
    return [j.range[: places[0]], j.range[places[0] : places[-1] + 1], j.range[places[-1] + 1 :]]
