"""`scan`: a run for each value of some numbers in the data, all kept in step."""

from collections.abc import Callable, Iterator, Mapping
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
from ppl_mh.run.settings import FIRST_DRAWS, STARTS, STREAMS, SWAPS, Settings, flag
from ppl_mh.run.starts import complete_starts, read_init
from ppl_mh.run.terminal import logger, show_messages, warn

VERDICTS_SHOWN = 3


def scan(
    bound: Bound,
    recipe: Callable[[Mapping[str, Any]], Recipe],
    values: Any,
    *,
    exchange: bool = False,
    draws: int | None = None,
    chains: int = 4,
    warmup: int | None = None,
    thin: int = 1,
    seed: Any = None,
    init: Any = None,
    keep: Any = None,
    threads: int | None = None,
    executor: Any = None,
    check: bool = True,
    progress: bool | None = None,
    **others: Any,
) -> ArviZData:
    """Run every point for so many draws or, by default, until all have converged."""
    show_messages()
    if others:
        raise ModelError(f"scan has no option {min(others)}")
    check, exchange = flag("check", check), flag("exchange", exchange)
    if exchange and executor is not None:
        raise ModelError("exchange=True swaps states at every iteration, so it takes no executor")
    grid, resources = Grid(bound.joint, values), Resources.of(threads, executor, progress)
    settings = Settings.of(bound.joint, draws, chains, warmup, thin, seed, keep)
    for note in bound.joint.notes:
        logger.info(note)
    points = _Scan(grid, recipe, settings, init, exchange)

    stage: Stage | None = Stage(settings.draws or FIRST_DRAWS, settings.warmup)
    with closing(resources.bar):
        while stage is not None:
            points.enter(stage)
            points.advance(resources)
            finished = settings.draws is not None or resources.interruption.requested
            stage = None if finished else points.next_stage()
    groups = points.groups()
    if resources.interruption.requested:
        groups["posterior"].attrs["incomplete"] = 1
        logger.warning(f"Interrupted, with {groups['posterior'].sizes['draw']:,} draws a chain.")
    elif check and (verdict := points.complaints()):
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
        first, executor = self.runs[0], resources.executor
        goal, chunk = first.program.warmup + first.stage.draws * first.chains.thin, 1
        workers: list[Chains | Workers] = []
        for run in self.runs:
            if executor is None:
                run.chains.link(resources.threads)
            # Never interrupted, so that the points stay level.
            workers.append(
                run.chains if executor is None else Workers(executor, run.chains, lambda: False)
            )

        def step(k: int) -> None:
            with self._blame(k):
                try:
                    workers[k].advance(n, self.runs[k].trace)
                except WorkersLost as error:
                    if resources.executor is not None:
                        resources.executor = None
                        logger.warning(f"The executor failed ({error}). The chains go on here.")
                    workers[k] = self.runs[k].chains
                    step(k)

        # These threads only wait, so that the executor has the tasks of many points at once.
        with resources.interruption.deferred(), ThreadPoolExecutor(MOST_TASKS, "ppl_mh") as pool:
            while first.chains.iteration < goal and not resources.interruption.requested:
                n, began = min(chunk, goal - first.chains.iteration), perf_counter()
                if self.exchange:
                    self.exchange.advance(n)
                else:
                    list((map if executor is None else pool.map)(step, range(len(self.runs))))
                seconds = perf_counter() - began
                self.seconds += seconds
                aim = LOCAL_SECONDS if executor is None else REMOTE_SECONDS
                chunk = max(1, int(n * aim / max(seconds, aim / GROWTH)))
                resources.bar.update("Scanning", first.chains.iteration, goal)

    def _sampled(self, k: int) -> dict[str, xr.Dataset]:
        self.runs[k].seconds = self.seconds
        return self.runs[k].sampled_groups(self.recipes[k].attrs)

    def _diagnosis(self, k: int) -> Verdict:
        if k not in self.diagnoses:
            self.diagnoses[k] = judge(self._sampled(k))
        return self.diagnoses[k]

    def next_stage(self) -> Stage | None:
        """What the first point that needs more asks for."""
        wishes = (
            next_stage(run.stage, self._diagnosis(k), run.program, self.in_all, run.trace)
            for k, run in enumerate(self.runs)
        )
        return next(filter(None, wishes), None)

    def complaints(self) -> str:
        failed = [k for k in range(len(self.runs)) if not self._diagnosis(k).converged]
        shown, rest = failed[:VERDICTS_SHOWN], failed[VERDICTS_SHOWN:]
        lines = [f"At {self.grid.describe(k)}: {self._diagnosis(k).verdict}" for k in shown]
        if rest:
            lines.append(f"Nor at {'; '.join(map(self.grid.describe, rest))}.")
        return "\n".join(lines)

    def groups(self) -> dict[str, xr.Dataset]:
        grid, groups = self.grid, {}
        sampled = [self._sampled(k) for k in range(len(self.runs))]
        data = [data_groups(run.joint) for run in self.runs]
        for parts, join in ((sampled, grid.join), (data, grid.join_data)):
            for name in (name for name in parts[0] if all(name in part for part in parts)):
                groups[name] = join([part[name] for part in parts])
        if self.exchange:
            kept = self.exchange.history[self.runs[0].stage.discarded :]
            shape = (len(kept), len(grid.axes), *grid.shape, self.settings.chains)
            swapped = np.moveaxis(np.reshape(kept, shape), (1, -1), (0, 1))
            for name, rows in zip(grid.axes, swapped, strict=True):
                groups["sample_stats"][f"swapped_{name}"] = ("chain", "draw", *grid.axes), rows
        return groups
