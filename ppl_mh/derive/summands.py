"""Factors split into their additive parts, without the constants.

After this a distribution and the same density typed out look alike.
"""

from collections.abc import Iterable, Iterator

from ppl_mh.algebra.arithmetic import add, factors, may_be_log_zero, mul, partition
from ppl_mh.algebra.functions import difference, gap
from ppl_mh.algebra.logic import compare, either, equal, negate, require, where
from ppl_mh.algebra.sums import open_sum, rebuild, rewrite, substitute
from ppl_mh.algebra.terms import FALSE, INFINITY, ONE, TRUE, ZERO, Term, ordered, walk
from ppl_mh.language.joint import Factor, Origin

Summand = tuple[Term, tuple[Term, ...]]
MONOTONE = {"expit": 1, "exp": 1, "erf": 1, "erfc": -1, "atan": 1, "tanh": 1}


def split(given: Iterable[Factor]) -> tuple[Factor, ...]:
    """Products of a data coefficient and an unknown part, and constraints `require(condition)`."""
    weights: dict[Summand, list[Term]] = {}
    origins: dict[Summand, Origin] = {}
    for factor in given:
        for term, indices in _summands(_lift_choices(_align_softplus(factor.term)), factor.indices):
            part, weight = partition(term, lambda f: f.unknowns or f.boolean)
            key = part, ordered(indices)
            weights.setdefault(key, []).append(weight)
            origins.setdefault(key, factor.origin)
    terms = {k: k[0] if k[0].op == "require" else k[0] * add(*w) for k, w in weights.items()}
    return tuple(Factor(t, key[1], origins[key]) for key, t in terms.items() if t is not ZERO)


def is_constraint(factor: Factor) -> bool:
    return factor.term.op == "require"


def _align_softplus(term: Term) -> Term:
    """softplus(-x) = softplus(x) - x, so one of a pair will do."""
    found = {t for t in walk(term) if t.op == "softplus"}
    twins = {t: u for t in found for u in found if u.args[0] is -t.args[0] and u.key < t.key}
    return substitute(term, {t: u - u.args[0] for t, u in twins.items()})


def _lift_choices(term: Term) -> Term:
    """f(c ? a : b) = c ? f(a) : f(b), for a log or power of fewer values than there are rows."""

    def rule(t: Term) -> Term | None:
        if not t.unknowns:
            return t
        if t.op not in ("log", "^") or t.args[0].op != "where":
            return None
        (condition, *options), exponent = t.args[0].args, t.args[1:]
        if not frozenset().union(*(u.indices for u in (*options, *exponent))) < t.indices:
            return None
        return where(condition, *(_lift_choices(rebuild(t, (u, *exponent))) for u in options))

    return rewrite(term, rule)


def _summands(term: Term, indices: tuple[Term, ...]) -> Iterator[Summand]:
    if not term.unknowns:
        return
    parts = factors(term)
    for wall in parts:
        if wall.op == "require" or wall is -INFINITY:
            rest = [f for f in parts if f is not wall]
            yield from _constraints(wall.args[0] if wall.args else FALSE, rest, indices)
            return
    part = _part_to_open(parts)
    if part is None:
        yield term, indices
        yield from _domain(parts, indices)
        return
    weight = mul(*(f for f in parts if f is not part))
    if part.op == "sum":
        body, over = open_sum(part, indices)
        yield from _summands(weight * body, indices + over)
    elif part.op == "where":
        yield from _summands(weight * part.args[0] * part.args[1], indices)
        yield from _summands(weight * negate(part.args[0]) * part.args[2], indices)
    else:
        for addend in part.args:
            yield from _summands(weight * addend, indices)


def _part_to_open(parts: tuple[Term, ...]) -> Term | None:
    """The one factor to distribute over, where that can neither blow up nor cancel."""
    for op in ("where", "sum", "+"):
        found = [f for f in parts if f.op == op and f.unknowns]
        if op == "+" and len(found) > 1:
            found = [f for f in found if _adds_sums(f)]
        if len(found) != 1:
            continue
        others = [f for f in parts if f is not found[0]]
        if op != "+":
            return found[0]
        if any(map(may_be_log_zero, others)):
            return None
        plain = all(f.integer or not f.unknowns for f in others)
        if plain or _adds_sums(found[0]):
            return found[0]
    return None


def _adds_sums(term: Term) -> bool:
    return any(f.op == "sum" for addend in term.args for f in factors(addend))


def _constraints(condition: Term, weights: list[Term], over: tuple[Term, ...]) -> Iterator[Summand]:
    excuses = [negate(w) if w.boolean else equal(w, 0) for w in weights]
    for clause in (c for part in factors(condition) for c in _clauses(part)):
        if (term := require(either(clause, *excuses))).unknowns and not _holds_either_way(clause):
            yield term, ordered(term.indices.intersection(over))


def _holds_either_way(test: Term) -> bool:
    """Whether a test such as 0 <= p + (1 - 2p) z holds at both values of a binary element."""
    bits = (t for t in walk(test) if t.op == "element" and t.integer and (t.low, t.high) == (0, 1))
    return any(all(substitute(test, {z: v}) is TRUE for v in (ZERO, ONE)) for z in bits)


def _clauses(test: Term) -> Iterator[Term]:
    """0 <= (c ? a : b) is a clause for each case, and f(a) - f(b) has the sign of a - b."""
    if test.op == "or":
        varying = [option for option in test.args if option.unknowns]
        excuses = [option for option in test.args if not option.unknowns]
        found = _clauses(varying[0]) if len(varying) == 1 else [either(*varying)]
        yield from (either(clause, *excuses) for clause in found)
        return
    side = test.args[1] if test.op in ("<", "<=") and test.args[0] is ZERO else ZERO
    if side.op == "where" and not side.args[0].unknowns:
        c, *cases = side.args
        for excuse, case in zip((negate(c), c), cases, strict=True):
            yield from _clauses(either(excuse, compare(test.op, 0, case)))
    elif (pair := difference(side)) and pair[0].op in MONOTONE:
        a, b = (f.args[0] for f in pair)
        yield compare(test.op, 0, MONOTONE[pair[0].op] * gap(a, b))
    else:
        yield test


def _domain(parts: tuple[Term, ...], indices: tuple[Term, ...]) -> Iterator[Summand]:
    """c·log(u) is a density only where u > 0."""
    logs = [f for f in parts if f.op == "log" and f.unknowns and f.args[0].low < 0]
    if len(logs) == 1:
        weights = [f for f in parts if f is not logs[0] and (f.boolean or not f.unknowns)]
        if len(weights) == len(parts) - 1:
            yield from _constraints(compare("<=", 0, logs[0].args[0]), weights, indices)
