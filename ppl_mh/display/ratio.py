"""The Metropolis–Hastings acceptance probability, with whatever cancels cancelled."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from ppl_mh.algebra.arithmetic import add, addends, factors, mul
from ppl_mh.algebra.logic import compare, negate
from ppl_mh.algebra.sums import rewrite, substitute
from ppl_mh.algebra.terms import INFINITY, TRUE, Array, Term, number, walk
from ppl_mh.derive.conditional import Conditional, closure
from ppl_mh.derive.steps import Metropolis
from ppl_mh.display.symbolic import Alias, Converter
from ppl_mh.display.tidy import (
    collected,
    exponential,
    multiplied_out,
    parts,
    symmetrised,
    tidy,
)
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Variable


def probability(
    bound: Bound, step: Metropolis, c: Conditional, subscripts: Sequence[Term] | None = None
) -> sp.Expr:
    """`c` is the step's conditional, derived from factors that were not hoisted."""
    site = c.site
    at = site.indices if subscripts is None else tuple(subscripts)
    stand_ins = dict(zip(site.new, step.conditional.site.new, strict=True))
    old = [replace(x.value, name=v.name)[()] for x, v in zip(site.new, site.variables, strict=True)]
    own = dict(zip(site.old, old, strict=True)) | {b: a for a, b in stand_ins.items()}
    recursions = {
        a: replace(a, name=a.name + "'")
        for a in (c.smooth + c.violations).unknowns
        if a.inputs & site.stand_ins.keys()
    }

    def proposed(term: Term) -> Term:
        """A recursion that is run on the proposal gets a prime too."""

        def rule(t: Term) -> Term | None:
            if t.op == "element" and t.value in recursions:
                return recursions[t.value][tuple(map(proposed, t.args))]
            return None

        term = rewrite(term, rule)
        if is_fixed(step):
            return substitute(
                term, {x: substitute(d, own) for x, d in zip(site.new, step.draws, strict=True)}
            )
        return term

    moving = {*(x.value for x in (*old, *site.new)), *recursions, *recursions.values()}

    def varies(t: Term) -> bool:
        return not t.unknowns.isdisjoint(moving)

    hastings, reversible = _hastings(step, own)
    density = collected(tidy(c.smooth), site.varies)
    current = substitute(density, dict(zip(site.new, old, strict=True)))
    log_ratio = tidy(proposed(density) - current + hastings)
    forms = (collected(t, varies, True) for t in (log_ratio, multiplied_out(log_ratio, varies)))
    ratio = exponential(min(map(tidy, forms), key=parts), varies)

    aliases: dict[Array, Alias] = {x.value: (x.name, at) for x in (*old, *site.new)}
    converter = Converter(bound.symbols, aliases | _matrix_names(step, c))
    names = dict(zip(site.indices, at, strict=True))
    value = converter(substitute(ratio, names))
    value = sp.Min(1, value, evaluate=bool(value.is_number))
    allowed = substitute(tidy(satisfied(proposed(c.violations)) * reversible), names)
    ranges = (
        _in_range(v, draw, converter(substitute(proposed(x), names)), converter)
        for v, draw, x in zip(site.variables, step.draws, site.new, strict=True)
    )
    test = sp.And(converter.condition(allowed), *ranges)
    if test in (sp.true, sp.false):
        return value if test else sp.S.Zero
    return sp.Piecewise((value, test), (0, True), evaluate=False)


def satisfied(violations: Term) -> Term:
    """The condition that a count of violations is 0."""
    return mul(*(negate(v if v.boolean else compare("<", 0, v)) for v in addends(violations)))


def is_fixed(step: Metropolis) -> bool:
    return not any(t.op in ("random", "categorical") for t in walk(*step.draws))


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


def _in_range(variable: Variable, draw: Term, x: sp.Expr, converter: Converter) -> sp.Basic:
    """That a proposal is a value of the unknown, where neither its law nor its symbol says so."""
    (low, high), tests = closure(variable.array), []
    if variable.levels is not None:
        if draw.op == "element":
            return sp.true
        return sp.Or(*(sp.Eq(x, converter(number(v))) for v in variable.levels))
    if draw.low < low:
        tests.append((sp.Ge if variable.discrete else sp.Gt)(x, converter(number(low))))
    if draw.high > high:
        tests.append((sp.Le if variable.discrete else sp.Lt)(x, converter(number(high))))
    return sp.And(*tests)


def _matrix_names(step: Metropolis, c: Conditional) -> dict[Array, Alias]:
    """Every proposal matrix is called Q; several are numbered, as is one beside the model's Q."""

    def named(*terms: Term) -> list[Array]:
        return [
            *dict.fromkeys(t.value for t in walk(*terms) if t.op == "element" and t.name == "Q")
        ]

    taken = named(c.smooth, c.violations, *c.site.old)
    matrices = [a for a in named(*step.draws) if a not in taken]
    if len(matrices) + len(taken) < 2:
        return {}
    return {a: (f"Q_{n}", ()) for n, a in enumerate(matrices, 1)}
