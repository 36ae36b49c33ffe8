"""Replica exchange (Geyer 1991): chain c of each point swaps states with its neighbours' chain c.

Points a and b swap x and y with probability min(1, π_a(y) π_b(x) / (π_a(x) π_b(y))). Chains of
different numbers never meet, so R-hat keeps its meaning, and they can run on different workers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ppl_mh.compile.program import Program
from ppl_mh.derive.steps import Plan
from ppl_mh.errors import ModelError
from ppl_mh.run.chains import Chains, shares
from ppl_mh.run.remote import MOST_TASKS, Packed, Tasks, pack, unpack
from ppl_mh.run.run import Run
from ppl_mh.run.trace import Rows, Trace
from ppl_mh.run.weights import LogWeights, weighing

Pair = tuple[int, int, int]  # an axis of the grid, a point, and the next one along that axis
Support = tuple[float, float, tuple[float, ...] | None]  # two bounds, and any levels
WORTH_THREADS = 1e7  # operations; threads are started afresh for every iteration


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


@dataclass(frozen=True, eq=False)
class Ladder:
    """All that a worker needs, beside the states. Each list has an entry for each point."""

    programs: list[Program]
    weighings: list[Program]
    supports: list[dict[str, Support]]
    pairs: list[Pair]
    chains: int
    seed: np.random.SeedSequence

    @property
    def period(self) -> int:
        """Under a random order, a sweep's worth of moves lies between two rounds of swaps."""
        program = self.programs[0]
        return sum(u.sites for u in program.updates) if program.random_order else 1


class Exchange:
    """The runs of all the points, advanced together."""

    def __init__(
        self,
        plans: Sequence[Plan],
        runs: Sequence[Run],
        axes: Sequence[np.ndarray],
        seed: np.random.SeedSequence,
    ) -> None:
        self.runs, count = runs, len(runs[0].chains)
        self.ladder = Ladder(
            [run.program for run in runs],
            [weighing(plan.joint, plan.factors) for plan in plans],
            [
                {v.name: (v.array.low, v.array.high, v.levels) for v in plan.joint.variables}
                for plan in plans
            ],
            neighbours(axes),
            count,
            seed,
        )
        self.latest = np.zeros((count, len(self.ladder.pairs)), bool)  # the last round's swaps
        self.history = [self.latest[:, None][:, :0]]  # `latest` at each draw, in chunks
        self.worker: _Replicas | Tasks

    def link(self, threads: int, executor: Any) -> None:
        if executor is None:
            chains = [run.chains for run in self.runs]
            self.worker = _Replicas(self.ladder, chains, slice(None), self.latest, threads)
        else:
            self.worker = Tasks(executor, self.ladder, lambda: False)

    def advance(self, n: int) -> None:
        if isinstance(self.worker, _Replicas):
            self.history.append(self.worker.advance(n, [run.trace for run in self.runs]))
            return
        parts = shares(self.ladder.chains, MOST_TASKS)
        packs = ([pack(run.chains, part, n, run.trace) for run in self.runs] for part in parts)
        results = self.worker.results(
            partial(_advance, n, packed, part, self.latest[part].copy())
            for packed, part in zip(packs, parts, strict=True)
        )
        for part, (points, latest, _) in zip(parts, results, strict=True):
            self.latest[part] = latest
            for run, (state, rows) in zip(self.runs, points, strict=True):
                run.chains.state[part] = state
                run.trace.write(rows, part)
        self.history.append(np.concatenate([history for *_, history in results]))
        for run in self.runs:
            run.chains.iteration += n

    def swaps(self) -> np.ndarray:
        """Whether each pair's last swap was accepted: [chain, draw, pair]."""
        return np.concatenate(self.history, axis=1)[:, self.runs[0].stage.discarded :]


def _advance(
    n: int, packed: Sequence[Packed], part: slice, latest: np.ndarray, ladder: Ladder
) -> tuple[list[tuple[np.ndarray, Rows]], np.ndarray, np.ndarray]:
    points = [unpack(*p, program) for p, program in zip(packed, ladder.programs, strict=True)]
    replicas = _Replicas(ladder, [chains for chains, _ in points], part, latest.copy(), 1)
    history = replicas.advance(n, [trace for _, trace in points])
    return [(chains.state, trace.rows) for chains, trace in points], replicas.latest, history


class _Replicas:
    """The chains of some numbers, at every point."""

    def __init__(
        self, ladder: Ladder, points: list[Chains], part: slice, latest: np.ndarray, threads: int
    ) -> None:
        self.ladder, self.points, self.part, self.latest = ladder, points, part, latest
        if points[0].program.work * len(latest) < WORTH_THREADS:
            threads = 1
        for chains in points:
            chains.link(threads)
        first = ladder.supports[0]
        self.weights = [LogWeights(p, first, len(latest), threads) for p in ladder.weighings]
        self.states = [{name: chains[name] for name in first} for chains in points]
        self.guarded = [x for x in first if any(s[x] != first[x] for s in ladder.supports)]

    def advance(self, n: int, traces: Sequence[Trace]) -> np.ndarray:
        ladder, first, history = self.ladder, self.points[0], [self.latest[:, None][:, :0]]
        warmup, period, shape = first.program.warmup, ladder.period, (ladder.chains, -1)
        # Every round has its place in one stream, whatever the chunks and the workers.
        size, rounds = ladder.chains * len(ladder.pairs), -(-first.iteration // period)
        rng = np.random.Generator(np.random.PCG64(ladder.seed).advance(rounds * size))
        for iteration in range(first.iteration, first.iteration + n):
            if iteration % period == 0 and size:
                self._swap(np.log1p(-rng.random(size).reshape(shape)[self.part]))
            for chains, trace in zip(self.points, traces, strict=True):
                chains.advance(1, trace)
            if iteration >= warmup and (iteration + 1 - warmup) % first.thin == 0:
                history.append(self.latest[:, None].copy())
        return np.concatenate(history, axis=1)

    @np.errstate(invalid="ignore")  # NaN is a rejection
    def _swap(self, thresholds: np.ndarray) -> None:
        own = [weight(state) for weight, state in zip(self.weights, self.states, strict=True)]
        for k, (_, a, b) in enumerate(self.ladder.pairs):
            at_a, at_b = self._log_weight(a, b), self._log_weight(b, a)
            accepted = self.latest[:, k] = (at_a - own[a]) + (at_b - own[b]) > thresholds[:, k]
            if len(rows := accepted.nonzero()[0]):
                own[a][rows], own[b][rows] = at_a[rows], at_b[rows]
                for name, x in self.states[a].items():
                    y = self.states[b][name]
                    x[rows], y[rows] = y[rows], x[rows]

    def _log_weight(self, point: int, other: int) -> np.ndarray:
        """The log-density of one point at the states of another."""
        state, supports = self.states[other], self.ladder.supports[point]
        if not self.guarded:
            return self.weights[point](state)
        # Compiled code assumes each unknown's range, and may use its value as a subscript.
        inside = np.all([_within(supports[name], state[name]) for name in self.guarded], axis=0)
        safe = {
            name: np.where(inside, state[name].T, x.T).T for name, x in self.states[point].items()
        }
        return np.where(inside, self.weights[point](safe), -np.inf)


def _within(support: Support, x: np.ndarray) -> np.ndarray:
    low, high, levels = support
    inside = (low <= x) & (x <= high) if levels is None else np.isin(x, levels)
    return inside.reshape(len(x), -1).all(axis=1)
