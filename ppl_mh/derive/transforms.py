"""Maps from unconstrained coordinates to each kind of support, with their Jacobians."""

from dataclasses import dataclass

import numpy as np

from ppl_mh.algebra.arithmetic import sqrt
from ppl_mh.algebra.functions import apply, exp, log
from ppl_mh.algebra.logic import compare, equal, where
from ppl_mh.algebra.sums import fresh, matrix_function, reduction, total
from ppl_mh.algebra.terms import (
    FALSE,
    INFINITY,
    ONE,
    TRUE,
    ZERO,
    Array,
    Assignment,
    Loop,
    Term,
    data,
    index,
    size,
    walk,
)
from ppl_mh.derive.hierarchy import Correlated, Standard
from ppl_mh.derive.summands import Summand
from ppl_mh.language.joint import Variable

TINY = 5e-324
UNBOUNDED = (-INFINITY, INFINITY)
LONGEST_CENTRED = 8  # centring the start of a longer vector throws the rest of it about


@dataclass(frozen=True, eq=False)
class Centring:
    """The arrays through which warm-up chooses how far to centre each element."""

    location: Array
    scale: Array
    precision: Array
    centre: Array

    @classmethod
    def of(cls, x: Array) -> "Centring":
        def row(name: str, low: float = -np.inf) -> Array:
            return Array(f"{x.name}_{name}", x.shape, low=low)

        return cls(row("location"), row("scale"), row("precision", 0), row("centre"))

    def blend(self, prior: Standard, at: tuple[Term, ...]) -> tuple[Term, Term]:
        """Shift and width, in units of the scale, of the prior times N(centre, 1/precision)."""
        pull = prior.scale * self.precision[at]
        width = 1 / sqrt(1 + prior.scale * pull)
        return pull * (self.centre[at] - prior.location) * width * width, width

    def report(self, prior: Standard, at: tuple[Term, ...]) -> tuple[Assignment, ...]:
        return Assignment(self.location[at], prior.location), Assignment(
            self.scale[at], prior.scale
        )


@dataclass(frozen=True, eq=False)
class Transform:
    variable: Variable
    position: Array
    constrain: tuple[Loop, ...]
    unconstrain: tuple[Loop, ...]
    jacobian: tuple[Summand, ...]
    # The variable in a form whose logs stay accurate when it rounds to an end of its range.
    exact: Term | None = None
    centring: Centring | None = None


def assign(indices: tuple[Term, ...], target: Term, value: Term) -> Loop:
    return Loop(indices, (Assignment(target, value),))


def _position(variable: Variable, shape: tuple[int, ...] | None = None) -> Array:
    return Array(variable.name + "_free", variable.array.shape if shape is None else shape)


def interval(variable: Variable, lower: Term, upper: Term) -> Transform:
    """Bounds may move with other unknowns or earlier elements, and be infinite for some."""
    at, x, position = variable.indices, variable.element, _position(variable)
    u, width = position[at], upper - lower
    below, above = _is_finite(lower), _is_finite(-upper)

    def by_case(both: Term, left: Term, right: Term, neither: Term) -> Term:
        return where(below, where(above, both, left), where(above, right, neither))

    value = by_case(lower + width * apply("expit", u), lower + exp(u), upper - exp(u), u)
    back = by_case(log(x - lower) - log(upper - x), log(x - lower), log(upper - x), x)
    jacobian = by_case(log(width) + u - 2 * apply("softplus", u), u, u, ZERO)
    exact = None if (lower.unknowns or upper.unknowns) else value
    return Transform(
        variable,
        position,
        (assign(at, x, value),),
        (assign(at, u, back),),
        ((jacobian, at),),
        exact,
    )


def _is_finite(lower: Term) -> Term:
    if lower is -INFINITY:
        return FALSE
    return TRUE if _always_finite(lower) else compare("<", -INFINITY, lower)


def _always_finite(bound: Term) -> bool:
    if bound.op == "max":
        return any(map(_always_finite, bound.args))
    if bound.op in ("where", "largest", "*", "+"):
        return all(map(_always_finite, bound.args))
    known = (t for t in walk(bound) if t.op in ("number", "element") and not t.unknowns)
    return all(max(-t.low, t.high) < np.inf for t in known)


def hierarchical(
    variable: Variable, prior: Standard, logged: bool, bounds: tuple[Term, Term] = UNBOUNDED
) -> Transform:
    """Non-centred where the scale is small, and centred where the data say more than the prior.

    With w the width, t = w² location + w S (u + w S p c): of a series, only the first product
    waits for earlier elements. Then x is t, exp(t), or t bent to stay within the bounds.
    """
    at, x, position = variable.indices, variable.element, _position(variable)
    centring, (location, scale, _) = Centring.of(variable.array), prior
    width = Array(variable.name + "_width", variable.array.shape, low=TINY, high=1)[at]
    pull = width * scale * centring.precision[at] * centring.centre[at]
    t = Array(variable.name + "_unbounded", variable.array.shape)[at]
    if logged:
        value, inverse, slope = exp(t), log(x), t
    elif bounds != UNBOUNDED:
        value, inverse, slope = _bent(t, x, width * scale, *bounds)
    else:
        t, value, inverse, slope = x, x, x, ZERO
    first = (Assignment(width, centring.blend(prior, at)[1]),)
    forward = (
        Assignment(t, width**2 * location + width * scale * (position[at] + pull)),
        *([] if t is x else [Assignment(x, value)]),
        *centring.report(prior, at),
    )
    back = (inverse - width**2 * location) / (width * scale) - pull
    loops = [first + forward] if variable.array in scale.unknowns else [first, forward]
    return Transform(
        variable,
        position,
        tuple(Loop(at, steps) for steps in loops),
        (Loop(at, (*first, Assignment(position[at], back))),),
        ((log(scale) + log(width) + slope, at),),
        value if logged else None,
        centring,
    )


