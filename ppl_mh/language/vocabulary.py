"""The functions that a model may call, under sympy's names."""

import math
from collections.abc import Callable
from functools import partial, reduce

from ppl_mh.algebra.arithmetic import add, addends, coefficient, factors, mul, sqrt
from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.functions import apply, exp, log, loggamma
from ppl_mh.algebra.logic import compare, either, equal, negate, where
from ppl_mh.algebra.terms import ONE, PI, Term, number
from ppl_mh.language.distributions.continuous import HALF, log_beta
from ppl_mh.language.distributions.discrete import log_choose
from ppl_mh.language.syntax import Mistake

MAX_FACTORS = 20  # written out, where the gamma function would need a positive argument


def as_condition(term: Term) -> Term:
    """A comparison as it is; a term that is always 0 or 1 holds where it is 1."""
    if term.boolean:
        return term
    if term.integer and term.low >= 0 and term.high <= 1:
        return equal(term, 1)
    raise Mistake("a condition is needed here, such as x > 0")


def _rounded(name: str, x: Term) -> Term:
    """floor or ceiling. A ratio of whole numbers is first moved off the step: 49·(1/49) < 1."""
    parts = [f for term in addends(x) for f in factors(term)]
    below = {
        1 / f for f in parts if f.op == "^" and f.args[1].op == "number" and f.args[1].high < 0
    }
    below |= {number(getattr(coefficient(t)[0], "denominator", 1)) for t in addends(x)}
    denominator = mul(*below)
    whole = denominator.integer and all((t * denominator).integer for t in addends(x))
    if whole and denominator is not ONE:
        x += (HALF if name == "floor" else -HALF) / apply("abs", denominator)
    return apply(name, x)


def _polygamma(order: Term, x: Term) -> Term:
    if order.op != "number" or order.value not in (0, 1):
        raise Mistake("polygamma is available for orders 0 and 1")
    return apply("trigamma" if order.value else "digamma", x)


def _rising(x: Term, k: Term) -> Term:
    if x.low <= 0 and k.op == "number" and k.value in range(MAX_FACTORS):
        return mul(*(x + j for j in range(k.value)))
    return exp(loggamma(x + k) - loggamma(x))


def _binomial(n: Term, k: Term) -> Term:
    if not (n.integer and n.low >= 0) and k.op == "number" and k.value in range(MAX_FACTORS):
        return _rising(n - k + 1, k) / math.factorial(k.value)
    return exp(log_choose(n, k))


def _logsumexp(first: Term, *rest: Term) -> Term:
    return reduce(partial(apply, "logaddexp"), rest, first)


def _named(name: str, arguments: int) -> Callable[..., Term]:
    forms: list[Callable[..., Term]] = [
        lambda x: apply(name, x),
        lambda x, y: apply(name, x, y),
        lambda x, y, z: apply(name, x, y, z),
    ]
    return forms[arguments - 1]


CALLS: dict[str, Callable[..., Term]] = {
    **{name: _named(name, f.partials.__code__.co_argcount) for name, f in FUNCTIONS.items()},
    "log": lambda x, base=None: log(x) if base is None else log(x) / log(base),
    "log1p": lambda x: log(1 + x),
    "log2": lambda x: log(x) / log(2),
    "log10": lambda x: log(x) / log(10),
    "expm1": lambda x: exp(x) - 1,
    "logit": lambda p: log(p) - log(1 - p),
    "logaddexp": _logsumexp,
    "sqrt": sqrt,
    "pi": lambda: PI,
    "Abs": _named("abs", 1),
    "Mod": _named("mod", 2),
    **{name: partial(apply, name.lower()) for name in ("Min", "Max", "min", "max")},
    "floor": partial(_rounded, "floor"),
    "ceiling": partial(_rounded, "ceiling"),
    "cot": lambda x: 1 / apply("tan", x),
    "sec": lambda x: 1 / apply("cos", x),
    "csc": lambda x: 1 / apply("sin", x),
    "coth": lambda x: 1 / apply("tanh", x),
    "sech": lambda x: 1 / apply("cosh", x),
    "erfinv": lambda x: apply("ndtri", (1 + x) / 2) / sqrt(2),
    "gamma": lambda x: exp(loggamma(x)),
    "factorial": lambda n: exp(loggamma(n + 1)),
    "binomial": _binomial,
    "beta": lambda a, b: exp(log_beta(a, b)),
    "RisingFactorial": _rising,
    "polygamma": _polygamma,
    "lowergamma": lambda a, x: exp(loggamma(a)) * apply("gammainc", a, x),
    "uppergamma": lambda a, x: exp(loggamma(a)) * apply("gammaincc", a, x),
    "Heaviside": lambda x, at_zero=HALF: add(compare("<", 0, x), at_zero * equal(x, 0)),
    "KroneckerDelta": equal,
    "indicator": as_condition,
    "Eq": equal,
    "Ne": partial(compare, "!="),
    "And": lambda *parts: mul(*map(as_condition, parts)),
    "Or": lambda *parts: either(*map(as_condition, parts)),
    "Not": lambda a: negate(as_condition(a)),
    "Xor": lambda *parts: equal(apply("mod", add(*map(as_condition, parts)), 2), 1),
    "Implies": lambda a, b: either(negate(as_condition(a)), as_condition(b)),
    "ITE": lambda a, b, c: where(as_condition(a), b, c),
}
