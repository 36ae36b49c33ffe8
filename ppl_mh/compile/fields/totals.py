"""Long sums over finite unknowns, in vectors; small whole numbers take narrow lanes."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from ppl_mh.algebra.arithmetic import add, addends, may_be_undefined, partition
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, substitute, total
from ppl_mh.algebra.terms import ONE, Array, Term, count, index, size, walk
from ppl_mh.compile.fields.lookups import with_lookups
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.staging import arrange, is_costly
from ppl_mh.derive.fields.neighbours import MOST_SCANNED, listed
from ppl_mh.derive.sites import MOST_LEVELS, level_count
from ppl_mh.language.joint import Variable

LEAST_TERMS = 1024
LEAST_LINE = 16
MOST_PASSES = 8
SPARSE = 16  # entries, for each that is not zero


def with_totals(f: Routine, terms: list[Term], variables: Iterable[Variable]) -> list[Term]:
    """Work out such sums here, and return the terms with their results in place."""
    finite = {v.array: v for v in variables if level_count(v) <= MOST_LEVELS}

    @cache
    def rule(t: Term) -> Term | None:
        if not t.unknowns or (t.bound and (t.op != "sum" or t.indices)):
            return t
        if not t.bound:
            return None
        if count(t.bound) < LEAST_TERMS or t.unknowns.isdisjoint(finite) or not _is_plain(t):
            return t
        # The parts of the body that share a coefficient are added up together.
        groups: dict[Term, list[Term]] = {}
        for addend in addends(t.args[0]):
            whole, weight = partition(addend, lambda u: u.indices)
            groups.setdefault(weight, []).append(whole)
        if len(groups) > MOST_PASSES or any(map(may_be_undefined, groups)):
            groups = {ONE: [t.args[0]]}
        return add(*(weight * summed(add(*parts), t.bound) for weight, parts in groups.items()))

    def summed(body: Term, over: tuple[Term, ...]) -> Term:
        body, over = _without_zeros(body, over)
        body = with_lookups(f, body, finite, count(over))
        costly = any(map(is_costly, walk(body, into=lambda t: t.unknowns)))
        return total(body, *over) if costly else _total(f, body, over)

    return [rewrite(term, rule) for term in terms]


def _is_plain(t: Term) -> bool:
    return not any(u.bound for u in walk(t.args[0])) and not any(a.definition for a in t.unknowns)


def _without_zeros(body: Term, over: tuple[Term, ...]) -> tuple[Term, tuple[Term, ...]]:
    """A sum over a sparse matrix, as one over the list of its entries."""
    known = partition(body, lambda t: not t.unknowns)[0]
    if known.indices != set(over) or count(over) > MOST_SCANNED or may_be_undefined(body):
        return body, over
    places = np.flatnonzero(evaluate(known, over))
    if not 0 < SPARSE * len(places) <= count(over):
        return body, over
    row = index(" row", len(places))
    return substitute(body, listed(over, places, row)), (row,)


def _total(f: Routine, body: Term, over: tuple[Term, ...]) -> Term:
    *outer, j = arrange(over, body)
    small = body.integer and max(-body.low, body.high) < 2**15
    running = f.let("total", "0" if small else "0.0")
    with f.loops(outer):
        for span in filter(None, _spans(body, j)):
            k = index(j.name, span.stop, span.start)
            if len(span) == 1:
                end = substitute(body, {j: size(span.start)})
                f.line(f"{running} += {f.whole(end) if small else f.real(end)}")
            else:
                f.line(f"{running} += {_line(f, substitute(body, {j: k}), k, small)}")
    result = Array("total", (), body.integer, body.low * count(over), body.high * count(over))[()]
    f.assign(result, running)
    return result


def _line(f: Routine, body: Term, k: Term, small: bool) -> str:
    largest, cast = max(-body.low, body.high) * len(k.range), "int" if small else "float"
    if small and largest < 2**31:
        cast = f.use("to_int16" if largest < 2**15 else "to_int32")
    line = f.let("line", f"{cast}(0)")
    with f.loop(k):
        if small and len(k.range) >= LEAST_LINE:
            f.line(f.call("short_loop"), 0)
        f.line(f"{line} = {cast}({line} + {f.whole(body) if small else f.real(body)})")
    return line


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
