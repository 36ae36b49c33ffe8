"""Local search for a start at which the density is positive.

Only elements that a failing row mentions are redrawn (Moser and Tardos 2010), within the bounds
that linear constraints put on them, and a move that adds to an element's conflicts is mostly
undone (Minton and others 1992).
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ppl_mh.algebra.linear import Part, expand
from ppl_mh.algebra.terms import Array, count, walk
from ppl_mh.language.joint import Variable
from ppl_mh.run.starts.dispersal import EVENT_AXES, SPREAD, between, structured
from ppl_mh.run.starts.hazards import Hazard, Rows, Values, among, doubtful

MOST_ROUNDS = 5000
# Rounds without progress before giving up: fewer for a large model.
PATIENCE, LEAST_PATIENCE, PATIENT_ROWS = 150, 12, 10**7
WIDEST = 40.0  # the largest spread: values up to e^40
NOISE = 0.03  # how often an ordinary move that adds a conflict is kept


def repair(
    hazards: Sequence[Hazard],
    values: Values,
    free: Mapping[Variable, np.ndarray],
    rng: np.random.Generator,
    rounds: int = MOST_ROUNDS,
) -> np.ndarray:
    """Change `values` in place, where each unknown is free. Returns the chains that fail."""
    active = np.arange(len(next(iter(values.values()))))
    rows = sum(count(hazard.indices) for hazard in hazards)
    best, stalled = np.full(len(active), np.inf), 0
    linear_parts = cache(_linear_parts)
    for age in range(rounds):
        state = {array: x[active] for array, x in values.items()}
        search = _Search(hazards, state, len(active), rng, linear_parts)
        penalty, suspects = search.survey()
        stalled = 0 if (penalty < best[active] - 1e-4).any() else stalled + 1
        best[active] = np.minimum(best[active], penalty)
        patience = np.clip(PATIENT_ROWS // max(1, rows * len(active)), LEAST_PATIENCE, PATIENCE)
        if not penalty.any() or stalled > patience:
            return active[penalty > 0]
        reach = min(WIDEST, SPREAD + WIDEST * max(age / 80, stalled / patience))
        movable = [variable for variable in free if variable.array in suspects]
        for k in rng.permutation(len(movable)):
            variable = movable[k]
            chains = free[variable][active] & (penalty > 0)
            if age == 0:
                search.sort(variable, chains)
            search.move(variable, chains, reach)
            values[variable.array][active] = state[variable.array]
        active = active[penalty > 0]
    return active


def _linear_parts(hazard: Hazard, array: Array) -> list[Part]:
    """The elements in a hazard's gap and their slopes, if the gap is linear in this unknown."""
    if hazard.gap is None:
        return []
    parts = expand(hazard.gap, lambda t: array in t.unknowns, hazard.indices)
    parts = [part for part in parts if array in part.atom.unknowns]
    return parts if all(part.atom.value is array for part in parts) else []


def _joins(hazard: Hazard, array: Array) -> bool:
    """Whether one row can mention several elements of an unknown."""
    own = [t for t in hazard.elements if array in t.unknowns]
    summed = any(t.bound and array in t.unknowns for t in walk(hazard.term))
    return len(own) > 1 or summed or any(t.value.definition for t in own)


