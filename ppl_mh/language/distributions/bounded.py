"""A distribution cut off at bounds, or recorded only between them."""

import math
from dataclasses import replace
from typing import Any, ClassVar

from ppl_mh.algebra.functions import apply, exp, log
from ppl_mh.algebra.logic import compare, where
from ppl_mh.algebra.terms import FALSE, INFINITY, Term
from ppl_mh.language.distributions.base import REAL, Condition, Distribution, Identity
from ppl_mh.language.syntax import Mistake


class _Bounded(Distribution, public=False):
    signature: ClassVar = {"dist": REAL, "lower": REAL, "upper": REAL}
    defaults: ClassVar = {"lower": -math.inf, "upper": math.inf}

    def __init__(self, given: dict[str, Any], own: tuple[Term, ...] = ()) -> None:
        inner = given["dist"]
        if inner.rank or isinstance(inner, Censored):
            raise Mistake(f"{type(inner).__name__} cannot be truncated or censored")
        given = {"lower": -INFINITY, "upper": INFINITY} | given
        if type(inner) is type(self):  # cut twice is cut once, at the tighter bounds
            lower, upper = (
                apply("max", given["lower"], inner.lower),
                apply("min", given["upper"], inner.upper),
            )
            given = {"lower": lower, "upper": upper, "dist": inner.dist}
        super().__init__(given, inner.own)
        self.space = inner.space

    def limits(self) -> tuple[Term, Term]:
        """The least and the greatest value that the bounds let through."""
        if not self.discrete:
            return self.lower, self.upper
        return (
            self.lower if self.lower is -INFINITY else apply("ceiling", self.lower),
            self.upper if self.upper is INFINITY else apply("floor", self.upper),
        )

    def bounds(self) -> tuple[Term, Term]:
        (low, high), (lower, upper) = self.dist.bounds(), self.limits()
        return apply("max", low, lower), apply("min", high, upper)

    def support(self, x: Term) -> list[Condition]:
        return [*self.dist.support(x), *super().support(x)]

    def validity(self) -> list[Condition]:
        low, high = self.bounds()
        conditions = self.dist.validity()
        if low is not -INFINITY and high is not INFINITY:
            holds = compare("<=" if self.discrete else "<", low, high)
            conditions.append(Condition(holds, "the bounds must leave some width", high - low))
        return conditions

    def identities(self, x: Term) -> list[Identity]:
        return self.dist.identities(x)


class Truncated(_Bounded):
    """The part of a distribution in [lower, upper], normalised."""

    def log_density(self, x: Term) -> Term:
        return self.dist.log_density(x) - self.log_mass(*self.limits())

    def log_mass(self, lower: Term, upper: Term) -> Term:
        below_lower, above_lower = self.dist.log_tails(lower - int(self.discrete))
        below_upper, above_upper = self.dist.log_tails(upper)
        if above_upper is -INFINITY or below_lower is -INFINITY:
            return above_lower if above_upper is -INFINITY else below_upper
        # Subtract in whichever tail is the smaller, where the difference keeps its digits.
        return where(
            compare("<", below_lower, above_lower),
            below_upper + log(1 - exp(below_lower - below_upper)),
            above_lower + log(1 - exp(above_upper - above_lower)),
        )

    def split(self, x: Term) -> tuple[Term, Term]:
        lower, upper = self.limits()
        below, above = self.log_mass(lower, x), self.log_mass(x + int(self.discrete), upper)
        return exp(below - self.log_mass(lower, upper)), exp(above - self.log_mass(lower, upper))

    def draw_between(self, lower: Term, upper: Term) -> Term | None:
        low, high = self.bounds()
        return self.dist.draw_between(apply("max", low, lower), apply("min", high, upper))


class Censored(_Bounded):
    """Data recorded as `lower` when at or below it, and as `upper` when at or above it."""

    def log_density(self, x: Term) -> Term:
        density, (lower, upper) = self.dist.log_density(x), self.limits()
        if upper is not INFINITY and (at_top := compare("<=", upper, x)) is not FALSE:
            density = where(at_top, self.dist.log_tails(upper - int(self.discrete))[1], density)
        if lower is not -INFINITY and (at_bottom := compare("<=", x, lower)) is not FALSE:
            density = where(at_bottom, self.dist.log_tails(lower)[0], density)
        return density

    def support(self, x: Term) -> list[Condition]:
        *rest, inside = super().support(x)
        claim = f"{inside.claim}, with a censored one recorded as its bound"
        return [*rest, replace(inside, claim=claim)]

    def draw(self) -> Term | None:
        (lower, upper), value = self.limits(), self.dist.draw()
        return value and apply("min", apply("max", value, lower), upper)
