"""Unknowns that are jointly Gaussian: factors of degree two at most."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from ppl_mh.algebra.arithmetic import factors
from ppl_mh.algebra.linear import Part, expand
from ppl_mh.algebra.terms import ONE, Array, Term, number
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor, Variable


@dataclass(frozen=True)
class Quadratic:
    """Σ_indices weight · left · right, the sides being linear in the unknowns (less constants)."""

    weight: Term
    left: tuple[Part, ...]
    right: tuple[Part, ...]
    indices: tuple[Term, ...]


def quadratics(given: Iterable[Factor], arrays: Collection[Array]) -> list[Quadratic] | None:
    """The second-degree part of the log-density, or None if that is not the highest."""

    def varies(term: Term) -> bool:
        return not term.unknowns.isdisjoint(arrays)

    def is_element(term: Term) -> bool:
        return (
            term.op == "element" and term.value in arrays and not any(s.unknowns for s in term.args)
        )

    found = []
    for factor in (f for f in given if varies(f.term)):
        if is_constraint(factor):
            return None
        for atom, weight, over in expand(factor.term, varies, factor.indices):
            if atom is ONE or is_element(atom):
                continue
            square = atom.op == "^" and atom.args[1] is number(2)
            sides, indices = (atom.args[:1] * 2 if square else factors(atom)), factor.indices + over
            if len(sides) != 2:
                return None
            left, right = (
                tuple(p for p in expand(side, varies, indices) if p.atom is not ONE)
                for side in sides
            )
            if not all(is_element(part.atom) for part in left + right):
                return None
            found.append(Quadratic(weight, left, right, indices))
    return found


def jointly_gaussian(given: Sequence[Factor], variables: Iterable[Variable]) -> list[Variable]:
    """A large set of the variables whose joint conditional is normal."""

    def gaussian(block: list[Variable]) -> bool:
        return quadratics(given, {v.array for v in block}) is not None

    free = [v for v in variables if v.space == "real" and not v.discrete]
    free = [v for v in free if -v.array.low == v.array.high == float("inf")]
    if gaussian(free):
        return free
    free = [v for v in free if gaussian([v])]
    if gaussian(free):
        return free
    block: list[Variable] = []
    for variable in sorted(free, key=lambda v: -v.array.size):
        if gaussian([*block, variable]):
            block.append(variable)
    return [v for v in free if v in block]
