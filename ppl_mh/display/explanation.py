"""A Plan in words and formulas: each unknown's conditional, its steps, and why."""

import itertools
import json
import logging
import textwrap
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from ppl_mh.compile.driver import compile_plan
from ppl_mh.derive.steps import Plan
from ppl_mh.display.entries import Entry, Move, entries, is_block, listed, method, moved
from ppl_mh.display.gaps import gaps_of
from ppl_mh.display.lines import Formula
from ppl_mh.display.listing import listing
from ppl_mh.display.notation import printable, prose
from ppl_mh.display.wrapping import WIDTH, broken
from ppl_mh.language.steps import Step

STORED_PARTS = 1_500  # of all the formulas that a run keeps with its draws
SHOWN_PARTS = 40_000  # of all those that are printed
Row = tuple[int, Formula | str]  # an indentation, and a formula or a sentence


class Explanation:
    """Prints in a terminal and is typeset in a notebook."""

    def __init__(self, plan: Plan, requests: Sequence[Step] | Step = ()) -> None:
        self._plan = plan
        self._requests = [requests] if isinstance(requests, Step) else requests

    def __repr__(self) -> str:
        return self._text(self._entries)

    def _repr_latex_(self) -> str:
        return f"$$\\begin{{aligned}}\n{self._latex_rows()}\n\\end{{aligned}}$$"

    def latex(self) -> str:
        """A block for a document that uses amsmath and amssymb."""
        return f"\\begin{{align*}}\n{self._latex_rows()}\n\\end{{align*}}"

    def source(self) -> str:
        """The Python that is compiled to run the steps, with fewer temporaries."""
        joint = self._plan.joint
        keep = {v.name: "draws" for v in joint.variables}
        program = compile_plan(self._plan, keep | {d.name: "none" for d in joint.definitions})
        methods = {type(step).__name__: _capitalised(method(step)) for step in self._plan.steps}
        return listing(program.source, methods, program.failures)

    def to_dict(self) -> dict[str, Any]:
        """The same in strings and lists, ready for JSON."""
        return {
            "order": "random" if self._plan.random_order else "sweep",
            "steps": [
                {"step": method(s), "unknowns": [v.name for v in s.variables], "reason": s.reason}
                for s in self._plan.steps
            ],
            "derivations": list(map(_record, self._entries)),
        }

    def attrs(self) -> dict[str, str]:
        """What a run stores with its draws: fewer formulas, if there are very many."""
        try:
            found = entries(self._plan, self._requests, STORED_PARTS)
        except Exception:  # no run is lost for want of a formula; explain() shows the fault
            logging.getLogger("ppl_mh").debug("The formulas are left out.", exc_info=True)
            found = entries(self._plan, (), 0)
        return {"plan": self._text(found), "derivations": json.dumps(list(map(_record, found)))}

    @cached_property
    def _entries(self) -> list[Entry]:
        return entries(self._plan, self._requests, SHOWN_PARTS)

    def _paragraphs(self, found: list[Entry]) -> Iterator[list[Row]]:
        """Unknowns that move as one block share a paragraph."""
        groups: dict[Move | int, list[Entry]] = {}
        for n, entry in enumerate(found):
            groups.setdefault(next((m for m in entry.moves if m.shared), n), []).append(entry)
        for group in groups.values():
            formulas = [f for entry in group for f in entry.conditionals]
            rows: list[Row] = [row for f in formulas for row in _with_names(f, 0)]
            for move in dict.fromkeys(m for entry in group for m in entry.moves):
                rows.append((1, f"{_capitalised(move.method)}: {move.reason}."))
                rows += [(1, proposal) for proposal in move.proposals]
                rows += _with_names(move.acceptance, 1) if move.acceptance else []
                formulas += [move.acceptance] if move.acceptance else []
            yield rows + [(1, note) for note in _definitions(formulas)]
        yield [*((0, note) for note in self._gaps()), (0, self._order())]

    def _gaps(self) -> Iterator[str]:
        for gaps in gaps_of(self._plan.joint):
            name = gaps.given.name
            yield (
                f"{gaps.unknown.name} lists the gaps in {name}"
                + f", and {name}_ with an index's name gives their places" * bool(gaps.given.shape)
                + f". In the formulas of other unknowns, {name} has its gaps filled in."
            )

    def _text(self, found: list[Entry]) -> str:
        return "\n\n".join(
            "\n".join(_wrapped(row, n) for n, row in rows) for rows in self._paragraphs(found)
        )

    def _latex_rows(self) -> str:
        def lines(depth: int, row: Formula | str) -> list[str]:
            start = "& " + r"\qquad " * depth
            if isinstance(row, Formula) and row.latex:
                return [start + row.latex]
            words = row if isinstance(row, str) else row.text
            return [
                start + prose(line) for line in textwrap.wrap(words, 70, break_on_hyphens=False)
            ]

        return " \\\\[1ex]\n".join(
            " \\\\\n".join(line for row in rows for line in lines(*row))
            for rows in self._paragraphs(self._entries)
        )

    def _order(self) -> str:
        runs = itertools.groupby(self._plan.steps, lambda s: (method(s), is_block(s) and s))
        steps = "; ".join(
            f"{listed([v.name for step in run for v in moved(step)])} ({kind})"
            for (kind, _), run in runs
        )
        if self._plan.random_order:
            return f"Each draw updates one site, chosen at random from: {steps}."
        return f"Each sweep updates, in order: {steps}."


def _capitalised(words: str) -> str:
    return words[0].upper() + words[1:]


def _with_names(formula: Formula, depth: int) -> list[Row]:
    return [(depth, formula), *((2, f) for f in formula.where)]


def _definitions(formulas: list[Formula]) -> list[str]:
    names = list(dict.fromkeys(name for f in formulas for name in f.defined))
    if len(names) == 1:
        return [f"Here {names[0]} is as the model defines it, and changes with the unknowns."]
    return [
        f"Here {listed(names)} are as the model defines them, and change with the unknowns."
    ] * bool(names)


def _record(entry: Entry) -> dict[str, str]:
    formulas = [*entry.conditionals, *(m.acceptance for m in entry.moves if m.acceptance)]
    shown = [part for f in formulas for part in (f, *f.where)]
    lines = [f.latex for f in shown if f.latex]
    stacked = r"\begin{array}{l} " + r" \\ ".join(lines) + r" \end{array}"
    return {
        "unknown": entry.unknown,
        "text": "\n".join(f.text for f in shown),
        "latex": stacked if len(lines) > 1 else "".join(lines),
        "step": ", then ".join(m.method for m in entry.moves),
        "reason": "; ".join(m.reason for m in entry.moves),
    }


def _wrapped(row: Formula | str, depth: int) -> str:
    first, later = " " * 4 * depth, " " * max(8, 4 * depth + 4)
    if isinstance(row, str):
        return textwrap.fill(
            printable(row),
            WIDTH,
            initial_indent=first,
            subsequent_indent=later,
            break_on_hyphens=False,
            break_long_words=False,
        )
    return "\n".join(broken(printable(row.text), first, later))
