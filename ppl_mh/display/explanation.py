"""A Plan in words and formulas: each unknown's conditional, its steps, and why."""

import itertools
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import sympy as sp

from ppl_mh.algebra.terms import Array, Term, count, mentions, number, walk
from ppl_mh.compile.driver import compile_plan
from ppl_mh.derive import steps
from ppl_mh.derive.conditional import Conditional, condition
from ppl_mh.derive.summands import split
from ppl_mh.display.formulas import Element
from ppl_mh.display.objects import Proportional, Transformed
from ppl_mh.display.printing import Latex, Text, prose
from ppl_mh.display.ratio import probability
from ppl_mh.display.tidy import parts
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Factor, Variable

WIDTH = 100
LONGEST_FORMULA = 600  # parts of the terms that it is made from
STORED_PARTS = 2_000  # of all the formulas that a run keeps with its draws
SHOWN_PARTS = 40_000  # of all those that are printed
FEW_ELEMENTS = 8  # up to this many get a formula each, if the model names them one by one
FEW_NAMES = 6

# The nearest listed ancestor names a step, unless its class has another name to give.
METHODS: dict[type, str] = {
    steps.Draw: "Gibbs",
    steps.Enumerate: "Gibbs by enumeration",
    steps.SliceStep: "slice sampling",
    steps.Metropolis: "Metropolis–Hastings",
    steps.GaussianBlock: "Gaussian block",
    steps.Hamiltonian: "NUTS",
    steps.ForwardBackward: "forward filtering backward sampling",
    steps.Interweave: "interweaving",
    steps.Window: "window",
}


def method(step: steps.Step) -> str:
    """A step's kind in words."""
    kind = type(step)
    if kind in METHODS:
        return METHODS[kind]
    if kind.__name__ == "SwendsenWang":
        return "Swendsen–Wang"
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind.__name__).lower()
    return f"Gibbs, {words}" if isinstance(step, steps.Enumerate) else words


@dataclass(frozen=True)
class Formula:
    text: str
    latex: str  # empty if the formula is left out


@dataclass(frozen=True)
class Move:
    method: str
    reason: str
    acceptance: Formula | None

    def __str__(self) -> str:
        return f"{self.method}: {self.reason}"


@dataclass(frozen=True)
class Entry:
    unknown: str
    conditionals: list[Formula]
    moves: list[Move]

    def to_dict(self) -> dict[str, Any]:
        shown = [*self.conditionals, *(m.acceptance for m in self.moves if m.acceptance)]
        lines = [f.latex for f in shown if f.latex]
        stacked = r"\begin{array}{l} " + r" \\ ".join(lines) + r" \end{array}"
        return {
            "unknown": self.unknown,
            "text": "\n".join(f.text for f in shown),
            "latex": stacked if len(lines) > 1 else "".join(lines),
            "step": ", then ".join(m.method for m in self.moves),
            "reason": "; ".join(m.reason for m in self.moves),
        }


class Explanation:
    """Prints in a terminal and is typeset in a notebook."""

    def __init__(self, bound: Bound, plan: steps.Plan) -> None:
        self._bound, self._plan = bound, plan

    def __repr__(self) -> str:
        return self._text(self._entries)

    def _repr_latex_(self) -> str:
        return f"$$\\begin{{aligned}}\n{self._rows()}\n\\end{{aligned}}$$"

    def latex(self) -> str:
        """A block for a document that uses amsmath and amssymb."""
        return f"\\begin{{align*}}\n{self._rows()}\n\\end{{align*}}"

    def source(self) -> str:
        """The Python that is compiled to run the steps."""
        joint = self._plan.joint
        keep = {v.name: "draws" for v in joint.variables}
        return compile_plan(self._plan, keep | {d.name: "none" for d in joint.definitions}).source

    def to_dict(self) -> dict[str, Any]:
        """The same in strings and lists, ready for JSON."""
        return {
            "order": "random" if self._plan.random_order else "sweep",
            "steps": [
                {"step": method(s), "unknowns": [v.name for v in s.variables], "reason": s.reason}
                for s in self._plan.steps
            ],
            "derivations": [entry.to_dict() for entry in self._entries],
        }

    def attrs(self) -> dict[str, str]:
        """What a run stores with its draws: fewer formulas, if there are very many."""
        try:
            entries = _Writer(self._bound, self._plan, STORED_PARTS).entries()
        except Exception:  # no run is lost for want of a formula
            return {"plan": self._order(), "derivations": "[]"}
        derivations = json.dumps([entry.to_dict() for entry in entries])
        return {"plan": self._text(entries), "derivations": derivations}

    @cached_property
    def _entries(self) -> list[Entry]:
        return _Writer(self._bound, self._plan, SHOWN_PARTS).entries()

    def _text(self, entries: list[Entry]) -> str:
        blocks = []
        for entry in entries:
            lines = [_wrapped(f.text, "", " " * 8) for f in entry.conditionals]
            for move in entry.moves:
                lines.append(_wrapped(f"{move}.", " " * 4, " " * 8))
                if move.acceptance:
                    lines.append(_wrapped(move.acceptance.text, " " * 4, " " * 8))
            blocks.append("\n".join(lines))
        return "\n\n".join([*blocks, _wrapped(self._order(), "", " " * 4)])

    def _rows(self) -> str:
        def words(text: str, indent: str) -> list[str]:
            return [f"&{indent}{prose(line)}" for line in textwrap.wrap(text, 70)]

        def formula(f: Formula, indent: str) -> list[str]:
            return [f"&{indent}{f.latex}"] if f.latex else words(f.text, indent)

        blocks = []
        for entry in self._entries:
            rows = [row for f in entry.conditionals for row in formula(f, " ")]
            for move in entry.moves:
                rows += words(f"{move}.", r"\qquad ")
                rows += formula(move.acceptance, r"\qquad ") if move.acceptance else []
            blocks.append(rows)
        blocks.append(words(self._order(), " "))
        return " \\\\[1ex]\n".join(" \\\\\n".join(rows) for rows in blocks)

    def _order(self) -> str:
        runs = itertools.groupby(self._plan.steps, lambda s: (method(s), _is_block(s) and s))
        listed = "; ".join(
            f"{_names([v for step in run for v in _moved(step)])} ({kind})"
            for (kind, _), run in runs
        )
        if self._plan.random_order:
            return f"Each draw updates one site, chosen at random from: {listed}."
        return f"Each sweep updates, in order: {listed}."


