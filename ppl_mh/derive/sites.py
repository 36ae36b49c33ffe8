"""The step that suits one unknown by itself."""

from collections.abc import Sequence

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.terms import Term, data, index, size
from ppl_mh.derive.conditional import Conditional, condition
from ppl_mh.derive.families import recognise
from ppl_mh.derive.steps import Draw, Enumerate, SiteStep, SliceStep
from ppl_mh.language.joint import Factor, Variable

MOST_LEVELS = 4096  # a wider range of integers gets a slice step


def level_count(variable: Variable) -> float:
    if variable.levels is not None:
        return len(variable.levels)
    return variable.array.high - variable.array.low + 1 if variable.discrete else np.inf


def levels(variable: Variable) -> np.ndarray:
    """The values of a finite unknown, in increasing order."""
    if variable.levels is not None:
        return np.sort(variable.levels)
    return np.arange(int(variable.array.low), int(variable.array.high) + 1)


def level_value(variable: Variable, level: Term) -> Term:
    if variable.levels is not None:
        return data("levels", levels(variable))[level]
    return level + size(int(variable.array.low)) if variable.array.low else level


def exact_step(
    factors: Sequence[Factor], c: Conditional, reason: str = ""
) -> Draw | Enumerate | None:
    """A Gibbs step, if the conditional is finite or of a known family."""
    variables, own = c.site.variables, relevant(factors, *c.site.variables)
    n = np.prod([level_count(v) for v in variables])
    if n <= MOST_LEVELS:
        level = index("level", int(n))
        if len(variables) == 1:
            values = [level_value(c.variable, level)]
        else:
            grids = np.meshgrid(*map(levels, variables), indexing="ij")
            values = [data("levels", grid.ravel())[level] for grid in grids]
        return Enumerate(
            variables, own, reason or f"it has {int(n)} values", c, level, tuple(values)
        )
    if (law := recognise(c)) is not None and law.drawable:
        return Draw(variables, own, reason or "its conditional is of a known family", c, law)
    return None


def site_step(factors: Sequence[Factor], variable: Variable) -> SiteStep:
    c = condition(factors, variable)
    reason = "its conditional is of no family that can be drawn directly"
    return exact_step(factors, c) or SliceStep((variable,), relevant(factors, variable), reason, c)


def relevant(factors: Sequence[Factor], *variables: Variable) -> tuple[Factor, ...]:
    arrays = {v.array for v in variables}
    return tuple(f for f in factors if not f.term.unknowns.isdisjoint(arrays))


def level_of(variable: Variable, value: Term) -> Term:
    """The position of a value among the levels."""
    if variable.levels is not None:
        return add(*(compare("<=", level, value) for level in levels(variable)[1:].tolist()))
    return value - size(int(variable.array.low)) if variable.array.low else value
