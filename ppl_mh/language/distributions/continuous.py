"""Distributions of one real number."""

from fractions import Fraction
from typing import ClassVar

from ppl_mh.algebra.arithmetic import sqrt
from ppl_mh.algebra.functions import apply, exp, log, loggamma, ndtr
from ppl_mh.algebra.logic import compare, where
from ppl_mh.algebra.terms import INFINITY, PI, Operand, Term, variate
from ppl_mh.language.distributions.base import (
    POSITIVE,
    REAL,
    Alternative,
    Condition,
    Distribution,
)

HALF = Fraction(1, 2)
SPREADS = {
    "var": Alternative(POSITIVE, lambda var: var**HALF, lambda sigma: sigma**2),
    "prec": Alternative(POSITIVE, lambda prec: prec**-HALF, lambda sigma: sigma**-2),
}
SCALE = {"scale": Alternative(POSITIVE, lambda scale: 1 / scale, lambda rate: 1 / rate)}


def log_beta(a: Operand, b: Operand) -> Term:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def _normal(x: Term, mu: Operand, sigma: Term) -> Term:
    return -((x - mu) ** 2) / (2 * sigma**2) - log(sigma) - log(2 * PI) / 2


def _normal_between(mu: Operand, sigma: Term, lower: Term, upper: Term) -> Term:
    ends = (end if end in (INFINITY, -INFINITY) else (end - mu) / sigma for end in (lower, upper))
    return mu + sigma * variate("truncated_normal", *ends)


class _Positive(Distribution, public=False):
    def bounds(self) -> tuple[Operand, Operand]:
        return 0, INFINITY


class Normal(Distribution):
    """Normal(mu, sigma), or with `var=` or `prec=` for sigma."""

    signature: ClassVar = {"mu": REAL, "sigma": POSITIVE}
    alternatives = SPREADS

    def log_density(self, x: Term) -> Term:
        return _normal(x, self.mu, self.sigma)

    def split(self, x: Term) -> tuple[Term, Term]:
        return ndtr((x - self.mu) / self.sigma), ndtr((self.mu - x) / self.sigma)

    def draw(self) -> Term:
        return self.mu + self.sigma * variate("normal")

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return _normal_between(self.mu, self.sigma, lower, upper)


class LogNormal(_Positive):
    """exp of Normal(mu, sigma), or with `var=` or `prec=` for sigma."""

    signature: ClassVar = {"mu": REAL, "sigma": POSITIVE}
    alternatives = SPREADS
    ends = ("<", "<")

    def log_density(self, x: Term) -> Term:
        return _normal(log(x), self.mu, self.sigma) - log(x)

    def split(self, x: Term) -> tuple[Term, Term]:
        return Normal(self.given).split(log(x))

    def draw(self) -> Term:
        return exp(self.mu + self.sigma * variate("normal"))

    def draw_between(self, lower: Term, upper: Term) -> Term:
        top = upper if upper is INFINITY else log(upper)
        return exp(_normal_between(self.mu, self.sigma, log(lower), top))


class HalfNormal(_Positive):
    """The size of Normal(0, sigma)."""

    signature: ClassVar = {"sigma": POSITIVE}

    def log_density(self, x: Term) -> Term:
        return _normal(x, 0, self.sigma) + log(2)

    def split(self, x: Term) -> tuple[Term, Term]:
        z = x / (sqrt(2) * self.sigma)
        return apply("erf", z), apply("erfc", z)

    def draw(self) -> Term:
        return self.sigma * apply("abs", variate("normal"))

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return _normal_between(0, self.sigma, lower, upper)


