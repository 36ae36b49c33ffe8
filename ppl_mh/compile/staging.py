"""Terms cut into flat loops over temporary arrays, which vectorise and can be run backwards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from ppl_mh.algebra.arithmetic import may_be_log_zero
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.sums import apart, fresh, rebuild, rewrite, scatter, substitute, total, unrolled
from ppl_mh.algebra.terms import (
    CHANCE,
    INFINITY,
    MATRIX_FUNCTIONS,
    ZERO,
    Array,
    Assignment,
    Loop,
    Term,
    count,
    index,
    node,
    number,
    ordered,
    walk,
)
from ppl_mh.compile.memory import from_zero
from ppl_mh.compile.recurrences import cut_recurrence

CHEAP_FUNCTIONS = {"abs", "sign", "floor", "ceiling", "min", "max", "mod"}
VECTOR_LENGTH = 16  # a shorter loop is a poor choice for the innermost
LARGEST_TABLE = 2**24


@dataclass(frozen=True)
class MatrixCall:
    """A kernel applied to each matrix in the last two axes; it writes the last array."""

    kernel: str
    arrays: tuple[Array, ...]


Operation = Loop | MatrixCall


def is_costly(term: Term) -> bool:
    if term.op == "^":
        return term.args[1].op != "number" or bool((2 * term.args[1].value) % 1)
    return term.op in FUNCTIONS and term.op not in CHEAP_FUNCTIONS


def arrange(indices: Iterable[Term], *terms: Term) -> tuple[Term, ...]:
    """Innermost goes a long index that steps through memory in order."""
    elements = [t for t in walk(*terms, into=lambda t: t.unknowns) if t.op == "element" and t.args]

    def merit(i: Term) -> tuple[bool, int, int]:
        strided = sum(any(i in s.indices for s in t.args[:-1]) for t in elements)
        return (
            len(i.range) >= VECTOR_LENGTH,
            -strided if len(i.range) >= VECTOR_LENGTH else 0,
            len(i.range),
        )

    return tuple(sorted(ordered(indices), key=merit))


def _log_of_exponentials(body: Term, over: tuple[Term, ...], shift: Term) -> Term:
    floor = node("max", (shift, number(-1e308)))  # all of them may be -inf
    return floor + node("log", (total(node("exp", (body - floor,)), *over),))


def shifted_logsumexp(term: Term) -> Term:
    return _log_of_exponentials(term.args[0], term.bound, node("largest", term.args))


@dataclass
class Stager:
    fixed: frozenset[Term] = frozenset()  # indices bound outside the operations
    split_gathers: bool = False  # keep adjoints that would not vectorise in loops of their own
    operations: list[Operation] = field(default_factory=list)
    defined: set[Array] = field(default_factory=set)  # recursions that are up to date
    inert: set[Array] = field(default_factory=set)  # temporaries that no derivative depends on
    _done: dict[object, Term] = field(default_factory=dict)

    def flatten(self, term: Term, context: tuple[Term, ...]) -> Term:
        """A term with no bound index, fit for a loop over the context."""
        term = rewrite(term, lambda t: self._cut(t, context))
        if self.split_gathers and any(is_costly(t) and t.indices for t in walk(term)):
            term = rewrite(term, lambda t: self._store(t, flat=True) if _is_gather(t) else None)
        if self.split_gathers:
            term = substitute(term, {t: self._store(t, flat=True) for t in _lagged(term)})
        return term

    def invariants(self, term: Term, steady: Callable[[Term], bool]) -> Term:
        """Tabulate the costly parts of a term that stay as they are while it is in use."""

        def visit(t: Term, hidden: frozenset[Term]) -> Term:
            if not t.unknowns:
                return t
            fits = t.indices.isdisjoint(hidden) or t.indices <= hidden
            if CHANCE not in t.unknowns and steady(t) and fits and not t.boolean:
                if count(t.indices - self.fixed) <= LARGEST_TABLE and _is_work(t):
                    return self._store(t)
                if t.op == "element":
                    self.define(t.value)
            if t.op == "sum" and scatter(t, ordered(t.indices))[0] != ordered(t.indices):
                hidden = frozenset(t.bound)  # only some pairs of its indices and ours are visited
            if (t, hidden) not in done:
                done[t, hidden] = rebuild(
                    t, [visit(a, hidden) for a in t.args] if t.op != "+" else parts(t, hidden)
                )
            return done[t, hidden]

        def parts(t: Term, hidden: frozenset[Term]) -> list[Term]:
            calm = [a for a in t.args if steady(a) and CHANCE not in a.unknowns]
            if hidden or not 1 < len(calm) < len(t.args):
                return [visit(a, hidden) for a in t.args]
            return [
                visit(a, hidden) for a in (rebuild(t, calm), *(a for a in t.args if a not in calm))
            ]

        done: dict[tuple[Term, frozenset[Term]], Term] = {}
        return visit(apart(term, self.fixed), frozenset())

    def matrices(self, term: Term) -> Term:
        return rewrite(
            term, lambda t: self._matrix(t) if t.op in MATRIX_FUNCTIONS and t.unknowns else None
        )

    def define(self, *arrays: Array) -> None:
        for array in arrays:
            if array.definition and array not in self.defined:
                self.defined |= {
                    a.target.value for loop in array.definition for a in loop.assignments
                }
                for loop in array.definition:
                    self.add(loop)

    def add(self, loop: Loop) -> None:
        """Append a loop whose assignments may read what it has already written."""
        for piece in cut_recurrence(loop):
            self._add(piece)

    def _add(self, loop: Loop) -> None:
        written = loop.writes

        def steady(t: Term) -> bool:
            return t.unknowns.isdisjoint(written) and CHANCE not in t.unknowns

        def staged(value: Term) -> Term:
            return (
                self.flatten(value, loop.indices)
                if steady(value)
                else self.invariants(value, steady)
            )

        steps = tuple(replace(a, value=staged(a.value)) for a in loop.assignments)
        self.operations.append(replace(loop, steps=steps))

    def _cut(self, t: Term, context: tuple[Term, ...]) -> Term | None:
        if not t.unknowns:
            return t
        if t.op == "element":
            self.define(t.value)
        if t.op in MATRIX_FUNCTIONS:
            return self._matrix(t)
        if t.op == "logsumexp" and (chain := unrolled(t)) is not t:
            return self.flatten(chain, context)
        if t.bound:
            return self._reduction(t)
        if not (is_costly(t) or (t.op == "^" and t.args[1].high < 1)):
            return None
        if t.op == "^" and is_costly(t) and t.args[0].low > 0:
            return self.flatten(node("exp", (t.args[1] * node("log", t.args[:1]),)), context)
        free = t.indices - self.fixed
        return self._store(t) if free and free < set(context) else self._before_gather(t)

    def _before_gather(self, t: Term) -> Term | None:
        """f(a[g[i]]) is f(a) gathered."""
        for element in filter(_is_gather, walk(t, into=lambda u: u.unknowns)):
            for subscript, n in zip(element.args, element.value.shape, strict=True):
                k = fresh(index("k", n), t.indices)
                if (
                    subscript.op != "index"
                    and subscript.indices
                    and n < count(t.indices - self.fixed)
                ):
                    table = substitute(t, {subscript: k})
                    if table.indices - self.fixed == {k}:
                        return substitute(self._store(table), {k: self.flatten(subscript, ())})
        return None

    def _temporary(self, hint: str, like: Term, axes: tuple[Term, ...]) -> Term:
        shape = tuple(len(i.range) for i in axes)
        array = Array(hint, shape, like.integer, like.low, like.high, logs=may_be_log_zero(like))
        return array[tuple(map(from_zero, axes))]

    def _store(self, t: Term, flat: bool = False, axes: tuple[Term, ...] | None = None) -> Term:
        if t.bound and axes is None and unrolled(t) is t:
            return self.flatten(t, ())
        if (t, axes) not in self._done:
            context = tuple(t.indices - self.fixed) if axes is None else axes
            value = t if flat else self.flatten(t, context)
            order = arrange(context, value) if axes is None else axes
            target = self._done[t, axes] = self._temporary("staged", t, order)
            self.operations.append(Loop(order, (Assignment(target, value),)))
        return self._done[t, axes]

    def _reduction(self, t: Term) -> Term:
        if t in self._done:
            return self._done[t]
        free = arrange(t.indices - self.fixed)
        target = self._temporary(t.op, t, free)
        if t.op == "logsumexp":
            body = self._store(t.args[0], axes=arrange({*free, *t.bound}))
            top = self._temporary("largest", body, free)
            self.inert.add(top.value)
            self.operations.append(Loop(free, (Assignment(top, -INFINITY),)))
            self.operations.append(
                Loop(arrange({*free, *t.bound}), (Assignment(top, node("max", (top, body))),))
            )
            target = self.flatten(_log_of_exponentials(body, t.bound, top), free)
        elif t.op == "sum":
            subscripts, indices, body = scatter(t, free)
            body = self.flatten(body, indices)
            place = substitute(
                target, {i: self.flatten(s, indices) for i, s in zip(free, subscripts, strict=True)}
            )
            self.operations.append(Loop(free, (Assignment(target, ZERO),)))
            self.operations.append(
                Loop(arrange(indices, body, place), (Assignment(place, body, True),))
            )
        else:
            inner = node(t.op, (self.flatten(t.args[0], (*free, *t.bound)), *t.bound))
            self.operations.append(Loop(free, (Assignment(target, inner),)))
        self._done[t] = target
        return target

    def _matrix(self, t: Term) -> Term:
        entry, row, column, *at = t.args
        batch = ordered(entry.indices - self.fixed - {row, column})
        taken = [*entry.indices, *self.fixed, row, column]
        a = fresh(
            index(" row", row.range.stop, row.range.start),
            [i for i in taken if i not in (row, column)],
        )
        b = fresh(index(" column", row.range.stop, row.range.start), [*batch, *self.fixed, a])
        entry, op = (
            substitute(entry, {row: a, column: b}),
            "inverse" if t.op == "inverse" else "cholesky",
        )
        if (op, entry) not in self._done:
            matrix = self._store(entry, axes=(*batch, a, b))
            result = self._done[op, entry] = Array(op, matrix.value.shape)[matrix.args]
            self.operations.append(MatrixCall(op, (matrix.value, result.value)))
        result = self._done[op, entry]
        if t.op != "logdet":
            return result.value[*result.args[:-2], *(self.flatten(s, ()) for s in at)]
        return 2 * self.flatten(total(node("log", (substitute(result, {b: a}),)), a), ())


def _is_gather(t: Term) -> bool:
    indirect = (
        any(u.op == "element" and u.indices for u in walk(*t.args)) if t.op == "element" else False
    )
    return indirect and t.value.values is None


def _lagged(term: Term) -> list[Term]:
    """Elements such as x[t-1] beside x[t]: one step's adjoint would wait for the last one's."""
    along = [
        t
        for t in walk(term, into=lambda t: t.unknowns)
        if t.op == "element" and t.args and t.value.values is None and not _is_gather(t)
        if count(t.args[-1].indices) >= VECTOR_LENGTH
    ]
    kept = {(t.value, t.args[:-1]): t for t in along}
    return [t for t in along if t not in kept.values()]


def _is_work(term: Term) -> bool:
    inside = walk(term, into=lambda t: t.unknowns)
    return any(t.bound or is_costly(t) or (t.op == "^" and t.args[1].high < 1) for t in inside)