def _bent(t: Term, x: Term, h: Term, lower: Term, upper: Term) -> tuple[Term, Term, Term]:
    """x = t + h softplus((lower - t)/h) - h softplus((t - upper)/h), its inverse and log slope."""
    value, inverse, slope = apply("min", apply("max", t, lower), upper), x, ZERO
    for sign, end in ((1, lower), (-1, upper)):
        finite, beyond = _is_finite(sign * end), sign * (end - t) / h
        if finite is not FALSE:
            value += finite * sign * h * apply("softplus", -apply("abs", beyond))
            inverse += finite * sign * h * log(1 - exp(sign * (end - x) / h))
            slope -= finite * apply("softplus", beyond)
    both = _is_finite(lower) * _is_finite(-upper)
    return (
        value,
        inverse,
        slope + (ZERO if both is FALSE else both * log(1 - exp((lower - upper) / h))),
    )


def whitened(variable: Variable, prior: Correlated) -> Transform:
    """x = μ + L z, each element centred given the earlier ones. Stands in for the prior factor."""
    at, x, position = variable.indices, variable.element, _position(variable)
    a, b = at[-1], fresh(at[-1], at)
    z, centring = Array(variable.name + "_white", variable.array.shape), Centring.of(variable.array)
    earlier = total(compare("<", b, a) * prior.root(a, b) * z[*at[:-1], b], b)
    mean = Array(variable.name + "_mean", variable.array.shape)[at]
    given = Standard(mean, prior.root(a, a))
    centred = len(a.range) <= LONGEST_CENTRED
    shift, width = centring.blend(given, at) if centred else (ZERO, ONE)
    predict = Assignment(mean, prior.location + earlier)
    forward = (
        Assignment(z[at], shift + width * position[at]),
        Assignment(x, mean + given.scale * z[at]),
    )
    back = (
        Assignment(z[at], (x - mean) / given.scale),
        Assignment(position[at], (z[at] - shift) / width),
    )
    return Transform(
        variable,
        position,
        (Loop(at, (predict, *forward, *centring.report(given, at) * centred)),),
        (Loop(at, (predict, *back)),),
        ((log(given.scale) + log(width) - z[at] ** 2 / 2, at),),
        centring=centring if centred else None,
    )


def simplex(variable: Variable) -> Transform:
    """Log-ratios to the last element; the Jacobian is Π x_k."""
    (*lead, k), x = variable.indices, variable.array
    last, m = x.shape[-1] - 1, fresh(variable.indices[-1], variable.indices)
    position, logs = _position(variable, (*x.shape[:-1], last)), Array("log_" + x.name, x.shape)
    j, at = index(m.name, last), variable.indices

    def ratio(i: Term) -> Term:
        return compare("<", i, size(last)) * position[*lead, i]

    value = ratio(k) - reduction("logsumexp", ratio(m), m)
    back = log(x[*lead, j]) - log(x[*lead, size(last)])
    return Transform(
        variable,
        position,
        (Loop(at, (Assignment(logs[at], value), Assignment(x[at], exp(logs[at])))),),
        (assign((*lead, j), position[*lead, j], back),),
        ((logs[at], at),),
        exp(logs[at]),
    )


def positive_definite(variable: Variable) -> Transform:
    """X = L Lᵀ with L = D U: U is unit lower triangular with entries sinh(u), D is diagonal.

    D is exp(u) for a covariance and makes the rows unit vectors for a correlation. In both the
    Jacobian is Π D_a^(n+1) Π cosh(u), times 2^n for a covariance.
    """
    (*lead, a, b), x = variable.indices, variable.array
    n, scaled = x.shape[-1], variable.space == "covariance"
    rows, columns = np.tril_indices(n, 0 if scaled else -1)
    packed = np.zeros((n, n), int)
    packed[rows, columns] = np.arange(len(rows))
    position, slot = _position(variable, (*x.shape[:-2], len(rows))), data("slot", packed)
    U, log_D = Array(x.name + "_unit", x.shape), Array(x.name + "_log_scale", x.shape[:-1])
    c, below, u = fresh(a, variable.indices), compare("<", b, a), position[*lead, slot[a, b]]
    scale = position[*lead, slot[a, a]] if scaled else -log(total(U[*lead, a, c] ** 2, c)) / 2
    value = exp(log_D[*lead, a] + log_D[*lead, b]) * total(U[*lead, a, c] * U[*lead, b, c], c)
    p = index(c.name, len(rows))
    i, j = data("row", rows)[p], data("column", columns)[p]
    entry, diagonal = (matrix_function("cholesky", variable.element, a, b, i, k) for k in (j, i))
    back = where(equal(i, j), log(diagonal), apply("asinh", entry / diagonal))
    return Transform(
        variable,
        position,
        (
            assign(variable.indices, U[variable.indices], equal(a, b) + below * apply("sinh", u)),
            assign((*lead, a), log_D[*lead, a], scale),
            assign(
                variable.indices,
                variable.element,
                value if scaled else where(equal(a, b), 1, value),
            ),
        ),
        (assign((*lead, p), position[*lead, p], back),),
        (
            (size(n + 1) * log_D[*lead, a] + (log(2) if scaled else ZERO), (*lead, a)),
            (below * log(apply("cosh", u)), variable.indices),
        ),
    )
