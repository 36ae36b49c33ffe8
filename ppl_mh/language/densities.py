"""Statements as factors: the log-density, and whatever constraints the hulls do not imply."""

from collections.abc import Iterable

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.functions import apply
from ppl_mh.algebra.logic import compare, equal, negate, require
from ppl_mh.algebra.sums import substitute, total
from ppl_mh.algebra.terms import FALSE, INFINITY, TRUE, ZERO, Array, Term, as_term, count, ordered
from ppl_mh.language.checks import describe, failure, value_at
from ppl_mh.language.distributions import Censored, Distribution
from ppl_mh.language.distributions.base import Condition, Identity
from ppl_mh.language.holes import Holes
from ppl_mh.language.joint import Factor, Origin, Sampled, Variable
from ppl_mh.language.laws import law_of
from ppl_mh.language.namespace import Namespace
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake
from ppl_mh.language.translation import Translator

TOLERANCE = 1e-6  # on sums of probabilities and on symmetry


def everywhere(conditions: Iterable[Condition], over: Iterable[Term]) -> Term:
    """Whether some conditions hold for every value of some indices."""
    parts = []
    for part in (f for condition in conditions for f in factors(condition.holds)):
        inner = ordered(part.indices.intersection(over))
        parts.append(equal(total(negate(part), *inner), 0) if inner else part)
    return mul(*parts)


