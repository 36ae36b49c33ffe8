"""What each name stands for, as terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, rebuild, rewrite, substitute
from ppl_mh.algebra.terms import TRUE, Array, Term, data, walk
from ppl_mh.language.axes import Axes, Axis
from ppl_mh.language.labels import find_gaps, is_text, listed, positions
from ppl_mh.language.outline import Outline
from ppl_mh.language.syntax import Mistake, suggestion


@dataclass(frozen=True)
class Entry:
    """A value for each of some indices, which is defined where `covered` holds."""

    indices: tuple[Term, ...]
    term: Term
    covered: Term = TRUE

    def at(self, subscripts: Sequence[Term], free: Sequence[Term] = ()) -> Term:
        """The value at some subscripts. None of its sums has an index named like a `free` one."""
        term = self.term
        if self._bound_names & {i.name for i in free}:
            term = _unshadowed(term, free)
        return substitute(term, dict(zip(self.indices, subscripts, strict=True)))

    def covers(self, subscripts: Sequence[Term]) -> Term:
        return substitute(self.covered, dict(zip(self.indices, subscripts, strict=True)))

    @cached_property
    def _bound_names(self) -> set[str]:
        return {i.name for t in walk(self.term) for i in t.bound}


def _unshadowed(term: Term, free: Sequence[Term]) -> Term:
    names, taken = {i.name for i in free}, [*free, *(t for t in walk(term) if t.op == "index")]

    def rule(t: Term) -> Term | None:
        if not (clashing := [i for i in t.bound if i.name in names]):
            return None
        renamed: dict[Term, Term] = {}
        for i in clashing:
            renamed[i] = fresh(i, [*taken, *renamed.values()])
        body = _unshadowed(substitute(t.args[0], renamed), [*free, *renamed.values()])
        outer = [rewrite(a, rule) for a in t.args[1 + len(t.bound) :]]
        return rebuild(t, [body, *(renamed.get(i, i) for i in t.bound), *outer])

    return rewrite(term, rule)


class Namespace:
    """Data enters on first use; definitions and unknowns are put in `entries` in turn."""

    def __init__(self, outline: Outline, axes: Axes) -> None:
        self.outline, self.axes = outline, axes
        self.entries: dict[str, Entry] = {}
        self.columns: dict[Array, str] = {}  # the column that an array of data came from
        self.codes: dict[tuple[str, Axis], Array] = {}
        self.formulas: dict[Array, Term] = {}  # of the definitions worked out from the data
        self.sizes: dict[Term, tuple[int, int]] = {}  # depth, and parts when written out

    def __getitem__(self, name: str) -> Entry:
        outline = self.outline
        if name in self.entries:
            return self.entries[name]
        if name in outline.columns:
            return self.put(self.data(name, self.complete(name)))
        if name in outline.ranks:
            raise Mistake(f"only indices and data may be used here, not {name}")
        near = suggestion(name, [*self.entries, *outline.columns])
        raise Mistake(f"{name} is neither in the data nor in a statement{near}")

    def put(self, array: Array) -> Entry:
        indices = self.axes.indices(array.name, len(array.shape))
        self.entries[array.name] = entry = Entry(indices, array[indices])
        return entry

    def data(self, name: str, values: np.ndarray) -> Array:
        if is_text(values):
            raise Mistake(
                f"{name} holds text ({listed(values.flat[:3])}), so it can only be a subscript, "
                f"as in a[{name}[i]]; for any other use, give it as numbers"
            )
        self.columns[array := data(name, values)] = name
        return array

    def work_out(self, name: str, term: Term, indices: tuple[Term, ...]) -> Term:
        """A term of the data alone, as data."""
        self.formulas[array := data(name, evaluate(term, indices))] = term
        return array[indices]

    def values(self, name: str) -> np.ndarray:
        if problem := self.outline.columns[name].problem:
            raise Mistake(f"{name} {problem}")
        return self.axes.aligned(name)

    def complete(self, name: str) -> np.ndarray:
        values = self.values(name)
        if find_gaps(self.outline.columns[name].levels) is None:
            return values
        if (gaps := find_gaps(values)) is not None:
            raise Mistake(
                f"{name} has a gap at {self.rows(name, gaps)}; only a variable on the left of `~` "
                "can be imputed"
            )
        return values

    def rows(self, name: str, mask: np.ndarray) -> str:
        first = np.flatnonzero(mask)[:4]
        places = (tuple(map(int, np.unravel_index(k, mask.shape))) for k in first[:3])
        return ", ".join(self.axes.row_name(name, p) for p in places) + ", ..." * (len(first) > 3)

    def positions(self, name: str, axis: Axis) -> Array:
        """A column of labels, as positions along a labelled axis."""
        assert axis.labels is not None
        for (other, twin), array in self.codes.items():
            if other == name and twin.labelled_like(axis):
                return array
        values, column = self.complete(name), self.outline.columns[name]
        if column.coded and values is column.values:
            codes = positions(column.levels, axis.labels)[column.coded[1]]
        else:
            codes = positions(values, axis.labels)
        if np.any(codes < 0):
            raise Mistake(f"{name} has labels that the model lacks: {listed(values[codes < 0])}")
        # The numbers of a column may be in use beside their positions.
        first = is_text(values) and name not in self.columns.values()
        array = data(name if first else self.unused(f"{name}_index"), codes)
        self.codes[name, axis], self.columns[array] = array, name
        return array

    def unused(self, name: str) -> str:
        """A name for something that the model implies, unlike any other."""
        taken = {*self.outline.ranks, *self.entries, *(a.name for a in self.columns)}
        while name in taken or name in self.outline.index_names:
            name += "_"
        return name
