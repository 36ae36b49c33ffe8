"""Syntax trees to terms, with every subscript checked under the conditions that lead to it."""

import inspect
import math
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ppl_mh.algebra.arithmetic import add, coefficient, mul, power
from ppl_mh.algebra.functions import apply, exp, log
from ppl_mh.algebra.logic import compare, either, equal, negate, where, within
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, total
from ppl_mh.algebra.terms import PI, TRUE, Array, Term, count, index, number, ordered, size, walk
from ppl_mh.language.axes import labelled_message
from ppl_mh.language.checks import (
    describe,
    failure,
    relevant,
    spread_over_unknowns,
    value_at,
)
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.limits import (
    EXACT,
    MAX_CASES,
    MAX_ELEMENTS,
    MAX_PARTS,
    MAX_TERMS,
    MAX_WRITTEN_DEPTH,
)
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.outline import check_rank
from ppl_mh.language.syntax import Mistake, Syntax, suggestion
from ppl_mh.language.vocabulary import CALLS, as_condition

_signature = cache(inspect.signature)


@dataclass(frozen=True)
class Scope:
    """The indices in force by name, and the condition under which an expression is used."""

    names: dict[str, Term] = field(default_factory=dict)
    context: Term = TRUE

    @property
    def indices(self) -> tuple[Term, ...]:
        return ordered(frozenset().union(*(term.indices for term in self.names.values())))

    def given(self, condition: Term) -> "Scope":
        return replace(self, context=self.context * condition)

    def having(self, name: str, value: Term) -> "Scope":
        # An index that this one hides is still in force, so no other may take its name.
        hidden = {name + "'" * len(self.names): self.names[name]} if name in self.names else {}
        return replace(self, names=self.names | hidden | {name: value})


