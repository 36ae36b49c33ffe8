"""Factors w Σ_ab r_a C⁻¹_ab r_b, and their form as w Σ_a z_a², where L z = r and L Lᵀ = C."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from ppl_mh.algebra.arithmetic import factors, partition
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import matrix_function, substitute, total
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term
from ppl_mh.language.joint import Factor

SMALL_ORDER = 8  # inverting these is as quick


class Distance(NamedTuple):
    weight: Term
    residual: Term  # in the inverse's first subscript
    inverse: Term


def distance(factor: Factor) -> Distance | None:
    inverse = next((f for f in factors(factor.term) if f.op == "inverse"), None)
    if inverse is None:
        return None
    entry, row, column, a, b = inverse.args
    if a is b or not all(i in factor.indices and i.range == row.range for i in (a, b)):
        return None
    sides, weight = partition(factor.term / inverse, lambda f: not f.indices.isdisjoint((a, b)))
    residual = partition(sides, lambda f: a in f.indices)[0]
    if residual * substitute(residual, {a: b}) is not sides:
        return None
    if not entry.indices.isdisjoint({a, b} - {row, column}):
        return None
    return Distance(weight, residual, inverse)


def by_substitution(factor: Factor, moving: Collection[Array]) -> Factor:
    """Spare a matrix that moves its inverse, which costs several times its Cholesky factor."""
    if (found := distance(factor)) is None or found.inverse.unknowns.isdisjoint(moving):
        return factor
    weight, residual, inverse = found
    entry, row, column, a, b = inverse.args
    batch = tuple(i for i in factor.indices if i not in (a, b))
    if len(a.range) <= SMALL_ORDER or any(i.range.start for i in factor.indices):
        return factor
    shape = tuple(len(i.range) for i in (*batch, a))
    z = Array("whitened", shape, inputs=residual.unknowns | inverse.unknowns)
    below, diagonal = (matrix_function("cholesky", entry, row, column, a, j) for j in (b, a))
    value = (residual - total(compare("<", b, a) * below * z[*batch, b], b)) / diagonal
    z.definition = (Loop((*batch, a), (Assignment(z[*batch, a], value),)),)
    return replace(factor, term=weight * z[*batch, a] ** 2, indices=(*batch, a))
