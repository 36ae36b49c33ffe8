"""Definitions: written out where they are used, worked out once from the data, or recursive."""

import math
from collections.abc import Sequence

from ppl_mh.algebra.intervals import TINY
from ppl_mh.algebra.logic import either, where
from ppl_mh.algebra.terms import TRUE, ZERO, Array, Term, walk
from ppl_mh.language.limits import MAX_STEPS
from ppl_mh.language.namespace import Entry, Namespace
from ppl_mh.language.ordering import components
from ppl_mh.language.recursion import Piece, by_cases, schedule
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake, blame
from ppl_mh.language.translation import Translator


class Definer:
    """Puts definitions in the namespace. A name that is there already has unknown elements too."""

    def __init__(
        self, namespace: Namespace, regions: dict[str, list[Region]], partial: set[str]
    ) -> None:
        self.namespace, self.translator = namespace, Translator(namespace)
        self.regions, self.partial = regions, partial  # partial: some elements are not stated
        reads = namespace.outline.reads
        self.needs = {
            name: [n for region in stated for n in reads[region.statement]]
            for name, stated in regions.items()
        }

    def define_all(self) -> None:
        for group in components(self.needs):
            name = group[0]
            if len(group) == 1 and (name not in self.needs[name] or name in self.namespace.entries):
                self._write_out(name)
            else:
                with blame(self.regions[name][0].statement):
                    self._recur(group)

    def _pieces(self, name: str) -> list[Piece]:
        pieces = []
        for region in self.regions[name]:
            with blame(region.statement):
                value = self.translator.expression(region.statement.right, region.scope)
            pieces.append(Piece(region, value))
        return pieces

    def _indices(self, name: str) -> tuple[Term, ...]:
        return self.namespace.axes.indices(name, self.namespace.outline.ranks[name])

    def _covered(self, name: str, indices: Sequence[Term], *others: Term) -> Term:
        if name not in self.partial:
            return TRUE
        return either(*(region.contains(indices) for region in self.regions[name]), *others)

    def _write_out(self, name: str) -> None:
        indices, free = self._indices(name), self.namespace.entries.get(name)
        term = by_cases(self._pieces(name), indices)
        if free:
            term = where(free.covered, free.term, term)
        with blame(self.regions[name][0].statement):
            self.translator.check_size(term)
        covered = self._covered(name, indices, *([free.covered] if free else []))
        if not term.unknowns and any(t.bound for t in walk(term)):
            term = self.namespace.work_out(name, where(covered, term, ZERO), indices)
        self.namespace.entries[name] = Entry(indices, term, covered)

    def _recur(self, group: list[str]) -> None:
        """The members with the most axes become arrays; the others are written out in them."""
        namespace, entries = self.namespace, self.namespace.entries
        if mixed := [name for name in group if name in entries]:
            raise Mistake(f"{mixed[0]} has unknown elements, so its definition cannot recurse")
        shapes = {name: tuple(len(i.range) for i in self._indices(name)) for name in group}
        shape = max(shapes.values(), key=lambda s: (len(s), s))
        kept = [name for name in group if shapes[name] == shape]
        others = components({n: self.needs[n] for n in group if n not in kept})
        if any(len(names) > 1 or names[0] in self.needs[names[0]] for names in others):
            raise Mistake(f"{' and '.join(group)} recurse together, so they need the same shape")
        outside = {n for name in group for n in self.needs[name] if n not in group}
        inputs = frozenset().union(*(entries[n].term.unknowns for n in outside if n in entries))
        if not inputs and math.prod(shape) > MAX_STEPS:
            raise Mistake(f"a recursion on data alone may have {MAX_STEPS:,} steps; supply it")
        for low in (TINY, 0.0, -math.inf):  # a lower bound that each step keeps holds throughout
            arrays = {name: Array(name, shape, low=low, inputs=inputs) for name in kept}
            for name, array in arrays.items():
                indices = self._indices(name)
                entries[name] = Entry(indices, array[indices], self._covered(name, indices))
            for (name,) in others:
                entries.pop(name, None)
                self._write_out(name)
            pieces = {array: self._pieces(name) for name, array in arrays.items()}
            if all(piece.value.low >= low for some in pieces.values() for piece in some):
                break
        loops = schedule(pieces, self._indices(kept[0]))
        for array in pieces:
            array.definition = loops
        if inputs:
            return
        for name in (*kept, *(name for (name,) in others)):
            entry = entries[name]
            term = namespace.work_out(name, entry.term, entry.indices)
            namespace.entries[name] = Entry(entry.indices, term, entry.covered)
