"""The density of continuous unknowns on unconstrained coordinates, as NUTS moves on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import replace_array, rewrite
from ppl_mh.algebra.terms import INFINITY, ZERO, Array, Term
from ppl_mh.derive import transforms
from ppl_mh.derive.conditional import condition, tightest
from ppl_mh.derive.hierarchy import correlated, reads_earlier, standardise
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.mahalanobis import by_substitution
from ppl_mh.derive.summands import is_constraint, split
from ppl_mh.derive.transforms import Transform
from ppl_mh.language.joint import Factor, Origin, Variable


@dataclass(frozen=True, eq=False)
class Target:
    transforms: tuple[Transform, ...]  # each uses only the variables of those before it
    factors: tuple[Factor, ...]  # Jacobians included

    @property
    def dimension(self) -> int:
        return sum(t.position.size for t in self.transforms)


def unconstrain(
    given: Sequence[Factor], variables: Sequence[Variable], centre: bool = True
) -> Target:
    """Constraints that no transform takes up remain as walls. `centre` adapts hierarchies."""
    order = _Order(variables)
    factors = [f for f in given if not f.term.unknowns.isdisjoint(order.needs)]
    constraints = [f for f in factors if is_constraint(f)]
    bounds = {v: _bounds(constraints, v, order) for v in reversed(variables) if v.space == "real"}
    made: dict[Array, Transform] = {}
    for variable in sorted(variables, key=lambda v: -v.array.size):
        if variable.space != "real":
            build = (
                transforms.simplex if variable.space == "simplex" else transforms.positive_definite
            )
            made[variable.array] = build(variable)
        else:
            centred = _centred(factors, variable, bounds[variable], order) if centre else None
            made[variable.array] = centred or transforms.interval(variable, *bounds[variable])
    origin = Origin("a Jacobian")
    extra = [Factor(term, at, origin) for t in made.values() for term, at in t.jacobian]
    factors += hoist(f for f in split(extra) if not is_constraint(f))
    exact = (replace(f, term=_exact_logs(f.term, made)) for f in factors)
    return Target(
        tuple(made[array] for array in order.arrays()),
        tuple(by_substitution(f, made) for f in exact),
    )


class _Order:
    """Which variables each transform reads. It must stay free of cycles."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.needs: dict[Array, list[Array]] = {v.array: [] for v in variables}

    def arrays(self) -> list[Array]:
        return list(TopologicalSorter(self.needs).static_order())

    def _reaches(self, start: Array, goal: Array) -> bool:
        return start is goal or any(self._reaches(a, goal) for a in self.needs[start])

    def claim(self, variable: Variable, term: Term, guard: Term) -> bool:
        """Let a variable's transform read a term where a guard holds, if that can be done."""
        x, read = variable.array, term.unknowns | guard.unknowns
        others = [a for a in self.needs if a in read and a is not x]
        if any(a.definition for a in read) or any(self._reaches(a, x) for a in others):
            return False
        if x in guard.unknowns or not reads_earlier(term, variable, guard):
            return False
        self.needs[x] += [a for a in others if a not in self.needs[x]]
        return True


def _bounds(constraints: list[Factor], variable: Variable, order: _Order) -> tuple[Term, Term]:
    c = condition(constraints, variable)
    usable = [b for b in c.bounds if order.claim(variable, b.value, b.guard)]
    return tightest(variable.array, usable, 1), tightest(variable.array, usable, -1)


def _centred(
    factors: list[Factor], variable: Variable, bounds: tuple[Term, Term], order: _Order
) -> Transform | None:
    """A transform that follows the variable's prior; it may take the place of a factor."""
    if any(bound.unknowns for bound in bounds):
        return None
    for prior in correlated(factors, variable) if bounds == transforms.UNBOUNDED else ():
        if order.claim(variable, prior.location + prior.root(ZERO, ZERO), compare("<", 0, 1)):
            factors.remove(prior.factor)
            return transforms.whitened(variable, prior)

    def usable(term: Term, guard: Term) -> bool:
        # Also a scale that another step moves: no one step size would suit all its values.
        moves = any(a is not variable.array for a in term.unknowns)
        return moves and order.claim(variable, term, guard)

    for logged in (True, False) if bounds == (ZERO, INFINITY) else (False,):
        if standard := standardise(factors, variable, logged, usable):
            return transforms.hierarchical(variable, standard, logged, bounds)
    return None


def _exact_logs(term: Term, made: dict[Array, Transform]) -> Term:
    """log x is u itself where x = exp(u), and stays right when x underflows."""

    def rule(t: Term) -> Term | None:
        if t.op != "log" or len(t.unknowns) != 1:
            return None
        transform = made.get(next(iter(t.unknowns)))
        if transform is None or transform.exact is None:
            return None
        variable = transform.variable
        exact = replace_array(t, variable.array, variable.indices, transform.exact)
        return t if exact.op == "log" else exact

    return rewrite(term, rule)
