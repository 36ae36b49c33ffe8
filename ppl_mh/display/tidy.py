"""Terms rearranged as a person would write them. No rule changes a value."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import permutations, product
from typing import Any

import numpy as np

from ppl_mh.algebra.arithmetic import add, addends, coefficient, factors, mul, partition, power
from ppl_mh.algebra.functions import apply, log
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.logic import compare, negate, where
from ppl_mh.algebra.sums import apart, rebuild, rewrite, substitute, total
from ppl_mh.algebra.terms import (
    COMPARISONS,
    ONE,
    Array,
    Number,
    Term,
    count,
    node,
    number,
    ordered,
    walk,
)

Test = Callable[[Term], Any]
MOST_PRODUCTS = 32  # that one multiplying-out may give
LARGEST_COMPARED = 2**20  # elements of a matrix that is tested for symmetry


def parts(*terms: Term) -> int:
    """How many nodes the terms have when written out."""
    written: Callable[[Term], int] = cache(lambda t: 1 + sum(map(written, t.args)))
    return sum(map(written, terms))


def tidy(term: Term) -> Term:
    """Cancel numbers, and give each difference and comparison its usual direction."""
    visit: Callable[[Term], Term] = cache(lambda t: _tidied(rebuild(t, map(visit, t.args))))
    return visit(term)


def _tidied(t: Term) -> Term:
    match t.op:
        case "size":
            return number(t.value)
        case "+" if len(t.args) == 2:
            return _joined(*t.args) or _joined(*t.args[::-1]) or t
        case "*":
            return scaled(*coefficient(t))
        case "^" if t.args[0].op == "+":
            return _power(*t.args)
        case "sum":
            return total(mul(*map(_faced, factors(_power(t.args[0], ONE)))), *t.bound)
        case "abs":
            return apply("abs", _facing(t.args[0]))
        case "log" if t.args[0].op == "where":
            test, a, b = t.args[0].args
            return test * _tidied(log(a)) + negate(test) * _tidied(log(b))
        case "inverse":
            return node(t.op, (*t.args[:3], *ordered(t.args[3:])))
        case op if op in COMPARISONS and t.args[0].integer and t.args[1].integer:
            if any(side.op == "number" for side in t.args):  # 0 <= i - 1 is 1 <= i
                shift = add(*(s.args[-1] for s in t.args if s.op == "+" and not s.args[-1].args))
                shift = shift if shift.op == "number" else number(0)
                return compare(op, t.args[0] - shift, t.args[1] - shift)
    return t


def scaled(c: Number, term: Term) -> Term:
    """c·term, with c taken into a bracket or a sum where that leaves fewer numbers."""
    own, term = coefficient(term)
    c *= own
    if term.op == "+" and math.isfinite(c):
        return add(*(scaled(c, a) for a in term.args))
    if term.op == "where" and c == -1:
        return where(term.args[0], scaled(c, term.args[1]), scaled(c, term.args[2]))
    if term.op == "max" and c == -1:
        return apply("min", *(scaled(c, a) for a in term.args))
    inner = _absorbed(c, term) if abs(c) != 1 and math.isfinite(c) else None
    return mul(c, term) if inner is None else inner


def _magnitude(term: Term) -> Number:
    c = coefficient(term)[0]
    return -c if c < 0 else c


def _absorbed(c: Number, term: Term) -> Term | None:
    for f in factors(term):
        inner = None
        if f.op == "sum" and (body := _absorbed(c, f.args[0])) is not None:
            inner = total(body, *f.bound)
        elif f.op == "+":
            weights = [_magnitude(a) for a in f.args]
            if sum(abs(w * c) == 1 for w in weights) >= weights.count(1) and set(weights) != {1}:
                inner = scaled(c, f)
        if inner is not None:
            return mul(inner, *(g for g in factors(term) if g is not f))
    return None


def _power(base: Term, exponent: Term) -> Term:
    """The power of a bracket, without the number that all its addends share."""
    if exponent.op != "number" or base.op != "+":
        return power(base, exponent)
    base = _facing(base) if exponent.value % 2 == 0 else base
    content, *others = set(map(_magnitude, base.args))
    if others or not math.isfinite(content):
        return power(base, exponent)
    return power(content, exponent) * power(scaled(power(content, -1).value, base), exponent)


def _faced(factor: Term) -> Term:
    """(mean - value) as -1·(value - mean), to be multiplied by something else."""
    if factor.op != "+":
        return factor
    if factor.args[-1].op == "number":  # x - 30, but 1 - z
        backwards = factor.args[-1] is not ONE and all(map(_is_negative, factor.args[:-1]))
        return node("*", (-ONE, scaled(-1, factor))) if backwards else factor
    turned = _facing(factor)
    is_residual = any(a.op == "element" and a.indices for a in turned.args)
    return node("*", (-ONE, turned)) if is_residual and turned is not factor else factor


def _joined(a: Term, b: Term) -> Term | None:
    """a + b under the sign of the sum a, if something then cancels: Σ (r - 1) + n = Σ r."""
    (u, first), (v, second) = coefficient(a), coefficient(b)
    if first.op != "sum" or second.op not in ("sum", "number"):
        return None
    if not set(second.bound) <= set(first.bound) or second.indices & set(first.bound):
        return None
    share = mul(v, *second.args[:1]) / count(set(first.bound) - set(second.bound))
    body = tidy(factored(add(scaled(u, first.args[0]), scaled(1, share))))
    return total(body, *first.bound) if parts(coefficient(body)[1]) < parts(first.args[0]) else None


def _facing(difference: Term) -> Term:
    """Of ±difference, the one that reads as a value minus its mean."""

    def rank(addend: Term) -> tuple[Any, ...]:
        t = coefficient(addend)[1]
        t = t.args[0] if t.op == "log" else t
        bare = t.op == "element"
        primed = bare and t.name.endswith("'")
        plain = bare and all(s.op == "index" for s in t.args)
        return bare, len(t.indices), plain, bool(t.indices) and not t.unknowns, primed, t.key

    lead = max(addends(difference), key=rank)
    return scaled(-1, difference) if coefficient(lead)[0] < 0 else difference


def factored(term: Term) -> Term:
    """a·b + a·c = a·(b + c)."""
    split = [coefficient(a) for a in addends(term)]
    shared = set.intersection(*(set(factors(rest)) for _, rest in split)) if split else set()
    if len(split) < 2 or not shared:
        return term
    same = split[0][0] if len({c for c, _ in split}) == 1 else 1
    rests = (mul(c, partition(rest, shared.__contains__)[1]) / same for c, rest in split)
    return mul(same, *shared, add(*rests))


def collected(term: Term, varies: Test, constant: bool = False) -> Term:
    """One addend for each way in which the term varies; the rest stays only if `constant`."""
    weights = defaultdict(list)
    for atom, weight, over in expand(term, varies, ordered(term.indices)):
        if constant or atom is not ONE:
            weights[atom, ordered(over)].append(scaled(1, weight))
    merged = defaultdict(list)
    for (atom, over), some in weights.items():
        weight = total(factored(add(*some)), *(i for i in over if i not in atom.indices))
        merged[atom, tuple(i for i in over if i in atom.indices)].append(tidy(weight))
    return add(*(total(atom * factored(add(*w)), *over) for (atom, over), w in merged.items()))


def grouped(term: Term, varies: Test) -> Term:
    """Addends that share a symbolic weight, in one bracket."""
    groups = defaultdict(list)
    for addend in addends(term):
        own, weight = partition(addend, lambda f: f.op == "number" or f.boolean or varies(f))
        sign = -1 if weight.op == "+" and scaled(-1, weight) in groups else 1
        groups[scaled(sign, weight) if sign < 0 else weight].append(sign * own)
    return add(*(weight * add(*some) for weight, some in groups.items()))


def by_neighbour(term: Term) -> Term:
    """Addends under the same condition on indices, such as i >= 1, in one bracket."""
    groups = defaultdict(list)
    for addend in addends(term):
        gate, rest = partition(addend, lambda f: f.boolean and not f.unknowns)
        groups[gate].append(rest)
    return add(*(gate * factored(add(*some)) for gate, some in groups.items()))


def binary_arithmetic(term: Term) -> Term:
    """For w and v in {0, 1}: [w != 1] = 1 - w, and [1 - w != v] = 1 - [w != v]."""

    def value(test: Term) -> Term:
        sides = test.args if test.op in ("==", "!=") and test.unknowns else ()
        if not all(s.integer and s.low >= 0 and s.high <= 1 for s in sides):
            return test
        for a, b in permutations(sides, 2):
            if a.op == "number":
                return b if (a is ONE) == (test.op == "==") else 1 - b
            if a.op == "+" and (1 - a).op == "element":
                return 1 - compare(test.op, 1 - a, b)
        return test

    def opened(addend: Term) -> Term:
        parts = factors(addend)
        if not all(f.boolean or f.op in ("number", "element") for f in parts):
            return addend  # a condition may be guarding it
        choices = product(*(addends(value(f)) for f in parts))
        return add(*(mul(*choice) for choice in choices))

    return add(*map(opened, addends(term)))


def multiplied_out(term: Term, varies: Test) -> Term:
    """The term with its small varying products and squares expanded."""

    def opened(t: Term) -> tuple[Term, ...]:
        if not varies(t):
            return (t,)
        if t.op == "+":
            return tuple(part for a in t.args for part in opened(a))
        square = t.op == "^" and t.args[1] is number(2)
        lists = [opened(f) for f in (t.args if t.op == "*" else t.args[:1] * 2 * square)]
        if not lists or math.prod(map(len, lists)) > MOST_PRODUCTS:
            return (t,)
        return tuple(mul(*choice) for choice in product(*lists))

    return add(*opened(term))


def upright(term: Term) -> Term:
    """log(1 + exp(-u)) = log(1 + exp(u)) - u, where u is a linear predictor."""

    def rule(t: Term) -> Term | None:
        if t.op != "softplus" or all(coefficient(a)[0] > 0 for a in addends(t.args[0])):
            return None
        return apply("softplus", scaled(-1, t.args[0])) + t.args[0]

    return rewrite(term, rule)


def one_softplus(term: Term) -> Term:
    """Of log(1 + exp(u)) and log(1 + exp(-u)), only the one with more plus signs."""
    found = {t.args[0]: t for t in walk(term) if t.op == "softplus"}
    flipped = (
        u for u in found if -u in found and 2 * sum(map(_is_negative, addends(u))) > len(addends(u))
    )
    return substitute(term, {found[u]: found[-u] + u for u in flipped})


def exponential(term: Term, is_power: Test) -> Term:
    """exp(term), with w·log(u) as the power u^w for each logarithm that passes a test.

    The result is not in normal form, which would split (a/b)^w.
    """
    bases, rest = defaultdict(list), []
    for addend in addends(term):
        logarithm, weight = partition(addend, lambda f: f.op == "log" and is_power(f))
        if (bare := coefficient(addend))[1].op == "log" and bare[1].args[0].op == "number":
            logarithm, weight = bare[1], number(bare[0])
        if logarithm.op != "log" or (logarithm.args[0].low < 0 and weight.op != "number"):
            rest.append(addend)
            continue
        flipped = scaled(-1, weight)
        down = flipped in bases or (weight not in bases and _is_negative(weight))
        bases[flipped if down else weight].append((logarithm.args[0], -1 if down else 1))
    powers = []
    for weight, some in bases.items():
        if weight is ONE or len({sign for _, sign in some}) == 1:
            exponents = ((u, scaled(sign, weight)) for u, sign in some)
            powers += [_raised(u, w) for u, w in exponents]
        else:
            powers.append(node("^", (mul(*(power(*pair) for pair in some)), weight)))
    powers += [node("exp", (grouped(add(*rest), is_power),))] if rest else []
    return node("*", tuple(powers)) if len(powers) > 1 else next(iter(powers), ONE)


def _raised(base: Term, exponent: Term) -> Term:
    small = base.op == exponent.op == "number" and exponent.integer and abs(exponent.value) <= 8
    return power(base, exponent) if small or exponent is ONE else node("^", (base, exponent))


def placed(term: Term, elements: Mapping[Array, tuple[Array, tuple[Term, ...]]]) -> Term:
    """Each stand-in replaced by an array, with leading subscripts."""

    def rule(t: Term) -> Term | None:
        if t.unknowns.isdisjoint(elements):
            return t
        if t.op != "element" or t.value not in elements:
            return None
        array, leading = elements[t.value]
        return array[*leading, *(rewrite(s, rule) for s in t.args)]

    incoming = {i for _, leading in elements.values() for s in leading for i in s.indices}
    return rewrite(apart(term, incoming) if incoming else term, rule)


def satisfied(violations: Term) -> Term:
    """The condition that a count of violations is 0."""
    counts = (coefficient(v)[1] for v in addends(violations))
    return mul(*(negate(v if v.boolean else compare("<", 0, v)) for v in counts))


def _is_negative(term: Term) -> bool:
    return coefficient(addends(term)[0])[0] < 0


def symmetrised(term: Term, symmetric: Iterable[Any] = ()) -> Term:
    """A[b, a] as A[a, b] for the given arrays and for symmetric data, so that pairs can merge."""
    arrays = {t.value for t in walk(term) if t.op == "element" and len(t.args) >= 2}
    known = [a for a in arrays if a.values is not None and a.size <= LARGEST_COMPARED]
    arrays = {*symmetric, *(a for a in known if np.array_equal(a.values, a.values.mT))}

    def rule(t: Term) -> Term | None:
        if t.op == "element" and t.value in arrays:
            return t.value[*t.args[:-2], *ordered(t.args[-2:])]
        return None

    return rewrite(term, rule)
