"""Where everything lives: the table of numbers and addresses that all routines share."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import Array, Term, count, size, walk
from ppl_mh.compile.program import RNG, Buffer, View
from ppl_mh.kernels.random import STREAM_WORDS

SMALL_TABLE = 2**16  # a function of the data may always be tabulated up to this size


def compact_dtype(array: Array) -> str:
    """The smallest type that holds an array's values."""
    if not array.integer:
        return "float64"
    fits = (t for t in ("int8", "int16", "int32") if max(-array.low, array.high) <= np.iinfo(t).max)
    return next(fits, "int64")


class Memory:
    def __init__(self) -> None:
        self.table: list[Any] = []
        self.failures: list[str] = []
        self._slots: dict[Hashable, int] = {}
        self._homes: dict[Array, Buffer | View] = {}
        self._names: set[str] = set()
        self._tables: dict[Hashable, Array] = {}
        self.rng = Array(RNG, (STREAM_WORDS,))
        self.declare(self.rng, state=True, dtype="uint64")

    def slot(self, key: Hashable, entry: Any) -> int:
        if key not in self._slots:
            self._slots[key] = len(self.table)
            self.table.append(entry)
        return self._slots[key]

    def declare(
        self, array: Array, state: bool, dtype: str = "float64", initial: Any = 0.0
    ) -> Buffer:
        name = array.name
        while name in self._names:
            name += "_"
        self._names.add(name)
        buffer = self._homes[array] = Buffer(name, dtype, array.shape, state, initial)
        self.slot(array, buffer)
        return buffer

    def state(self, name: str, shape: tuple[int, ...] = (), initial: Any = 0.0) -> Array:
        array = Array(name, shape)
        self.declare(array, state=True, initial=initial)
        return array

    def view(self, array: Array, within: Array, offset: int) -> None:
        """Place an array inside another, which routines may then only pass to kernels."""
        self._homes[array] = View(self.buffer(within), offset)

    def buffer(self, array: Array) -> Buffer:
        """An array's buffer; one that was not declared is scratch."""
        if array not in self._homes:
            self.declare(array, state=False)
        home = self._homes[array]
        return home.buffer if isinstance(home, View) else home

    def address(self, array: Array) -> tuple[int, str]:
        """The slot that holds an array's address, and the array's type."""
        if array.values is None:
            dtype = self.buffer(array).dtype
            return self.slot(array, self._homes[array]), dtype
        if array not in self._slots:
            narrow = array.values.dtype.name in ("int8", "int16", "int32", "int64")
            values = np.require(array.values, None if narrow else float, "C")
            self.slot(array, values if values.size else np.zeros(1, values.dtype))
        return self._slots[array], self.table[self._slots[array]].dtype.name

    def failure(self, message: str) -> int:
        self.failures.append(message)
        return len(self.failures)

    def tabulate(self, term: Term, axes: tuple[Term, ...], whole: bool) -> Term:
        """A data term, worked out now, as an element of an array with those axes."""
        key = term, axes, whole
        if key not in self._tables:
            plain = term.op == "element" and term.args == axes
            if plain and tuple(i.range for i in axes) == tuple(map(range, term.value.shape)):
                values = term.value.values
            else:
                values = evaluate(term, axes)
            array = Array(term.name if term.op == "element" else "table", values.shape, whole)
            array.low, array.high = term.low, term.high
            narrow = (
                "int8"
                if term.boolean
                else "int32"
                if max(-term.low, term.high) < 2**31
                else "int64"
            )
            array.values = values.astype(narrow if whole else float, copy=False)
            self._tables[key] = array
        return self._tables[key][tuple(map(from_zero, axes))]


def from_zero(i: Term) -> Term:
    return i - size(i.range.start) if i.range.start else i


def worth_tabulating(term: Term) -> bool:
    """Arithmetic on indices is cheaper than a load, and an outer product is too large."""
    if term.unknowns or not term.indices:
        return not term.unknowns
    sizes = [t.value.size for t in walk(term) if t.op == "element" and t.indices]
    if not sizes and all(t.integer for t in walk(term)):
        return False
    return count(term.indices) <= max(SMALL_TABLE, 4 * max(sizes, default=0))
