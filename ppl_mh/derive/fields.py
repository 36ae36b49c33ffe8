"""Steps for large fields of finite states that interact."""

from collections.abc import Sequence

from ppl_mh.derive.steps import Enumerate, Step
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Factor, Variable


def sweep_step(step: Enumerate) -> Step:
    return step


def cluster_step(factors: Sequence[Factor], variable: Variable) -> Step:
    raise ModelError("SwendsenWang is not available.")
