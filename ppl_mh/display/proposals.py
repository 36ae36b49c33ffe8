"""The proposals of a Metropolis–Hastings step, as their author wrote them."""

from dataclasses import replace
from typing import Any

from ppl_mh.display.lines import Formula
from ppl_mh.display.notation import greek_commands, prose
from ppl_mh.language.distributions import FAMILIES
from ppl_mh.language.program import read_expression
from ppl_mh.language.steps import MH
from ppl_mh.language.typeset import typeset


def proposed(request: MH | None) -> list[Formula]:
    if request is None or request.proposal is None:
        return []
    if isinstance(request.proposal, dict):
        return [_formula(*pair) for pair in request.proposal.items()]
    return [_formula(request.unknowns[0], request.proposal)]


def _formula(unknown: Any, proposal: Any) -> Formula:
    left = read_expression(unknown)
    name, old = left.right.value, str(unknown).strip()
    new = f"{name}'{old.removeprefix(name)}"
    if isinstance(proposal, list | tuple) or len(getattr(proposal, "shape", ())) == 2:
        return Formula(f"Propose {new} from the row for {old} of the matrix Q.", "")
    right = read_expression(proposal)
    random = right.right.op == "call" and right.right.value in (*FAMILIES, "density")
    sign, relation = ("~", r"\sim") if random else ("=", "=")
    sides = [typeset(replace(side, kind="=")).removeprefix("= ") for side in (left, right)]
    return Formula(
        f"Propose {new} {sign} {' '.join(str(proposal).split())}",
        prose("Propose ") + greek_commands(f"{{{sides[0]}}}' {relation} {sides[1]}"),
    )
