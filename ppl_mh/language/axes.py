"""The length and labels of every axis. An index and the axes it subscripts bare are one axis."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import numpy as np

from ppl_mh.algebra.terms import Term, index
from ppl_mh.errors import ModelError
from ppl_mh.language.labels import distinct, is_text, keys_of, listed, positions
from ppl_mh.language.limits import MAX_ELEMENTS
from ppl_mh.language.outline import RESERVED, Outline, innermost
from ppl_mh.language.syntax import Mistake, Statement, Syntax, blame, names

Key = str | tuple[str, int]  # an index, or an array and one of its axes


@dataclass(eq=False)
class Axis:
    members: list[Key]
    lengths: list[tuple[int, str]] = field(default_factory=list)  # each with where it comes from
    columns: list[str] = field(default_factory=list)  # data that subscripts it, as in a[g[i]]
    computed: list[tuple[Statement, Syntax]] = field(default_factory=list)  # as in a[i + 1], a[0]
    limited: bool = False  # it is subscripted in a sum with limits of its own
    length: int | None = None
    labels: np.ndarray | None = None
    by_column: bool = False  # its columns hold labels, not positions

    def labelled_like(self, other: "Axis") -> bool:
        if self.labels is None or other.labels is None:
            return self.labels is other.labels
        return np.array_equal(self.labels, other.labels)


class Axes:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.columns = outline, outline.columns
        self._axes: dict[Key, Axis] = {}
        self._index_names: dict[Key, str] = {}
        self._ties: dict[tuple[str, int], str] = {}  # a second index that subscripts an axis
        self._dims: dict[str, Axis] = {}
        self.notes: list[str] = []
        for statement in outline.program.statements:
            with blame(statement):
                self._learn_left(statement)
        for statement in outline.program.statements:
            self._learn_right(statement)

    def __getitem__(self, key: Key) -> Axis:
        if key not in self._axes:
            self._axes[key] = Axis([key])
        return self._axes[key]

    def _join(self, a: Key, b: Key) -> None:
        kept, gone = self[a], self[b]
        if kept is not gone:
            kept.members += gone.members
            kept.lengths += gone.lengths
            kept.columns += gone.columns
            kept.computed += gone.computed
            kept.limited |= gone.limited
            self._axes.update(dict.fromkeys(gone.members, kept))

    def _learn_left(self, statement: Statement) -> None:
        if statement.left:
            self._learn(statement, statement.left, self.outline.left_indices[statement], {})
        if statement.kind != "~":
            return
        family, given = innermost(statement.right)
        event = [s.symbol for s in statement.subscripts[::-1][: family.rank][::-1]]
        if len(set(event) & set(self.outline.left_indices[statement])) < family.rank:
            example = "x[i]" if family.rank == 1 else "X[i,j]"
            raise Mistake(f"{family.__name__} needs a left side that ends like {example}")
        own = [name for name in (*event, self.outline.right_index[statement]) if name]
        if len(own) == 2:
            self._join(*own)
        for name, tree in given.items():
            if own and tree.op == "list" and name in family.arrays:
                self[own[0]].lengths.append((len(tree.args), f"the list for {name}"))

    def _learn_right(self, statement: Statement) -> None:
        free = [*self.outline.left_indices[statement], self.outline.right_index[statement]]
        for tree, limits in names(*statement.inputs):
            if tree.op == "name":
                self._learn(statement, tree, free, limits)

    def _learn(
        self,
        statement: Statement,
        tree: Syntax,
        free: Collection[object],
        limits: dict[str, Syntax],
    ) -> None:
        for k, subscript in enumerate(tree.args):
            key, name = (tree.value, k), subscript.symbol
            if name in limits and limits[name].args:
                self[key].limited = True
            elif name and (name in limits or name in free):
                self._join(name, key)
                if self._index_names.setdefault(key, name) != name:
                    self._ties.setdefault(key, name)
            elif subscript.op == "name" and subscript.args and subscript.value in self.columns:
                self[key].columns.append(subscript.value)
            elif subscript.op != "name" or subscript.value in self.columns:
                self[key].computed.append((statement, subscript))
                read = [a.value for a in subscript.args if a.op == "name" and subscript.op == "+"]
                self[key].columns += [
                    n for n in read if n in self.columns and is_text(self.columns[n].values)
                ]

    def settle(self, whole: Callable[[Syntax], int]) -> None:
        """Fix every length and label that the data and the user give."""
        outline = self.outline
        for name, tree in outline.program.lengths:
            if not any(t.op == "limit" and t.value == name for t, _ in names(tree)):
                try:
                    self[name].lengths.append((whole(tree), "indices"))
                except Mistake as mistake:
                    raise ModelError(f"in the length of the index {name}: {mistake}") from None
        for name, rank in outline.ranks.items():
            shape = getattr(outline.program.symbols.get(name), "shape", None) or [None] * rank
            for k, n in enumerate(shape):
                axis, n = self[name, k], self._number(n)
                axis.lengths += [] if n is None else [(n, f"the shape of {name}")]
        for axis in dict.fromkeys(self._axes.values()):
            try:
                self._label(axis)
            except Mistake as mistake:
                self._refuse(axis, f"{mistake}{self._tie(axis)}")
            self._measure(axis)

    def _number(self, length: object) -> int | None:
        """A length in the shape of an IndexedBase: a number, or a symbol for one in the data."""
        if (column := self.columns.get(str(length))) and column.values.ndim == 0:
            length = column.values.item()
        return int(str(length)) if str(length).isdigit() else None

    def _data_on(self, axis: Axis) -> list[tuple[str, int]]:
        return [m for m in axis.members if isinstance(m, tuple) and m[0] in self.columns]

    def _label(self, axis: Axis) -> None:
        data = self._data_on(axis)
        own = {n: keys for n, k in data if (keys := self.columns[n].labels[k]) is not None}
        if axis.columns:
            columns = {name: self.columns[name].levels for name in axis.columns}
            implied = self.is_open(axis) and (axis.limited or bool(axis.computed))
            if any(map(is_text, columns.values())) or not (axis.lengths or data or implied):
                axis.by_column = True
            elif own:
                values = distinct(columns)
                axis.by_column = all(np.all(positions(values, keys) >= 0) for keys in own.values())
        if axis.by_column:
            self._label_by_columns(axis, distinct(columns))
        elif own:
            first, axis.labels = next(iter(own.items()))
            for name, keys in own.items():
                if len(keys) == len(axis.labels) and np.any(positions(keys, axis.labels) < 0):
                    raise Mistake(
                        f"{first} and {name} share an axis but not its labels: "
                        f"{listed(axis.labels)} against {listed(keys)}"
                    )
            # Data without labels follows the order of its table, so that must not change.
            if len(own) < len(data) and any(np.any(k != axis.labels) for k in own.values()
                                            if len(k) == len(axis.labels)):  # fmt: skip
                raise Mistake(
                    f"{' and '.join(own)} list their labels in different orders, so the data "
                    "without labels on that axis cannot be matched to them"
                )

    def _label_by_columns(self, axis: Axis, labels: np.ndarray) -> None:
        source = axis.columns[0]
        if labels.dtype.kind == "f":
            raise Mistake(f"{source} is a subscript, so it must hold labels or whole numbers")
        for statement, subscript in axis.computed:
            with blame(statement):
                raise Mistake(labelled_message(axis), subscript.at)
        keys = {n: keys_of(n, k, labels, self.columns) for n, k in self._data_on(axis)}
        observed = {name: k for name, k in keys.items() if self.outline.is_observed(name)}
        axis.labels = distinct({source: labels} | observed)  # no observation may be dropped
        for name, found in keys.items():
            if (spare := len(found) - len(axis.labels)) > 0:
                self.notes.append(
                    f"Ignored {spare} of the rows of {name}: {source} never names them."
                )
        axis.lengths.append((len(axis.labels), f"the labels in {source}"))

    def _measure(self, axis: Axis) -> None:
        if not axis.by_column:
            axis.lengths += [(self.columns[n].values.shape[k], n) for n, k in self._data_on(axis)]
        if not axis.lengths:
            return
        (length, source), name = axis.lengths[0], self._describe(axis)
        for other, reason in axis.lengths:
            if other != length:
                both = f"{length} from {source} and {other} from {reason}"
                self._refuse(axis, f"{name} has two lengths: {both}{self._tie(axis)}")
        if not 0 <= length <= MAX_ELEMENTS:
            limit = f"the limit is {MAX_ELEMENTS:,}" if length > 0 else "it cannot be negative"
            self._refuse(axis, f"{name} has length {length:,.16g}; {limit}")
        axis.length = length

    def _tie(self, axis: Axis) -> str:
        """The end of a message, if an index may have joined two axes that were meant apart."""
        for key, second in self._ties.items():
            if self[key] is axis:
                return (
                    f"; {self._index_names[key]} and {second} both subscript {key[0]}, so they are "
                    f"one axis: write {second} + 0 there if they are not"
                )
        for name in (m for m in axis.members if isinstance(m, str) and axis.columns):
            stated = self.outline.left_indices.items()
            if len(users := list(dict.fromkeys(s.name for s, free in stated if name in free))) > 1:
                return (
                    f"; {name} has one range for both {users[0]} and {users[-1]}, so use another "
                    "index if one of them runs over groups and the other over rows"
                )
        return ""

    def _refuse(self, axis: Axis, message: str) -> None:
        """Raise, naming the last statement that uses the axis."""
        arrays = {m[0] for m in axis.members if isinstance(m, tuple)}
        for statement in reversed(self.outline.program.statements):
            if arrays & {statement.name, *self.outline.reads[statement]}:
                with blame(statement):
                    raise Mistake(message)
        raise ModelError(message)

    def _describe(self, axis: Axis) -> str:
        indices = [m for m in axis.members if isinstance(m, str)]
        return f"the index {indices[0]}" if indices else "axis {1} of {0}".format(*axis.members[0])

    def is_open(self, axis: Axis) -> bool:
        """Whether the axis may be just as long as its subscripts need."""
        if self.outline.raw:
            return True
        arrays = [m for m in axis.members if isinstance(m, tuple)]
        return any(
            all(s.subscripts[k].symbol not in self.outline.left_indices[s] for s in statements)
            for name, k in arrays
            if (statements := self.outline.declared.get(name))
        )

    def length(self, key: Key) -> int:
        if (length := (axis := self[key]).length) is None:
            name = next((m for m in axis.members if isinstance(m, str)), None)
            advice = f"; set it in indices, like {{{name!r}: 3}}" if name else ""
            raise Mistake(f"nothing gives {self._describe(axis)} a length{advice}")
        return length

    def shape(self, name: str, rank: int) -> tuple[int, ...]:
        shape = tuple(self.length((name, k)) for k in range(rank))
        if math.prod(shape) > MAX_ELEMENTS and name not in self.columns:
            raise Mistake(
                f"{name} has {math.prod(shape):,} elements; the limit is {MAX_ELEMENTS:,}"
            )
        return shape

    def indices(self, name: str, rank: int) -> tuple[Term, ...]:
        """An index over each axis of an array, named as the model names it."""
        wanted = [self._index_names.get((name, k)) for k in range(rank)]
        spare = (c for c in "ijklmnopqrstuvwxyz" if c not in wanted and c not in self.outline.ranks)
        chosen = [
            n if n and n not in wanted[:k] else next(spare, f"i{k}") for k, n in enumerate(wanted)
        ]
        return tuple(map(index, chosen, self.shape(name, rank)))

    def dims(self, name: str, rank: int) -> tuple[str, ...]:
        """The dims of an array: after its label column, else its index."""
        chosen: list[str] = []
        for k in range(rank):
            axis = self[name, k]
            options = [self._index_names.get((name, k), f"{name}_dim_{k}")]
            taken = {*RESERVED, *chosen, *self.outline.ranks} - set(axis.columns[: axis.by_column])
            options = axis.columns[: axis.by_column] + options
            while not (free := [d for d in options if self._fits(d, axis, {*taken, *chosen})]):
                options.append(options[-1] + "_")
            chosen.append(free[0])
            self._dims.setdefault(free[0], axis)
        return tuple(chosen)

    def _fits(self, dim: str, axis: Axis, taken: set[str]) -> bool:
        other = self._dims.get(dim, axis)
        same = other is axis or (other.length == axis.length and other.labelled_like(axis))
        # ArviZ 1.3's predictive plots give a panel to each value of a dim with such a name.
        faceted = dim in set("__variable__") and any(
            isinstance(member, tuple) and self.outline.is_observed(member[0])
            for member in axis.members
        )
        return same and not faceted and dim not in taken and dim not in RESERVED

    @property
    def coords(self) -> dict[str, np.ndarray]:
        return {dim: axis.labels for dim, axis in self._dims.items() if axis.labels is not None}

    def adopt(self, name: str, k: int, index_name: str) -> None:
        """Put an axis of data that the model itself does not use on the axis of an index."""
        axis = self[index_name]
        if axis.by_column or axis.length == self.columns[name].values.shape[k]:
            self._axes.setdefault((name, k), axis)

    def aligned(self, name: str) -> np.ndarray:
        """A column's values, with its rows in the order of the labels of its axes."""
        column = self.columns[name]
        values = column.values
        for k in range(values.ndim):
            axis, keys = self[name, k], column.labels[k]
            if axis.length is None:
                axis.length = values.shape[k]
            if axis.labels is not None and axis.by_column:
                keys = keys_of(name, k, axis.labels, self.columns)
            if axis.labels is not None and keys is not None and keys is not axis.labels:
                values = values.take(positions(axis.labels, keys), k)
        return values

    def row_name(self, name: str, position: tuple[int, ...]) -> str:
        """Where an element of aligned data is to be found."""
        if position and (labels := self[name, 0].labels) is not None:
            return f"the row for {listed(labels[position[0] :][:1])}"
        return self.columns[name].row_name(position)


def labelled_message(axis: Axis) -> str:
    return (
        f"this axis is labelled by {axis.columns[0]}, so it takes no arithmetic or literal "
        "subscript; pick a label from the draws with .sel, or, to use positions, give whole "
        "numbers from 0 and set the length in indices"
    )
