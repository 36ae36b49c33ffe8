"""Unknowns, and the constant hull of their support."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import Array, Term, as_term
from ppl_mh.errors import ModelError
from ppl_mh.language.distributions import Censored
from ppl_mh.language.joint import Space
from ppl_mh.language.laws import law_of
from ppl_mh.language.limits import EXACT
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake, Syntax, blame
from ppl_mh.language.translation import Scope, Sketcher, is_constant


@dataclass(frozen=True)
class Hull:
    """A space, cut to [low, high] and to some levels. For real numbers the ends are open."""

    space: Space
    low: float
    high: float
    levels: tuple[float, ...] | None = None

    @property
    def discrete(self) -> bool:
        return self.space == "integer" or self.levels is not None

    def array(self, name: str, shape: tuple[int, ...]) -> Array:
        low, high = self.low, self.high
        if self.space == "integer":
            low = float(math.ceil(low)) if math.isfinite(low) else low
            high = float(math.floor(high)) if math.isfinite(high) else high
            if -math.inf < high <= -EXACT or EXACT <= low < math.inf:
                raise Mistake(f"{name} lies beyond ±2^53, where whole numbers are not exact")
            # So distant a bound stays a constraint: as a hull it would put the starts out there.
            low, high = low if low > -EXACT else -math.inf, high if high < EXACT else math.inf
        elif not self.discrete and self.space != "correlation":  # whose diagonal is 1
            low = math.nextafter(low, math.inf) if math.isfinite(low) else low
            alone = self.space == "simplex" and shape[-1] == 1
            high = math.nextafter(high, -math.inf) if math.isfinite(high) and not alone else high
        if not low <= high or low == math.inf or high == -math.inf:
            raise Mistake(f"{name} has no possible value between {self.low:g} and {self.high:g}")
        return Array(name, shape, self.space == "integer", low, high)


class _Inductive(Sketcher):
    """Takes the elements that come before a region's own to lie in a hull."""

    def __init__(self, namespace: Namespace, region: Region, hull: Hull) -> None:
        super().__init__(namespace)
        self.region, self.hull = region, hull

    def element(self, tree: Syntax, scope: Scope) -> Term:
        term, hull = super().element(tree, scope), self.hull
        if tree.value != self.region.statement.name:
            return term
        leads = [(a - b).high for a, b in zip(term.args, self.region.subscripts, strict=True)]
        if not leads or max(leads) > 0 or min(leads) == 0:
            return term
        whole = hull.space == "integer"
        return Array(tree.value, term.value.shape, whole, hull.low, hull.high)[term.args]


def inductive_hull(
    regions: Sequence[Region], namespace: Namespace, defined: Sequence[Region] = ()
) -> Hull:
    """As `stated_hull`, where bounds may read earlier elements, of which some may be `defined`."""
    first = [r for r in regions if r.statement.name not in namespace.outline.reads[r.statement]]
    hull = stated_hull(regions, namespace)
    if len(first) == len(regions) or math.isfinite(hull.high - hull.low):
        return hull
    values = [Sketcher(namespace).term(r.statement.right, r.scope) for r in defined]
    if not (first or values) or (hull.discrete and not all(v.integer for v in values)):
        return hull
    ends = [end for value in values for end in _span(value)]

    def after(earlier: Hull) -> Hull:
        low, high = min([earlier.low, *ends]), max([earlier.high, *ends])
        return stated_hull(regions, namespace, replace(earlier, low=low, high=high))

    guess = after(stated_hull(first, namespace) if first else Hull(hull.space, ends[0], ends[1]))
    for _ in range(3):  # give up each end that a further step moves
        step = after(guess)
        if guess.low <= step.low and step.high <= guess.high:
            return step
        low = guess.low if guess.low <= step.low else -math.inf
        guess = replace(guess, low=low, high=guess.high if step.high <= guess.high else math.inf)
    return hull


def stated_hull(
    regions: Sequence[Region], namespace: Namespace, earlier: Hull | None = None
) -> Hull:
    """The hull of the supports of some statements about one name."""
    hulls = []
    for region in regions:
        with blame(region.statement):
            sketcher = _Inductive(namespace, region, earlier) if earlier else Sketcher(namespace)
            law = law_of(region, sketcher)
            name = region.statement.name
            if isinstance(law, Censored):
                if name not in namespace.outline.columns or namespace.outline.is_read(name):
                    raise Mistake(
                        f"Censored describes data, but unobserved values of {name} are needed; "
                        "give them the uncensored distribution, and clip them with Min and Max"
                    )
                law = law.dist
            low, high = (_span(as_term(end)) for end in law.bounds())
            hulls.append(Hull(law.space, low[0], high[1], law.levels))
            if (law.space, law.discrete) != (hulls[0].space, hulls[0].discrete):
                raise Mistake(
                    f"{name} takes another kind of value in {regions[0].statement.origin}; "
                    "use two names"
                )
    listed = all(hull.levels for hull in hulls)
    levels = tuple(sorted({level for hull in hulls for level in hull.levels or ()}))
    ends = min(h.low for h in hulls), max(h.high for h in hulls)
    return Hull(hulls[0].space, *ends, levels if listed else None)


def _span(bound: Term) -> tuple[float, float]:
    if is_constant(bound) and bound.low < bound.high:
        return (value := float(evaluate(bound))), value
    return bound.low, bound.high


def assumed_hull(symbol: Any) -> Hull:
    """The support that a symbol's assumptions give it."""

    def holds(assumption: str) -> bool:
        return bool(getattr(symbol, f"is_{assumption}", False))

    for assumption in ("even", "odd", "prime", "composite", "zero", "imaginary", "irrational"):
        if holds(assumption):
            raise ModelError(f"{symbol} is assumed {assumption}; state its support with `in`")
    whole = holds("integer")
    low = float(whole) if holds("positive") else 0.0 if holds("nonnegative") else -math.inf
    high = -float(whole) if holds("negative") else 0.0 if holds("nonpositive") else math.inf
    if whole and holds("nonzero") and not (holds("positive") or holds("negative")):
        raise ModelError(f"{symbol} is assumed nonzero; leave 0 out with `require`")
    return Hull("integer" if whole else "real", low, high)


def check_assumptions(symbol: Any, term: Term, defined: bool) -> None:
    """sympy has already simplified with a symbol's assumptions, so they must be true."""
    truths = {
        # The range of a definition is only a bound, which may touch 0 where no value does.
        "positive": term.low > 0 or (defined and term.low == 0),
        "negative": term.high < 0 or (defined and term.high == 0),
        "nonnegative": term.low >= 0,
        "nonpositive": term.high <= 0,
        "integer": term.integer,
    }
    source, advice = "its data has", ""
    if defined:
        source = "its definition may give"
    elif term.unknowns:
        source, advice = "its statement allows", ", or narrow the statement with Truncated"
    for assumption, true in truths.items():
        if getattr(symbol, f"is_{assumption}", False) and not true:
            raise ModelError(
                f"the symbol {symbol} is assumed {assumption}, but {source} values that are not "
                f"(from {term.low:g} to {term.high:g}); drop the assumption{advice}"
            )
