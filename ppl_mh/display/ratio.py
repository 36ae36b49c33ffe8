"""The Metropolis–Hastings acceptance probability, with whatever cancels cancelled."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ppl_mh.algebra.arithmetic import add, addends, factors, mul
from ppl_mh.algebra.logic import compare, either, equal
from ppl_mh.algebra.sums import rewrite, substitute
from ppl_mh.algebra.terms import INFINITY, TRUE, Array, Term, number, walk
from ppl_mh.derive.conditional import Conditional, closure
from ppl_mh.derive.steps import Metropolis
from ppl_mh.display.tidy import (
    binary_arithmetic,
    by_neighbour,
    collected,
    exponential,
    multiplied_out,
    parts,
    placed,
    satisfied,
    symmetrised,
    tidy,
)
from ppl_mh.language.joint import Variable

VARIATE_RANGES = {
    **dict.fromkeys(["exponential", "gamma", "poisson", "binomial"], (0, math.inf)),
    **dict.fromkeys(["uniform", "beta"], (0, 1)),
}


@dataclass(frozen=True)
class Acceptance:
    """min(1, ratio) where `allowed` holds, and 0 elsewhere. Proposed values have a prime."""

    element: Term
    ratio: Term
    allowed: Term
    loose: frozenset[str]  # proposals that can leave the range of their unknown


def acceptance_of(
    step: Metropolis, c: Conditional, subscripts: Sequence[Term] | None = None
) -> Acceptance:
    """`c` is the step's conditional, derived from factors that were not hoisted."""
    site = c.site
    at = site.indices if subscripts is None else tuple(subscripts)
    old = [replace(x.value, name=v.name)[()] for x, v in zip(site.new, site.variables, strict=True)]
    own = dict(zip((*site.old, *step.conditional.site.new), (*old, *site.new), strict=True))
    fixed = not any(t.op in ("random", "categorical") for t in walk(*step.draws))
    moves = {x: substitute(d, own) for x, d in zip(site.new, step.draws, strict=True) if fixed}
    recursions = {
        a: replace(a, name=a.name + "'")
        for a in (*c.smooth.unknowns, *c.violations.unknowns)
        if a.inputs & site.stand_ins.keys()
    }

    def proposed(term: Term) -> Term:
        return substitute(placed(term, {a: (b, ()) for a, b in recursions.items()}), moves)

    homes: dict[Array, tuple[Array, tuple[Term, ...]]] = {}
    ranges, loose = [], set()
    for v, x, new, draw in zip(site.variables, old, site.new, step.draws, strict=True):
        primed = replace(v.array, name=new.name, low=-math.inf, high=math.inf)
        reach = rewrite(draw, _in_its_range)
        unbounded = replace(new.value, low=reach.low, high=reach.high)
        # The ratio is needed only for a proposal in the unknown's range.
        homes |= {x.value: (v.array, at), new.value: (replace(v.array, name=new.name), at)}
        homes[unbounded] = primed, at
        stays = new in moves and _permutes(v, x, moves[new])
        ranges.append(TRUE if stays else _in_range(v, reach, moves.get(new, unbounded[()])))
        loose |= {new.name} if ranges[-1] is not TRUE else set()
    moving = {*homes, *(a for a, _ in homes.values()), *recursions, *recursions.values()}

    def varies(t: Term) -> bool:
        return not t.unknowns.isdisjoint(moving)

    def show(t: Term) -> Term:
        return placed(substitute(t, dict(zip(site.indices, at, strict=True))), homes)

    hastings, reversible = (_numbered(t, step, c) for t in _hastings(step, own))
    density = collected(tidy(c.smooth), site.varies)
    current = substitute(density, dict(zip(site.new, old, strict=True)))
    log_ratio = tidy(proposed(density) - current + hastings)
    forms = (collected(t, varies, True) for t in (log_ratio, multiplied_out(log_ratio, varies)))
    ratio = exponential(
        by_neighbour(show(binary_arithmetic(min(map(tidy, forms), key=parts)))), varies
    )
    allowed = show(tidy(mul(satisfied(proposed(c.violations)), reversible, *ranges)))
    return Acceptance(show(old[0]), ratio, allowed, frozenset(loose))


def _hastings(step: Metropolis, own: dict[Term, Term]) -> tuple[Term, Term]:
    """log q(x|x') - log q(x'|x), and the condition for q(x|x') > 0, given that q(x'|x) > 0."""
    if step.forward is None:
        return substitute(step.hastings, own), TRUE
    densities, conditions = [], []
    for density in (step.forward, step.hastings + step.forward):
        terms = addends(symmetrised(substitute(density, own)))
        gated = [t for t in terms if t.op == "where" and t.args[2] is -INFINITY]
        required = [t for t in terms if t.op == "require"]
        densities.append(add(*(t.args[1] if t in gated else t for t in terms if t not in required)))
        conditions.append([f for t in (*gated, *required) for f in factors(t.args[0])])
    known = set(map(_one_sided, conditions[0]))
    needed = (test for test in conditions[1] if _one_sided(test) not in known)
    return densities[1] - densities[0], mul(*needed)


def _one_sided(test: Term) -> tuple[str, Term]:
    return test.op, tidy(test.args[1] - test.args[0] if test.op in ("<", "<=") else test)


def _in_its_range(t: Term) -> Term | None:
    """A stand-in for a variate that is known to be bounded."""
    if t.op != "random" or t.value[0] not in VARIATE_RANGES:
        return None
    low, high = VARIATE_RANGES[t.value[0]]
    return Array("variate", low=low, high=high)[()]


def _permutes(variable: Variable, x: Term, move: Term) -> bool:
    """Whether a move takes each of a set of values to another."""
    values = set(map(number, variable.levels or ()))
    return bool(values) and all(substitute(move, {x: v}) in values for v in values)


def _in_range(variable: Variable, draw: Term, x: Term) -> Term:
    """That a proposal is a value of the unknown, unless its range settles that."""
    if variable.levels is not None:
        from_table = draw.op == "element" and draw.name == "levels"
        return TRUE if from_table else either(*(equal(x, v) for v in variable.levels))
    (low, high), less = closure(variable.array), "<=" if variable.discrete else "<"
    above = compare(less, low, x) if draw.low < low else TRUE
    return above * (compare(less, x, high) if draw.high > high else TRUE)


def _numbered(term: Term, step: Metropolis, c: Conditional) -> Term:
    """Every proposal matrix is called Q; several are numbered, as is one beside the model's Q."""

    def named(*terms: Term) -> list[Array]:
        found = (t.value for t in walk(*terms) if t.op == "element" and t.name == "Q")
        return list(dict.fromkeys(found))

    taken = named(c.smooth, c.violations, *c.site.old)
    chosen = [t for t in walk(*step.draws) if t.op == "categorical" and t.bound[0].name == "level"]
    matrices = [a for a in named(*chosen) if a not in taken]
    if len(matrices) + len(taken) < 2:
        return term
    names = {a: replace(a, name=f"Q_{n}") for n, a in enumerate(matrices, 1)}
    return rewrite(
        term, lambda t: names[t.value][t.args] if t.op == "element" and t.value in names else None
    )