@dataclass
class _Search:
    """One round, for the chains that still fail."""

    hazards: Sequence[Hazard]
    state: Values
    chains: int
    rng: np.random.Generator
    linear_parts: Callable[[Hazard, Array], list[Part]]

    def _failures(self, array: Array | None) -> Iterator[tuple[Rows, Hazard, dict, np.ndarray]]:
        """Each failing row costs 1, and a little more the further it is from holding."""
        rows = Rows(self.state, self.chains)
        own = [h for h in self.hazards if array is None or array in h.term.unknowns]
        for hazard in doubtful(own, self.state, self.chains):
            for points in rows.failing(hazard):
                cost = np.ones(len(points[rows.chain]))
                if hazard.gap is not None:
                    cost += np.fmin(np.log1p(abs(rows.at(hazard.gap, points))), 700) / 50
                yield rows, hazard, points, cost

    def survey(self, array: Array | None = None) -> tuple[np.ndarray, set[Array]]:
        """Each chain's total cost, and the unknowns in the rows that fail."""
        total, suspects = np.zeros(self.chains), set[Array]()
        for rows, hazard, points, cost in self._failures(array):
            total += np.bincount(points[rows.chain], cost, self.chains)
            suspects |= hazard.term.unknowns
        return total, suspects

    def conflicts(self, variable: Variable) -> np.ndarray:
        """For each element, the cost of the rows that mention it. A simplex or matrix is one."""
        array = variable.array
        total = np.zeros((self.chains, *array.shape))
        for rows, hazard, points, cost in self._failures(array):
            for element in hazard.elements:
                if element.value is array:
                    _scatter_add(total, (points[rows.chain], *rows.place(element, points)), cost)
                elif array in element.value.inputs:
                    _scatter_add(
                        total, (points[rows.chain], *[slice(None)] * len(array.shape)), cost
                    )
        return total.sum(tuple(range(-EVENT_AXES.get(variable.space, 0), 0)), keepdims=True)

    def bounds(self, array: Array, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the linear constraints allow each chosen element, if nothing else moves."""
        rows = Rows(self.state, self.chains)
        low, high = np.full(chosen.size, -np.inf), np.full(chosen.size, np.inf)
        for hazard in self.hazards:
            for element, weight, over in self.linear_parts(hazard, array):
                assert hazard.gap is not None and hazard.guard is not None
                for grid in rows.blocks((*hazard.indices, *over)):
                    place = rows.at(rows.chain, grid), *rows.place(element, grid)
                    live = (rows.at(hazard.guard, grid) != 0) & (rows.at(weight, grid) != 0)
                    live &= chosen[place]
                    points = among(grid, live)
                    slot = np.ravel_multi_index(tuple(p[live] for p in place), chosen.shape)
                    slope = rows.at(weight, points)
                    with np.errstate(all="ignore"):
                        edge = rows.at(element, points) - rows.at(hazard.gap, points) / slope
                    if hazard.relation == "<":
                        edge = np.nextafter(edge, -np.inf * slope)
                    both = hazard.relation == "=="
                    np.fmin.at(high, slot, np.where(both | (slope > 0), edge, np.inf))
                    np.fmax.at(low, slot, np.where(both | (slope < 0), edge, -np.inf))
        return low[chosen.ravel()], high[chosen.ravel()]

    def sort(self, variable: Variable, chains: np.ndarray) -> None:
        """Where constraints compare an unknown's elements with each other, try them in order."""
        array, x = variable.array, self.state[variable.array]
        gaps = [self.linear_parts(hazard, array) for hazard in self.hazards]
        if variable.discrete:
            gaps = [p for p in gaps if len(p) == 2 and p[0].weight is -p[1].weight]
        if variable.space in ("covariance", "correlation") or all(len(p) < 2 for p in gaps):
            return
        for axis in range(1, x.ndim) if variable.space != "simplex" else [-1]:
            for direction in (1, -1):
                old, before = x.copy(), self.survey(array)[0]
                ordered = np.sort(x, axis)
                x[...] = ordered if direction > 0 else np.flip(ordered, axis)
                undone = ~chains | (self.survey(array)[0] >= before / 2)
                x[undone] = old[undone]

    def move(self, variable: Variable, chains: np.ndarray, reach: float) -> None:
        rng, x = self.rng, self.state[variable.array]
        before = self.conflicts(variable)
        before[~chains] = 0
        chosen = before > 0
        if any(_joins(hazard, variable.array) for hazard in self.hazards):
            # Elements that share a row undo each other's work, so sometimes only a few move.
            suspects = np.maximum(1, chosen.sum(tuple(range(1, x.ndim)), keepdims=True))
            share = 0.7 * suspects ** -np.maximum(0, rng.uniform(-0.5, 1, suspects.shape))
            chosen &= rng.random(before.shape, np.float32) < share
        if not chosen.any():
            return
        old = x.copy()
        ordinary, forced = np.zeros(chosen.shape, bool), np.zeros(chosen.shape, bool)
        if variable.space in EVENT_AXES:
            fresh = structured(variable.space, x.shape, rng.uniform(SPREAD, reach), rng)
            step = np.exp(-np.maximum(0, rng.uniform(-3, 6, chosen.shape)))  # these sets are convex
            np.copyto(x, x + step * (fresh - x), where=chosen)
            ordinary[...] = reach < 2 * SPREAD
        else:
            x[chosen], ordinary[chosen], forced[chosen] = self._propose(variable, chosen, reach)
        # Far-flung values stay only if they help, so that starts are no wilder than they must be.
        change = self.conflicts(variable) - before
        lucky = (change > 0.5) & (rng.random(chosen.shape, np.float32) < NOISE)
        kept = (change < 0) | (ordinary & (forced | lucky | (change == 0)))
        np.copyto(x, old, where=chosen & ~kept)

    def _propose(
        self, variable: Variable, chosen: np.ndarray, reach: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """New values, which are ordinary, and which break one constraint to meet another."""
        rng, array = self.rng, variable.array
        low, high = self.bounds(array, chosen)
        kind, side = rng.random((2, len(low)))
        # Bounds that cross are met one at a time, which passes the conflict on to a neighbour.
        crossed, unguided = low > high, (kind > 0.9) & (reach > SPREAD)
        low[(crossed & (side < 0.5)) | unguided] = -math.inf
        high[(crossed & (side >= 0.5)) | unguided] = math.inf
        guided = np.isfinite(low) | np.isfinite(high)
        finite = variable.discrete and math.isfinite(array.high - array.low)
        ordinary = (
            guided | (kind < 0.3) | (reach == SPREAD) | (finite and array.high - array.low < 100)
        )
        x = between(variable, low, high, np.where(ordinary, SPREAD, reach), rng)
        if variable.levels is None:
            # Steps are of all sizes, but mostly of those that ordinary models need.
            widths = SPREAD * (reach / SPREAD) ** rng.random(len(x)) ** 2
            sizes = np.exp(rng.uniform(-np.minimum(widths, 15), widths))
            steps = rng.choice([-1, 1], len(x)) * sizes
            near = self.state[array][chosen] + (np.round(steps) if variable.discrete else steps)
            inside = (array.low <= near) & (near <= array.high) & (abs(near) < 2**53)
            x = np.where(~ordinary & inside & (kind < 0.7), near, x)
        return x, ordinary, crossed & guided


def _scatter_add(total: np.ndarray, place: tuple, cost: np.ndarray) -> None:
    """total[place] += cost, with repeats counted."""
    if not any(isinstance(p, slice) for p in place):
        np.add.at(total.reshape(-1), np.ravel_multi_index(place, total.shape), cost)
        return
    shape = [1 if isinstance(p, slice) else n for p, n in zip(place, total.shape, strict=True)]
    part = np.zeros(shape)
    np.add.at(part, tuple(0 if isinstance(p, slice) else p for p in place), cost)
    total += part
