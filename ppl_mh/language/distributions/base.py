"""What every distribution is: parameters, a log-density, a support and a way to draw."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from ppl_mh.algebra.functions import apply, log
from ppl_mh.algebra.logic import compare, equal, where
from ppl_mh.algebra.terms import INFINITY, TRUE, ZERO, Operand, Term, as_term, variate
from ppl_mh.language.hints import KEYWORDS
from ppl_mh.language.joint import Space
from ppl_mh.language.syntax import Mistake

FAMILIES: dict[str, type[Distribution]] = {}


@dataclass(frozen=True)
class Condition:
    """Something that must hold; if it does not, the message is `claim` and the subject's value."""

    holds: Term
    claim: str
    subject: Term


@dataclass(frozen=True)
class Identity:
    """An equation that must hold up to rounding, whatever the unknowns."""

    subject: Term
    value: Operand
    claim: str


@dataclass(frozen=True)
class Domain:
    """The values that a parameter may take."""

    words: str
    test: Callable[[Term], Term]


def is_whole(x: Term) -> Term:
    if x.unknowns and not x.integer:
        raise Mistake("a count cannot depend on a continuous unknown; round it with floor")
    return equal(apply("floor", x), x)


REAL = Domain("a number", lambda x: TRUE)
POSITIVE = Domain("positive", lambda x: compare("<", 0, x))
NONNEGATIVE = Domain("at least 0", lambda x: compare("<=", 0, x))
PROBABILITY = Domain("between 0 and 1", lambda x: compare("<=", 0, x) * compare("<=", x, 1))
WHOLE = Domain("a whole number", is_whole)
COUNT = Domain("a whole number, at least 0", lambda x: is_whole(x) * compare("<=", 0, x))


@dataclass(frozen=True)
class Alternative:
    """A keyword that replaces the last parameter. The maps serve sympy and terms alike."""

    domain: Domain
    to_last: Callable[[Any], Any] | None  # None: the family uses the keyword as it is
    from_last: Callable[[Any], Any] | None