class Factors:
    """Collects the factors of a model."""

    def __init__(self, namespace: Namespace, variables: Iterable[Variable]) -> None:
        self.namespace, self.translator = namespace, Translator(namespace)
        self.variables = {variable.array: variable for variable in variables}
        self.factors: list[Factor] = []
        self.sampled: list[Sampled] = []
        self._required: set[Term] = set()

    def add(self, term: Term, indices: tuple[Term, ...], origin: Origin) -> None:
        if term is not ZERO and count(indices):
            self.factors.append(Factor(term, indices, origin))

    def constrain(self, conditions: Iterable[Condition], guard: Term, origin: Origin) -> None:
        """Check now what the data settles, and make factors of the rest."""
        for condition in conditions:
            for part in factors(condition.holds):
                if not part.unknowns:
                    self._check(part, guard, condition)
                elif (term := guard * require(part)) not in self._required:
                    self._required.add(term)
                    self.add(term, ordered(term.indices), origin)

    def _check(self, holds: Term, guard: Term, condition: Condition) -> None:
        subject = condition.subject
        if (point := failure(holds, guard)) is None:
            return
        point = {i: as_term(i.range.start) for i in ordered(subject.indices)} | point
        found = "" if subject.boolean and subject.args else ", but it never is"
        if not subject.unknowns:
            found = f", but it is {value_at(subject, point):g}"
        found = "" if condition.claim.endswith(("definite", "hold")) else found
        raise Mistake(condition.claim + found + describe(point, subject + holds, self.namespace))

    def state(self, region: Region, known: Term | None, holes: Holes | None) -> None:
        """Add a `~` or `in` statement. `known` is its variable's data, with any gaps filled."""
        statement, guard, subscripts = region.statement, region.guard, region.subscripts
        law, origin = law_of(region, self.translator), statement.origin
        entry = self.namespace[statement.name]
        value, present = entry.at(subscripts), TRUE
        if holes:
            present = negate(holes.entry.covers(subscripts)) if known else FALSE
        if count(region.indices) and guard is not FALSE:
            self.constrain([*_finite(law), *law.validity()], guard, origin)
            built_in = {value.value} if law.space not in ("real", "integer") else set()
            for identity in law.identities(value):
                if built_in.isdisjoint(identity.subject.unknowns):
                    self._check_identity(identity, guard)
            if known and holes and not law.rank:
                filled = substitute(known, dict(zip(entry.indices, subscripts, strict=True)))
                self._weigh(law, filled, region.indices, guard * present, origin)
            elif not holes or law.rank:
                self._weigh(law, value, region.indices, guard, origin)
            if holes and not law.rank:
                self._weigh_holes(law.dist if isinstance(law, Censored) else law, region, holes)
        if statement.kind == "~":
            self.sampled.append(self._record(region, law, value, present if known else TRUE))

    def _weigh(
        self, law: Distribution, x: Term, indices: tuple[Term, ...], guard: Term, origin: Origin
    ) -> None:
        variable = self.variables.get(x.value) if x.op == "element" else None
        if not x.unknowns:
            finite = compare("<", apply("abs", x), INFINITY)
            self.constrain([Condition(finite, "the value must be finite", x)], guard, origin)
        if not (variable and law.levels and variable.levels == law.levels):
            self.constrain(law.support(x), guard, origin)
        rows = tuple(i for i in indices if i not in law.own)
        self.add(guard * law.log_density(x), rows, origin)

    def _weigh_holes(self, law: Distribution, region: Region, holes: Holes) -> None:
        (m, place), origin = holes.places[region], region.statement.origin
        x = holes.variable.array[m]
        if not m.range:
            return
        if not (law.levels and holes.variable.levels == law.levels):
            moved = (Condition(region.moved(c.holds, place), c.claim, x) for c in law.support(x))
            self.constrain(moved, TRUE, origin)
        self.add(region.moved(law.log_density(x), place), (m,), origin)

    def _check_identity(self, identity: Identity, guard: Term) -> None:
        subject, wanted = identity.subject, as_term(identity.value)
        gap = apply("abs", subject - wanted)
        # Written so that NaN, at a point where the parameters are not valid, passes.
        close = equal(compare("<", TOLERANCE * (1 + apply("abs", wanted)), gap), 0)
        if close is TRUE:
            return
        random = np.random.default_rng(0)
        unknowns = sorted(close.unknowns & self.variables.keys(), key=lambda a: a.name)
        for _ in range(3 if unknowns else 1):
            state = {array: _random_value(self.variables[array], random) for array in unknowns}
            if (point := failure(close, guard, state)) is not None:
                verb = "can be" if unknowns else "is"
                found = f", but it {verb} {value_at(subject, point, state):.8g}"
                found = found if wanted.op == "number" and "symmetric" not in identity.claim else ""
                raise Mistake(identity.claim + found + describe(point, subject, self.namespace))

    def _record(self, region: Region, law: Distribution, value: Term, present: Term) -> Sampled:
        name, event = region.statement.name, law.own[: law.rank]
        parameters = law.parameters
        while isinstance(inner := parameters.pop("dist", None), Distribution):
            parameters = inner.parameters | parameters
        return Sampled(
            name=name,
            origin=region.statement.origin,
            observed=name in self.namespace.outline.columns,
            target=value,
            subscripts=region.subscripts,
            dims=self.namespace.axes.dims(name, len(region.subscripts)),
            indices=tuple(i for i in region.indices if i not in event),
            event=event,
            guard=region.guard,
            present=present,
            family=type(law).__name__,
            parameters=parameters,
            own=law.own,
            log_density=law.log_density(value),
            support=everywhere(law.support(value), event),
            draw=law.draw(),
        )


def _finite(law: Distribution) -> list[Condition]:
    if "dist" in law.given:  # whose bounds may be infinite
        return _finite(law.dist)
    return [
        Condition(compare("<", apply("abs", value), INFINITY), f"{name} must be finite", value)
        for name, value in law.given.items()
        if not value.unknowns
    ]


def _random_value(variable: Variable, random: np.random.Generator) -> np.ndarray:
    array: Array = variable.array
    if variable.levels:
        return random.choice(variable.levels, array.shape)
    if variable.space == "simplex":
        return random.dirichlet(np.ones(array.shape[-1]), array.shape[:-1])
    if variable.space in ("covariance", "correlation"):
        root = random.normal(size=(*array.shape[:-1], 2 * array.shape[-1]))
        root /= np.linalg.norm(root, axis=-1, keepdims=True)
        return root @ np.swapaxes(root, -1, -2)
    low = max(array.low, min(array.high, 2) - 4)
    values = random.uniform(low, min(array.high, low + 4), array.shape)
    return np.round(values) if array.integer else values
