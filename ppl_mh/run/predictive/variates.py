"""One row of a statement, drawn: as loops for a vector or a matrix."""

from dataclasses import dataclass

from ppl_mh.algebra.arithmetic import mul, sqrt
from ppl_mh.algebra.functions import apply, exp
from ppl_mh.algebra.logic import compare, either, equal, where
from ppl_mh.algebra.sums import matrix_function, reduction, substitute, total
from ppl_mh.algebra.terms import (
    INFINITY,
    ONE,
    Array,
    Assignment,
    Loop,
    Operand,
    Term,
    as_term,
    data,
    index,
    node,
    size,
    variate,
)
from ppl_mh.language.distributions import Censored, Distribution, Truncated
from ppl_mh.language.syntax import Mistake

MANY_TRIES = 10**6
FEW_TRIES = 50


@dataclass(frozen=True)
class Repeat:
    """Run a loop until a condition holds, at most so many times; then, if `needed`, fail."""

    loop: Loop
    until: Term
    tries: int
    needed: bool = True


Body = list[Loop | Repeat]


def _loop(indices: tuple[Term, ...], *pairs: tuple[Term, Operand]) -> Loop:
    return Loop(indices, tuple(Assignment(target, as_term(value)) for target, value in pairs))


def draw(law: Distribution, x: Term, fresh: Term, known: Term) -> Body:
    """Draw the element x. Where `fresh` is false, an entry of a normal vector is `known`."""
    match type(law).__name__:
        case "MvNormal":
            return _normal(law, x, fresh, known)
        case "Dirichlet":
            return _dirichlet(law.a, law.own[0], x)
        case "Multinomial":
            return _multinomial(law, x)
        case "Wishart" | "InverseWishart" as name:
            return _wishart(law, x, name == "InverseWishart")
        case "LKJ":
            return _lkj(law, x)
    if (value := law.draw()) is not None:
        return [_loop((), (x, value))]
    if isinstance(law, Censored):
        lower, upper = law.limits()
        clipped = apply("min", apply("max", x, lower), upper)
        return [*draw(law.dist, x, fresh, known), _loop((), (x, clipped))]
    return _truncated(law, x)


def _truncated(law: Distribution, x: Term) -> Body:
    """By rejection. A count whose part is small is then found by adding up its probabilities."""
    inner = law
    while isinstance(inner, Truncated):
        inner = inner.dist
    if (value := inner.draw()) is None:
        raise Mistake("there is no way to draw from this distribution")
    trial, left = Array("trial")[()], Array("left")[()]
    inside = mul(*(condition.holds for condition in law.support(trial)))
    done = either(inside, node("!=", (trial, trial)))  # NaN comes from a bad parameter
    attempt, keep = _loop((), (trial, value)), _loop((), (x, trial))
    if not law.discrete:
        return [attempt, Repeat(attempt, done, MANY_TRIES), keep]
    low, high = law.bounds()
    start = _loop(
        (), (left, where(done, 0, variate("uniform"))), (trial, where(done, trial, low - 1))
    )
    count = _loop((), (trial, trial + 1), (left, left - exp(law.log_density(trial))))
    found = either(compare("<=", left, 0), compare("<=", high, trial))
    rejection = Repeat(attempt, done, FEW_TRIES, needed=False)
    return [attempt, rejection, start, Repeat(count, found, MANY_TRIES), keep]


def draw_flat(law: Distribution, x: Term) -> Body:
    """Draw evenly on a set. A bound that moves is left to the constraints."""
    if law.space == "simplex":
        return _dirichlet(ONE, law.own[0], x)
    if law.levels:
        chosen = apply("floor", size(len(law.levels)) * variate("uniform"))
        return [_loop((), (x, data("levels", law.levels)[chosen]))]
    low, high = map(as_term, law.bounds())
    low = as_term(low.low) if low.unknowns else low
    high = as_term(high.high) if high.unknowns else high
    if low is -INFINITY or high is INFINITY:
        raise Mistake("a flat density on an unbounded set cannot be drawn from; use a `~` prior")
    value = low + (high - low + int(law.discrete)) * variate("uniform")
    return [_loop((), (x, apply("floor", value) if law.discrete else value))]


