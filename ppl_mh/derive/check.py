"""Derived forms checked against the joint at random points, before any of them is trusted.

Between two states, each form must change by as much as the log-density that it came from.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.logic import compare, where
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import substitute, total
from ppl_mh.algebra.terms import INFINITY, TRUE, Array, Term, count, number
from ppl_mh.derive.quadratic import quadratics
from ppl_mh.derive.sites import MOST_LEVELS, level_count, levels
from ppl_mh.derive.steps import Draw, GaussianBlock, Plan, SiteStep
from ppl_mh.derive.summands import is_constraint
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Factor, Variable

States = dict[Array, np.ndarray]  # stacked on a first axis
POINTS = 6
ROWS_PER_CHECK = 10**6  # with more rows than this, fewer points are tried


def check(plan: Plan, start: States) -> None:
    """`start` is one state of positive density."""
    rng = np.random.default_rng(0)
    _check_hoisting(plan, start, rng)
    for step in plan.steps:
        unknowns = {a for f in step.factors for a in f.term.unknowns if not a.definition}
        if not unknowns <= start.keys():
            continue
        if isinstance(step, SiteStep):
            _check_site(step, start, rng)
        elif isinstance(step, GaussianBlock):
            _check_block(step, start, rng)


def _log_density(
    factors: Iterable[Factor], states: States, n: int
) -> tuple[np.ndarray, np.ndarray]:
    """Its value in each state, and the size of what was added up, which sets the rounding."""
    values = [evaluate_batch(total(f.term, *f.indices), (), states, n) for f in factors]
    parts = np.reshape(values, (len(values), n))
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(parts.sum(0), nan=-np.inf, neginf=-np.inf), np.abs(parts).sum(0)


def _compare(what: str, derived: np.ndarray, joint: np.ndarray, magnitude: np.ndarray) -> None:
    """The first state is the start."""
    with np.errstate(invalid="ignore"):
        derived = np.nan_to_num(derived, nan=-np.inf, neginf=-np.inf)
        ours, theirs = derived - derived[0], joint - joint[0]
        tolerance = 1e-7 + 1e-8 * (magnitude + magnitude[0] + np.abs(derived))
        agree = np.where(
            np.isfinite(ours + theirs), np.abs(ours - theirs) <= tolerance, ours == theirs
        )
    if np.isfinite(joint[0]) and not agree.all():
        raise ModelError(
            f"{what} changes by {ours[~agree][0]:.12g} where the model changes by "
            f"{theirs[~agree][0]:.12g}, so it cannot be trusted. "
            "This is a fault in ppl_mh: please report it."
        )


def _nearby(variable: Variable, x: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """x itself and n - 1 other values in the unknown's own range, near and far."""
    shape, array = (n, *x.shape), variable.array
    reach = np.geomspace(0.01, 3, n).reshape(n, *[1] * x.ndim)
    if level_count(variable) <= MOST_LEVELS:
        out = rng.choice(levels(variable), shape).astype(x.dtype)
    elif variable.space == "simplex":
        out = (x + rng.dirichlet(np.ones(x.shape[-1]), shape[:-1])) / 2
    elif variable.space in ("covariance", "correlation"):
        weight = rng.uniform(0.2, 1, (*shape[:-2], 1, 1))
        out = weight * x + (1 - weight) * np.eye(x.shape[-1])
    else:
        out = x + reach * rng.normal(size=shape) * (1 + 3 * variable.discrete)
        out = np.round(out) if variable.discrete else out
        out = np.where((array.low <= out) & (out <= array.high), out, x)
    out[0] = x
    return out


def _repeat(start: States, n: int) -> States:
    return {array: np.broadcast_to(x, (n, *np.shape(x))) for array, x in start.items()}


def _points(factors: Iterable[Factor]) -> int:
    return POINTS if sum(count(f.indices) for f in factors) < ROWS_PER_CHECK else 2


def _check_hoisting(plan: Plan, start: States, rng: np.random.Generator) -> None:
    n = _points(plan.joint.factors) // 2 + 1
    states = _repeat(start, n)
    states |= {
        v.array: _nearby(v, start[v.array], n, rng) for v in plan.joint.variables if not v.discrete
    }
    if all(v.discrete for v in plan.joint.variables):
        if _points(plan.factors) < POINTS:  # the check of each site covers it in one pass
            return
        states |= {v.array: _nearby(v, start[v.array], n, rng) for v in plan.joint.variables}
    derived, extent = _log_density(plan.factors, states, n)
    joint, magnitude = _log_density(plan.joint.factors, states, n)
    _compare("The simplified log-density", derived, joint, magnitude + extent)


def _elements(
    indices: Sequence[Term], many: bool, rng: np.random.Generator
) -> Iterator[tuple[int, ...]]:
    """The edges are where mistakes hide."""
    if count(indices):
        picks = [tuple(i.range[0] for i in indices), tuple(i.range[-1] for i in indices)]
        picks.append(tuple(int(rng.integers(i.range.stop)) for i in indices))
        yield from dict.fromkeys(picks if many else picks[:1])


def _check_site(step: SiteStep, start: States, rng: np.random.Generator) -> None:
    c, n = step.conditional, _points(step.factors)
    derived = c.log_density
    if isinstance(step, Draw):
        law, x, inside = step.law, c.site.new[0], TRUE
        if law.draw is not None:  # the family's own support, or its truncation
            inside = compare("<=", c.lower, x) * compare("<=", x, c.upper)
        derived = where(inside, law.kernel, -INFINITY)
    for place in _elements(c.site.indices, n == POINTS, rng):
        before = _repeat(start, n)
        after = dict(before)
        for variable, new in zip(step.variables, c.site.stand_ins.values(), strict=True):
            before[new] = _nearby(variable, np.asarray(start[variable.array][place]), n, rng)
            after[variable.array] = before[variable.array].copy()
            np.moveaxis(after[variable.array], 0, len(place))[place] = before[new]
        at_site = substitute(derived, dict(zip(c.site.indices, map(number, place), strict=True)))
        opaque = any(a.definition for a in derived.unknowns)
        values = evaluate_batch(at_site, (), before | after if opaque else before, n)
        _compare(f"The conditional of {step.names}", values, *_log_density(step.factors, after, n))


def _check_block(step: GaussianBlock, start: States, rng: np.random.Generator) -> None:
    """For a quadratic, f(x + d) + f(x - d) - 2 f(x) is twice its second-degree part at d."""
    moves = {v.array: rng.normal(size=v.array.shape) for v in step.variables}
    states = _repeat(start, 3) | {
        a: np.stack([start[a], start[a] + d, start[a] - d]) for a, d in moves.items()
    }
    joint, magnitude = _log_density((f for f in step.factors if not is_constraint(f)), states, 3)
    forms = []
    for form in quadratics(step.factors, moves) or ():
        left, right = (
            add(*(total(p.weight * p.atom, *p.over) for p in side))
            for side in (form.left, form.right)
        )
        forms.append(total(form.weight * left * right, *form.indices))
    curvature = evaluate_batch(add(*forms), (), _repeat(start | moves, 1), 1)[0]
    observed = np.array([0, joint[1] + joint[2] - 2 * joint[0]])
    _compare(
        f"The precision of {step.names}", np.array([0, 2 * curvature]), observed, magnitude[1:]
    )
