"""Rows that each depend on a sum over a few sites, such as the pixels of a blurred image.

The rows that each site takes part in are listed, so that its conditional visits no others.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppl_mh.algebra.arithmetic import add, factors, mul
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import apart, substitute, total
from ppl_mh.algebra.terms import (
    ZERO,
    Array,
    Term,
    count,
    data,
    index,
    mentions,
    ordered,
    size,
    walk,
)
from ppl_mh.derive.fields.neighbours import flat_sites, listed
from ppl_mh.derive.fields.totals import Total, element_for, keepable
from ppl_mh.derive.locality import Site
from ppl_mh.language.joint import Factor

MOST_ENTRIES = 2**24
LEAST_SAVING = 4  # all rows, over those that a site takes part in


@dataclass(frozen=True, eq=False)
class Windows:
    """Flat site p has the log-weight of rows starts[p], ..., starts[p + 1] - 1."""

    factors: tuple[Factor, ...]
    row: Term
    starts: np.ndarray
    log_weight: Term
    totals: tuple[Total, ...]


@dataclass(frozen=True, eq=False)
class _Entries:
    """The flat positions of (rows, inner) at which a mention counts, and the site and row there."""

    mention: Term
    inner: tuple[Term, ...]
    places: np.ndarray
    codes: np.ndarray  # site × rows + row


def windows(given: Sequence[Factor], site: Site) -> list[Windows]:
    groups: dict[tuple[Term, ...], list[Factor]] = {}
    for factor in given:
        if factor.indices and any(t.bound for t in walk(factor.term, into=site.moves)):
            groups.setdefault(factor.indices, []).append(factor)
    return [w for group in groups.values() if (w := _windows(tuple(group), site))]


def _windows(group: tuple[Factor, ...], site: Site) -> Windows | None:
    x, stated = site.variables[0].array, group[0].indices
    over = tuple(index(f" row{n}", i.range.stop, i.range.start) for n, i in enumerate(stated))
    term = substitute(add(*(f.term for f in group)), dict(zip(stated, over, strict=True)))
    term = apart(term, (*over, *site.indices))
    sums = [t for t in keepable(term, x) if t.indices == set(over)]
    elements = {t: element_for(t, x) for t in sums}
    rest = substitute(term, elements)
    parts = [(mentions(t, x)[0], t) for t in sums] + [(m, None) for m in mentions(rest, x)]
    entries = [e for mention, t in parts if (e := _entries(mention, t, over))]
    if len(entries) < len(parts):
        return None
    codes = np.unique(np.concatenate([e.codes for e in entries]))
    if not 0 < LEAST_SAVING * len(codes) <= x.size * count(over):
        return None
    row = index(" row", len(codes))
    at, totals = listed(over, codes % count(over), row), []
    for t, found in zip(sums, entries, strict=False):
        if (change := _change(t, found, codes, row, site)) is None:
            return None
        totals.append(Total(elements[t], t, substitute(elements[t], at), substitute(change, at)))
    log_weight = _localised(substitute(rest, at), site, totals)
    starts = np.searchsorted(codes, np.arange(x.size + 1) * count(over))
    return Windows(group, row, starts, log_weight, tuple(totals))


def _localised(term: Term, site: Site, totals: list[Total]) -> Term:
    """Totals look like recursions, so they are hidden while other mentions are resolved."""
    hidden = {t.target: Array("hidden")[()] for t in totals}
    shown = {hidden[t.target]: t.target + t.change for t in totals}
    return substitute(site.localise(substitute(term, hidden)), shown)


def _entries(mention: Term, summed: Term | None, over: tuple[Term, ...]) -> _Entries | None:
    inner = summed.bound if summed else ordered(mention.indices - set(over))
    grid = (*over, *inner)
    if any(s.unknowns for s in mention.args) or count(grid) > MOST_ENTRIES:
        return None
    known = [f for f in factors(summed.args[0]) if not f.unknowns] if summed else []
    places = np.flatnonzero(evaluate(mul(*known), grid))
    codes = flat_sites(mention, grid, places) * count(over) + places // count(inner)
    return _Entries(mention, inner, places, codes)


def _change(t: Term, entries: _Entries, codes: np.ndarray, row: Term, site: Site) -> Term | None:
    """What the new value adds to a row's sum, in which the site may come more than once."""
    order = np.argsort(entries.codes, kind="stable")
    rows = np.searchsorted(codes, entries.codes[order])
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    repeat = index(" repeat", ranks.max(initial=0) + 1)
    if count((row, repeat)) > MOST_ENTRIES:
        return None
    places = np.full((len(codes), len(repeat.range)), -1)
    places[rows, ranks] = entries.places[order] % count(entries.inner)
    slot = row * size(len(repeat.range)) + repeat
    at = listed(entries.inner, places.clip(0).ravel(), slot)
    new, old = (substitute(t.args[0], {entries.mention: v}) for v in (*site.new, *site.old))
    used = compare("<=", 0, data("place", places.astype(np.int32))[row, repeat])
    change = used * substitute(new - old, at)
    return total(change, repeat) if len(repeat.range) > 1 else substitute(change, {repeat: ZERO})