class StudentT(Distribution):
    """mu + sigma·t, where t has nu degrees of freedom."""

    signature: ClassVar = {"nu": POSITIVE, "mu": REAL, "sigma": POSITIVE}

    def log_density(self, x: Term) -> Term:
        nu, sigma = self.nu, self.sigma
        constant = loggamma((nu + 1) / 2) - loggamma(nu / 2) - log(nu * PI) / 2 - log(sigma)
        return constant - (nu + 1) / 2 * log(1 + (x - self.mu) ** 2 / (nu * sigma**2))

    def split(self, x: Term) -> tuple[Term, Term]:
        z = (x - self.mu) / self.sigma
        return apply("stdtr", self.nu, z), apply("stdtr", self.nu, -z)

    def draw(self) -> Term:
        precision = 2 * variate("gamma", self.nu / 2) / self.nu
        return self.mu + self.sigma * variate("normal") / sqrt(precision)


class Cauchy(Distribution):
    """Density ∝ 1 / (1 + ((x − mu)/scale)²)."""

    signature: ClassVar = {"mu": REAL, "scale": POSITIVE}

    def log_density(self, x: Term) -> Term:
        return -log(PI * self.scale) - log(1 + (x - self.mu) ** 2 / self.scale**2)

    def split(self, x: Term) -> tuple[Term, Term]:
        below, above = (apply("atan2", self.scale, d) for d in (self.mu - x, x - self.mu))
        return below / PI, above / PI

    def quantile(self, above: Term) -> Term:
        return self.mu + self.scale / apply("tan", PI * above)


class HalfCauchy(_Positive):
    """The size of Cauchy(0, scale)."""

    signature: ClassVar = {"scale": POSITIVE}

    def log_density(self, x: Term) -> Term:
        return log(2 / (PI * self.scale)) - log(1 + x**2 / self.scale**2)

    def split(self, x: Term) -> tuple[Term, Term]:
        return 2 * apply("atan2", x, self.scale) / PI, 2 * apply("atan2", self.scale, x) / PI

    def quantile(self, above: Term) -> Term:
        return self.scale / apply("tan", PI * above / 2)


class Laplace(Distribution):
    """Density ∝ exp(−|x − mu| / scale)."""

    signature: ClassVar = {"mu": REAL, "scale": POSITIVE}

    def log_density(self, x: Term) -> Term:
        return -log(2 * self.scale) - apply("abs", x - self.mu) / self.scale

    def split(self, x: Term) -> tuple[Term, Term]:
        left, tail = compare("<", x, self.mu), exp(-apply("abs", x - self.mu) / self.scale) / 2
        return where(left, tail, 1 - tail), where(left, 1 - tail, tail)

    def quantile(self, above: Term) -> Term:
        z = where(compare("<", above, HALF), -log(2 * above), log(2 * (1 - above)))
        return self.mu + self.scale * z


class Logistic(Distribution):
    """Distribution function expit((x − mu)/scale)."""

    signature: ClassVar = {"mu": REAL, "scale": POSITIVE}

    def log_density(self, x: Term) -> Term:
        z = (x - self.mu) / self.scale
        return -z - 2 * log(1 + exp(-z)) - log(self.scale)

    def split(self, x: Term) -> tuple[Term, Term]:
        z = (x - self.mu) / self.scale
        return apply("expit", z), apply("expit", -z)

    def quantile(self, above: Term) -> Term:
        return self.mu + self.scale * (log(1 - above) - log(above))


class Uniform(Distribution):
    """Flat on [lower, upper], and normalised."""

    signature: ClassVar = {"lower": REAL, "upper": REAL}

    def log_density(self, x: Term) -> Term:
        return -log(self.upper - self.lower)

    def bounds(self) -> tuple[Operand, Operand]:
        return self.lower, self.upper

    def validity(self) -> list[Condition]:
        holds, width = compare("<", self.lower, self.upper), self.upper - self.lower
        return [Condition(holds, "upper - lower must be positive", width)]

    def split(self, x: Term) -> tuple[Term, Term]:
        width = self.upper - self.lower
        return (x - self.lower) / width, (self.upper - x) / width

    def quantile(self, above: Term) -> Term:
        return self.upper - (self.upper - self.lower) * above