class Translator:
    def __init__(self, namespace: Namespace, lengths: dict[str, int] | None = None) -> None:
        self.namespace, self.axes = namespace, namespace.axes
        self.lengths = lengths or {}  # of indices that are not the model's
        self._passed: set[tuple[Term, Term]] = set()

    def index(self, name: str) -> Term:
        return index(name, self.lengths[name] if name in self.lengths else self.axes.length(name))

    def expression(self, tree: Syntax, scope: Scope) -> Term:
        """As `term`, for a whole expression, which must be within the limits."""
        self.check_size(term := self.term(tree, scope))
        return term

    def term(self, tree: Syntax, scope: Scope) -> Term:
        try:
            term = self._term(tree, scope)
        except Mistake as mistake:
            mistake.at = mistake.at or tree.at
            raise
        constant = term.args[-1] if term.op == "+" else term
        if math.isnan(coefficient(constant)[0]):
            raise Mistake("this has no value", tree.at)
        return term

    def condition(self, tree: Syntax, scope: Scope) -> Term:
        term = self.term(tree, scope)
        try:
            return as_condition(term)
        except Mistake as mistake:
            raise Mistake(str(mistake), tree.at) from None

    def whole(self, tree: Syntax) -> int:
        return whole_number(self.term(tree, Scope()), tree)

    def _term(self, tree: Syntax, scope: Scope) -> Term:
        match tree.op:
            case "number":
                return number(tree.value)
            case "name":
                return self._name(tree, scope)
            case "call":
                return self._call(tree, scope)
            case "sum" | "product":
                return self._reduction(tree, scope)
            case "and" | "or":  # each part is only looked at if those before leave the matter open
                parts = []
                for arg in tree.args:
                    parts.append(part := self.condition(arg, scope))
                    if len(parts) < MAX_CASES:
                        scope = scope.given(part if tree.op == "and" else negate(part))
                return mul(*parts) if tree.op == "and" else either(*parts)
            case "not":
                return negate(self.condition(tree.args[0], scope))
            case "list" | "keyword":
                hint = "; put an array in the data, and subscript its name" * (tree.op == "list")
                raise Mistake(f"a {tree.op} cannot be used here{hint}")
            case "*":
                return self._product(tree, scope)
        args = [self.term(arg, scope) for arg in tree.args]
        if tree.op == "^":
            return self._power(args[0], args[1], scope)
        return add(*args) if tree.op == "+" else compare(tree.op, *args)

    def _product(self, tree: Syntax, scope: Scope) -> Term:
        """A false condition cancels what it multiplies, so it guards the other factors."""
        tests = [a for a in tree.args if _is_test(a)]
        guard = mul(*(self.term(a, scope) for a in tests))
        inner = scope.given(guard) if tests else scope
        parts = [self.term(a, inner) for a in tree.args if not _is_test(a)]
        product = mul(guard, *parts)
        if math.isinf(coefficient(product)[0]) and not any(
            math.isinf(coefficient(p)[0]) for p in parts
        ):
            raise Mistake("the number is too large")
        return product

    def _power(self, base: Term, exponent: Term, scope: Scope) -> Term:
        if exponent.op == "number" and not exponent.integer:
            self._check_domain(base, "a root", scope)
        result = power(base, exponent)
        if base.op == exponent.op == "number" and abs(base.value) < math.inf:
            if base.value == 0 and exponent.value < 0:
                raise Mistake("division by zero")
            if not math.isfinite(evaluate(result)):
                raise Mistake("the number is too large")
        return result

    def _call(self, tree: Syntax, scope: Scope) -> Term:
        name = tree.value
        if name == "Piecewise":
            return self._piecewise(tree, scope)
        if name == "length" and tree.args and tree.args[0].op == "limit":
            return size(len(self.index(tree.args[0].value).range))
        if name in FAMILIES:
            raise Mistake(f"{name} is a distribution, which belongs on the right of `~`")
        if name not in CALLS:
            hint = suggestion(name, [*CALLS, "Sum", "Product", "Piecewise"])
            if name in self.namespace.outline.ranks:
                hint = f"; subscripts go in square brackets, as in {name}[i]"
            raise Mistake(f"there is no function {name}{hint}")
        args = [self.term(arg, scope) for arg in tree.args]
        try:
            _signature(CALLS[name]).bind(*args)
            if not args and name != "pi":
                raise TypeError
        except TypeError:
            raise Mistake(f"{name} does not take {len(args)} arguments") from None
        if name in ("log", "sqrt", "gamma", "loggamma"):
            self._check_domain(args[0], name, scope)
        return CALLS[name](*args)

    def _check_domain(self, x: Term, function: str, scope: Scope) -> None:
        context = relevant(scope.context, x)
        if x.unknowns or context.unknowns:
            return
        if (point := failure(compare("<=", 0, x), context)) is not None:
            place = describe(point, x, self.namespace)
            raise Mistake(f"{function} of the negative number {value_at(x, point):g}{place}")

    def _piecewise(self, tree: Syntax, scope: Scope) -> Term:
        if not tree.args or any(a.op != "list" or len(a.args) != 2 for a in tree.args):
            raise Mistake("Piecewise takes pairs, as in Piecewise((a, x > 0), (b, True))")
        if len(tree.args) > MAX_CASES:
            raise Mistake(f"Piecewise has over {MAX_CASES} cases; subscript an array instead")
        cases = []
        for value, test in (pair.args for pair in tree.args):
            condition = self.condition(test, scope)
            cases.append((condition, self.term(value, scope.given(condition))))
            scope = scope.given(negate(condition))
        if not self._is_exhaustive([condition for condition, _ in cases], scope):
            raise Mistake("Piecewise must cover every case; end it with (value, True)")
        result = cases.pop()[1]
        for condition, term in reversed(cases):
            result = where(condition, term, result)
        return result

    def _is_exhaustive(self, conditions: list[Term], after: Scope) -> bool:
        if TRUE in conditions or any(negate(c) in conditions for c in conditions):
            return True
        return failure(spread_over_unknowns([negate(after.context)], 1000)[0]) is None

    def _reduction(self, tree: Syntax, scope: Scope) -> Term:
        over, guard = [], TRUE
        for limit in reversed(tree.args[1:]):
            i, value, inside = self._limit(limit, scope)
            scope, guard = scope.having(limit.value, value).given(inside), guard * inside
            over.append(i)
        if count(over) > MAX_TERMS:
            raise Mistake(f"the sum has over {MAX_TERMS:,} terms")
        body = self.term(tree.args[0], scope)
        if tree.op == "sum":
            return total(guard * body, *over)
        if body.boolean:
            return equal(total(guard * negate(body), *over), 0)
        sign = 1 - 2 * apply("mod", total(guard * compare("<", body, 0), *over), 2)
        return sign * exp(total(guard * log(apply("abs", body)), *over))

    def _limit(self, limit: Syntax, scope: Scope) -> tuple[Term, Term, Term]:
        """The index to sum over, the value that its name has, and the condition for each term."""
        if not limit.args:
            i = fresh(self.index(limit.value), scope.indices)
            return i, i, TRUE
        first, last = (self._integer(self.term(end, scope), scope, "a limit") for end in limit.args)
        width = add(last, *(-t for t in (first.args if first.op == "+" else [first])))
        start, stop, offset, inside = first.low, last.high + 1, number(0), True
        if is_constant(first) and is_constant(last):
            start, stop, inside = whole_number(first), whole_number(last) + 1, False
        elif is_constant(width):
            start, stop, offset, inside = 0, whole_number(width) + 1, first, False
        if not stop - start <= MAX_ELEMENTS or max(abs(start), abs(stop)) > EXACT:
            raise Mistake(f"the sum may run over more than {MAX_ELEMENTS:,} values", limit.at)
        i = fresh(index(limit.value, int(stop), int(start)), scope.indices)
        return i, i + offset, compare("<=", first, i) * compare("<=", i, last) if inside else TRUE

    def _integer(self, term: Term, scope: Scope, role: str) -> Term:
        if term.integer:
            return term
        if term.unknowns:
            raise Mistake(f"{role} must be a whole number; round it with floor")
        nearest = apply("floor", term + 0.5)
        close = compare("<", apply("abs", term - nearest), 1e-9)
        self.require(close, term, scope, f"{role} must be a whole number, but is")
        return nearest

    def _name(self, tree: Syntax, scope: Scope) -> Term:
        name = tree.value
        if name in scope.names:
            check_rank(tree, 0)
            return scope.names[name]
        outline = self.namespace.outline
        if tree.symbol == "pi" and name not in outline.ranks and not outline.is_value(name):
            return PI
        return self.element(tree, scope)

    def element(self, tree: Syntax, scope: Scope) -> Term:
        entry = self.namespace[tree.value]
        check_rank(tree, len(entry.indices))
        subscripts = self.subscripts(tree, scope)
        if (covered := entry.covers(subscripts)) is not TRUE:
            claim = f"no statement defines the element of {tree.value} with subscript"
            self.require(covered, subscripts[0] if subscripts else TRUE, scope, claim)
        return entry.at(subscripts, scope.indices)

    def subscripts(self, tree: Syntax, scope: Scope) -> tuple[Term, ...]:
        return tuple(self._subscript(tree.value, k, s, scope) for k, s in enumerate(tree.args))

    def _subscript(self, name: str, k: int, tree: Syntax, scope: Scope) -> Term:
        axis, columns = self.axes[name, k], self.namespace.outline.columns
        if axis.by_column and tree.op == "name" and tree.args and tree.value in columns:
            array = self.namespace.positions(tree.value, axis)
            check_rank(tree, len(array.shape))
            return array[self.subscripts(tree, scope)]
        if axis.by_column and tree.op != "name":
            raise Mistake(labelled_message(axis), tree.at)
        term = self._integer(self.term(tree, scope), scope, f"a subscript of {name}")
        self.check_range(name, k, term, scope, tree)
        return term

    def check_range(self, name: str, k: int, term: Term, scope: Scope, tree: Syntax) -> None:
        n = self.axes.length((name, k))
        from_one = 1 <= term.low <= n and term.op != "+"
        hint = "; indices count from 0: if this counts from 1, subtract 1" * from_one
        if term.op == "+" and len(term.args) == 2 and any(a.op == "index" for a in term.args):
            hint = "; state the elements at the end on their own, or leave them out with `where`"
        verb = "may be" if term.unknowns else "is"
        claim = f"the subscript of {name} must be in 0..{n - 1}, but {verb}"
        try:
            self.require(within(term, range(n)), term, scope, claim, hint, n)
        except Mistake as mistake:
            raise Mistake(str(mistake), tree.at) from None

    def require(
        self, holds: Term, subject: Term, scope: Scope, claim: str, hint: str = "", reach: int = 0
    ) -> None:
        """Raise unless a condition holds wherever it is used, whatever the unknowns."""
        if holds is TRUE or (holds, scope.context) in self._passed or not count(scope.indices):
            return
        parts = [holds, relevant(scope.context, holds + subject), subject]
        test, context, shown = spread_over_unknowns(parts, 2 * reach + 64)
        if (point := failure(test, context)) is not None:
            place = describe(point, subject, self.namespace)
            raise Mistake(f"{claim} {value_at(shown, point):.12g}{place}{hint}")
        self._passed.add((holds, scope.context))

    def check_size(self, term: Term) -> None:
        sizes, stack = self.namespace.sizes, [term]
        while stack:
            if waiting := [a for a in stack[-1].args if a not in sizes]:
                stack += waiting
            elif (t := stack.pop()) not in sizes:
                sizes[t] = _measure(t, [sizes[a] for a in t.args])


