"""Terms that bind indices, and substitution that respects them."""

from collections.abc import Callable, Iterable, Mapping
from functools import reduce

from ppl_mh.algebra.arithmetic import (
    add,
    addends,
    factors,
    may_be_undefined,
    mul,
    partition,
    power,
    sqrt,
)
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.logic import compare, either, require, where, within
from ppl_mh.algebra.terms import (
    COMPARISONS,
    MATRIX_FUNCTIONS,
    REDUCTIONS,
    TRUE,
    ZERO,
    Array,
    Term,
    count,
    index,
    node,
    number,
    ordered,
    size,
)

UNROLLED = 4


def total(body: Term, *over: Term) -> Term:
    """The sum over indices. An index that a condition pins down is solved for, not summed."""
    if not over or body is ZERO:
        return body
    if count(over) == 0:
        return ZERO
    if body.op == "sum" and not set(body.bound) & set(over):
        return total(body.args[0], *over, *body.bound)
    for i in over:
        if (pinned := pin(body, i)) is not None:
            return total(pinned[1], *(j for j in over if j is not i))
    if idle := [i for i in over if i not in body.indices]:
        return size(count(idle)) * total(body, *(i for i in over if i not in idle))
    inside, outside = partition(body, lambda f: not f.indices.isdisjoint(over) or f.op == "log")
    guard = partition(inside, lambda f: f.boolean)[0]
    if guard is not TRUE and may_be_undefined(outside):  # it does not count if no row does
        outside *= compare("!=", total(guard, *(i for i in over if i in guard.indices)), 0)
    return outside * node("sum", (inside, *ordered(over)))


def reduction(op: str, body: Term, *over: Term) -> Term:
    return total(body, *over) if op == "sum" else node(op, (body, *over))


def unrolled(term: Term) -> Term:
    """A `logsumexp` of a few values written out, so that it needs no loop of its own."""
    if term.op != "logsumexp" or len(term.bound) > 1 or not 0 < count(term.bound) <= UNROLLED:
        return term
    body, i = term.args
    values = (substitute(body, {i: number(k)}) for k in i.range)
    return reduce(lambda a, b: apply("logaddexp", a, b), values)


def matrix_function(op: str, entry: Term, row: Term, column: Term, *subscripts: Term) -> Term:
    """`logdet` of the positive definite matrix entry(row, column), or an element of its
    `inverse` or lower `cholesky` factor."""
    scale, rest = partition(entry, lambda f: f.low > 0 and f.indices.isdisjoint((row, column)))
    value = node(op, (rest, row, column, *subscripts))
    if op == "logdet":
        return value + size(len(row.range)) * apply("log", scale)
    return value / scale if op == "inverse" else value * sqrt(scale)


def solve(equation: Term, i: Term) -> Term | None:
    """The one value of an index at which i + c == e, c - i == e or (i + c) % n == e can hold."""
    for side, other in (equation.args, equation.args[::-1]):
        if i in other.indices or not other.integer:
            continue
        modulus = side.args[1] if side.op == "mod" else None
        if modulus is not None:
            wraps_once = modulus.low == modulus.high >= i.range.stop and i.range.start >= 0
            if not (wraps_once and other.low >= 0 and other.high < modulus.low):
                continue
            side = side.args[0]
        for sign in (1, -1):
            offset = side - sign * i
            if sign * i in addends(side) and i not in offset.indices and offset.integer:
                value = sign * (other - offset)
                return value if modulus is None else apply("mod", value, modulus)
    return None


def pin(body: Term, i: Term, avoid: Iterable[Term] = ()) -> tuple[Term, Term] | None:
    """If a product is zero but for one value of an index: that value, and the product there."""
    for condition in factors(body):
        if condition.op != "==" or i not in condition.indices:
            continue
        value = solve(condition, i)
        if value is not None and value.indices.isdisjoint(avoid):
            rest = mul(*(f for f in factors(body) if f is not condition))
            return value, within(value, i.range) * substitute(rest, {i: value})
    return None


