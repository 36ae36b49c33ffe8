"""Supports that `in` declares, and densities that come as a formula."""

from collections.abc import Callable
from typing import Any, Self

from ppl_mh.algebra.logic import either, equal
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import ZERO, Operand, Term
from ppl_mh.language.distributions.base import Condition, Distribution, Identity
from ppl_mh.language.joint import Space


class Unnamed(Distribution, public=False):
    """A support, on which the log-density is `formula`."""

    low: Operand
    high: Operand
    formula: Callable[[Term], Term]

    @classmethod
    def on(cls, low: Operand, high: Operand, space: Space = "real", **traits: Any) -> Self:
        self = cls({})
        self.low, self.high, self.space, self.formula = low, high, space, lambda x: ZERO
        vars(self).update(traits)
        return self

    def log_density(self, x: Term) -> Term:
        return self.formula(x)

    def bounds(self) -> tuple[Operand, Operand]:
        return self.low, self.high

    def support(self, x: Term) -> list[Condition]:
        if self.levels is None:
            return super().support(x)
        holds = either(*(equal(x, level) for level in self.levels))
        return [Condition(holds, "the value must be in the set", x)]

    def identities(self, x: Term) -> list[Identity]:
        if self.space != "simplex":
            return []
        return [Identity(total(x, *self.own), 1, "the sum of the values must be 1")]
