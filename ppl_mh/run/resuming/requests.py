"""The steps that a user named, as JSON, so that a run can be resumed without naming them again."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ppl_mh.derive.proposals import _is_matrix
from ppl_mh.language.spec import METHODS
from ppl_mh.language.steps import Step


def describe(steps: Step | Sequence[Step]) -> list[dict[str, Any]]:
    return [
        {"method": type(step).__name__, "unknowns": list(map(_plain, step.unknowns))}
        | {key: _plain(part) for key, part in vars(step).items() if key != "unknowns"}
        for step in ([steps] if isinstance(steps, Step) else steps)
    ]


def rebuild(described: Sequence[dict[str, Any]]) -> list[Step]:
    def step(method: str, unknowns: list[str], **more: Any) -> Step:
        return METHODS[method](unknowns, **more)

    return [step(**entry) for entry in described]


def _plain(value: Any) -> Any:
    """Expressions become text, and matrices lists."""
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, dict):
        return {_plain(key): _plain(part) for key, part in value.items()}
    if _is_matrix(value):
        return np.array(value.toarray() if hasattr(value, "toarray") else value, float).tolist()
    return _printer().doprint(value)


@cache
def _printer() -> Any:
    from sympy.printing.str import StrPrinter

    class AllDigits(StrPrinter):
        def _print_Float(self, number: Any) -> str:
            return repr(float(number))

    return AllDigits()
