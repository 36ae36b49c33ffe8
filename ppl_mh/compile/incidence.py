"""Sums over the rows that belong to one element, by an index of the rows sorted by element."""

from typing import NamedTuple

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import ZERO, Term, count, data, index, size


class Incidence(NamedTuple):
    """Σ_{row = start}^{stop - 1} Σ_over body."""

    row: Term
    start: Term
    stop: Term
    body: Term
    over: tuple[Term, ...]


def incidence(body: Term, over: tuple[Term, ...], name: str) -> Incidence | None:
    """Rewrite Σ_i [g(i) == j] f(i), where g is data, to visit only the rows with g(i) == j."""
    keys = {}
    for test in (f for f in factors(body) if f.op == "=="):
        for g, j in (test.args, test.args[::-1]):
            known = not g.unknowns and g.indices and g.indices <= set(over)
            if known and j.op == "index" and j not in over:
                keys[test] = g, j
    if not keys:
        return None
    rows = tuple(i for i in over if any(i in g.indices for g, _ in keys.values()))
    filters = [f for f in factors(body) if f.boolean and not f.unknowns and f.indices <= set(rows)]
    keep, code, element = (
        evaluate(mul(*filters), rows).ravel() != 0,
        np.zeros(count(rows), int),
        ZERO,
    )
    for g, j in keys.values():
        values = evaluate(g, rows).ravel()
        keep &= (values >= j.range.start) & (values < j.range.stop) & (values == np.floor(values))
        code = code * j.range.stop + np.where(keep, values, 0).astype(int)
        element = element * size(j.range.stop) + j
    if any(j.range.start < 0 for _, j in keys.values()):
        return None
    chosen = np.flatnonzero(keep)
    chosen = chosen[np.argsort(code[chosen], kind="stable")]
    starts = data("starts", np.searchsorted(code[chosen], np.arange(int(element.high) + 2)))
    row, places = index(name, len(chosen)), np.unravel_index(chosen, [len(i.range) for i in rows])
    at = {i: data(i.name, p + i.range.start)[row] for i, p in zip(rows, places, strict=True)}
    rest = mul(*(f for f in factors(body) if f not in keys and f not in filters))
    others = tuple(i for i in over if i not in rows)
    return Incidence(row, starts[element], starts[element + 1], substitute(rest, at), others)
