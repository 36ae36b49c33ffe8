"""Terms: immutable, shared expression nodes that know their free indices, arrays and range.

Equal terms are one object, so `is` compares them and common subexpressions are free. A condition
is a term worth 0 or 1, and a product of conditions is their conjunction. Two zeros are strong:
a false condition cancels whatever it multiplies, and 0·log(0) is 0.

Build terms with `arithmetic`, `logic`, `functions` and `sums`, which keep them in normal form.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import numpy as np

from ppl_mh.algebra import intervals

Number: TypeAlias = int | float | Fraction
Operand: TypeAlias = "Term | Number"

COMPARISONS = ("<", "<=", "==", "!=")
# args: body, *bound indices. A `categorical` is its index, drawn with the body as log-weight.
REDUCTIONS = ("sum", "logsumexp", "largest", "categorical")
MATRIX_FUNCTIONS = ("inverse", "cholesky", "logdet")  # args: entry, row, column, *subscripts


@dataclass(eq=False)
class Array:
    """A named scalar or array: data (`values`), a recursion (`definition`) or an unknown.

    Every element lies in [low, high]. An open end is the nearest float inside it.
    """

    name: str
    shape: tuple[int, ...] = ()
    integer: bool = False
    low: float = -math.inf
    high: float = math.inf
    values: np.ndarray | None = field(default=None, repr=False)
    inputs: frozenset[Array] = field(default=frozenset(), repr=False)  # a recursion's unknowns
    definition: tuple[Loop, ...] = field(default=(), repr=False)
    logs: bool = False  # it tabulates a term that may be log(0)

    def __getitem__(self, subscripts: Operand | tuple[Operand, ...]) -> Term:
        given = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        assert len(given) == len(self.shape), self
        return node("element", tuple(map(as_term, given)), self)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Assignment:
    target: Term  # an element
    value: Term
    accumulate: bool = False


@dataclass(frozen=True)
class Loop:
    """Assignments made in turn for each value of the indices, the last index moving fastest."""

    indices: tuple[Term, ...]
    steps: tuple[Assignment | Loop, ...]
    backwards: bool = False

    @property
    def assignments(self) -> tuple[Assignment, ...]:
        """Those of inner loops too. Only a gradient has inner loops."""
        return tuple(a for s in self.steps for a in (s.assignments if isinstance(s, Loop) else [s]))

    @property
    def writes(self) -> set[Array]:
        return {a.target.value for a in self.assignments}

    @property
    def reads(self) -> set[Array]:
        return {array for a in self.assignments for array in a.value.unknowns}


class Term:
    """One node. `value` holds a number, an Array, or an index's (name, start, stop)."""

    __slots__ = (
        "__weakref__", "args", "boolean", "high", "indices", "integer", "key", "low", "op",
        "unknowns", "value",
    )  # fmt: skip
    __array_ufunc__ = None

    op: str
    args: tuple[Term, ...]
    value: Any
    indices: frozenset[Term]  # the free ones
    unknowns: frozenset[Array]  # every array that is not data, also behind a recursion
    integer: bool
    boolean: bool
    low: float
    high: float
    key: int  # orders terms alike in every process and for data of any size

    def __add__(self, other: Operand) -> Term:
        return arithmetic.add(self, other)

    def __sub__(self, other: Operand) -> Term:
        return arithmetic.add(self, arithmetic.mul(-1, other))

    def __rsub__(self, other: Operand) -> Term:
        return arithmetic.add(other, -self)

    def __neg__(self) -> Term:
        return arithmetic.mul(-1, self)

    def __mul__(self, other: Operand) -> Term:
        return arithmetic.mul(self, other)

    def __truediv__(self, other: Operand) -> Term:
        return arithmetic.mul(self, arithmetic.power(other, -1))

    def __rtruediv__(self, other: Operand) -> Term:
        return arithmetic.mul(other, arithmetic.power(self, -1))

    def __pow__(self, other: Operand) -> Term:
        return arithmetic.power(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __repr__(self) -> str:
        inside = ", ".join(map(repr, self.args))
        if self.op == "element":
            return f"{self.value.name}[{inside}]" if inside else self.value.name
        if self.op in ("index", "number", "size"):
            return self.name if self.op == "index" else str(self.value)
        if self.op in ("+", "*", "^", *COMPARISONS):
            return "(" + f" {self.op} ".join(map(repr, self.args)) + ")"
        return f"{self.op}({inside})"

    @property
    def name(self) -> str:
        return self.value[0] if self.op == "index" else self.value.name

    @property
    def range(self) -> range:
        """The values of an index."""
        return range(self.value[1], self.value[2])

    @property
    def bound(self) -> tuple[Term, ...]:
        """The indices that this node binds in its first argument."""
        if self.op in REDUCTIONS:
            return self.args[1:]
        return self.args[1:3] if self.op in MATRIX_FUNCTIONS else ()


CHANCE = Array("chance")  # among the unknowns of every term that holds a random variate
_SHARED: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()
_WHOLE_IF_ARGUMENTS_ARE = {"+", "*", "abs", "min", "max", "mod", "sum", "largest"}


def node(op: str, args: tuple[Term, ...] = (), value: Any = None) -> Term:
    """The one term with these parts, as given: nothing is simplified."""
    # A Fraction's own hash is slow, and fails while the interpreter shuts down.
    identity = op, args, value.as_integer_ratio() if type(value) is Fraction else value, type(value)
    if (term := _SHARED.get(identity)) is not None:
        return term
    term = Term()
    term.op, term.args, term.value = op, args, value
    term.indices = frozenset().union(*(a.indices for a in args))
    term.unknowns = frozenset().union(*(a.unknowns for a in args))
    term.boolean = (
        op in (*COMPARISONS, "or")
        or (op == "*" and all(a.boolean for a in args))
        or (op == "number" and type(value) is int and value in (0, 1))
    )
    term.integer = (
        term.boolean
        or op in ("index", "size", "floor", "ceiling", "sign", "categorical")
        or (op == "number" and type(value) is int)
        or (op == "element" and value.integer)
        or (op == "where" and args[1].integer and args[2].integer)
        or (op in _WHOLE_IF_ARGUMENTS_ARE and all(a.integer for a in args))
    )
    label = str(value) if op in ("number", "random") else ""
    if op in ("random", "categorical"):
        term.unknowns |= {CHANCE}
    if op == "index":
        term.indices, label = frozenset([term]), term.name
    elif op == "element":
        label = term.name
        if value.values is None:
            term.unknowns |= {value} | value.inputs
    elif term.bound:
        outer = [a.indices for a in args[1 + len(term.bound) :]]
        term.indices = args[0].indices.difference(term.bound).union(*outer)
    term.low, term.high = (0, 1) if term.boolean and args else intervals.enclose(term)
    term.key = hash((zlib.crc32(f"{op} {label}".encode()), *(a.key for a in args)))
    return _SHARED.setdefault(identity, term)


def number(value: Number) -> Term:
    if isinstance(value, Fraction) and max(abs(value.numerator), value.denominator) >= 2**53:
        value = intervals.to_float(value)
    if -(2**53) < value < 2**53 and value == int(value):
        return node("number", (), int(value))
    return node("number", (), value if isinstance(value, Fraction) else intervals.to_float(value))


def as_term(value: Operand) -> Term:
    return value if isinstance(value, Term) else number(value)


def size(n: int) -> Term:
    """A whole number that comes from the data's shape, so it stays out of generated source."""
    return node("size", (), int(n))


def index(name: str, stop: int, start: int = 0) -> Term:
    """An index over start, ..., stop - 1."""
    return node("index", (), (name, int(start), max(int(start), int(stop))))


def variate(kind: str, *parameters: Operand, serial: int = 0) -> Term:
    """A draw made afresh for each assignment; `serial` tells independent ones apart."""
    return node("random", tuple(map(as_term, parameters)), (kind, serial))


def data(name: str, values: Any) -> Array:
    """Known values. Whole numbers count as integers whatever their dtype."""
    values = np.asarray(values)
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    if math.isnan(low):
        low, high = -math.inf, math.inf
    head = values.flat[:64]
    whole = values.dtype.kind in "iub" or bool(
        np.all(head == np.floor(head)) and np.all(values == np.floor(values))
    )
    return Array(name, values.shape, whole and max(-low, high) < 2**53, low, high, values)


def ordered(terms: Iterable[Term]) -> tuple[Term, ...]:
    """Terms in a reproducible order; indices by name."""
    return tuple(sorted(terms, key=lambda t: (t.value if t.op == "index" else (), t.key)))


def count(indices: Iterable[Term]) -> int:
    """How many values the indices take together."""
    return math.prod(len(i.range) for i in indices)


def walk(*roots: Term, into: Callable[[Term], Any] = lambda _: True) -> Iterator[Term]:
    """Each distinct subterm once, parents first, skipping those that `into` turns down."""
    seen, stack = set(), list(reversed(roots))
    while stack:
        if (term := stack.pop()) not in seen and into(term):
            seen.add(term)
            yield term
            stack.extend(reversed(term.args))


def mentions(term: Term, array: Array) -> list[Term]:
    """The distinct elements of an unknown array that a term names."""
    return [t for t in walk(term, into=lambda t: array in t.unknowns) if t.value is array]


ZERO, ONE, INFINITY = number(0), number(1), number(math.inf)
TRUE, FALSE = ONE, ZERO
PI = node("pi")

from ppl_mh.algebra import arithmetic  # noqa: E402 (the operators above need it, and it needs Term)
