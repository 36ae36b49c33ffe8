"""Distributions of a vector (over the last index on the left) or a matrix (the last two)."""

from typing import ClassVar

from ppl_mh.algebra.functions import log, loggamma
from ppl_mh.algebra.logic import compare, equal
from ppl_mh.algebra.sums import matrix_function, substitute, total
from ppl_mh.algebra.terms import INFINITY, PI, TRUE, Operand, Term, size
from ppl_mh.language.distributions.base import (
    COUNT,
    NONNEGATIVE,
    POSITIVE,
    REAL,
    Alternative,
    Condition,
    Distribution,
    Identity,
)
from ppl_mh.language.distributions.continuous import log_beta
from ppl_mh.language.joint import Space


class _Multivariate(Distribution, public=False):
    rank = 1

    def draw(self) -> None:
        return None


class Dirichlet(_Multivariate):
    """Density ∝ Π x[k]^(a[k] − 1) on the simplex."""

    signature: ClassVar = {"a": POSITIVE}
    arrays: ClassVar = {"a": (0,)}
    space = "simplex"
    ends = ("<", "<=")

    def log_density(self, x: Term) -> Term:
        a, k = self.a, self.own[0]
        return total((a - 1) * log(x), k) - total(loggamma(a), k) + loggamma(total(a, k))

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, 1

    def identities(self, x: Term) -> list[Identity]:
        return [Identity(total(x, *self.own), 1, "the sum of the values must be 1")]


class Multinomial(_Multivariate):
    """The count in each category k of n trials with probabilities p[k]."""

    signature: ClassVar = {"n": COUNT, "p": NONNEGATIVE}
    arrays: ClassVar = {"p": (0,)}
    space = "integer"

    def log_density(self, x: Term) -> Term:
        k = self.own[0]
        return loggamma(self.n + 1) - total(loggamma(x + 1), k) + total(x * log(self.p), k)

    def bounds(self) -> tuple[Operand, Operand]:
        return 0, self.n

    def support(self, x: Term) -> list[Condition]:
        count = total(x, *self.own)
        adds_up = Condition(equal(count, self.n), "the sum of the counts must be n", count)
        return [*super().support(x), adds_up]

    def identities(self, x: Term) -> list[Identity]:
        return [Identity(total(self.p, *self.own), 1, "the sum of the probabilities must be 1")]


class _WithMatrix(_Multivariate, public=False):
    """Its own indices are a row and a column."""

    def log_det(self, entry: Term) -> Term:
        return matrix_function("logdet", entry, *self.own)

    def inverse(self, entry: Term) -> Term:
        return matrix_function("inverse", entry, *self.own, *self.own)

    @property
    def order(self) -> Term:
        return size(len(self.own[0].range))

    def symmetric(self, entry: Term, name: str) -> Identity:
        transposed = substitute(entry, dict(zip(self.own, self.own[::-1], strict=True)))
        return Identity(entry, transposed, f"{name} must be symmetric")

    def definite(self, entry: Term, name: str) -> Condition:
        """For data; where the matrix depends on unknowns, its log-determinant rules them out."""
        holds = TRUE if entry.unknowns else compare("<", -INFINITY, self.log_det(entry))
        return Condition(holds, f"{name} must be positive definite", TRUE)


class MvNormal(_WithMatrix):
    """MvNormal(mu[i], cov=C[i,j]), or with `prec=` the inverse of C."""

    signature: ClassVar = {"mu": REAL, "cov": REAL}
    alternatives: ClassVar = {"prec": Alternative(REAL, None, None)}
    arrays: ClassVar = {"mu": (0,), "cov": (0, 1), "prec": (0, 1)}

    def log_density(self, x: Term) -> Term:
        (row, column), residual = self.own, x - self.mu
        if "prec" in self.given:
            precision, log_det = self.prec, -self.log_det(self.prec)
        else:
            precision, log_det = self.inverse(self.cov), self.log_det(self.cov)
        square = total(residual * precision * substitute(residual, {row: column}), row, column)
        return -square / 2 - log_det / 2 - self.order * log(2 * PI) / 2

    def validity(self) -> list[Condition]:
        name, matrix = list(self.given.items())[-1]
        return [self.definite(matrix, name)]

    def identities(self, x: Term) -> list[Identity]:
        name, matrix = list(self.given.items())[-1]
        return [self.symmetric(matrix, name)]


class _OfMatrix(_WithMatrix, public=False):
    rank = 2
    space: Space = "covariance"

    def support(self, x: Term) -> list[Condition]:
        return [self.definite(x, "the value")]

    def identities(self, x: Term) -> list[Identity]:
        return [self.symmetric(x, "the value")]


class _Wishart(_OfMatrix, public=False):
    signature: ClassVar = {"df": REAL, "scale": REAL}
    arrays: ClassVar = {"scale": (0, 1)}

    def log_normaliser(self) -> Term:
        """log of 2^(df·d/2) Γ_d(df/2)."""
        df, d, k = self.df, self.order, self.own[0]
        return df * d * log(2) / 2 + d * (d - 1) * log(PI) / 4 + total(loggamma((df - k) / 2), k)

    def validity(self) -> list[Condition]:
        enough = compare("<", self.order - 1, self.df)
        return [
            Condition(enough, f"df must be above {self.order.value - 1}", self.df),
            self.definite(self.scale, "scale"),
        ]

    def identities(self, x: Term) -> list[Identity]:
        return [*super().identities(x), self.symmetric(self.scale, "scale")]


class Wishart(_Wishart):
    """Wishart(df, scale[i,j]), with mean df·scale."""

    def log_density(self, x: Term) -> Term:
        df, trace = self.df, total(self.inverse(self.scale) * x, *self.own)
        kernel = (df - self.order - 1) * self.log_det(x) / 2 - trace / 2
        return kernel - df * self.log_det(self.scale) / 2 - self.log_normaliser()


class InverseWishart(_Wishart):
    """InverseWishart(df, scale[i,j]), with mean scale / (df − d − 1)."""

    def log_density(self, x: Term) -> Term:
        df, trace = self.df, total(self.scale * self.inverse(x), *self.own)
        kernel = -(df + self.order + 1) * self.log_det(x) / 2 - trace / 2
        return kernel + df * self.log_det(self.scale) / 2 - self.log_normaliser()


class LKJ(_OfMatrix):
    """Correlation matrices with density ∝ det^(eta − 1) (Lewandowski, Kurowicka and Joe 2009)."""

    signature: ClassVar = {"eta": POSITIVE}
    space = "correlation"

    def log_density(self, x: Term) -> Term:
        eta, k = self.eta, self.own[0]
        b = eta + (k - 1) / 2
        normaliser = total(compare("<", 0, k) * k * ((2 * b - 1) * log(2) + log_beta(b, b)), k)
        return (eta - 1) * self.log_det(x) - normaliser

    def bounds(self) -> tuple[Operand, Operand]:
        return -1, 1

    def identities(self, x: Term) -> list[Identity]:
        diagonal = substitute(x, {self.own[1]: self.own[0]})
        return [*super().identities(x), Identity(diagonal, 1, "the diagonal must be 1")]
