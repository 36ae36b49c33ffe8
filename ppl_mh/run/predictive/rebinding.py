"""The same statements, bound to other data: new rows, or gaps in place of the observations."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.errors import ModelError
from ppl_mh.language.assembly import Assembly
from ppl_mh.language.axes import Axis
from ppl_mh.language.binding import Bound
from ppl_mh.language.columns import Column
from ppl_mh.language.datasets import gather
from ppl_mh.language.keys import join_tables
from ppl_mh.language.labels import distinct, is_text, listed, positions
from ppl_mh.language.outline import Outline, innermost
from ppl_mh.language.program import Program
from ppl_mh.language.syntax import literal, names, suggestion


def rebind(
    bound: Bound,
    columns: dict[str, Column],
    program: Program | None = None,
    labels: Mapping[Axis, np.ndarray] | None = None,
) -> Bound:
    """`labels` stay on their axes even if no row names them."""
    assembly = Assembly(Outline(program or bound.assembly.outline.program, dict(columns)))
    for k, (axis, kept) in enumerate((labels or {}).items()):
        assembly.outline.columns[f" labels {k}"] = Column(kept)
        assembly.axes[_key(axis)].columns.append(f" labels {k}")
    return Bound(assembly)


def _key(axis: Axis) -> tuple[str, int]:
    return next(member for member in axis.members if isinstance(member, tuple))


def _arrays(axis: Axis) -> list[str]:
    return [member[0] for member in axis.members if isinstance(member, tuple)]


class Rebinding:
    """The fitted data, changed step by step. `bound` is the outcome."""

    def __init__(self, fitted: Bound) -> None:
        self.fitted, self.old = fitted, fitted.assembly
        self.outline = outline = self.old.outline
        self.statements = outline.program.statements
        self.observed = [name for name in outline.ranks if outline.is_observed(name)]
        self.lengths: dict[Axis, int] = {}  # of the axes that the new data is about
        self.labels: dict[Axis, np.ndarray] = {}  # of those that a column labels
        self.new_rows: set[Axis] = set()  # whose positions have nothing to do with the fitted ones
        measures = {t.value for _, tree in outline.program.lengths for t, _ in names(tree)}
        self.columns = {
            name: self._column(name, self.old.namespace.values(name), column.source)
            if name in outline.ranks
            else replace(column, table=None)
            for name, column in outline.columns.items()
            if name in outline.ranks or name in measures or not column.values.ndim
        }

    def axes(self, name: str) -> list[Axis]:
        return [self.old.axes[name, k] for k in range(self.outline.ranks.get(name, 0))]

    def _column(self, name: str, values: np.ndarray, source: str) -> Column:
        labels = tuple(a.labels if a.by_column or not a.columns else None for a in self.axes(name))
        return Column(values, source, labels=labels)

    def forget(self, name: str, keep: np.ndarray | None = None) -> None:
        """Make gaps of an observed variable, or an unknown of one that can have no gaps."""
        column = self.columns.pop(name)
        shape = tuple(
            self.lengths.get(axis, len(self.labels[axis]) if axis in self.labels else n)
            for axis, n in zip(self.axes(name), column.values.shape, strict=True)
        )
        families = [innermost(s.right)[0] for s in self.outline.stated(name, "~")]
        if any(family.rank and family.space != "real" for family in families):
            sizes = zip(self.axes(name), shape, strict=True)
            self.lengths |= {axis: n for axis, n in sizes if not axis.by_column}
            return
        pairs = zip(self.axes(name), column.labels, strict=True)
        labels = tuple(None if axis in self.lengths else own for axis, own in pairs)
        values = np.full(shape, np.nan) if keep is None else np.where(keep, column.values, np.nan)
        self.columns[name] = Column(values, column.source, labels=labels)

    def bind(self) -> Bound:
        program, axes = self.outline.program, self.old.axes
        lengths = [(i, tree) for i, tree in program.lengths if axes[i] not in self.lengths]
        for axis, n in self.lengths.items():
            lengths += [(i, literal(n)) for i in axis.members if isinstance(i, str)]
        program = replace(program, statements=self.statements, lengths=lengths)
        return rebind(self.fitted, self.columns, program, self.labels)


def without_observations(bound: Bound) -> Bound:
    changed = Rebinding(bound)
    for name in changed.observed:
        shape, stated = changed.columns[name].values.shape, changed.outline.stated(name, "~")
        covered = np.any([changed.old.regions[s].mask(shape) for s in stated], axis=0)
        changed.forget(name, keep=~covered)
    return changed.bind()


class NewData(Rebinding):
    """The model at new rows, and where each of its unknown elements is among the fitted ones."""

    def __init__(self, fitted: Bound, data: Any, draw_levels: bool) -> None:
        super().__init__(fitted)
        self.draw_levels, self.everything = draw_levels, join_tables(gather(data), self.statements)
        self.given = self._used(self.everything)
        self._measure()
        for axis in dict.fromkeys(a for name in self.outline.ranks for a in self.axes(name)):
            if axis.by_column:
                self._label(axis)
        self._freeze()
        self.columns |= {n: replace(c, table=None, namesakes=()) for n, c in self.given.items()}
        for name in list(self.columns):
            self._join(name)
        changed = [n for n in self.observed if self.lengths.keys() & self.axes(n)]
        self.wanted = [n for n in changed if n not in self.given] or changed or self.observed
        for name in changed:
            # What is to be predicted must not inform the prediction, not even through its support.
            vector = any(innermost(s.right)[0].rank for s in self.outline.stated(name, "~"))
            if name not in self.given or not (vector or self.outline.is_read(name)):
                self.forget(name)
        self.bound = self.bind()

    def _used(self, columns: dict[str, Column]) -> dict[str, Column]:
        for name, column in columns.items():
            if name in self.columns and column.problem:
                raise ModelError(f"{name} {column.problem}")
            if name in self.columns and column.values.ndim != (n := self.columns[name].values.ndim):
                raise ModelError(f"{name} has {column.values.ndim} axes in the new data, not {n}")
            if name in self.outline.declared and name not in self.columns and column.table is None:
                raise ModelError(f"the new data gives {name}, which is not data in the model")
        if not (used := {name: c for name, c in columns.items() if name in self.columns}):
            wanted = [name for name in self.columns if name in self.outline.ranks]
            raise ModelError(
                f"the new data has none of the model's names ({', '.join(wanted)}); "
                f"it has {', '.join(list(columns)[:20]) or 'nothing'}"
            )
        return used

    def _measure(self) -> None:
        sources: dict[Axis, str] = {}
        for i, tree in self.outline.program.lengths:
            if tree.symbol in self.given and not (axis := self.old.axes[i]).by_column:
                n = self.given[tree.value].values.item()
                if not (isinstance(n, int | float) and n >= 0 and n % 1 == 0):
                    raise ModelError(f"{tree.value} is a length, but the new data gives {n!r}")
                self.lengths[axis], sources[axis] = int(n), tree.value
        for name, column in self.given.items():
            for axis, n in zip(self.axes(name), column.values.shape, strict=True):
                if not axis.by_column and self.lengths.setdefault(axis, n) != n:
                    raise ModelError(
                        f"the new data gives one axis two lengths: {self.lengths[axis]} from "
                        f"{sources[axis]} and {n} from {name}"
                    )
                sources.setdefault(axis, name)
        if empty := [sources[axis] for axis, n in self.lengths.items() if not n]:
            raise ModelError(f"the new data has no rows of {empty[0]}")
        for axis in {self.axes(name)[0] for name in self.observed if self.axes(name)}:
            pointers = (t for _, tree in axis.computed for t, _ in names(tree) if t.args)
            if axis not in self.lengths or axis.columns or any(pointers):
                continue
            data = [name for name in _arrays(axis) if name in self.columns]
            if lacking := [n for n in data if n not in self.given and n not in self.observed]:
                near = suggestion(lacking[0], self.everything)
                raise ModelError(f"the new rows need {', '.join(lacking)} as well{near}")
            if not all(name in self.given and self._continues(name) for name in data):
                self.new_rows.add(axis)

    def _continues(self, name: str) -> bool:
        old = self.columns[name].values
        head = self.given[name].values[tuple(map(slice, old.shape))]
        return np.array_equal(old, head, equal_nan=not (is_text(old) or is_text(head)))

    def _label(self, axis: Axis) -> None:
        assert axis.labels is not None
        columns = {name: self.given[name].values for name in axis.columns if name in self.given}
        self.labels[axis] = labels = distinct(
            {f"the fitted {axis.columns[0]}": axis.labels} | columns
        )
        self._check_seen(axis, labels[positions(labels, axis.labels) < 0], axis.columns[0])

    def _unknowns_on(self, axis: Axis) -> list[str]:
        return [name for name in _arrays(axis) if name in self.outline.unknowns]

    def _check_seen(self, axis: Axis, unseen: np.ndarray, dim: str) -> None:
        if len(unseen) and (unknowns := self._unknowns_on(axis)) and not self.draw_levels:
            known = axis.labels.tolist() if axis.labels is not None and is_text(axis.labels) else []
            raise ModelError(
                f"the fit never saw {dim} {listed(unseen)}, so it has no {', '.join(unknowns)} "
                f'there; new_levels="draw" draws them from the model'
                + suggestion(str(unseen[0]), known)
            )

    def _freeze(self) -> None:
        """A summary of the fitted rows, such as a mean to centre on, keeps its fitted value."""
        outline, entries = self.outline, self.old.namespace.entries
        rows = {name for name in self.columns if self.lengths.keys() & self.axes(name)}
        for name, statements in outline.declared.items():
            summary = name not in self.columns and not entries[name].term.unknowns
            if not summary or self.lengths.keys() & self.axes(name):
                continue
            if any(rows & outline.reached_from(s) for s in statements):
                values = evaluate(entries[name].term, entries[name].indices)
                self.columns[name] = self._column(name, values, "the fitted data")
                self.statements = [s for s in self.statements if s not in statements]
        used = set().union(*(self.reached(name) for name in self.observed))
        for s in (s for s in self.statements if s.name in {*used, *self.observed}):
            for tree, limits in names(s.right):
                axes = zip(tree.args, self.axes(tree.value), strict=False)
                if tree.value in rows and any(
                    a.symbol in limits and axis in self.new_rows for a, axis in axes
                ):
                    warnings.warn(
                        f"{s.origin} sums {tree.value} over the new rows. To use the sum over the "
                        "fitted rows, give it a name in a definition of its own",
                        stacklevel=7,
                    )
                    break

    def reached(self, name: str) -> set[str]:
        return set().union(*map(self.outline.reached_from, self.outline.declared[name]))

    def _join(self, name: str) -> None:
        """Data on a labelled axis: the fitted rows, then whatever the new data has, by label."""
        labelled = [k for k, axis in enumerate(self.axes(name)) if axis in self.labels]
        if not labelled:
            return
        column, labels = self.columns[name], [self.labels.get(a) for a in self.axes(name)]
        parts = [column]
        if name in self.given:
            parts = [self._keyed(name, labelled)]
            if not self.lengths.keys() & self.axes(name):
                parts.insert(0, self._column(name, self.old.namespace.values(name), ""))
        pairs = zip(labels, parts[-1].values.shape, strict=True)
        shape = [n if own is None else len(own) for own, n in pairs]
        values = np.full(shape, None if is_text(column.values) else np.nan)
        filled = np.zeros(shape, bool)
        for part in parts:
            places = [
                np.arange(n) if own is None or keys is None else positions(keys, own)
                for own, keys, n in zip(labels, part.labels, shape, strict=True)
            ]
            target = np.ix_(*(place[place >= 0] for place in places))
            source = part.values[np.ix_(*(place >= 0 for place in places))]
            values[target], filled[target] = source, True
            if np.any((values[target] != source) & (source == source)):
                raise ModelError(f"{name} has two values for one label in {column.source}")
        if name not in self.observed and not filled.all():
            k = next(k for k in labelled if not filled.any(_others(k, shape)).all())
            lacking = self.labels[self.axes(name)[k]][~filled.any(_others(k, shape))]
            raise ModelError(f"the new data must give {name} for {listed(lacking)}")
        kept = (a if a is not None else b for a, b in zip(labels, parts[-1].labels, strict=True))
        self.columns[name] = Column(values, column.source, labels=tuple(kept))

    def _keyed(self, name: str, labelled: Iterable[int]) -> Column:
        """A new column with its labels: its own, or those in another column of its table."""
        column = self.given[name]
        keys = list(column.labels)
        mates = [c for c in self.everything.values() if c.table == column.table and not c.problem]
        for k in labelled:
            labels = self.labels[self.axes(name)[k]]
            options = [own] if (own := keys[k]) is not None else []
            if k == 0 and column.table is not None:
                pointers = [self.given.get(pointer) for pointer in self.axes(name)[k].columns]
                options[:0] = [c.values for c in mates if c in pointers]
                options += [c.values for c in mates if is_text(c.values) and c.values.ndim == 1]
            found = [int((positions(option, labels) >= 0).sum()) for option in options]
            if not any(found):
                raise ModelError(
                    f"{name} is on an axis labelled {listed(labels)}, but has no such labels in "
                    "the new data; give it by label, or in a table with a column of these labels"
                )
            keys[k] = options[int(np.argmax(found))]
        return replace(column, labels=tuple(keys))

    def _positions(self, axis: Axis, dim: str) -> np.ndarray:
        """Where each position of an axis was in the fit, or -1."""
        new, before = self.bound.assembly.axes[_key(axis)], axis.length or 0
        place = np.arange(new.length or 0)
        if axis.labels is not None and new.labels is not None:
            place = positions(new.labels, axis.labels)
            self._check_seen(axis, new.labels[place < 0], dim)
            rows = any(self.axes(name)[:1] == [axis] for name in self.observed)
            if rows or len(place) >= before:
                return place
        elif axis in self.new_rows:
            return np.full_like(place, -1)
        if len(place) < before and (unknowns := self._unknowns_on(axis)):
            raise ModelError(
                f"{dim} has length {len(place)} in the new data, but {unknowns[0]} has {before}"
            )
        if not any(self.axes(name)[:1] == [axis] for name in self.observed):
            self._check_seen(axis, place[before:], dim)
        return np.where(place < before, place, -1)

    def sources(self, name: str) -> np.ndarray:
        """For each element of an unknown, its flat position in the fitted one, or -1."""
        new, axes = self.bound.assembly, self.axes(name)
        if name not in self.old.variables or (name in self.observed and name not in new.holes):
            return np.full(new.variables[name].array.shape, -1)
        dims = self.old.axes.dims(name, len(axes))
        places = [self._positions(axis, dim) for axis, dim in zip(axes, dims, strict=True)]
        before = np.pad(_slots(self.old, name), (0, 1), constant_values=-1) if axes else None
        moved = _slots(self.old, name) if before is None else before[np.ix_(*places)]
        slots, found = _slots(new, name), np.empty(new.variables[name].array.shape, np.intp)
        found.flat[slots[slots >= 0]] = np.asarray(moved)[slots >= 0]
        return found


def _others(k: int, shape: list[int]) -> tuple[int, ...]:
    return tuple(a for a in range(len(shape)) if a != k)


def _slots(assembly: Assembly, name: str) -> np.ndarray:
    """For each element of a name, its flat position in its unknown, or -1."""
    if (holes := assembly.holes.get(name)) is None:
        array = assembly.variables[name].array
        return np.arange(array.size).reshape(array.shape)
    entry = holes.entry
    return evaluate(entry.covered * (entry.term.args[0] + 1) - 1, entry.indices).astype(np.intp)
