"""Factors rewritten on fewer rows, so that a draw costs less than a pass over the data."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul, partition
from ppl_mh.algebra.logic import compare, either
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import apart, substitute, total
from ppl_mh.algebra.terms import TRUE, ZERO, Term, count, data, index, ordered, walk
from ppl_mh.derive.pencils import diagonalise
from ppl_mh.derive.rows import distinct_rows
from ppl_mh.derive.squares import reduce_squares
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor

FEW_ROWS = 64  # merging fewer gains nothing
MOST_KEPT = 1024  # values of the indices that subscript an unknown, when the others are merged
# The share of the rows below which it pays to list them: if unknowns must then be gathered, or not.
SPARSE, GUARDED = 0.2, 0.8

Selection = tuple[Term, dict[Term, Term]]
Selections = dict[tuple[Term, tuple[Term, ...]], Selection | None]


def hoist(summands: Iterable[Factor]) -> tuple[Factor, ...]:
    known: Selections = {}
    return tuple(f for factor in summands for f in _hoist(factor, known) if f.term is not ZERO)


def _hoist(factor: Factor, known: Selections) -> Iterator[Factor]:
    factor = replace(factor, term=diagonalise(factor.term))
    if is_constraint(factor) or not factor.indices:
        yield _merge_rows(factor) or factor
        return
    factor = _sum_weights(factor)
    yield from reduce_squares(factor) or [_merge_rows(factor) or _drop_zeros(factor, known)]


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


def _merge_rows(factor: Factor) -> Factor | None:
    """Rows with equal covariates become one, with their weights added."""
    part, weight = partition(apart(factor.term), lambda f: f.unknowns)
    direct = {s for element in _elements(part) for s in element.args}
    rows, kept = (tuple(i for i in factor.indices if (i in direct) is k) for k in (False, True))
    if count(rows) < FEW_ROWS or count(kept) > MOST_KEPT:
        return None
    covariates = [
        argument
        for t in walk(part, into=lambda t: t.unknowns)
        for argument in t.args
        if not argument.unknowns and not argument.indices.isdisjoint(rows)
    ]
    if (found := distinct_rows(covariates, rows, count(rows) // 2)) is None:
        return None
    first, group = found
    if is_constraint(factor):
        r, chosen = _chosen(rows, first)
        return Factor(substitute(part, chosen), (*kept, r), factor.origin)
    weights = evaluate(weight, kept + rows).reshape(count(kept), -1)
    summed = np.stack([np.bincount(group, w) for w in weights])
    used = summed.any(axis=0)
    r, chosen = _chosen(rows, first[used])
    table = data("weight", summed[:, used].reshape(*(len(i.range) for i in kept), used.sum()))
    weight = table[*(i - i.range.start for i in kept), r]
    if not summed[:, used].all():  # a guard's zero stays strong
        weight *= compare("!=", weight, 0)
    return Factor(
        weight * substitute(part, chosen) if used.any() else ZERO, (*kept, r), factor.origin
    )


def _drop_zeros(factor: Factor, known: Selections) -> Factor:
    """Leave out the rows that a guard, or a sparse matrix of weights, makes zero."""
    rows, elements = factor.indices, list(_elements(factor.term))
    if count(rows) < FEW_ROWS or any(set(e.args).issuperset(rows) for e in elements):
        return factor
    if any(s in rows for e in elements for s in e.args):
        mask, most = _support(factor.term), SPARSE
    else:
        mask, most = partition(factor.term, lambda f: f.boolean and not f.unknowns)[0], GUARDED
    if not mask.indices.issuperset(rows):
        return factor
    if (mask, rows) not in known:  # factors with one mask keep one loop
        needed = np.flatnonzero(evaluate(mask, rows))
        known[mask, rows] = _chosen(rows, needed) if len(needed) <= most * count(rows) else None
    if (selection := known[mask, rows]) is None:
        return factor
    r, chosen = selection
    term = substitute(mul(*(f for f in factors(factor.term) if f not in factors(mask))), chosen)
    return Factor(term if r.range else ZERO, (r,), factor.origin)


def _support(term: Term) -> Term:
    """A condition on the data, outside which a term is zero."""
    if not term.unknowns:
        return term if term.boolean else compare("!=", term, 0)
    if term.op not in ("+", "*"):
        return TRUE
    return (either if term.op == "+" else mul)(*map(_support, term.args))


def _chosen(rows: tuple[Term, ...], positions: np.ndarray) -> Selection:
    """An index over some of the rows, and each old index in terms of it."""
    r = index("row", len(positions))
    places = np.unravel_index(positions, [len(i.range) for i in rows])
    return r, {i: data(i.name, p + i.range.start)[r] for i, p in zip(rows, places, strict=True)}


def _elements(term: Term) -> Iterator[Term]:
    inside = walk(term, into=lambda t: t.unknowns)
    return (t for t in inside if t.op == "element" and t.value.values is None)
