"""The likelihood of a unit of the data, with the discrete states that belong to it summed out.

    p(y_u | rest) = Σ_z p(z_u = z | rest) p(y_u | z, rest)

Conditioning on z_u instead would use y_u to predict itself, and importance sampling cannot undo
that where y_u rules a state out (Li, Qiu, Zhang and Feng 2016, integrated importance sampling).
"""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ppl_mh.algebra.arithmetic import add, mul
from ppl_mh.algebra.logic import equal, negate, where
from ppl_mh.algebra.sums import reduction, replace_array, rewrite, substitute, total
from ppl_mh.algebra.terms import INFINITY, Array, Term, data, index, mentions, node, size, walk
from ppl_mh.derive.gaps import ignorable
from ppl_mh.derive.locality import Site
from ppl_mh.derive.sites import MOST_LEVELS, level_count, levels
from ppl_mh.derive.summands import split
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.densities import everywhere
from ppl_mh.language.joint import Factor, Quantity, Sampled, Variable
from ppl_mh.language.laws import law_of
from ppl_mh.language.namespace import Entry
from ppl_mh.language.syntax import suggestion
from ppl_mh.run.predictive.posterior import Posterior
from ppl_mh.run.terminal import logger

FIRST_WIDTH = 32  # values of a count; doubled until the last has a negligible share of the sum
NEGLIGIBLE = math.log(1e-17)
Place = tuple[Term, ...]  # the unit that a row belongs to


def stated(bound: Bound, observed: bool) -> list[Sampled]:
    """The `~` statements. A log-density ignores its own gaps, and is -inf where it must be."""
    assembly, found = bound.assembly, []
    regions = (region for region in assembly.regions.values() if region.statement.kind == "~")
    by_origin = {id(region.statement.origin): region for region in regions}
    for s in (s for s in bound.joint.sampled if s.observed == observed):
        law, x = law_of(by_origin[id(s.origin)], assembly.translator), s.target
        if (filled := assembly.filled.get(s.name)) is not None:
            x = Entry(assembly.namespace[s.name].indices, filled).at(s.subscripts)
        conditions = [*law.support(x), *law.validity()] if observed else []
        possible = everywhere((c for c in conditions if c.holds.unknowns), law.own)
        found.append(replace(s, log_density=where(possible, law.log_density(x), -INFINITY)))
    return found


def gathered(s: Sampled, term: Term, place: Place, at: tuple[Term, ...]) -> Term:
    """A term summed over the rows of a statement that belong to the unit `at`, gaps aside."""
    whole = equal(total(negate(s.present), *s.event), 0) if s.event else s.present
    return total(mul(s.guard, whole, *map(equal, place, at)) * term, *s.indices)


@dataclass(frozen=True, eq=False)
class _States(Site):
    """All the elements of some unknowns that share their first subscripts."""

    depth: int

    @cached_property
    def indices(self) -> tuple[Term, ...]:
        return self.variables[0].indices[: self.depth]


