"""A Plan with what a run needs of it: its checked Program and its description."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ppl_mh.algebra.terms import Array
from ppl_mh.compile.driver import compile_plan
from ppl_mh.compile.program import Program
from ppl_mh.derive.check import check
from ppl_mh.derive.fields import with_clusters
from ppl_mh.derive.sites import level_count
from ppl_mh.derive.steps import Hamiltonian, Metropolis, Plan, SliceStep
from ppl_mh.display.explanation import Explanation
from ppl_mh.language.binding import Bound
from ppl_mh.language.steps import Step
from ppl_mh.run.resuming.fingerprint import of_joint
from ppl_mh.run.resuming.requests import describe


@dataclass(frozen=True, eq=False)
class Recipe:
    bound: Bound
    plan: Plan
    search: bool = True  # whether a chain may leave its start for a better mode
    named: Sequence[Step] = ()  # the steps that the user asked for
    _checked: dict[Any, Program] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def clustered(self) -> "Recipe | None":
        """The same with cluster updates added, if they suit the model."""
        plan = with_clusters(self.plan)
        return None if plan is self.plan else replace(self, plan=plan)

    def using(self, clusters: bool) -> "Recipe":
        return (self.clustered if clusters else None) or self

    def build(
        self,
        keep: dict[str, str],
        warmup: int | None,
        target_accept: float | None,
        starts: dict[Array, np.ndarray],
    ) -> Program:
        key = tuple(keep.items()), warmup, target_accept
        if (program := self._checked.get(key)) is None:
            check(self.plan, {array: values[0] for array, values in starts.items()})
            self._checked.clear()
            program = self._checked[key] = self.compile(keep, warmup, target_accept)
        return program

    def compile(
        self, keep: dict[str, str], warmup: int | None, target_accept: float | None
    ) -> Program:
        return compile_plan(self.plan, keep, warmup, target_accept, self.search)

    @cached_property
    def fingerprints(self) -> dict[str, Any]:
        order = "random" if self.plan.random_order else "sweep"
        return of_joint(self.plan.joint) | {"order": order, "steps": describe(self.named)}

    @cached_property
    def attrs(self) -> dict[str, Any]:
        # A slice step on whole numbers stays put only where its conditional leaves no choice.
        exact = {
            v.name
            for step in self.plan.steps
            for v in step.variables
            if v.space == "correlation"
            or (v.discrete and not isinstance(step, Metropolis))
            or not isinstance(step, Hamiltonian | Metropolis | SliceStep)
        }
        finite = all(np.isfinite(level_count(v)) for v in self.plan.joint.variables)
        return Explanation(self.plan, self.named).attrs() | {"exact": exact, "finite": int(finite)}
