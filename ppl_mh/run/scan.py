"""`scan`: a run for each value of some numbers in the data, all kept in step."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.results.diagnosis import Verdict, judge
from ppl_mh.results.inference_data import ArviZData, from_groups
from ppl_mh.run.chains import Chains
from ppl_mh.run.convergence.stopping import Stage, next_stage
from ppl_mh.run.exchange import Exchange, require_alike
from ppl_mh.run.grid import Grid
from ppl_mh.run.groups import data_groups
from ppl_mh.run.memory import check_size
from ppl_mh.run.recipe import Recipe
from ppl_mh.run.remote import MOST_TASKS, Workers, WorkersLost
from ppl_mh.run.run import GROWTH, LOCAL_SECONDS, REMOTE_SECONDS, Resources, Run
from ppl_mh.run.sampling import probed_attrs
from ppl_mh.run.settings import FIRST_DRAWS, STARTS, STREAMS, SWAPS, Settings, flag
from ppl_mh.run.starts import complete_starts, read_init
from ppl_mh.run.terminal import logger, show_messages, warn

VERDICTS_SHOWN = 3
RARE_SWAPS, ENOUGH_SWAPS = 0.01, 1000  # a rate, and the draws that it takes to tell


def scan(
    bound: Bound,
    recipe: Callable[[Mapping[str, Any]], Recipe],
    values: Any,
    *,
    exchange: bool,
    init: Any,
    threads: int | None,
    executor: Any,
    check: bool,
    progress: bool | None,
    **options: Any,
) -> ArviZData:
    """Run every point for so many draws or, by default, until all have converged."""
    show_messages()
    check, exchange = flag("check", check), flag("exchange", exchange)
    grid, resources = Grid(bound.joint, values), Resources.of(threads, executor, progress)
    settings = Settings.of(bound.joint, **options)
    for note in bound.joint.notes:
        logger.info(note)
    points = _Scan(grid, recipe, settings, init, exchange)

    stage: Stage | None = Stage(settings.draws or FIRST_DRAWS, settings.warmup)
    interruption, verdict = resources.interruption, ""
    from_groups({})  # any slow import comes now, and not after a Ctrl-C
    with closing(resources.bar):
        while stage is not None:
            points.enter(stage)
            points.advance(resources)
            with interruption.deferred():
                finished = settings.draws is not None or interruption.requested
                stage = None if finished else points.next_stage()
                if interruption.requested:
                    stage = None
                elif check and stage is None:
                    verdict = points.complaints()
    with interruption.deferred():
        groups = points.groups()
    points.report_gaps()
    if interruption.requested:
        groups["posterior"].attrs["incomplete"] = 1
        logger.warning(f"Interrupted, with {groups['posterior'].sizes['draw']:,} draws a chain.")
    elif verdict:
        warn(verdict)
    return from_groups(groups)


class _Scan:
    def __init__(
        self,
        grid: Grid,
        recipe: Callable[[Mapping[str, Any]], Recipe],
        settings: Settings,
        init: Any,
        exchange: bool,
    ) -> None:
        self.grid, self.settings, self.swaps = grid, settings, exchange
        self.in_all = replace(settings, chains=settings.chains * len(grid.points))
        self.recipes: list[Recipe] = []
        self.starts = []
        for k, point in enumerate(grid.points):
            with self._blame(k):
                made = recipe(point)
                self.recipes.append(replace(made, plan=replace(made.plan, disturbed=exchange)))
                check_size(joint := made.plan.joint, self.in_all)
                given = read_init(joint, settings.chains, init)
                seed = self._seed(STARTS, k)
                self.starts.append(complete_starts(joint, settings.chains, seed, given))
        self._require_same_shapes()
        if exchange:
            require_alike([r.plan for r in self.recipes])
        self.runs: list[Run] = []
        self.workers: Sequence[Chains | Workers] = ()
        self.exchange: Exchange | None = None
        self.diagnoses: dict[int, Verdict] = {}
        self.seconds = 0.0

    def _seed(self, *key: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.settings.seed, spawn_key=key)

    @contextmanager
    def _blame(self, k: int) -> Iterator[None]:
        try:
            yield
        except ModelError as error:
            raise ModelError(f"At {self.grid.describe(k)}: {error}") from None

    def _require_same_shapes(self) -> None:
        shapes: dict[str, list[range]] = {}
        for joint in (r.plan.joint for r in self.recipes):
            for name, indices in [
                *((v.name, v.indices) for v in joint.variables),
                *((q.name, q.indices) for q in joint.definitions),
            ]:
                shape = [i.range for i in indices]
                if shapes.setdefault(name, shape) != shape and self.settings.keep[name] != "none":
                    raise ModelError(
                        f"the shape of {name} changes along the scan, so it cannot be stored; "
                        f'pass keep={{"{name}": "none"}}'
                    )

    def enter(self, stage: Stage) -> None:
        """Make room for the stage's draws; a new attempt starts the chains again."""
        self.diagnoses.clear()
        self.recipes = [recipe.using(stage.clusters) for recipe in self.recipes]
        self.attrs = [recipe.attrs for recipe in self.recipes]
        if self.runs and stage.attempt == self.runs[0].stage.attempt:
            for run in self.runs:
                run.extend(stage)
            return
        self.runs = [self._begin(k, stage) for k in range(len(self.recipes))]
        longest = replace(stage, warmup=max(run.program.warmup for run in self.runs))
        for k, run in enumerate(self.runs):
            if run.program.warmup != longest.warmup:
                self.runs[k] = self._begin(k, longest)
        if self.swaps:
            plans, axes = [r.plan for r in self.recipes], list(self.grid.axes.values())
            self.exchange = Exchange(plans, self.runs, axes, self._seed(SWAPS))

    def _begin(self, k: int, stage: Stage) -> Run:
        recipe, settings, starts = self.recipes[k], self.settings, self.starts[k]
        with self._blame(k):
            program = recipe.build(settings.keep, stage.warmup, stage.target_accept, starts)
        streams = self._seed(STREAMS, k)
        chains = Chains.start(program, starts, settings.chains, streams, settings.thin)
        return Run(recipe.plan.joint, settings, stage, chains, {})

    def advance(self, resources: Resources) -> None:
        """Make the stage's draws, a chunk for every point at a time, unless interrupted."""
        first, interruption = self.runs[0], resources.interruption
        goal, chunk = first.program.warmup + first.stage.draws * first.chains.thin, 1
        self._link(resources)
        with interruption.deferred():
            while first.chains.iteration < goal and not interruption.requested:
                n, began = min(chunk, goal - first.chains.iteration), perf_counter()
                end = first.chains.iteration + n
                try:
                    self._advance_to(end, resources)
                except WorkersLost as error:
                    if not interruption.requested:  # a terminal's Ctrl-C reaches workers too
                        logger.warning(f"The executor failed ({error}). The chains go on here.")
                    resources.executor = None
                    self._link(resources)
                    self._advance_to(end, resources)
                seconds = perf_counter() - began
                self.seconds += seconds
                aim = LOCAL_SECONDS if resources.executor is None else REMOTE_SECONDS
                chunk = max(1, int(n * aim / max(seconds, aim / GROWTH)))
                resources.bar.update("Scanning", end, goal)

    def _link(self, resources: Resources) -> None:
        if self.exchange:
            self.exchange.link(resources.threads, resources.executor)
        elif resources.executor is None:
            for run in self.runs:
                run.chains.link(resources.threads)
            self.workers = [run.chains for run in self.runs]
        else:  # never interrupted, so that the points stay level
            self.workers = [Workers(resources.executor, r.chains, lambda: False) for r in self.runs]

    def _advance_to(self, end: int, resources: Resources) -> None:
        def step(k: int) -> None:
            with self._blame(k):
                self.workers[k].advance(end - self.runs[k].chains.iteration, self.runs[k].trace)

        if self.exchange:
            self.exchange.advance(end - self.runs[0].chains.iteration)
        elif resources.executor is None:
            for k in range(len(self.runs)):
                step(k)
        else:
            # These threads only wait, so that the executor has the tasks of many points at once.
            with ThreadPoolExecutor(MOST_TASKS, "ppl_mh") as pool:
                list(pool.map(step, range(len(self.runs))))

    def _diagnosis(self, k: int) -> Verdict:
        if k not in self.diagnoses:
            self.attrs[k] = probed_attrs(self.recipes[k], self.runs[k])
            self.diagnoses[k] = judge(self.runs[k].sampled_groups(self.attrs[k]))
        return self.diagnoses[k]

    def next_stage(self) -> Stage | None:
        """What the first point that needs more asks for."""
        wishes = (
            next_stage(run.stage, verdict, run.program, self.in_all, run.trace, self.recipes[k])
            for k, run in enumerate(self.runs)
            if (verdict := self._diagnosis(k)) and "improper" not in self.attrs[k]
        )
        return next(filter(None, wishes), None)

    def complaints(self) -> str:
        failed = [k for k in range(len(self.runs)) if not self._diagnosis(k).converged]
        shown, rest = failed[:VERDICTS_SHOWN], failed[VERDICTS_SHOWN:]
        lines = [f"At {self.grid.describe(k)}: {self._diagnosis(k).verdict}" for k in shown]
        if rest:
            lines.append(f"Nor at {'; '.join(map(self.grid.describe, rest))}.")
        return "\n".join(lines)

    def _joined_attrs(self) -> dict[str, Any]:
        """The first point's, with the faults of any, so that `diagnose` agrees with the warning."""
        joined = self.attrs[0] | {"exact": set.intersection(*(a["exact"] for a in self.attrs))}
        for kind in ("improper", "missed"):
            found: dict[str, Any] = {}
            for k, (attrs, run) in enumerate(zip(self.attrs, self.runs, strict=True)):
                before = {v.name: k * v.array.size for v in run.joint.variables}
                for name, at in json.loads(attrs.get(kind, "{}")).items():
                    moved = at + before[name] if kind == "missed" else (at[0] + before[name], at[1])
                    found.setdefault(name, moved)
            joined |= {kind: json.dumps(found)} if found else {}
        return joined

    def groups(self) -> dict[str, xr.Dataset]:
        grid, groups = self.grid, {}
        attrs = self._joined_attrs()
        sampled = [run.sampled_groups(attrs) for run in self.runs]
        data = [data_groups(run.joint) for run in self.runs]
        for parts, join in ((sampled, grid.join), (data, grid.join_data)):
            for name in (name for name in parts[0] if all(name in part for part in parts)):
                groups[name] = join([part[name] for part in parts])
        groups["posterior"].attrs["sampling_time"] = self.seconds
        if self.exchange:
            swaps = self.exchange.swaps()
            swapped = np.full((len(grid.axes), *swaps.shape[:2], len(self.runs)), np.nan, "float32")
            for k, (axis, point, _) in enumerate(self.exchange.ladder.pairs):
                swapped[axis, ..., point] = swaps[..., k]
            for name, rows in zip(grid.axes, swapped, strict=True):
                values = rows.reshape(*swaps.shape[:2], *grid.shape)
                groups["sample_stats"][f"swapped_{name}"] = ("chain", "draw", *grid.axes), values
        return groups

    def report_gaps(self) -> None:
        """Say where the ladder is broken, for no diagnostic of the draws can."""
        if self.exchange and len(swaps := np.concatenate(self.exchange.swaps())) >= ENOUGH_SWAPS:
            pairs = zip(self.exchange.ladder.pairs, swaps.mean(axis=0), strict=True)
            describe = self.grid.describe
            gaps = [f"{describe(a)} and {describe(b)}" for (_, a, b), p in pairs if p < RARE_SWAPS]
            if gaps:
                logger.warning(
                    f"Under {RARE_SWAPS:.0%} of the swaps were accepted between "
                    f"{'; '.join(gaps[:VERDICTS_SHOWN])}{'; ...' * (len(gaps) > VERDICTS_SHOWN)}. "
                    "For exchange to help, put more values in between."
                )