def _cholesky(entry: Term, law: Distribution, row: Term, column: Term) -> Term:
    a, b = (index(name, len(row.range)) for name in (" a", " b"))
    entry = substitute(entry, dict(zip(law.own, (a, b), strict=True)))
    return matrix_function("cholesky", entry, a, b, row, column)


def _normal(law: Distribution, x: Term, fresh: Term, known: Term) -> Body:
    """x = mu + L e. Solving for the e of the leading, known entries conditions on them."""
    k, n = law.own[0], len(law.own[0].range)
    c, e, mean = index(" c", n), Array("noise", (n,)), Array("mean")[()]
    cov = law.cov if "cov" in law.given else law.inverse(law.prec)
    before = total(compare("<", c, k) * _cholesky(cov, law, k, c) * e[c], c)
    scale = _cholesky(cov, law, k, k)
    noise = where(fresh, variate("normal"), (known - mean) / scale)
    value = where(fresh, mean + scale * e[k], x)
    return [_loop((k,), (mean, law.mu + before), (e[k], noise), (x, value))]


def _dirichlet(a: Term, k: Term, x: Term) -> Body:
    c, logs, whole = index(" c", len(k.range)), Array("logs", (len(k.range),)), Array("whole")[()]
    return [
        _loop((k,), (logs[k], variate("log_gamma", a))),
        _loop((), (whole, reduction("logsumexp", logs[c], c))),
        _loop((k,), (x, exp(logs[k] - whole))),
    ]


def _multinomial(law: Distribution, x: Term) -> Body:
    """Each count is binomial, among the trials and the categories that are left."""
    k, n = law.own[0], len(law.own[0].range)
    tail, left, count = Array("tail", (n,)), Array("left")[()], Array("count")[()]
    summed = _loop((k,), (left, left + law.p), (tail[k], left))
    share = where(compare("<", 0, tail[k]), apply("min", law.p / tail[k], 1), 0)
    return [
        _loop((), (left, 0)),
        Loop(summed.indices, summed.assignments, backwards=True),
        _loop((), (left, law.n)),
        _loop((k,), (count, variate("binomial", left, share)), (x, count), (left, left - count)),
    ]


def _triangle(law: Distribution, df: Term) -> tuple[Array, Loop]:
    """Standard normals below the diagonal, and on it the root of a chi-square."""
    (a, b), A = law.own, Array("triangle", (len(law.own[0].range),) * 2)
    diagonal = equal(a, b) * sqrt(2 * variate("gamma", df / 2))
    return A, _loop((a, b), (A[a, b], where(compare("<", b, a), variate("normal"), diagonal)))


def _wishart(law: Distribution, x: Term, inverse: bool) -> Body:
    """x = B Bᵀ, with B = L A, or for the inverse B Aᵀ = L (Bartlett's decomposition)."""
    (a, b), (A, fill) = law.own, _triangle(law, law.df - law.own[0])
    c, B = index(" c", len(a.range)), Array("root", A.shape)
    if inverse:
        before = total(compare("<", c, b) * B[a, c] * A[b, c], c)
        root = (compare("<=", b, a) * _cholesky(law.scale, law, a, b) - before) / A[b, b]
    else:
        root = total(compare("<=", c, a) * _cholesky(law.scale, law, a, c) * A[c, b], c)
    return [fill, _loop((a, b), (B[a, b], root)), _loop((a, b), (x, total(B[a, c] * B[b, c], c)))]


def _lkj(law: Distribution, x: Term) -> Body:
    """The rows of the Cholesky factor are independent unit vectors (the onion method)."""
    a, b = law.own
    A, fill = _triangle(law, 2 * law.eta + law.order - a - 1)
    c, norm = index(" c", len(a.range)), Array("norm", A.shape[:1])
    cosine = total(A[a, c] * A[b, c], c) / (norm[a] * norm[b])
    return [
        fill,
        _loop((a,), (norm[a], sqrt(total(A[a, c] ** 2, c)))),
        _loop((a, b), (x, where(equal(a, b), 1, cosine))),
    ]
