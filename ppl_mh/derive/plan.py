"""The choice of a step for every unknown that the user left to us."""

from collections.abc import Sequence
from dataclasses import replace

from ppl_mh.derive.collapse import integrate_out, separable, window
from ppl_mh.derive.coupling import connected, tangled
from ppl_mh.derive.fields import sweep_step
from ppl_mh.derive.gaps import ignorable
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.interweave import interweave
from ppl_mh.derive.markov import forward_backward
from ppl_mh.derive.precision import precision
from ppl_mh.derive.quadratic import jointly_gaussian, quadratics
from ppl_mh.derive.sites import relevant, site_step
from ppl_mh.derive.steps import (
    Draw,
    Enumerate,
    GaussianBlock,
    Hamiltonian,
    Plan,
    SiteStep,
    SliceStep,
    Step,
)
from ppl_mh.derive.summands import is_constraint, split
from ppl_mh.derive.target import unconstrain
from ppl_mh.language.joint import Factor, Joint, Variable

MOST_SUMMED_LEVELS = 32
FEW_PARAMETERS = 64  # more than this, all conjugate, do better with the latent states left in


def prepare(joint: Joint) -> tuple[Factor, ...]:
    """The joint split and hoisted. The density of ignorable gaps, alone, bears their name."""
    names = {f: gap.name for gap, own in ignorable(joint).items() for f in own}
    groups: dict[str | None, list[Factor]] = {}
    for factor in joint.factors:
        name = names.get(factor)
        groups.setdefault(name, []).append(
            replace(factor, origin=replace(factor.origin, variable=name))
        )
    return tuple(f for group in groups.values() for f in hoist(split(group)))


def make_plan(
    joint: Joint, factors: tuple[Factor, ...], named: Sequence[Step], random_order: bool
) -> Plan:
    """The named steps in their order, then ours, then the draws of what was integrated out."""
    taken = {v for step in named for v in step.variables}
    planner = _Planner(factors, [v for v in joint.variables if v not in taken], not random_order)
    named = named if random_order else [sweep_step(step, in_order=True) for step in named]
    return Plan(joint, factors, (*named, *planner.steps()), random_order)


def gaussian_block(
    factors: Sequence[Factor], block: Sequence[Variable], reason: str
) -> GaussianBlock | None:
    own = relevant(factors, *block)
    forms = quadratics(own, {v.array for v in block})
    matrix = None if forms is None else precision(block, forms)
    return GaussianBlock(tuple(block), own, reason, matrix) if matrix else None


class _Planner:
    def __init__(self, factors: tuple[Factor, ...], free: list[Variable], collapse: bool) -> None:
        self.factors, self.free, self.collapse = factors, free, collapse
        self.redraws: list[Step] = []

    def steps(self) -> list[Step]:
        self._drop_predictions()
        steps = [s for v in list(self.free) if v.discrete for s in self._discrete(v)]
        return [*steps, *self._continuous(), *reversed(self.redraws)]

    def _redraw(self, step: Step, factors: tuple[Factor, ...], why: str) -> None:
        self.factors = factors
        self.free.remove(step.variables[0])
        self.redraws.append(replace(step, reason=f"{step.reason}; {why}"))

    def _drop_predictions(self) -> None:
        for variable in [v for v in self.free if v.predictive and self.collapse]:
            step = site_step(self.factors, variable)
            ignored = all(f.origin.variable == variable.name for f in step.factors)
            if ignored and not isinstance(step, SliceStep) and step.conditional.independent:
                # Its normalising terms, which do not mention it, go with it.
                rest = tuple(f for f in self.factors if f.origin.variable != variable.name)
                self._redraw(step, rest, "nothing depends on it, so it is drawn last")

    def _discrete(self, variable: Variable) -> list[Step]:
        step = site_step(self.factors, variable)
        if isinstance(step, Enumerate) and not step.conditional.independent:
            return [forward_backward(self.factors, variable) or self._sweep(step)]
        if not (self.collapse and self._worth_summing(step)):
            return [step]
        why = "it is summed out of the steps before it"
        if isinstance(step, Enumerate) and len(step.level.range) <= MOST_SUMMED_LEVELS:
            self._redraw(step, integrate_out(self.factors, step), why)
            return []
        if isinstance(step, SliceStep | Draw) and variable.indices:
            locate, draw = window(step)
            self._redraw(draw, integrate_out(self.factors, draw), why)
            return [step, locate]
        return [step]

    def _sweep(self, step: Enumerate) -> Step:
        return sweep_step(step) if self.collapse else step

    def _worth_summing(self, step: SiteStep) -> bool:
        """States and the parameters that they inform crawl together."""
        x = step.conditional.variable
        near = {a for f in step.factors for a in f.term.unknowns}
        others = [v for v in self.free if v is not x and v.array in near]
        if not others or any(v.discrete for v in others) or not separable(step):
            return False
        if any(x.array in a.inputs for a in near):
            return False
        few = sum(v.array.size for v in others) <= FEW_PARAMETERS
        return few or not all(isinstance(site_step(self.factors, v), Draw) for v in others)

    def _continuous(self) -> list[Step]:
        variables = [v for v in self.free if not v.discrete]
        arrays = {v.array for v in variables}
        informed = [v for v in variables if relevant(self.factors, v)]
        gaussian = jointly_gaussian(self.factors, informed)
        singles = {v: site_step(self.factors, v) for v in variables if v not in gaussian}
        seeds = {v.array for v, step in singles.items() if tangled(step, arrays)}
        apart = {
            v.array for v, s in singles.items() if v.space == "simplex" and isinstance(s, Draw)
        }
        together = connected(self.factors, seeds, arrays - apart)
        block = self._gaussian([v for v in gaussian if v.array not in together])
        if block is None:
            together = connected(self.factors, seeds | {v.array for v in gaussian}, arrays - apart)
        for variable, step in singles.items():
            if variable.array in together - seeds and self._integrable(step):
                assert isinstance(step, Draw)
                why = "it is integrated out of the steps before it"
                self._redraw(step, integrate_out(self.factors, step), why)
                return self._continuous()
        joint = [v for v in variables if v.array in together]
        alone = [v for v in singles if v not in joint]
        steps: list[Step] = [*(block or []), *(singles[v] for v in alone)]
        scales = [v for v in alone if v.space == "real"]
        for effects in (v for v in gaussian if v not in joint and self.collapse):
            steps += interweave(self.factors, effects, scales)
        if joint:
            own = relevant(self.factors, *joint)
            reason = "they are tightly coupled, and their joint conditional is of no known family"
            steps.append(Hamiltonian(tuple(joint), own, reason, unconstrain(own, joint)))
        return steps

    def _integrable(self, step: SiteStep) -> bool:
        if not (self.collapse and isinstance(step, Draw) and step.law.log_normaliser is not None):
            return False
        free = not any(map(is_constraint, step.factors))
        return free and bool(step.conditional.site.indices) and separable(step)

    def _gaussian(self, block: list[Variable]) -> list[Step] | None:
        """None if the block is too costly to factorise."""
        if not block:
            return []
        if len(block) == 1:
            step = site_step(self.factors, block[0])
            if isinstance(step, Draw) and step.conditional.independent:
                return [step]
        drawn = gaussian_block(self.factors, block, "they are jointly Gaussian")
        return [drawn] if drawn else None