class Units:
    """`places` has the statements whose rows fall into units; `states`, those that read states."""

    def __init__(
        self,
        bound: Bound,
        observed: list[Sampled],
        axes: Sequence[tuple[str, int]],
        latents: list[Variable],
    ) -> None:
        self.bound, self.latents, self.dims = bound, latents, tuple(dim for dim, _ in axes)
        self.indices = tuple(index(f" unit{k}", n) for k, (_, n) in enumerate(axes))
        self.each = ", ".join(dim.rstrip("_") for dim in self.dims)  # as the user spelt them
        self.site = _States(tuple(latents), len(axes))
        self.places = {s: p for s in observed if (p := self._place(s)) is not None}
        reading = {s.name: None for s in observed if any(_reads(s, v) for v in latents)}
        self.states, self.name = [s for s in observed if s.name in reading], "_".join(reading)

    def _place(self, s: Sampled) -> Place | None:
        if self.site.moves(s.log_density):
            named = (m for v in self.latents for m in mentions(s.log_density, v.array))
            found = {m.args[: len(self.dims)] for m in named}
        elif set(self.dims) <= set(s.dims):
            found = {tuple(s.subscripts[s.dims.index(dim)] for dim in self.dims)}
        else:
            found = {
                tuple(m.args[v.dims.index(dim)] for dim in self.dims)
                for v in self.bound.joint.variables
                if set(self.dims) <= set(v.dims)
                for m in mentions(s.log_density, v.array)
            }
        if len(found) != 1:
            return None
        pairs = zip(place := found.pop(), self.indices, strict=True)
        fixed = all(
            not t.unknowns and t.indices <= set(s.indices) and 0 <= t.low <= t.high < len(i.range)
            for t, i in pairs
        )
        return place if fixed else None

    @cached_property
    def _is_count(self) -> bool:
        v = self.latents[0]
        alone = len(self.latents) == 1 and len(v.indices) == len(self.dims)
        return alone and v.levels is None and v.array.low > -math.inf and self._cases > MOST_LEVELS

    @cached_property
    def _cases(self) -> float:
        bits = sum(math.log2(level_count(v)) * self._own(v).size for v in self.latents)
        return round(2 ** min(bits, 64))

    def _own(self, v: Variable) -> Array:
        return self.site.stand_ins[v.array]

    @cached_property
    def obstacle(self) -> str | None:
        """Why the states cannot be summed out, if they cannot."""
        read = (a for f in self.bound.joint.factors for a in f.term.unknowns)
        if any(not a.inputs.isdisjoint(self.site.stand_ins) for a in read):
            return "a recursion reads them"
        if stray := [s for s in self.states if s not in self.places]:
            return f"a row of {stray[0].origin} does not belong to one {self.each}"
        if self._cases > MOST_LEVELS and not self._is_count:
            return f"they take over {MOST_LEVELS:,} values together"
        return None

    @cached_property
    def prior(self) -> Term:
        """The log-density of a unit's states given all but its data, up to a constant."""
        joint, own = self.bound.joint, {s.origin for s in self.states}
        gaps = {f for factors in ignorable(joint).values() for f in factors}
        imputed = {h.variable.indices[0].name for h in self.bound.assembly.holes.values()}

        def counts(f: Factor) -> bool:
            other = f.origin not in own or any(i.name in imputed for i in f.indices)
            return other and f not in gaps

        factors = (f for f in split(filter(counts, joint.factors)) if self.site.moves(f.term))
        rows = (row for f in factors for row in self.site.rows(f.term, f.indices))
        term = add(*(total(gate * body, *over) for gate, body, over in rows))
        return substitute(term, dict(zip(self.site.indices, self.indices, strict=True)))

    def _likelihood(self, s: Sampled) -> Term:
        def local(t: Term) -> Term | None:
            if t.op != "element" or t.value not in self.site.stand_ins:
                return None
            own = tuple(rewrite(a, local) for a in t.args[len(self.dims) :])
            return self.site.stand_ins[t.value][own]

        return gathered(s, rewrite(s.log_density, local), self.places[s], self.indices)

    def summed_out(self, posterior: Posterior) -> np.ndarray:
        prior = where(node("<", (-INFINITY, self.prior)), self.prior, -INFINITY)  # NaN is -inf
        joint = prior + add(*map(self._likelihood, self.states))
        if not self._is_count:
            sizes = [self._own(v).size for v in self.latents]
            each = [levels(v) for v, n in zip(self.latents, sizes, strict=True) for _ in range(n)]
            cases = np.array(list(itertools.product(*each)))
            return self._sum(posterior, joint, prior, np.split(cases, np.cumsum(sizes)[:-1], 1))[0]
        x, width = self.latents[0], FIRST_WIDTH
        while width <= MOST_LEVELS:
            values, edge = self._sum(posterior, joint, prior, [int(x.array.low) + np.arange(width)])
            if edge.max() < NEGLIGIBLE and np.isfinite(values).all():
                return values
            width *= 2
        raise ModelError(
            f"{x.name} cannot be summed out: more than {MOST_LEVELS:,} of its values matter; "
            "unit=() conditions on it"
        )

    def _sum(
        self, posterior: Posterior, joint: Term, prior: Term, cases: list[np.ndarray]
    ) -> list[np.ndarray]:
        """Each unit's log-likelihood; for a count, also the greatest log share of the last case."""
        case, weights = index(" case", len(cases[0])), [joint, prior]
        for v, values in zip(self.latents, cases, strict=True):
            own, at = self._own(v), v.indices[len(self.dims) :]
            table = data("states", values.reshape(-1, *own.shape))[case, *at]
            weights = [replace_array(w, own, at, table) for w in weights]
        sums = [reduction("logsumexp", w, case) for w in weights]
        wanted = [Quantity(self.name, self.indices, self.dims, sums[0] - sums[1])]
        if self._is_count:
            last = {case: size(len(case.range) - 1)}
            shares = tuple(substitute(w, last) - s for w, s in zip(weights, sums, strict=True))
            edge = reduction("largest", node("max", shares), *self.indices)
            wanted.append(Quantity("edge", (), (), edge))
        return posterior.tabulate(wanted)