def scatter(term: Term, free: tuple[Term, ...]) -> tuple[tuple[Term, ...], tuple[Term, ...], Term]:
    """A sum as a loop `table[subscripts] += body`; returns subscripts, loop indices and body.

    Σ_i [g(i) == j] f(i, j) needs no loop over j: it adds f(i, g(i)) to element g(i).
    """
    body, subscripts = term.args[0], list(free)
    for axis, j in enumerate(free):
        if (pinned := pin(body, j, avoid=free)) is not None:
            subscripts[axis], body = pinned
    return tuple(subscripts), (*(j for j in free if j in subscripts), *term.bound), body


def fresh(like: Term, taken: Iterable[Term]) -> Term:
    """An index with the range of another, and a name unlike those taken."""
    names, name = {i.name for i in taken}, like.name
    while name in names:
        name += "'"
    return index(name, like.range.stop, like.range.start)


def rebuild(term: Term, args: Iterable[Term]) -> Term:
    """The same operation on other arguments, back in normal form."""
    new, op = tuple(args), term.op
    if new == term.args:
        return term
    if op in COMPARISONS:
        return compare(op, *new)
    if op in REDUCTIONS:
        return reduction(op, *new)
    if op in MATRIX_FUNCTIONS:
        return matrix_function(op, *new)
    if op in ("element", "random"):
        return node(op, new, term.value)
    if (build := _BUILDERS.get(op)) is not None:
        return build(*new)
    return apply(op, *new)


_BUILDERS: dict[str, Callable[..., Term]] = {
    "+": add, "*": mul, "^": power, "or": either, "where": where, "require": require,
}  # fmt: skip


def rewrite(term: Term, rule: Callable[[Term], Term | None]) -> Term:
    """Replace the outermost subterms for which `rule` gives a term; it must capture no index."""
    done: dict[Term, Term] = {}

    def visit(t: Term) -> Term:
        if t not in done:
            done[t] = rule(t) or rebuild(t, map(visit, t.args))
        return done[t]

    return visit(term)


def substitute(term: Term, mapping: Mapping[Term, Term]) -> Term:
    """Replace subterms all at once, renaming bound indices that would capture a free one."""
    mapping = {old: new for old, new in mapping.items() if old is not new}
    incoming = frozenset().union(*(new.indices for new in mapping.values()))

    def rule(t: Term) -> Term | None:
        if t in mapping:
            return mapping[t]
        if not any(old.unknowns <= t.unknowns and old.indices <= t.indices for old in mapping):
            return t
        if not t.bound:
            return None
        inner = {old: new for old, new in mapping.items() if old.indices.isdisjoint(t.bound)}
        renamed = _rename(t, incoming)
        outer = [substitute(a, mapping) for a in t.args[1 + len(t.bound) :]]
        return rebuild(t, [substitute(t.args[0], inner | renamed), *renamed.values(), *outer])

    return rewrite(term, rule)


def _rename(binder: Term, avoid: frozenset[Term]) -> dict[Term, Term]:
    renamed: dict[Term, Term] = {}
    for i in binder.bound:
        taken = [*avoid, *binder.args[0].indices, *binder.bound, *renamed.values()]
        renamed[i] = fresh(i, taken) if i in avoid else i
    return renamed


def open_sum(term: Term, avoid: Iterable[Term]) -> tuple[Term, tuple[Term, ...]]:
    """The body and indices of a reduction, renamed so that they differ from those to avoid."""
    renamed = _rename(term, frozenset(avoid))
    return substitute(term.args[0], renamed), tuple(renamed.values())


def apart(term: Term, taken: Iterable[Term] = ()) -> Term:
    """The same term, with no bound index equal to an enclosing one or to one of those taken."""
    outer = term.indices.union(taken)

    def rule(t: Term) -> Term | None:
        if not t.bound:
            return None
        renamed = _rename(t, outer)
        body = apart(substitute(t.args[0], renamed), outer.union(renamed.values()))
        return rebuild(t, [body, *renamed.values(), *t.args[1 + len(t.bound) :]])

    return rewrite(term, rule)


def replace_array(term: Term, array: Array, indices: tuple[Term, ...], value: Term) -> Term:
    """Put value(indices) wherever an unknown array is mentioned. No other index may be free."""

    def rule(t: Term) -> Term | None:
        if array not in t.unknowns:
            return t
        if t.value is not array:
            return None
        subscripts = (replace_array(s, array, indices, value) for s in t.args)
        return substitute(value, dict(zip(indices, subscripts, strict=True)))

    return rewrite(term, rule)
