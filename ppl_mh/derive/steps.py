"""The Plan: the steps of one iteration, each with what it was derived from and why."""

from dataclasses import dataclass

from ppl_mh.algebra.terms import Array, Loop, Term
from ppl_mh.derive.conditional import Conditional
from ppl_mh.derive.families import Law
from ppl_mh.derive.precision import Precision, Spectral
from ppl_mh.derive.target import Target
from ppl_mh.language.joint import Factor, Joint, Variable


@dataclass(frozen=True, eq=False)
class Step:
    variables: tuple[Variable, ...]
    factors: tuple[Factor, ...]  # the log-density that the step leaves invariant
    reason: str

    @property
    def names(self) -> str:
        return ", ".join(v.name for v in self.variables)


@dataclass(frozen=True, eq=False)
class SiteStep(Step):
    """Moves one element at a time, in index order."""

    conditional: Conditional


@dataclass(frozen=True, eq=False)
class Draw(SiteStep):
    """A draw from a known family."""

    law: Law


@dataclass(frozen=True, eq=False)
class Enumerate(SiteStep):
    """A draw among finitely many values: `values` has each variable's value at each `level`."""

    level: Term
    values: tuple[Term, ...]


@dataclass(frozen=True, eq=False)
class SliceStep(SiteStep):
    """Slice sampling, on the log scale for a positive unknown."""


@dataclass(frozen=True, eq=False)
class Metropolis(SiteStep):
    """Propose `draws`, and accept with probability min(1, exp(Δ log π + hastings))."""

    draws: tuple[Term, ...]
    hastings: Term  # log q(old | new) - log q(new | old), or an involution's log-Jacobian
    forward: Term | None  # log q(new | old), for a proposal that is neither adaptive nor fixed
    widths: tuple[Array, ...]  # of a random walk, which warm-up adapts


@dataclass(frozen=True, eq=False)
class GaussianBlock(Step):
    precision: Precision | Spectral


@dataclass(frozen=True, eq=False)
class Hamiltonian(Step):
    target: Target
    target_accept: float | None = None


@dataclass(frozen=True, eq=False)
class ForwardBackward(Step):
    """A joint draw of the states along the last axis, from the log-potential of each pair."""

    previous: Term  # the index of the earlier state's level
    level: Term
    value: Term  # of the level
    potential: Term


@dataclass(frozen=True, eq=False)
class Interweave(Step):
    """A step on a scale with its effects held standardised (Yu and Meng 2011)."""

    before: Loop
    inner: SiteStep
    after: Loop


@dataclass(frozen=True, eq=False)
class Window(Step):
    """Notes which stretch of a fixed partition holds each count; later steps stay within it."""

    locate: Loop


@dataclass(frozen=True, eq=False)
class Plan:
    joint: Joint
    factors: tuple[Factor, ...]  # the joint, split and hoisted
    steps: tuple[Step, ...]
    random_order: bool
    disturbed: bool = False  # whether the unknowns are changed from outside between iterations