class _Writer:
    """Works out formulas in the model's order, until it has spent its allowance of parts."""

    def __init__(self, bound: Bound, plan: steps.Plan, allowance: int) -> None:
        self.bound, self.plan, self.allowance = bound, plan, allowance
        self.factors: dict[Array, list[Factor]] = defaultdict(list)
        self.sizes: dict[Factor, int] = {}
        for factor in split(bound.joint.factors):
            self.sizes[factor] = parts(factor.term)
            for array in factor.term.unknowns:
                self.factors[array].append(factor)
        joint = bound.joint
        owners = (*joint.variables, *joint.definitions, *joint.observed, *joint.constants)
        lengths = {i.name: len(i.range) for owner in owners for i in owner.indices}
        self.text, self.latex = Text(lengths).doprint, Latex(lengths).doprint

    def entries(self) -> list[Entry]:
        moves = defaultdict(list)
        for step in self.plan.steps:
            words = method(step) + f" on {_names(step.variables)}" * _is_block(step)
            ratio = self._acceptance(step) if isinstance(step, steps.Metropolis) else None
            for variable in _moved(step):
                moves[variable].append(Move(words, step.reason, ratio))
        return [
            Entry(repr(v.element), list(self._conditionals(v)), moves[v])
            for v in self.plan.joint.variables
        ]

    def _condition(self, *variables: Variable) -> Conditional | None:
        own = dict.fromkeys(f for v in variables for f in self.factors[v.array])
        # Each mention of an array is another way for a row to meet the site.
        size = sum(self.sizes[f] for f in own)
        if size > min(LONGEST_FORMULA, self.allowance):
            return None
        ways = (sum(len(mentions(f.term, v.array)) for v in variables) for f in own)
        size = sum(self.sizes[f] * max(1, n) for f, n in zip(own, ways, strict=True))
        return condition(own, *variables) if self._affords(size, FEW_ELEMENTS) else None

    def _affords(self, size: int, formulas: int = 1) -> bool:
        if size > min(formulas * LONGEST_FORMULA, self.allowance):
            return False
        self.allowance -= size + 10
        return True

    def _conditionals(self, variable: Variable) -> Iterator[Formula]:
        c = self._condition(variable)
        places = [] if c is None else _places(c)
        if c is None or parts(*c.terms) > len(places) * LONGEST_FORMULA:
            name = repr(variable.element)
            yield Formula(f"{name} | rest: left out for length; see conditional('{name}')", "")
            return
        for place in places:
            element = Element(self.bound, c, (*place, *c.site.own_indices))
            yield self._statement(element.symbol, element.law())

    def _statement(self, x: sp.Expr, law: sp.Basic) -> Formula:
        text, latex = self.text, self.latex
        if isinstance(law, Proportional):
            return Formula(
                f"{text(x)} | rest is {text(law)}", rf"p({latex(x)} \mid \cdot) {latex(law)}"
            )
        x, law = law.args if isinstance(law, Transformed) else (x, law)
        return Formula(
            f"{text(x)} | rest ~ {text(law)}", rf"{latex(x)} \mid \cdot \sim {latex(law)}"
        )

    def _acceptance(self, step: steps.Metropolis) -> Formula:
        c = self._condition(*step.variables)
        if c is None or not self._affords(parts(*c.terms, step.hastings)):
            return Formula("The acceptance probability is left out for length.", "")
        value = probability(self.bound, step, c)
        return Formula(
            f"P(accept) = {self.text(value)}", rf"P(\text{{accept}}) = {self.latex(value)}"
        )


def _places(c: Conditional) -> Sequence[tuple[Term, ...]]:
    """The general element, or each of a few whose formulas differ in kind."""
    indices = c.site.indices
    singled_out = any(
        t.op == "==" and {a.op for a in t.args} == {"index", "number"} and t.indices <= {*indices}
        for t in walk(*c.terms, c.violations)
    )
    if singled_out and count(indices) <= FEW_ELEMENTS:
        return list(itertools.product(*(map(number, i.range) for i in indices)))
    return [indices]


def _moved(step: steps.Step) -> Sequence[Variable]:
    """The unknowns that a step is listed under."""
    return step.variables[:1] if isinstance(step, steps.Interweave) else step.variables


def _is_block(step: steps.Step) -> bool:
    return len(_moved(step)) > 1


def _names(variables: Sequence[Variable]) -> str:
    names, more = [v.name for v in variables], len(variables) - FEW_NAMES
    return ", ".join(names) if more <= 1 else f"{', '.join(names[:FEW_NAMES])} and {more} more"


def _wrapped(text: str, first: str, later: str) -> str:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=later, **options)  # type: ignore[arg-type]