class Parameters:
    """Parameters by name, whether they are terms or sympy expressions."""

    signature: ClassVar[dict[str, Domain]] = {}
    alternatives: ClassVar[dict[str, Alternative]] = {}
    defaults: ClassVar[dict[str, float]] = {}
    given: dict[str, Any]

    @classmethod
    def by_name(cls, args: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """Arguments by name, in the order of the signature."""
        given = dict(zip(cls.signature, args, strict=False))
        twice = [name for name in given if name in keywords]
        given = {n: value for n, value in (given | dict(keywords)).items() if value is not None}
        wanted = list(cls.signature)
        if chosen := [name for name in cls.alternatives if name in given]:
            twice += wanted[-1:] * (wanted[-1] in given or len(chosen) > 1)
            wanted[-1] = chosen[0]
        if len(args) > len(wanted):
            named = isinstance(args[0], str)
            fault = "the name is the key in the dict" if named else f"not {len(args)} arguments"
        elif twice:
            fault = f"{twice[0]} is given twice"
        elif foreign := [name for name in given if name not in wanted]:
            hint = KEYWORDS.get(foreign[0])
            fault = f"not {foreign[0]}=" + f"; {hint}" * bool(hint)
        elif missing := [name for name in wanted if name not in given | cls.defaults]:
            fault = f"{missing[0]} is missing"
        else:
            return {name: given[name] for name in wanted if name in given}
        raise Mistake(f"{cls.usage()}: {fault}")

    @classmethod
    def usage(cls) -> str:
        others = "".join(f" or {name}=" for name in cls.alternatives)
        return f"{cls.__name__} takes ({', '.join(cls.signature)}{others})"

    def __getattr__(self, name: str) -> Any:
        """A parameter by name, whichever way it was given."""
        if name in self.signature or name in self.alternatives:
            if name in self.given:
                return self.given[name]
            if name in self.signature:
                keyword, value = list(self.given.items())[-1]
                if convert := self.alternatives[keyword].to_last:
                    return convert(value)
            elif convert := self.alternatives[name].from_last:
                return convert(getattr(self, list(self.signature)[-1]))
        raise AttributeError(f"{type(self).__name__} has no {name!r}")

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters, with an alternative keyword converted where it can be."""
        known = [name for name in self.signature if hasattr(self, name)]
        if len(known) < len(self.signature):
            return dict(self.given)
        return {name: getattr(self, name) for name in known}


class Distribution(Parameters):
    """A distribution whose parameters are terms. `own` has the indices that they may run over."""

    # Parameters that run over the distribution's own indices, and over which of them.
    arrays: ClassVar[dict[str, tuple[int, ...]]] = {}
    rank: ClassVar[int] = 0  # how many of its own indices are the last ones on the left
    space: Space = "real"
    ends: tuple[Literal["<", "<="], Literal["<", "<="]] = ("<=", "<=")  # whether data may touch
    levels: tuple[float, ...] | None = None

    def __init_subclass__(cls, public: bool = True) -> None:
        super().__init_subclass__()
        if public:
            FAMILIES[cls.__name__] = cls

    def __init__(self, given: dict[str, Any], own: tuple[Term, ...] = ()) -> None:
        self.given, self.own = given, own

    @property
    def discrete(self) -> bool:
        return self.space == "integer" or self.levels is not None

    def log_density(self, x: Term) -> Term:
        """The normalised log-density, inside the support."""
        raise NotImplementedError

    def bounds(self) -> tuple[Operand, Operand]:
        return -INFINITY, INFINITY

    def support(self, x: Term) -> list[Condition]:
        (low, high), (above, below) = map(as_term, self.bounds()), self.ends
        inside = TRUE if low is -INFINITY else compare(above, low, x)
        inside *= TRUE if high is INFINITY else compare(below, x, high)
        whole = self.space == "integer" and not x.unknowns
        return [
            Condition(is_whole(x) if whole else TRUE, "the value must be a whole number", x),
            Condition(inside, f"the value must be in the support{self._range(low, high)}", x),
        ]

    def _range(self, low: Term, high: Term) -> str:
        """The support in words, at its widest, unless the data gives each row its own."""
        if any(end.low < end.high and not end.unknowns for end in (low, high)):
            return ""
        words = ("above", "at least"), ("below", "at most")
        parts = [
            f"{pair[end == '<=']} {bound:.12g}"
            for bound, end, pair in zip((low.low, high.high), self.ends, words, strict=True)
            if math.isfinite(bound)
        ]
        return f" ({' and '.join(parts)})" * bool(parts)

    def validity(self) -> list[Condition]:
        domains = self.signature | {name: a.domain for name, a in self.alternatives.items()}
        try:
            return [
                Condition(domains[name].test(value), f"{name} must be {domains[name].words}", value)
                for name, value in self.given.items()
                if isinstance(value, Term)
            ]
        except Mistake as mistake:  # most often the parameters are in another language's order
            raise Mistake(f"{self.usage()}, and {mistake}") from None

    def identities(self, x: Term) -> list[Identity]:
        return []

    def draw(self) -> Term | None:
        return self.draw_between(-INFINITY, INFINITY)

    def draw_between(self, lower: Term, upper: Term) -> Term | None:
        """A draw from the part in [lower, upper], by inverting the upper tail."""
        if type(self).quantile is Distribution.quantile:
            return None
        start, stop = self.tails(lower - int(self.discrete))[1], self.tails(upper)[1]
        return self.quantile(stop + (start - stop) * variate("uniform"))

    def quantile(self, above: Term) -> Term | None:
        """The value that is exceeded with this probability."""
        return None

    def split(self, x: Term) -> tuple[Term, Term]:
        """P(X <= x) and P(X > x), for x inside the support."""
        raise Mistake(f"{type(self).__name__} cannot be truncated or censored")

    def tails(self, x: Term, scale: Callable[[Operand], Term] = as_term) -> tuple[Term, Term]:
        """P(X <= x) and P(X > x) for any x, on a scale such as `log`."""
        low, high = self.bounds()
        under, over = compare("<" if self.discrete else "<=", x, low), compare("<=", high, x)
        under = TRUE if x is -INFINITY else under
        if TRUE in (under, over):
            return (scale(0), scale(1)) if under is TRUE else (scale(1), scale(0))
        under, over = ZERO if low is -INFINITY else under, ZERO if high is INFINITY else over
        below, above = self.split(apply("floor", x) if self.discrete else x)
        return (
            where(under, scale(0), where(over, scale(1), scale(below))),
            where(under, scale(1), where(over, scale(0), scale(above))),
        )

    def log_tails(self, x: Term) -> tuple[Term, Term]:
        return self.tails(x, log)
