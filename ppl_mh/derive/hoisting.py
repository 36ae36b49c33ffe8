"""Factors rewritten on fewer rows, so that a draw costs less than a pass over the data."""

from collections.abc import Iterable, Iterator

import numpy as np

from ppl_mh.algebra.arithmetic import partition
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import apart, substitute, total
from ppl_mh.algebra.terms import ZERO, Term, count, data, index, ordered, walk
from ppl_mh.derive.rows import distinct_rows
from ppl_mh.derive.squares import reduce_squares
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor

FEW_ROWS = 64  # merging fewer gains nothing


def hoist(summands: Iterable[Factor]) -> tuple[Factor, ...]:
    return tuple(f for factor in summands for f in _hoist(factor) if f.term is not ZERO)


def _hoist(factor: Factor) -> Iterator[Factor]:
    if is_constraint(factor) or not factor.indices:
        yield factor
        return
    factor = _sum_weights(factor)
    yield from reduce_squares(factor) or [_merge_rows(factor)]


def _sum_weights(factor: Factor) -> Factor:
    """Σ_ij w[i,j] f(i) = Σ_i W[i] f(i)."""
    part, weight = partition(factor.term, lambda f: f.unknowns)
    kept = tuple(i for i in factor.indices if i in part.indices)
    idle = [i for i in factor.indices if i not in kept]
    if not idle:
        return factor
    summed = total(weight, *idle)
    if not weight.indices.isdisjoint(idle):
        over = ordered(summed.indices)
        summed = data("weight", evaluate(summed, over))[over]
        if any(t.boolean and t.args for t in walk(weight)):  # a guard's zero stays strong
            summed *= compare("!=", summed, 0)
    return Factor(summed * part, kept, factor.origin)


def _merge_rows(factor: Factor) -> Factor:
    """Rows with equal covariates become one, with their weights added."""
    rows = factor.indices
    part, weight = partition(apart(factor.term), lambda f: f.unknowns)
    if count(rows) < FEW_ROWS or any(t in rows for t in _unknown_subscripts(part)):
        return factor
    covariates = [
        argument
        for t in walk(part, into=lambda t: t.unknowns)
        for argument in t.args
        if not argument.unknowns and not argument.indices.isdisjoint(rows)
    ]
    if (found := distinct_rows(covariates, rows, count(rows) // 2)) is None:
        return factor
    first, group = found
    summed = np.bincount(group, evaluate(weight, rows).ravel())
    first, summed = first[summed != 0], summed[summed != 0]
    r = index("row", len(first))
    places = np.unravel_index(first, [len(i.range) for i in rows])
    chosen = {i: data(i.name, p + i.range.start)[r] for i, p in zip(rows, places, strict=True)}
    term = data("weight", summed)[r] * substitute(part, chosen) if len(first) else ZERO
    return Factor(term, (r,), factor.origin)


def _unknown_subscripts(term: Term) -> Iterator[Term]:
    for t in walk(term, into=lambda t: t.unknowns):
        if t.op == "element" and t.value.values is None:
            yield from t.args
