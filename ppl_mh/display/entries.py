"""What there is to say of each unknown of a Plan, at a cost that has a limit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from ppl_mh.algebra.terms import Array, mentions
from ppl_mh.derive import steps
from ppl_mh.derive.conditional import condition
from ppl_mh.derive.summands import is_constraint
from ppl_mh.display.gaps import completed, gaps_of
from ppl_mh.display.laws import FEW_ELEMENTS, law_of, places, summands
from ppl_mh.display.lines import Formula, Writer
from ppl_mh.display.proposals import proposed
from ppl_mh.display.ratio import acceptance_of
from ppl_mh.display.tidy import parts
from ppl_mh.display.vectors import vector_law
from ppl_mh.language.joint import Factor, Variable
from ppl_mh.language.steps import MH, Step

LONGEST_FORMULA = 600  # parts of the terms that it is made from
FEW_NAMES = 6

# By the name of a step's class, or else of its nearest ancestor here.
METHODS = {
    "Draw": "Gibbs",
    "Enumerate": "Gibbs by enumeration",
    "SliceStep": "slice sampling",
    "Metropolis": "Metropolis–Hastings",
    "GaussianBlock": "Gaussian block",
    "Hamiltonian": "NUTS",
    "ForwardBackward": "forward filtering backward sampling",
    "Interweave": "interweaving",
    "Window": "windowing",
    "SwendsenWang": "Swendsen–Wang",
}


def method(step: steps.Step) -> str:
    """A step's kind in words."""
    names = [kind.__name__ for kind in type(step).__mro__]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names[0]).lower()
    return next((METHODS[name] for name in names if name in METHODS), words)


def moved(step: steps.Step) -> Sequence[Variable]:
    """The unknowns that a step is listed under."""
    return step.variables[:1] if isinstance(step, steps.Interweave) else step.variables


def is_block(step: steps.Step) -> bool:
    return len(moved(step)) > 1


def listed(names: Sequence[str]) -> str:
    more = len(names) - FEW_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:FEW_NAMES])} and {more} more"


@dataclass(frozen=True, eq=False)
class Move:
    method: str
    reason: str
    proposals: Sequence[Formula]
    acceptance: Formula | None
    shared: bool  # with other unknowns


@dataclass(frozen=True)
class Entry:
    unknown: str
    conditionals: list[Formula]
    moves: list[Move]


def entries(plan: steps.Plan, requests: Sequence[Step], allowance: int) -> list[Entry]:
    """Formulas are worked out in the model's order, until their parts use up the allowance."""
    formulas, moves = _Formulas(plan, allowance), defaultdict(list)
    last = {v.array: n for n, step in enumerate(plan.steps) for v in moved(step)}
    asked = (r for r in requests if isinstance(r, MH))  # each gave one step, in this order
    for n, step in enumerate(plan.steps):
        words = method(step) + f" on {listed([v.name for v in step.variables])}" * is_block(step)
        if absent := [a.name for a in formulas.absent(step) if last.get(a, n) > n]:
            words += f", with {listed(sorted(absent))} integrated out"
        ratio, offers = None, []
        if isinstance(step, steps.Metropolis):
            ratio, offers = formulas.acceptance(step), proposed(next(asked, None))
        move = Move(words, step.reason, offers, ratio, is_block(step))
        for variable in moved(step):
            moves[variable].append(move)
    by_site = {v for s in plan.steps if isinstance(s, steps.SiteStep) for v in s.variables}
    return [
        Entry(
            repr(v.element).replace(" ", ""), formulas.conditionals(v, v not in by_site), moves[v]
        )
        for v in plan.joint.variables
    ]


class _Formulas:
    def __init__(self, plan: steps.Plan, allowance: int) -> None:
        self.allowance, self.joint, self.write = allowance, plan.joint, Writer(plan.joint)
        # The plan's own factors are hoisted, so they no longer show the data.
        self.factors = cache(lambda moving: _by_unknown(completed(plan.joint, moving)))
        self.gaps = {gaps.unknown for gaps in gaps_of(plan.joint)}
        self.hoisted = _by_unknown(plan.factors)
        self.size = cache(lambda factor: parts(factor.term))
        self.split = cache(lambda factor: _by_unknown(summands([factor])))

    def absent(self, step: steps.Step) -> set[Array]:
        """The unknowns that share a factor with a step's in the joint, but not in the step."""
        if not step.factors or isinstance(step, steps.Interweave):
            return set()
        lost = {f for v in step.variables for f in self.hoisted[v.array]}.difference(step.factors)
        near = {a for f in lost for a in f.term.unknowns} - {v.array for v in step.variables}
        return near.difference(*(f.term.unknowns for f in step.factors)) if near else near

    def conditionals(self, variable: Variable, together: bool) -> list[Formula]:
        """`together` if its elements are not moved one at a time."""
        own = self._factors(variable)
        if own is not None and together and (law := vector_law(own, variable, self.joint)):
            return [self.write(law)]
        c = None if own is None else condition(own, variable)
        each = [] if c is None else places(c)
        if c is None or parts(*c.terms) > len(each) * LONGEST_FORMULA:
            text = f"{variable.name} | rest is too long to show here; conditional() gives it."
            return [Formula(text, "")]
        return [self.write(law_of(c, (*place, *c.site.own_indices))) for place in each]

    def acceptance(self, step: steps.Metropolis) -> Formula:
        own = self._factors(*step.variables)
        c = None if own is None else condition(own, *step.variables)
        if c is None or not self._affords(parts(*c.terms, step.hastings), LONGEST_FORMULA):
            return Formula(
                "The acceptance probability is too long to show here; acceptance() gives it.", ""
            )
        return self.write(acceptance_of(step, c))

    def _factors(self, *variables: Variable) -> list[Factor] | None:
        """Those that mention the unknowns, unless they are too long."""
        own: dict[object, Factor] = {}
        size, by_unknown = (
            0,
            self.factors(tuple(v.array for v in variables if v.array in self.gaps)),
        )
        for variable in variables:
            for whole in by_unknown[variable.array]:
                if size + self.size(whole) > self.allowance:
                    return None
                for f in self.split(whole)[variable.array]:
                    own[(f.term, f.indices) if is_constraint(f) else (whole, f)] = f
                    size += self.size(f)
                if size > len(variables) * LONGEST_FORMULA:
                    return None
        # Each mention of an array is another way for a row to meet the site.
        size = sum(
            self.size(f) * max(1, sum(len(mentions(f.term, v.array)) for v in variables))
            for f in own.values()
        )
        return list(own.values()) if self._affords(size, FEW_ELEMENTS * LONGEST_FORMULA) else None

    def _affords(self, size: int, most: int) -> bool:
        if size >= min(most, self.allowance):
            return False
        self.allowance -= size + 20
        return True


def _by_unknown(factors: Sequence[Factor]) -> dict[Array, list[Factor]]:
    found = defaultdict(list)
    for factor in factors:
        for array in factor.term.unknowns:
            found[array].append(factor)
    return found
