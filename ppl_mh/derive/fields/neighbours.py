"""A site's conditional as a formula in a few neighbours, plus sums over lists of rows."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppl_mh.algebra.arithmetic import add, addends, factors, mul
from ppl_mh.algebra.logic import equal, negate, require
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import open_sum, rewrite, scatter, substitute
from ppl_mh.algebra.terms import Array, Term, count, data, index, mentions, node, number, walk
from ppl_mh.derive.conditional import Conditional

MOST_NEIGHBOURS = 128  # on average; with more, the sum over them is all the work
MOST_SCANNED = 2**24  # entries of a coupling matrix that are searched for those that are not zero


@dataclass(frozen=True, eq=False)
class Rows:
    """Row r adds `body`, at the flat position `places[r]` of `over`, to the site `sites[r]`."""

    body: Term
    over: tuple[Term, ...]
    places: np.ndarray
    sites: np.ndarray


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    local: Term  # in the site's indices
    rows: tuple[Rows, ...]


def neighbourhood(c: Conditional) -> Neighbourhood | None:
    """None unless the data fixes a few neighbours for each site."""
    x, local, rows = c.variable.array, [], []
    if any(array.definition for array in c.log_density.unknowns):
        return None
    terms = [(t, False) for t in c.terms] + [(t, True) for t in addends(c.violations)]
    for term, forbids in terms:
        body, over = _opened(term, x, c.site.indices)
        summed = node("sum", (body, *over))
        subscripts, loop, row = scatter(summed, c.site.indices) if over else ((), (), body)
        listed = bool(over) and (subscripts != c.site.indices or count(over) > MOST_NEIGHBOURS)
        part = _unrolled(row if listed else term, x)
        if not _has_fixed_neighbours(part, x):
            return None
        if not listed:
            local.append(_forbidden(part) if forbids else part)
        elif (found := _rows(part, forbids, loop, subscripts, x)) is None:
            return None
        elif len(found.places):
            rows.append(found)
    return Neighbourhood(add(*local), tuple(rows))


def _opened(term: Term, x: Array, taken: tuple[Term, ...]) -> tuple[Term, tuple[Term, ...]]:
    """A multiple of a sum over neighbours, as the body and indices of one sum."""
    for part in factors(term):
        if part.op == "sum" and x in part.unknowns:
            body, over = open_sum(part, (*taken, *term.indices))
            return mul(body, *(f for f in factors(term) if f is not part)), over
    return term, ()


def _unrolled(term: Term, x: Array) -> Term:
    def rule(t: Term) -> Term | None:
        if x not in t.unknowns:
            return t
        if t.op != "sum" or count(t.bound) > MOST_NEIGHBOURS:
            return None
        points = itertools.product(*(map(number, i.range) for i in t.bound))
        body = rewrite(t.args[0], rule)
        return add(*(substitute(body, dict(zip(t.bound, p, strict=True))) for p in points))

    return rewrite(term, rule)


def _has_fixed_neighbours(term: Term, x: Array) -> bool:
    found = mentions(term, x)
    if any(t.bound for t in walk(term, into=lambda t: x in t.unknowns)):
        return False
    return len(found) <= MOST_NEIGHBOURS and not any(s.unknowns for m in found for s in m.args)


def _forbidden(violations: Term) -> Term:
    return require(negate(violations) if violations.boolean else equal(violations, 0))


def _rows(
    body: Term, forbids: bool, over: tuple[Term, ...], subscripts: tuple[Term, ...], x: Array
) -> Rows | None:
    most = MOST_NEIGHBOURS * x.size
    if any(s.unknowns for s in subscripts) or count(over) > max(most, MOST_SCANNED):
        return None
    known = [f for f in factors(body) if not f.unknowns and f.indices]
    places = np.flatnonzero(evaluate(mul(*known), over))
    if len(places) > most:
        return None
    body = mul(*(f for f in factors(body) if not (f in known and f.boolean)))
    sites = flat_sites(x[subscripts], over, places)
    return Rows(_forbidden(body) if forbids else body, over, places, sites)


def listed(over: tuple[Term, ...], places: np.ndarray, row: Term) -> dict[Term, Term]:
    """Each index as a function of the row of a list of flat positions."""
    columns = np.unravel_index(places, [len(i.range) for i in over])
    return {
        i: data(i.name, (column + i.range.start).astype(np.int32))[row]
        for i, column in zip(over, columns, strict=True)
    }


def flat_sites(element: Term, over: tuple[Term, ...], places: np.ndarray) -> np.ndarray:
    """Which element is meant at each position. One out of range is under a false condition."""
    row = index(" row", len(places))
    at = listed(over, places, row)
    subscripts = (evaluate(substitute(s, at), (row,)).astype(np.intp) for s in element.args)
    return np.ravel_multi_index(tuple(subscripts), element.value.shape, mode="clip")


def pairs(
    near: Neighbourhood, x: Array, indices: tuple[Term, ...], sites: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some sites, and a site that each of them reads."""
    for mention in mentions(near.local, x):
        yield sites, flat_sites(mention, indices, sites)
    for rows in near.rows:
        for mention in mentions(rows.body, x):
            yield rows.sites, flat_sites(mention, rows.over, rows.places)
