"""Distributions of one whole number."""

from typing import Any, ClassVar

from ppl_mh.algebra.catalogue import FUNCTIONS
from ppl_mh.algebra.functions import apply, exp, log, loggamma
from ppl_mh.algebra.logic import compare, either, equal, negate, require, where
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import fresh, substitute, total
from ppl_mh.algebra.terms import (
    INFINITY,
    ZERO,
    Operand,
    Term,
    index,
    node,
    ordered,
    size,
    variate,
    walk,
)
from ppl_mh.language.distributions.base import (
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    PROBABILITY,
    REAL,
    WHOLE,
    Alternative,
    Condition,
    Distribution,
    Domain,
    Identity,
)
from ppl_mh.language.distributions.continuous import log_beta


def _expit(x: Any) -> Any:
    return apply("expit", x) if isinstance(x, Term) else FUNCTIONS["expit"].symbolic(x)


def _logit(p: Any) -> Any:
    return (log if isinstance(p, Term) else FUNCTIONS["log"].symbolic)(p / (1 - p))


LOGIT = {"logit": Alternative(REAL, _expit, _logit)}


def log_choose(n: Term, k: Term) -> Term:
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def _log_power(p: Term, x: Term) -> Term:
    """log pˣ. A known 0 is set apart, since −∞ cannot be multiplied through a sum like n − x."""
    if p is ZERO:
        return require(equal(x, 0))
    if x.unknowns and not p.unknowns and p.low <= 0:
        zero = equal(p, 0)
        if evaluate(total(zero, *ordered(zero.indices))):
            return x * log(p + zero) + require(either(negate(zero), equal(x, 0)))
    return x * log(p)


class _Discrete(Distribution, public=False):
    space = "integer"

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, INFINITY

    def split(self, x: Term) -> tuple[Term, Term]:
        """With no closed form, add up the probabilities."""
        top = apply("min", x, self.bounds()[1]).high
        if top > 10**6:
            return super().split(x)
        taken = [t for t in walk(x, *self.given.values()) if t.op == "index"]
        k = fresh(index("k", int(top) + 1), taken)
        below = total(compare("<=", k, x) * exp(self.log_density(k)), k)
        return below, 1 - below


class Bernoulli(_Discrete):
    """1 with probability p, else 0; or with `logit=` for p."""

    signature: ClassVar = {"p": PROBABILITY}
    alternatives = LOGIT

    def log_density(self, x: Term) -> Term:
        return _log_power(self.p, x) + _log_power(1 - self.p, 1 - x)

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, 1

    def split(self, x: Term) -> tuple[Term, Term]:
        return 1 - self.p, self.p

    def quantile(self, above: Term) -> Term:
        return compare("<", above, self.p)


class Binomial(_Discrete):
    """Successes in n trials of probability p; or with `logit=` for p."""

    signature: ClassVar = {"n": COUNT, "p": PROBABILITY}
    alternatives = LOGIT

    def log_density(self, x: Term) -> Term:
        return log_choose(self.n, x) + _log_power(self.p, x) + _log_power(1 - self.p, self.n - x)

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, self.n

    def split(self, x: Term) -> tuple[Term, Term]:
        rest, p = self.n - x, self.p
        return apply("betainc", rest, x + 1, 1 - p), apply("betainc", x + 1, rest, p)

    def draw(self) -> Term:
        return variate("binomial", self.n, self.p)


class BetaBinomial(_Discrete):
    """Binomial(n, p) with p drawn from Beta(a, b)."""

    signature: ClassVar = {"n": COUNT, "a": POSITIVE, "b": POSITIVE}

    def log_density(self, x: Term) -> Term:
        n, a, b = self.n, self.a, self.b
        return log_choose(n, x) + log_beta(a + x, b + n - x) - log_beta(a, b)

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, self.n

    def draw(self) -> Term:
        return variate("binomial", self.n, variate("beta", self.a, self.b))