class Sketcher(Translator):
    """Translates before every name is settled: the others may be anything, and nothing is checked.

    It serves to find the range of a bound, and how far the subscripts of an axis reach.
    """

    def __init__(self, namespace: Namespace) -> None:
        super().__init__(namespace)
        self.uses: list[tuple[tuple[str, int], Term, Term]] = []  # axis, subscript, context

    def element(self, tree: Syntax, scope: Scope) -> Term:
        name, outline = tree.value, self.namespace.outline
        if name in self.namespace.entries or (
            name in outline.columns and name not in outline.declared
        ):
            return super().element(tree, scope)
        return Array(name, (1,) * len(tree.args))[self.subscripts(tree, scope)]

    def _limit(self, limit: Syntax, scope: Scope) -> tuple[Term, Term, Term]:
        ends = [self.term(end, scope) for end in limit.args]
        if any(end.unknowns for end in ends):
            i = fresh(index(limit.value, 1), scope.indices)
            return i, Array("")[()], compare("<", Array("")[()], 0)
        return super()._limit(limit, scope)

    def _reduction(self, tree: Syntax, scope: Scope) -> Term:
        term = super()._reduction(tree, scope)
        return Array("")[()] if any(a.name == "" for a in term.unknowns) else term

    def _integer(self, term: Term, scope: Scope, role: str) -> Term:
        return apply("floor", term) if term.unknowns else super()._integer(term, scope, role)

    def _is_exhaustive(self, conditions: list[Term], after: Scope) -> bool:
        return True

    def check_range(self, name: str, k: int, term: Term, scope: Scope, tree: Syntax) -> None:
        self.uses.append(((name, k), term, scope.context))

    def require(self, *_: object, **__: object) -> None:
        pass


