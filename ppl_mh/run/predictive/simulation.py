"""Values drawn forwards through the statements, for each of a stack of draws."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ppl_mh.algebra.arithmetic import factors, mul
from ppl_mh.algebra.logic import compare, equal, negate
from ppl_mh.algebra.sums import substitute, total
from ppl_mh.algebra.terms import (
    FALSE,
    TRUE,
    Array,
    Assignment,
    Loop,
    Term,
    data,
)
from ppl_mh.compile.mapping import Batch
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.checks import failure
from ppl_mh.language.joint import Origin, Quantity
from ppl_mh.language.laws import law_of
from ppl_mh.language.regions import Region, coverage
from ppl_mh.language.syntax import Mistake, blame
from ppl_mh.run.predictive import ancestral
from ppl_mh.run.predictive.ancestral import Step
from ppl_mh.run.predictive.posterior import Stacks, check_room, table_of, whole_if
from ppl_mh.run.predictive.variates import draw, draw_flat

MOST_ROUNDS = 10_000  # of drawing again whatever broke a constraint
PATIENCE = 20_000  # draws in a row that may all break one


class Simulation:
    """Replicates of some observed variables, and other quantities beside them.

    `fresh(name)` marks the elements of an unknown that are to be drawn; the rest are given.
    A draw that breaks a constraint is made again, which conditions on the constraint.
    """

    def __init__(
        self,
        bound: Bound,
        observed: Sequence[str],
        quantities: Sequence[Quantity],
        fresh: Callable[[str], np.ndarray],
    ) -> None:
        self.assembly, self.joint, self._fresh = bound.assembly, bound.joint, fresh
        self.names = {v.array: name for name, v in self.assembly.variables.items()}
        self.masks: dict[Array, np.ndarray] = {}  # of every unknown that is needed
        self.steps: list[Step] = []
        self.results: dict[str, tuple[Array, bool]] = {}  # and whether it holds whole numbers
        self.loops: list[Loop] = []
        for name in observed:
            self._replicate(name)
        for q in quantities:
            self._need(q.term)
            self.results[q.name] = self._table(q.name, q.indices, q.term), q.term.integer
        self.drawn = [array for array, mask in self.masks.items() if mask.any()]
        self._refuse_raw_terms()
        self.constraints = self._constraints()

    def _table(self, name: str, indices: tuple[Term, ...], term: Term) -> Array:
        self.loops.append(table_of(name, indices, term))
        return self.loops[-1].assignments[0].target.value

    def _regions(self, name: str) -> list[Region]:
        return [self.assembly.regions[s] for s in self.assembly.outline.stated(name, "~", "in")]

    def _need(self, *terms: Term) -> None:
        waiting = [a for a in self.names if any(a in term.unknowns for term in terms)]
        while waiting:
            if (array := waiting.pop()) in self.masks:
                continue
            self.masks[array] = self._fresh(name := self.names[array])
            for region in self._regions(name) if self.masks[array].any() else ():
                target, wanted = self._element(name, region.subscripts)
                for term in self._add_step(region, target, wanted):
                    waiting += [a for a in self.names if a in term.unknowns]

    def _element(self, name: str, subscripts: tuple[Term, ...]) -> tuple[Term, Term]:
        """An element of a name as one of its unknown, and whether it is drawn."""
        array, holes = self.assembly.variables[name].array, self.assembly.holes.get(name)
        target = holes.entry.at(subscripts) if holes else array[subscripts]
        mask = self.masks[array]
        fresh = TRUE if mask.all() else equal(data("fresh", mask.astype(np.int8))[target.args], 1)
        return target, fresh * (holes.entry.covers(subscripts) if holes else TRUE)

    def _add_step(self, region: Region, target: Term, wanted: Term) -> tuple[Term, ...]:
        """Returns what the step reads."""
        statement = region.statement
        if (wanted := region.guard * wanted) is FALSE:
            return ()
        with blame(statement):
            law = law_of(region, self.assembly.translator)
            event = law.own[: law.rank]
            known = self.assembly.namespace[statement.name].at(region.subscripts)
            if in_part := not wanted.indices.isdisjoint(event):
                _check_trailing(statement.name, type(law).__name__, wanted, event[0])
            flat = statement.kind == "in"
            fresh = wanted if in_part else TRUE
            body = draw_flat(law, target) if flat else draw(law, target, fresh, known)
        inputs = () if flat else _parameters(law)
        rows = tuple(i for i in region.indices if i not in event)
        self.steps.append(Step(str(statement.origin), rows, target, wanted, inputs, body))
        return inputs

    def _replicate(self, name: str) -> None:
        assembly, regions = self.assembly, self._regions(name)
        entry, variable = assembly.namespace[name], assembly.variables.get(name)
        shape = tuple(len(i.range) for i in entry.indices)
        out, imputed = Array(name, shape), False
        if variable and not variable.predictive and self._fresh(name).any():
            self._need(variable.element)
            imputed = True
        elif coverage(regions, shape) is not None:
            given = data(name, assembly.namespace.values(name))[entry.indices]
            self._copy(out, entry.indices, given, negate(_covers(regions, entry.indices)))
        discrete, replicated = True, []
        for region in regions:
            law = law_of(region, assembly.translator)
            discrete &= law.space == "integer"
            wanted = TRUE
            if imputed:  # then what was drawn for a gap, and read by others, is the prediction
                gaps = total(self._element(name, region.subscripts)[1], *law.own[: law.rank])
                wanted = equal(gaps, 0)
                replicated.append(
                    region.contains(entry.indices) * region.moved(wanted, entry.indices)
                )
            self._need(*self._add_step(region, out[region.subscripts], wanted))
        if imputed:
            self._copy(out, entry.indices, entry.term, mul(*map(negate, replicated)))
        self.results[name] = out, discrete

    def _copy(self, out: Array, at: tuple[Term, ...], value: Term, wanted: Term) -> None:
        if wanted is not FALSE:
            body = [Loop((), (Assignment(out[at], value),))]
            self.steps.append(Step(out.name, at, out[at], wanted, (value,), [*body]))

    def _refuse_raw_terms(self) -> None:
        statements = self.assembly.outline.program.statements
        raw = {s.origin for s in statements if s.kind in ("logp", "energy")}
        for factor in (f for f in self.joint.factors if f.origin in raw):
            if drawn := [self.names[a] for a in self.drawn if a in factor.term.unknowns]:
                raise ModelError(
                    f"{drawn[0]} cannot be drawn directly, as {factor.origin} is a raw term in it"
                )

    def _constraints(self) -> dict[Array, Origin]:
        """For each statement that constrains the unknowns here, a count of the failures."""
        found: dict[Array, Origin] = {}
        for factor in self.joint.factors:
            parts = factors(factor.term)
            tests = [part.args[0] for part in parts if part.op == "require"]
            if tests and self.names.keys() & factor.term.unknowns <= self.masks.keys():
                guard = mul(*(part for part in parts if part.op != "require"))
                failures = total(guard * (1 - mul(*tests)), *factor.indices)
                found[self._table("failures", (), failures)] = factor.origin
        return found

    def run(
        self, given: Callable[[str], np.ndarray], n: int, seed: np.random.SeedSequence
    ) -> dict[str, np.ndarray]:
        """`given(name)` has n values of an unknown, with anything at its fresh elements."""
        outputs = [array for array, _ in self.results.values()]
        check_room(n, outputs)
        stacks: Stacks = {}
        for array, mask in self.masks.items():
            blank = np.broadcast_to(np.clip(0.0, array.low, array.high), (n, *array.shape))
            stacks[array] = blank if mask.all() else given(self.names[array])
        batch = Batch(
            lambda f: ancestral.write(f, self.steps, self.loops),
            stacks,
            [*outputs, *self.constraints],
            seed,
        )
        values, waiting, failed = batch(stacks, n), np.arange(n), 0
        for attempt in range(MOST_ROUNDS + 1):
            broken = {a: values[a][waiting] != 0 for a in self.constraints}
            still = waiting[np.any([np.zeros(len(waiting), bool), *broken.values()], axis=0)]
            failed, waiting = failed + len(still) if len(still) == len(waiting) else 0, still
            if not len(waiting):
                break
            if not self.drawn or failed > PATIENCE or attempt == MOST_ROUNDS:
                origin = self.constraints[max(broken, key=lambda a: broken[a].sum())]
                raise ModelError(
                    f"{origin} cannot be satisfied in {len(waiting):,} of the {n:,} draws: a "
                    "condition fails, or a parameter is outside its range"
                )
            again = batch({a: stack[waiting] for a, stack in stacks.items()}, len(waiting))
            for array, stack in again.items():
                values[array][waiting] = stack
        return {name: whole_if(whole, values[a]) for name, (a, whole) in self.results.items()}


def _covers(regions: Iterable[Region], at: tuple[Term, ...]) -> Term:
    return negate(mul(*(negate(region.contains(at)) for region in regions)))


def _parameters(law: object) -> tuple[Term, ...]:
    given = getattr(law, "given", {}).values()
    return tuple(t for p in given for t in ((p,) if isinstance(p, Term) else _parameters(p)))


def _check_trailing(name: str, family: str, wanted: Term, k: Term) -> None:
    if family != "MvNormal":
        raise Mistake(f"new entries cannot be added to {name}, which is drawn as a whole")
    following = substitute(wanted, {k: k + 1})
    if failure(following, wanted * compare("<", k + 1, k.range.stop)) is not None:
        raise Mistake(f"the entries of {name} that are to be predicted must come after the others")
