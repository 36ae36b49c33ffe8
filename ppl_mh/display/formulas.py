"""Full conditionals and acceptance probabilities as sympy objects."""

from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from ppl_mh.algebra.logic import where
from ppl_mh.algebra.terms import INFINITY, number
from ppl_mh.derive.conditional import condition
from ppl_mh.derive.named import named_steps
from ppl_mh.derive.steps import Metropolis
from ppl_mh.display.gaps import completed
from ppl_mh.display.laws import SPACES, Kernel, Known, law_of, places, summands
from ppl_mh.display.objects import Proportional, Space, Transformed
from ppl_mh.display.ratio import acceptance_of
from ppl_mh.display.symbolic import Converter
from ppl_mh.display.vectors import vector_law
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.steps import MH
from ppl_mh.language.symbolic import FAMILIES, Truncated


def conditional(bound: Bound, unknown: Any) -> sp.Basic:
    """The full conditional of the element named.

    A bare name gives that of the whole vector if it is a dense Gaussian, a Dict by element if the
    model treats a few elements each in its own way, and else that of the general element.
    """
    variable, subscripts = bound.unknown(unknown)
    factors = summands(completed(bound.joint, [variable.array]))
    if subscripts is None and (whole := vector_law(factors, variable, bound.joint)):
        return _distribution(whole, Converter(bound.symbols, whole.element))
    c = condition(factors, variable)
    if subscripts is None:
        each = [law_of(c, (*place, *c.site.own_indices)) for place in places(c)]
        shown = {_element(law, bound): _shown(law, bound) for law in each}
        return sp.Dict(shown) if len(shown) > 1 else _shown(each[0], bound)
    own, n = subscripts[len(c.site.indices) :], len(c.site.indices)
    others = frozenset().union(*(s.indices for s in subscripts[:n]))
    entire = all(
        s.op == "index" and s.range == i.range for s, i in zip(own, c.site.own_indices, strict=True)
    )
    if not entire or len(set(own) - others) < len(own):
        raise ModelError(
            f"{variable.name} lies in {SPACES[variable.space]}, so it has a conditional only "
            f"as a whole: write {variable.element!r}, not {unknown}."
        )
    if any(s.unknowns for s in subscripts):
        raise ModelError(f"The subscripts of {unknown} must not depend on unknowns.")
    return _shown(law_of(c, subscripts), bound)


def _element(law: Known | Kernel, bound: Bound) -> sp.Expr:
    return Converter(bound.symbols, law.element).expression(law.element)


def _shown(law: Known | Kernel, bound: Bound) -> sp.Basic:
    convert = Converter(bound.symbols, law.element)
    if isinstance(law, Known):
        return _distribution(law, convert)
    density = convert.expression(where(law.allowed, law.log_density, -INFINITY))
    return Proportional(convert.expression(law.element), density, _support(law, convert))


def acceptance(bound: Bound, step: Any) -> sp.Expr:
    """min(1, π(x')q(x|x') / π(x)q(x'|x)) for a step that the user named."""
    if not isinstance(step, MH):
        raise ModelError(f"acceptance needs an mh.MH step, not {type(step).__name__}.")
    moving = [bound.unknown(x)[0].array for x in step.unknowns]
    (derived,) = named_steps(summands(completed(bound.joint, moving)), bound, [step])
    assert isinstance(derived, Metropolis)
    # The site has the indices of the first unknown, as the user wrote them.
    found = acceptance_of(derived, derived.conditional, bound.unknown(step.unknowns[0])[1])
    convert = Converter(bound.symbols, found.element, found.loose)
    ratio, test = convert.expression(found.ratio), convert.condition(found.allowed)
    value = sp.Min(1, ratio, evaluate=bool(ratio.is_number))
    if test in (sp.true, sp.false):
        return value if test else sp.S.Zero
    return sp.Piecewise((value, test), (0, True), evaluate=False)


def _distribution(law: Known, convert: Converter) -> sp.Basic:
    result = FAMILIES[law.family](**{k: convert.expression(t) for k, t in law.parameters.items()})
    if law.bounds:
        result = Truncated(result, **{k: convert.expression(t) for k, t in law.bounds.items()})
    if law.subject is law.element:
        return result
    return Transformed(convert.expression(law.subject), result)


def _support(law: Kernel, convert: Converter) -> sp.Set:
    variable = law.variable
    if variable.space in SPACES:
        return Space(Str(SPACES[variable.space]))
    low, high = map(convert.expression, (law.lower, law.upper))
    if variable.levels is not None:
        whole = sp.FiniteSet(*(convert.expression(number(v)) for v in variable.levels))
        if low.is_number and high.is_number:
            return sp.FiniteSet(*(v for v in whole if low <= v <= high))
    elif not variable.discrete:
        return sp.Interval.open(low, high)
    elif all(end.is_Integer or end.is_infinite for end in (low, high)):
        return sp.Integers if low == -sp.oo == -high else sp.Range(low, high + 1)
    else:
        whole = sp.Integers
    x = convert.expression(law.element)
    tests = (
        to(x, end, evaluate=False)
        for to, end in ((sp.Ge, low), (sp.Le, high))
        if not end.is_infinite
    )
    return sp.ConditionSet(x, sp.And(*tests), whole)