def _measure(term: Term, below: list[tuple[int, int]]) -> tuple[int, int]:
    """The depth and the parts of a term, from those of its arguments."""
    depth, parts = 1 + max((d for d, _ in below), default=0), 1 + sum(n for _, n in below)
    if depth > MAX_WRITTEN_DEPTH or parts > MAX_PARTS:
        raise Mistake(
            f"with its definitions written out, this has over {MAX_PARTS:,} parts or is nested "
            f"over {MAX_WRITTEN_DEPTH} deep; use an index, and a definition that recurses"
        )
    if count(term.indices) > MAX_TERMS:
        raise Mistake(f"this has over {MAX_TERMS:,} terms")
    if term.op in ("exp", "^") and term.high == math.inf and is_constant(term):
        literal = not any(t.op in ("element", "index") for t in walk(term))
        if literal and np.isinf(evaluate(term)):
            raise Mistake("a number here is too large")
    return depth, parts


def _is_test(tree: Syntax) -> bool:
    comparison = tree.op in ("<", "<=", ">", ">=", "==", "!=", "and", "or", "not")
    return comparison or (tree.op == "call" and tree.value in ("indicator", "KroneckerDelta"))


def is_constant(term: Term) -> bool:
    return not (term.indices or term.unknowns)


def whole_number(term: Term, tree: Syntax | None = None) -> int:
    value = float(evaluate(term)) if is_constant(term) else math.nan
    if not math.isfinite(value) or abs(value - round(value)) > 1e-9:
        raise Mistake(
            "a whole number, fixed by the data, is needed here", tree.at if tree else None
        )
    return round(value)
