"""The elements that each statement is about."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.logic import equal, negate, within
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import FALSE, TRUE, Term, count, index, walk
from ppl_mh.language.checks import truth
from ppl_mh.language.syntax import Mistake, Statement, blame
from ppl_mh.language.translation import Scope, Translator, is_constant, whole_number


@dataclass(frozen=True, eq=False)
class Region:
    """The elements at `subscripts`, for the values of `indices` at which the guard holds.

    Each subscript is one of the indices or a constant. `names` gives what the statement's own
    indices are in terms of these: in `h[t+1] = ...`, t is one less than the subscript.
    """

    statement: Statement
    subscripts: tuple[Term, ...]
    indices: tuple[Term, ...]
    guard: Term
    names: dict[str, Term]

    @property
    def scope(self) -> Scope:
        return Scope(self.names, self.guard)

    @property
    def fixed_axes(self) -> set[int]:
        given = self.subscripts
        return {k for k, s in enumerate(given) if s.op != "index" or s in given[:k]}

    def moved(self, term: Term, subscripts: Sequence[Term]) -> Term:
        """A term of this region's indices, at the element with some other subscripts."""
        return substitute(term, {i: subscripts[self.subscripts.index(i)] for i in self.indices})

    def contains(self, subscripts: Sequence[Term]) -> Term:
        fixed, parts = self.fixed_axes, [self.moved(self.guard, subscripts)]
        for k, (own, other) in enumerate(zip(self.subscripts, subscripts, strict=True)):
            match = equal(self.moved(own, subscripts), other) if k in fixed else None
            parts.append(match or within(other, own.range))
        return mul(*parts)

    def mask(self, shape: tuple[int, ...]) -> np.ndarray:
        mask = np.zeros(shape, bool)
        self.mark(mask)
        return mask

    def mark(self, mask: np.ndarray) -> bool:
        """Set this region's elements; returns whether any was set already."""
        if not count(self.indices) or self.guard is FALSE:
            return False
        grid: Sequence[Any] = [slice(i.range.start, i.range.stop) for i in self.indices]
        if sum(s.op == "index" for s in self.subscripts) > len(self.indices):  # a diagonal
            grid = np.ix_(*(np.arange(part.start, part.stop) for part in grid))
        place = tuple(
            grid[self.indices.index(s)] if s.op == "index" else whole_number(s)
            for s in self.subscripts
        )
        inside = True if self.guard is TRUE else truth(self.guard, self.indices)
        overlap = bool(np.any(mask[place] & inside))
        mask[place] |= inside
        return overlap


def regions_of(statements: Sequence[Statement], translator: Translator) -> list[Region]:
    """The regions of the statements about one name, each without the more specific ones."""
    stated = []
    for statement in statements:
        with blame(statement):
            stated.append(region_of(statement, translator))
    regions, by_axes = [], defaultdict(list)
    for region in stated:
        by_axes[frozenset(region.fixed_axes)].append(region)
    for region in stated:
        specific = [r for axes, some in by_axes.items() if axes > region.fixed_axes for r in some]
        others = (negate(other.contains(region.subscripts)) for other in specific)
        regions.append(region := _narrowed(replace(region, guard=mul(region.guard, *others))))
        with blame(region.statement):
            for k, tree in enumerate(region.statement.subscripts):
                name = region.statement.name
                translator.check_range(name, k, region.subscripts[k], region.scope, tree)
    return regions


def region_of(statement: Statement, translator: Translator) -> Region:
    free = translator.namespace.outline.left_indices[statement]
    indices = {name: translator.index(name) for name in free}
    names, subscripts, placed = dict(indices), [], set()
    for tree in statement.subscripts:
        term = translator.expression(tree, Scope(names))
        if is_constant(term):
            whole_number(term, tree)
            subscripts.append(term)
            continue
        i = next(iter(term.indices), term)
        if i.op != "index" or not is_constant(offset := term - i):
            raise Mistake(
                "a subscript on the left is an index, an index plus a number, or a number"
            )
        if shift := whole_number(offset, tree):
            if i.name in placed:
                raise Mistake(
                    f"{i.name} appears twice on the left, with different offsets", tree.at
                )
            i = indices[i.name] = index(i.name, i.range.stop + shift, shift)
            names[i.name] = i - offset
        placed.add(i.name)
        subscripts.append(i)
    if statement.left and (idle := [name for name in free if name not in placed]):
        raise Mistake(f"the index {idle[0]} cancels out on the left")
    guard = TRUE if statement.guard is None else translator.condition(statement.guard, Scope(names))
    if guard.unknowns:
        raise Mistake(
            "`where` may use only indices and data; use Piecewise for a choice that depends on "
            f"{min(a.name for a in guard.unknowns)}"
        )
    return _narrowed(Region(statement, tuple(subscripts), tuple(indices.values()), guard, names))


def _narrowed(region: Region) -> Region:
    """Turn the conditions that only cut an index's range short into that range."""
    for i in region.indices:
        cuts = [c for c in factors(region.guard) if c.indices == {i} and not _reads_arrays(c)]
        if not cuts:
            continue
        holds = truth(mul(*cuts), (i,))
        first, n = int(holds.argmax()) if holds.size else 0, int(holds.sum())
        if not holds[first : first + n].all():
            continue
        change = {i: index(i.name, i.range.start + first + n, i.range.start + first)}
        rest = mul(*(c for c in factors(region.guard) if c not in cuts))
        return _narrowed(
            Region(
                region.statement,
                tuple(change.get(s, s) for s in region.subscripts),
                tuple(change.get(j, j) for j in region.indices),
                substitute(rest, change),
                {name: substitute(term, change) for name, term in region.names.items()},
            )
        )
    return region


def _reads_arrays(term: Term) -> bool:
    return any(t.op == "element" and t.indices for t in walk(term))


def coverage(regions: Sequence[Region], shape: tuple[int, ...]) -> np.ndarray | None:
    """The elements that the regions cover, or None if that is all. They must not overlap."""
    first = regions[0]
    if len(regions) == 1 and first.guard is TRUE and count(first.indices) == np.prod(shape):
        return None
    mask = np.zeros(shape, bool)
    for k, region in enumerate(regions):
        if region.mark(mask):
            mine = region.mask(shape)
            other = next(r for r in regions[:k] if np.any(r.mask(shape) & mine))
            element = first_element(region.statement.name, other.mask(shape) & mine)
            with blame(region.statement):
                mixed = {region.statement.kind, other.statement.kind} == {"=", "~"}
                hint = "; to observe a function of the data, put its values in the data" * mixed
                raise Mistake(f"{element} is also stated in {other.statement.origin}{hint}")
    return None if mask.all() else mask


def first_element(name: str, mask: np.ndarray) -> str:
    place = np.unravel_index(mask.argmax(), mask.shape)
    return f"{name}[{', '.join(map(str, place))}]" if place else name
