"""The compiled log-density at many states, on the unknowns' own scales."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.logic import negate
from ppl_mh.algebra.sums import total
from ppl_mh.compile.driver import compile_plan
from ppl_mh.compile.program import Program
from ppl_mh.derive.conditional import gated
from ppl_mh.derive.steps import Plan
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor, Joint, Quantity
from ppl_mh.run.chains import Chains

RESULT = "log weight"  # a name that no unknown can have


def weighing(joint: Joint, factors: Iterable[Factor]) -> Program:
    """A program that sums some split factors, at a state that lies within the unknowns' ranges."""
    smooth, violations = [], []
    for f in factors:
        if is_constraint(f):
            violations.append(total(negate(f.term.args[0]), *f.indices))
        else:
            smooth.append(total(f.term, *f.indices))
    result = Quantity(RESULT, (), (), gated(add(*violations), add(*smooth)))
    keep = {v.name: "none" for v in joint.variables} | {RESULT: "last"}
    # A plan with no steps only works out its definitions.
    return compile_plan(Plan(replace(joint, definitions=(result,)), (), (), False), keep, 0)


class LogWeights:
    """Runs such a program on n states at once."""

    def __init__(self, program: Program, names: Iterable[str], n: int, threads: int) -> None:
        self._chains = Chains.start(program, {}, n, np.random.SeedSequence(0))
        self._chains.link(threads)
        self._inputs = {name: self._chains[name] for name in names}
        self._result = self._chains[program.last[RESULT].name]

    def __call__(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        for name, place in self._inputs.items():
            place[...] = values[name]
        self._chains.advance(1)
        return self._result.copy()