class Poisson(_Discrete):
    """Counts with mean `rate`."""

    signature: ClassVar = {"rate": NONNEGATIVE}

    def log_density(self, x: Term) -> Term:
        return _log_power(self.rate, x) - self.rate - loggamma(x + 1)

    def split(self, x: Term) -> tuple[Term, Term]:
        if x.high == 0:
            return exp(-self.rate), 1 - exp(-self.rate)
        return apply("gammaincc", x + 1, self.rate), apply("gammainc", x + 1, self.rate)

    def draw(self) -> Term:
        return variate("poisson", self.rate)


class Geometric(_Discrete):
    """Trials up to and including the first success: 1, 2, ..."""

    signature: ClassVar = {
        "p": Domain("above 0 and at most 1", lambda p: compare("<", 0, p) * compare("<=", p, 1))
    }

    def log_density(self, x: Term) -> Term:
        return log(self.p) + _log_power(1 - self.p, x - 1)

    def bounds(self) -> tuple[Operand, Operand]:
        return 1, INFINITY

    def split(self, x: Term) -> tuple[Term, Term]:
        return 1 - (1 - self.p) ** x, (1 - self.p) ** x

    def quantile(self, above: Term) -> Term:
        return 1 + apply("floor", log(above) / log(1 - self.p))


class NegativeBinomial(_Discrete):
    """Counts with mean mu and variance mu + mu²/alpha."""

    signature: ClassVar = {"mu": NONNEGATIVE, "alpha": POSITIVE}

    def log_density(self, x: Term) -> Term:
        mu, alpha = self.mu, self.alpha
        ways = loggamma(x + alpha) - loggamma(alpha) - loggamma(x + 1)
        return ways + alpha * log(alpha) + _log_power(mu, x) - (alpha + x) * log(alpha + mu)

    def split(self, x: Term) -> tuple[Term, Term]:
        mu, alpha = self.mu, self.alpha
        if x.high == 0:
            return (zero := (alpha / (alpha + mu)) ** alpha), 1 - zero
        below = apply("betainc", alpha, x + 1, alpha / (alpha + mu))
        return below, apply("betainc", x + 1, alpha, mu / (alpha + mu))

    def draw(self) -> Term:
        return variate("poisson", self.mu * variate("gamma", self.alpha) / self.alpha)


class DiscreteUniform(_Discrete):
    """Each of lower, ..., upper alike; both ends are included."""

    signature: ClassVar = {"lower": WHOLE, "upper": WHOLE}

    def log_density(self, x: Term) -> Term:
        return -log(self.upper - self.lower + 1)

    def bounds(self) -> tuple[Operand, Operand]:
        return self.lower, self.upper

    def validity(self) -> list[Condition]:
        holds, width = compare("<=", self.lower, self.upper), self.upper - self.lower
        return [*super().validity(), Condition(holds, "upper - lower must be at least 0", width)]

    def split(self, x: Term) -> tuple[Term, Term]:
        n = self.upper - self.lower + 1
        return (x - self.lower + 1) / n, (self.upper - x) / n

    def quantile(self, above: Term) -> Term:
        return self.upper - apply("floor", (self.upper - self.lower + 1) * above)


class Categorical(_Discrete):
    """k with probability p[k], for k = 0, 1, ...; p may also be a list."""

    signature: ClassVar = {"p": NONNEGATIVE}
    arrays: ClassVar = {"p": (0,)}

    def log_density(self, x: Term) -> Term:
        return _log_of_choice(substitute(self.p, {self.own[0]: x}))

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, size(len(self.own[0].range) - 1)

    def identities(self, x: Term) -> list[Identity]:
        return [Identity(total(self.p, *self.own), 1, "the sum of the probabilities must be 1")]

    def draw(self) -> Term:
        return node("categorical", (_log_of_choice(self.p), *self.own))


def _log_of_choice(p: Term) -> Term:
    if p.op == "where":
        return where(p.args[0], _log_of_choice(p.args[1]), _log_of_choice(p.args[2]))
    return log(p)
