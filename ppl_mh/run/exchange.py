"""Replica exchange (Geyer 1991): chain c of each point swaps states with its neighbours' chain c."""

from collections.abc import Sequence
from time import perf_counter

import numpy as np

from ppl_mh.derive.steps import Plan
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Variable
from ppl_mh.run.run import Run
from ppl_mh.run.weights import LogWeights

Pair = tuple[int, int, int]  # an axis of the grid, a point, and the next one along that axis


def neighbours(axes: Sequence[np.ndarray]) -> list[Pair]:
    """Even pairs, then odd: a state that keeps being accepted keeps its direction (Syed 2022)."""
    shape = [len(values) for values in axes]
    points, pairs = np.arange(np.prod(shape)).reshape(shape), []
    for axis, values in enumerate(axes):
        rungs = np.moveaxis(points, axis, 0)[np.argsort(values)].reshape(len(values), -1).tolist()
        for k in [*range(0, len(rungs) - 1, 2), *range(1, len(rungs) - 1, 2)]:
            pairs += [(axis, a, b) for a, b in zip(rungs[k], rungs[k + 1], strict=True)]
    return pairs


def require_alike(plans: Sequence[Plan]) -> None:
    kinds = [
        {(v.name, v.array.shape, v.space, v.discrete) for v in plan.joint.variables}
        for plan in plans
    ]
    if odd := set.union(*kinds) - set.intersection(*kinds):
        raise ModelError(
            f"exchange=True swaps whole states, but the shape or kind of {min(odd)[0]} changes "
            "along the scan"
        )


class Exchange:
    """Points a and b swap x and y with probability min(1, π_a(y) π_b(x) / (π_a(x) π_b(y)))."""

    def __init__(
        self,
        plans: Sequence[Plan],
        runs: Sequence[Run],
        axes: Sequence[np.ndarray],
        seed: np.random.SeedSequence,
    ) -> None:
        self.runs, self.pairs, self.rng = runs, neighbours(axes), np.random.default_rng(seed)
        program, self.count = runs[0].program, len(runs[0].chains)
        self.weights = [LogWeights(plan.joint, plan.factors, self.count) for plan in plans]
        self.states = [{v.name: r.chains[v.name] for v in r.joint.variables} for r in runs]
        supports = {(v.name, *_support(v)) for plan in plans for v in plan.joint.variables}
        self.guarded = [
            [v for v in plan.joint.variables if sum(s[0] == v.name for s in supports) > 1]
            for plan in plans
        ]
        # Under a random order, a sweep's worth of moves lies between two rounds of swaps.
        self.period = sum(u.sites for u in program.updates) if program.random_order else 1
        self.latest = np.full((len(axes), len(runs), self.count), np.nan)
        self.history: list[np.ndarray] = []  # `latest`, at each draw

    def advance(self, n: int) -> float:
        began, first = perf_counter(), self.runs[0]
        warmup, thin = first.program.warmup, first.chains.thin
        for iteration in range(first.chains.iteration, first.chains.iteration + n):
            if iteration % self.period == 0:
                self._swap()
            for run in self.runs:
                run.chains.advance(1, run.trace)
            if iteration >= warmup and (iteration + 1 - warmup) % thin == 0:
                self.history.append(self.latest.astype(np.float32))
        return perf_counter() - began

    def _swap(self) -> None:
        own = [weight(state) for weight, state in zip(self.weights, self.states, strict=True)]
        thresholds = -self.rng.standard_exponential((len(self.pairs), self.count))
        with np.errstate(invalid="ignore"):  # NaN is a rejection
            for (axis, a, b), threshold in zip(self.pairs, thresholds, strict=True):
                at_a, at_b = self._log_weight(a, b), self._log_weight(b, a)
                accepted = (at_a - own[a]) + (at_b - own[b]) > threshold
                self.latest[axis, a] = accepted
                if len(rows := accepted.nonzero()[0]):
                    own[a][rows], own[b][rows] = at_a[rows], at_b[rows]
                    for name, x in self.states[a].items():
                        y = self.states[b][name]
                        x[rows], y[rows] = y[rows], x[rows]

    def _log_weight(self, point: int, other: int) -> np.ndarray:
        """The log-density of one point at the states of another."""
        state = self.states[other]
        if not self.guarded[point]:
            return self.weights[point](state)
        # Compiled code assumes each unknown's range, and may use its value as a subscript.
        inside = np.all([_within(v, state[v.name]) for v in self.guarded[point]], axis=0)
        safe = {
            name: np.where(inside, state[name].T, x.T).T for name, x in self.states[point].items()
        }
        return np.where(inside, self.weights[point](safe), -np.inf)


def _support(v: Variable) -> tuple[float, float, tuple[float, ...] | None]:
    return v.array.low, v.array.high, v.levels


def _within(v: Variable, x: np.ndarray) -> np.ndarray:
    low, high, levels = _support(v)
    inside = (low <= x) & (x <= high) if levels is None else np.isin(x, levels)
    return inside.reshape(len(x), -1).all(axis=1)
