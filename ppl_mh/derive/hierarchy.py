"""Locations and scales that other unknowns set, found from the form of the factors.

Any location and positive scale give a valid change of variables, so these rules decide only how
well a chain mixes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ppl_mh.algebra.arithmetic import (
    add,
    addends,
    base_and_exponent,
    coefficient,
    factors,
    mul,
    partition,
    sqrt,
)
from ppl_mh.algebra.functions import exp, log
from ppl_mh.algebra.linear import expand
from ppl_mh.algebra.logic import compare, either, where, within
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import apart, matrix_function, substitute
from ppl_mh.algebra.terms import ONE, ZERO, Array, Term, mentions, number, ordered, size, walk
from ppl_mh.derive.conditional import condition
from ppl_mh.derive.mahalanobis import distance
from ppl_mh.language.joint import Factor, Variable

# A distribution function also has (x - location)/scale inside, but it is some other prior's mass.
IN_DENSITIES = {"+", "*", "^", "where", "abs", "log", "exp", "softplus", "cosh"}

Usable = Callable[[Term, Term], bool]  # whether a term may be used where a guard holds


class Standard(NamedTuple):
    location: Term
    scale: Term
    known: Term = ONE  # the elements for which they were found; the rest have 0 and 1


class Correlated(NamedTuple):
    """A factor that makes x - location normal over its last axis, with a Cholesky root."""

    factor: Factor
    location: Term
    root: Callable[[Term, Term], Term]


def standardise(
    given: Sequence[Factor], variable: Variable, logged: bool, usable: Usable
) -> Standard | None:
    """The location and scale of x, or of log x, in the factors that have a row for each element."""
    t = Array("t")[()]
    c = condition(given, variable)
    x = c.site.new[0]
    found: dict[Term, Standard] = {}
    for term in (*c.terms, *_summing_rows(given, variable, x)):
        guard, body = partition(term, lambda f: f.boolean and not f.unknowns)
        for location, scale, _ in _candidates(
            substitute(body, {x: exp(t) if logged else t}), t, logged
        ):
            moves = scale.unknowns or (logged and location.unknowns)
            if moves and not _has_own_data(location) and usable(location + scale, guard):
                found.setdefault(guard, Standard(location, scale))
    if not found:
        return None
    location, scale = ZERO, ONE
    for guard, standard in found.items():
        location, scale = (
            where(guard, standard.location, location),
            where(guard, standard.scale, scale),
        )
    return Standard(location, scale, either(*found))


def _summing_rows(given: Iterable[Factor], variable: Variable, x: Term) -> Iterator[Term]:
    """Each element's own row of a factor that also sums over others, as an autoregression does."""
    for factor in given:
        term = apart(factor.term, variable.indices)
        named = mentions(term, variable.array)
        if all(m.indices.issubset(factor.indices) for m in named):
            continue
        for m in named:
            if ordered(m.args) == ordered(factor.indices):
                own = dict(zip(m.args, variable.indices, strict=True))
                inside = mul(*(within(j, i.range) for i, j in own.items()))
                yield inside * substitute(term, {m: x} | own)


def reads_earlier(term: Term, variable: Variable, guard: Term) -> bool:
    """Whether, where a guard holds, a term names only elements before the current one."""
    if variable.array not in term.unknowns:
        return True
    if term.op == "*":
        guard *= partition(term, lambda f: f.boolean and not f.unknowns)[0]
    if term.value is variable.array:
        offset = ZERO
        for subscript, i in zip(term.args, variable.indices, strict=True):
            offset = offset * size(len(i.range)) + subscript - i
        late = guard * compare("<=", 0, offset)
        if late.unknowns or evaluate(late, ordered(late.indices)).any():
            return False
    return all(reads_earlier(part, variable, guard) for part in term.args)


def _has_own_data(location: Term) -> bool:
    """A datum for each element marks a likelihood."""
    return any(part.indices and not part.unknowns for part in addends(location))


def _line(term: Term, t: Term) -> tuple[Term, Term] | None:
    """Slope and root, if a term is linear in t."""
    parts = expand(term, lambda f: t.value in f.unknowns, tuple(term.indices))
    if any(part.over or part.atom not in (t, ONE) for part in parts):
        return None
    slope, offset = (add(*(p.weight for p in parts if p.atom is atom)) for atom in (t, ONE))
    return (slope, -offset / slope) if slope.op == "number" and slope is not ZERO else None


def _candidates(body: Term, t: Term, logged: bool) -> Iterator[Standard]:
    """From each product c·|t - location|^p or, for a log, c·exp(p t)."""
    outside = partition(body, lambda f: t.value in f.unknowns)[1].unknowns
    for product in walk(body, into=lambda u: t.value in u.unknowns and u.op in IN_DENSITIES):
        part, weight = partition(product, lambda f: t.value in f.unknowns)
        if product.op != "*" or part.op == "*":
            continue
        if product is not body:  # Student's t has ν beside its scale, and outside too
            weight = mul(*(f for f in factors(weight) if f.unknowns - outside))
        inner, p = base_and_exponent(part)
        weight = (
            coefficient(weight)[1] if p is not number(2) or product is not body else -2 * weight
        )
        line = _line(inner.args[0] if inner.op in ("abs", "exp") else inner, t)
        if line is None or weight.low <= 0 or p not in (ONE, number(2)):
            continue
        slope, root = line
        if inner.op == "exp":
            if logged and not _has_own_data(log(weight)):
                yield Standard(root - log(weight) / slope, ONE)
        elif product is not body or part is not inner or inner.op == "abs":
            yield Standard(root, weight ** (-1 / p) / abs(slope.value))


def correlated(given: Iterable[Factor], variable: Variable) -> Iterator[Correlated]:
    """Factors -½ Σ_ab (x_a - μ_a) C⁻¹_ab (x_b - μ_b), those with an unknown C first."""
    found = (_correlated(f, variable) for f in given if variable.array in f.term.unknowns)
    return iter(sorted(filter(None, found), key=lambda c: _has_own_data(c.location)))


def _correlated(factor: Factor, variable: Variable) -> Correlated | None:
    if (found := distance(factor)) is None:
        return None
    weight, left, inverse = found
    (a, b), named = inverse.args[3:], mentions(left, variable.array)
    if len(named) != 1 or weight.high >= 0 or variable.array in (weight * inverse).unknowns:
        return None
    x, rows = named[0], [i for i in factor.indices if i is not b]
    whole = [i.range for i in x.args if i in rows] == [i.range for i in variable.indices]
    locations = [m for m in (x - left, x + left) if variable.array not in m.unknowns]
    if not (whole and locations and set(x.args) == set(rows) and x.args[-1] is a):
        return None
    own = dict(zip(x.args, variable.indices, strict=True))
    leading = {i: j for i, j in own.items() if i is not a}
    corner = matrix_function("cholesky", *inverse.args[:3], ZERO, ZERO)
    corner, scale = substitute(corner, leading), substitute(1 / sqrt(-2 * weight), leading)
    return Correlated(
        factor,
        substitute(locations[0], own),
        lambda p, q: scale * matrix_function("cholesky", *corner.args[:3], p, q),
    )
