"""Metropolis–Hastings steps: each kind of proposal as its draws and its Hastings term."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.calculus import derivative
from ppl_mh.algebra.functions import apply, log
from ppl_mh.algebra.logic import where
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import reduction, substitute
from ppl_mh.algebra.terms import INFINITY, ZERO, Array, Term, data, index, variate, walk
from ppl_mh.derive.conditional import Conditional, closure, condition
from ppl_mh.derive.sites import MOST_LEVELS, level_count, level_of, level_value, levels, relevant
from ppl_mh.derive.steps import Metropolis
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.columns import is_instance
from ppl_mh.language.joint import Factor, Variable

FEW_LEVELS = 32  # up to this many, the default proposal is uniform over them
Subscripts = dict[Term, Term]  # the user's indices -> the site's


def metropolis(
    factors: Sequence[Factor], bound: Bound, proposals: dict[Variable, tuple[Any, Subscripts]]
) -> Metropolis:
    variables = tuple(proposals)
    c = condition(factors, *variables)
    site, own = c.site, relevant(factors, *variables)
    given = [proposal for proposal, _ in proposals.values()]
    if all(proposal is None for proposal in given):
        if not all(level_count(v) <= FEW_LEVELS for v in variables):
            widths = tuple(Array("width_" + v.name, v.array.shape) for v in variables)
            draws = tuple(
                _walk(v, w[site.indices], x)
                for v, w, x in zip(variables, widths, site.old, strict=True)
            )
            return Metropolis(
                variables, own, "you asked for a random walk", c, draws, ZERO, None, widths
            )
        given = [np.full((n, n), 1 / n) for n in (int(level_count(v)) for v in variables)]
    kinds = {_is_matrix(p) or bound.is_distribution(p) for p in given}
    if len(kinds) > 1 or any(p is None for p in given):
        raise ModelError(
            f"The proposals for {', '.join(v.name for v in variables)} must be of one kind."
        )
    pairs = zip(
        variables, site.old, site.new, given, (at for _, at in proposals.values()), strict=True
    )
    if kinds == {False}:
        draws = tuple(_in_site(c, bound.term(p, tuple(at)), at) for _, _, _, p, at in pairs)
        return Metropolis(
            variables, own, "you gave the move", c, draws, _involution(c, bound, draws), None, ()
        )
    drawn = [
        _from_matrix(v, old, new, p)
        if _is_matrix(p)
        else _from_distribution(c, bound, v, new, p, at)
        for v, old, new, p, at in pairs
    ]
    forward = add(*(density for _, density in drawn))
    # Written with the stand-ins at the site, then swapped: other elements stay as they are.
    spare = {new: Array("spare", (), new.integer, new.low, new.high)[()] for new in site.new}
    backward = site.localise(substitute(forward, spare))
    backward = substitute(backward, dict(zip(spare.values(), site.old, strict=True)))
    draws = tuple(draw for draw, _ in drawn)
    return Metropolis(
        variables, own, "you gave the proposal", c, draws, backward - forward, forward, ()
    )


def _walk(variable: Variable, width: Term, old: Term) -> Term:
    if variable.levels is not None:
        level = index("level", len(variable.levels))
        return level_value(variable, reduction("categorical", ZERO, level))
    step = width * variate("normal")
    if variable.discrete:
        return old + apply("sign", step) * apply("ceiling", apply("abs", step))
    return old + step


def _is_matrix(proposal: Any) -> bool:
    nested = isinstance(proposal, list | tuple) or is_instance(proposal, "sympy", "MatrixBase")
    return nested or getattr(proposal, "ndim", 0) == 2


def _from_matrix(variable: Variable, old: Term, new: Term, proposal: Any) -> tuple[Term, Term]:
    n, name = level_count(variable), variable.name
    if n > MOST_LEVELS:
        raise ModelError(
            f"A proposal matrix needs at most {MOST_LEVELS} values, and {name} has more."
        )
    try:
        Q = np.array(proposal.toarray() if hasattr(proposal, "toarray") else proposal, float)
    except (TypeError, ValueError):
        raise ModelError(f"The proposal matrix for {name} must be rows of numbers.") from None
    if Q.shape != (n, n):
        raise ModelError(
            f"{name} has {int(n)} values, but its proposal matrix has shape {Q.shape}."
        )
    for row in np.flatnonzero(~((Q >= 0).all(1) & (np.abs(Q.sum(1) - 1) < 1e-9))):
        raise ModelError(
            f"Row {row} of the proposal matrix for {name} is not a distribution: it is {Q[row]}."
        )
    q, level = data("Q", Q), index("level", int(n))
    chosen = reduction("categorical", log(q[level_of(variable, old), level]), level)
    return level_value(variable, chosen), log(q[level_of(variable, old), level_of(variable, new)])


def _in_site(c: Conditional, term: Term, at: Subscripts) -> Term:
    term = substitute(term, at)
    if stray := term.indices.difference(c.site.indices):
        name, extra = c.variable.name, min(i.name for i in stray)
        raise ModelError(f"The proposal for {name} has the index {extra}, which {name} lacks.")
    if any(a.inputs & c.site.stand_ins.keys() for a in term.unknowns):
        raise ModelError(
            f"The proposal for {c.variable.name} cannot use a recursion that depends on it."
        )
    return term


def _from_distribution(
    c: Conditional, bound: Bound, variable: Variable, new: Term, proposal: Any, at: Subscripts
) -> tuple[Term, Term]:
    value = replace(new.value, shape=variable.array.shape)[tuple(at)]
    q, at = bound.distribution(proposal, value), at | {value: new}
    if q.discrete != variable.discrete:
        kinds = ["continuous", "discrete"][:: 1 if variable.discrete else -1]
        raise ModelError(
            f"{variable.name} is {kinds[1]}, but its proposal {proposal} is {kinds[0]}."
        )
    if q.draw is None:
        raise ModelError(
            f"There is no way to draw from the proposal {proposal} for {variable.name}."
        )
    return _in_site(c, q.draw, at), _in_site(
        c, where(q.valid * q.support, q.log_density, -INFINITY), at
    )


def _involution(c: Conditional, bound: Bound, draws: tuple[Term, ...]) -> Term:
    """Check that a move undoes itself; returns the log of its Jacobian."""
    site, names = c.site, ", ".join(v.name for v in c.site.variables)
    local = [site.localise(draw) for draw in draws]
    n, rng = max(2, min(200, 10**6 // max(1, c.variable.array.size))), np.random.default_rng(0)
    states = {v.array: _anywhere(v, n, rng) for v in bound.joint.variables}
    for old, again in zip(site.old, local, strict=True):
        twice = substitute(again, dict(zip(site.new, draws, strict=True)))
        start, end = (evaluate_batch(t, site.indices, states, n) for t in (old, twice))
        wrong = np.isfinite(end) & ~np.isclose(start, end, 1e-7, 1e-9)
        if wrong.any() or not np.isfinite(end).any():
            raise ModelError(
                f"The move proposed for {names} is not its own inverse: made twice, it takes "
                f"{start.flat[wrong.argmax()]:g} to {end.flat[wrong.argmax()]:g}. "
                "Give a distribution instead."
            )
    moving = [
        (f, x) for f, x, v in zip(local, site.new, site.variables, strict=True) if not v.discrete
    ]
    if any(t.bound and site.varies(t) for t in walk(*(f for f, _ in moving))):
        raise ModelError(
            f"The Jacobian of the move proposed for {names} cannot be derived through a sum."
        )
    jacobian = _determinant([[derivative(f, x) for _, x in moving] for f, _ in moving])
    return log(apply("abs", substitute(jacobian, dict(zip(site.new, site.old, strict=True)))))


def _determinant(rows: list[list[Term]]) -> Term:
    if not rows:
        return ZERO + 1
    minors = (
        (n, [row[:n] + row[n + 1 :] for row in rows[1:]])
        for n, a in enumerate(rows[0])
        if a is not ZERO
    )
    return add(*((-1) ** n * rows[0][n] * _determinant(minor) for n, minor in minors))


def _anywhere(variable: Variable, n: int, rng: np.random.Generator) -> np.ndarray:
    """Values spread over an unknown's own range."""
    shape, (low, high) = (n, *variable.array.shape), closure(variable.array)
    if level_count(variable) <= MOST_LEVELS:
        return rng.choice(levels(variable), shape)
    low = low if low > -np.inf else min(high, 0) - 10
    x = rng.uniform(low, high if high < np.inf else max(low, 0) + 10, shape)
    return np.round(x) if variable.discrete else x