class Exponential(_Positive):
    """Exponential(rate), or with `scale=` 1/rate."""

    signature: ClassVar = {"rate": POSITIVE}
    alternatives = SCALE

    def log_density(self, x: Term) -> Term:
        return log(self.rate) - self.rate * x

    def split(self, x: Term) -> tuple[Term, Term]:
        return 1 - exp(-self.rate * x), exp(-self.rate * x)

    def draw(self) -> Term:
        return variate("exponential") / self.rate

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return variate("truncated_gamma", 1, self.rate, lower, upper)


class Gamma(_Positive):
    """Gamma(shape, rate), or with `scale=` 1/rate."""

    signature: ClassVar = {"shape": POSITIVE, "rate": POSITIVE}
    alternatives = SCALE
    ends = ("<", "<")

    def log_density(self, x: Term) -> Term:
        shape, rate = self.shape, self.rate
        return shape * log(rate) - loggamma(shape) + (shape - 1) * log(x) - rate * x

    def split(self, x: Term) -> tuple[Term, Term]:
        z = self.rate * x
        return apply("gammainc", self.shape, z), apply("gammaincc", self.shape, z)

    def draw(self) -> Term:
        return variate("gamma", self.shape) / self.rate

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return variate("truncated_gamma", self.shape, self.rate, lower, upper)


class InverseGamma(_Positive):
    """1 / Gamma(shape, rate=scale)."""

    signature: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    ends = ("<", "<")

    def log_density(self, x: Term) -> Term:
        shape, scale = self.shape, self.scale
        return shape * log(scale) - loggamma(shape) - (shape + 1) * log(x) - scale / x

    def split(self, x: Term) -> tuple[Term, Term]:
        z = self.scale / x
        return apply("gammaincc", self.shape, z), apply("gammainc", self.shape, z)

    def draw(self) -> Term:
        return self.scale / variate("gamma", self.shape)

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return 1 / variate("truncated_gamma", self.shape, self.scale, 1 / upper, 1 / lower)


class Beta(Distribution):
    """Density ∝ x^(a−1) (1 − x)^(b−1)."""

    signature: ClassVar = {"a": POSITIVE, "b": POSITIVE}
    ends = ("<", "<")

    def log_density(self, x: Term) -> Term:
        return (self.a - 1) * log(x) + (self.b - 1) * log(1 - x) - log_beta(self.a, self.b)

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, 1

    def split(self, x: Term) -> tuple[Term, Term]:
        return apply("betainc", self.a, self.b, x), apply("betainc", self.b, self.a, 1 - x)

    def draw(self) -> Term:
        return variate("beta", self.a, self.b)

    def draw_between(self, lower: Term, upper: Term) -> Term:
        return variate("truncated_beta", self.a, self.b, lower, upper)


class Weibull(_Positive):
    """P(X > x) = exp(−(x/scale)^shape)."""

    signature: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}
    ends = ("<", "<")

    def log_density(self, x: Term) -> Term:
        shape, scale = self.shape, self.scale
        return log(shape) - shape * log(scale) + (shape - 1) * log(x) - (x / scale) ** shape

    def split(self, x: Term) -> tuple[Term, Term]:
        above = exp(-((x / self.scale) ** self.shape))
        return 1 - above, above

    def quantile(self, above: Term) -> Term:
        return self.scale * (-log(above)) ** (1 / self.shape)


class Pareto(Distribution):
    """P(X > x) = (minimum/x)^shape."""

    signature: ClassVar = {"shape": POSITIVE, "minimum": POSITIVE}

    def log_density(self, x: Term) -> Term:
        return log(self.shape) + self.shape * log(self.minimum) - (self.shape + 1) * log(x)

    def bounds(self) -> tuple[Operand, Operand]:
        return apply("max", 0, self.minimum), INFINITY

    def split(self, x: Term) -> tuple[Term, Term]:
        above = (self.minimum / x) ** self.shape
        return 1 - above, above

    def quantile(self, above: Term) -> Term:
        return self.minimum * above ** (-1 / self.shape)