Make = Callable[[list[tuple[str, int]], list[Variable]], Units]  # from the axes and the states


def _reads(s: Sampled, v: Variable) -> bool:
    """Whether the rows of a statement read elements of their own."""
    return any(m.indices.intersection(s.indices) for m in mentions(s.log_density, v.array)) or any(
        t.op == "element" and v.array in t.value.inputs and t.indices.intersection(s.indices)
        for t in walk(s.log_density)
    )


def find_units(bound: Bound, observed: list[Sampled], unit: Any) -> Units | None:
    """The units that the user names; by default, those of the states that the data's rows read."""
    assembly = bound.assembly
    names = [str(u) for u in (unit if isinstance(unit, list | tuple) else [unit])]
    if not names:
        return None
    named = {n: v for n, v in assembly.variables.items() if n not in assembly.outline.columns}
    discrete = [v for v in named.values() if v.discrete and v.indices]
    read = [v for v in discrete if any(_reads(s, v) for s in observed)]
    whole = [v for v in discrete if v.name in named]
    make = partial(Units, bound, observed)
    units = _default(make, whole, read) if unit is None else _named(make, bound, whole, read, names)
    if units and units.states:
        given = ", given those of the others" * units.site.moves(units.prior)
        logger.info(
            f"The log-likelihood of {units.name} is for each {units.each}, with its "
            f"states {_listed(units.latents)} summed out{given}."
        )
    if left := [v for v in read if not (units and v in units.latents)]:
        warnings.warn(
            f"the log-likelihood is conditional on the states {_listed(left)}, which could not be "
            "summed out. That can flatter the model in LOO, with no Pareto warning. unit=() "
            "accepts this",
            stacklevel=6,
        )
    return units


def _default(make: Make, discrete: list[Variable], read: list[Variable]) -> Units | None:
    """The finest units whose states are independent of the others'; failing that, the finest."""
    if (first := next((v for v in read if v in discrete), None)) is None:
        return None
    alike = [v for v in discrete if v.dims[0] == first.dims[0]]
    options = [
        make(list(zip(first.dims[:depth], first.array.shape, strict=False)), group)
        for group in (alike, [v for v in alike if v in read], [first])
        for depth in range(len(first.dims), 0, -1)
        if all(v.dims[:depth] == first.dims[:depth] for v in group)
    ]
    possible = [units for units in options if not units.obstacle]
    independent = (units for units in possible if not units.site.moves(units.prior))
    return next(itertools.chain(independent, possible), None)


def _named(
    make: Make, bound: Bound, discrete: list[Variable], read: list[Variable], names: list[str]
) -> Units:
    joint, assembly = bound.joint, bound.assembly
    known: dict[str, tuple[str, int]] = {}  # an index or a dim -> the dim and its length
    arrays: list[Variable | Quantity] = [*read, *joint.variables, *joint.observed]
    for q in arrays:
        for k, (i, dim) in enumerate(zip(q.indices, q.dims, strict=True)):
            for name in (dim, *(m for m in assembly.axes[q.name, k].members if isinstance(m, str))):
                known.setdefault(name, (dim, len(i.range)))
    if missing := [name for name in names if name not in known]:
        near = suggestion(missing[0], known) or f"; it has {', '.join(known) or 'none'}"
        raise ModelError(f"unit names {missing[0]}, which is not an index of the model{near}")
    axes = list(dict.fromkeys(known[name] for name in names))
    dims = tuple(dim for dim, _ in axes)
    latents = [v for v in discrete if v.dims[: len(dims)] == dims]
    units = make(axes, latents if set(latents) & set(read) else [])
    if units.latents and units.obstacle:
        raise ModelError(
            f"the states {_listed(latents)} cannot be summed out for each {', '.join(names)}: "
            f"{units.obstacle}"
        )
    if not units.places:
        raise ModelError(f"no observed variable has rows that belong to one {', '.join(names)}")
    return units


def _listed(variables: Sequence[Variable]) -> str:
    return ", ".join(v.name for v in variables)
