"""A run: chains on their way to a number of draws, and what they have drawn so far."""

import json
from dataclasses import asdict, dataclass, field
from time import perf_counter
from typing import Any, Self

import xarray as xr

from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.run import groups
from ppl_mh.run.chains import Chains
from ppl_mh.run.convergence.stopping import Stage
from ppl_mh.run.memory import check_memory
from ppl_mh.run.remote import Workers, WorkersLost
from ppl_mh.run.resuming.checkpoint import Checkpoint
from ppl_mh.run.resuming.fingerprint import FORMAT, checksum
from ppl_mh.run.settings import Settings, flag, thread_count
from ppl_mh.run.terminal import Interruption, ProgressBar, logger
from ppl_mh.run.trace import Trace, draws_after, size_of, small_enough_for_warmup

# Compiled code returns to Python after each chunk. Chunks grow until they take this long.
LOCAL_SECONDS, REMOTE_SECONDS = 0.1, 0.5
FIRST_CHUNK_WORK = 2e5
GROWTH = 16


@dataclass
class Resources:
    """All that has no effect on the draws."""

    threads: int
    executor: Any
    bar: ProgressBar
    checkpoint: Checkpoint | None = None
    interruption: Interruption = field(default_factory=Interruption)

    @classmethod
    def of(cls, threads: Any, executor: Any, progress: Any) -> Self:
        if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
            raise ModelError(
                f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}"
            )
        bar = ProgressBar(None if progress is None else flag("progress", progress))
        return cls(thread_count(threads), executor, bar)


class Run:
    def __init__(
        self,
        joint: Joint,
        settings: Settings,
        stage: Stage,
        chains: Chains,
        fingerprints: dict[str, Any],
        seconds: float = 0.0,
    ) -> None:
        self.joint, self.settings, self.stage, self.chains = joint, settings, stage, chains
        self.program, self.fingerprints, self.seconds = chains.program, fingerprints, seconds
        self.trace = self._allocate(stage.draws)
        self.lost: set[str] = set()  # variables whose warm-up was not handed back on resuming

    @property
    def made(self) -> range:
        """The numbers of the draws made so far."""
        ends = (0, self.chains.iteration)
        return range(*(draws_after(n, self.program, self.settings.thin) for n in ends))

    def _allocate(self, draws: int) -> Trace:
        program, count = self.program, len(self.chains)
        sizes = {name: size_of(buffer) for name, buffer in program.draws.items()}
        if sizes or program.statistics:
            largest = max(sizes, key=sizes.__getitem__, default=self.joint.variables[0].name)
            sizes[largest] = sizes.get(largest, 0) + 8 * len(program.statistics)
        check_memory(count, draws, sizes, self.chains.layout.size)
        early = small_enough_for_warmup(program, count, self.settings.thin)
        return Trace(program, count, range(self.made.start, draws), early)

    def extend(self, stage: Stage) -> None:
        trace = self._allocate(stage.draws)
        trace.write(self.trace.read(self.made.start, self.made.stop))
        self.trace, self.stage = trace, stage

    def advance(self, resources: Resources) -> None:
        """Make the stage's draws, unless interrupted."""
        chains, checkpoint, interruption = self.chains, resources.checkpoint, resources.interruption
        goal = self.program.warmup + self.stage.draws * chains.thin
        chunk = max(1, int(FIRST_CHUNK_WORK / (max(1, self.program.work) * len(chains))))
        worker: Chains | Workers = chains
        if resources.executor is None:
            chains.link(resources.threads, interruption)
        else:
            worker = Workers(resources.executor, chains, interruption)

        with interruption.deferred():
            origin = perf_counter() - self.seconds
            while chains.iteration < goal and not interruption.requested:
                n = min(chunk, goal - chains.iteration)
                try:
                    seconds = worker.advance(n, self.trace)
                except WorkersLost as error:
                    logger.warning(f"The executor failed ({error}). The chains go on here.")
                    chains.link(resources.threads, interruption)
                    worker, resources.executor, chunk = chains, None, 1
                    continue
                self.seconds = perf_counter() - origin
                aim = LOCAL_SECONDS if worker is chains else REMOTE_SECONDS
                chunk = max(1, int(n * aim / max(seconds, aim / GROWTH)))
                phase = "Warming up" if chains.iteration < self.program.warmup else "Sampling"
                resources.bar.update(phase, chains.iteration, goal)
                if checkpoint and checkpoint.is_due(self.seconds) and chains.iteration < goal:
                    checkpoint.save(self.header(), chains.state, self.trace, self.made)
            if checkpoint:
                checkpoint.save(self.header(), chains.state, self.trace, self.made)

    def header(self) -> dict[str, Any]:
        """What is needed to carry on, beside the state and the draws."""
        return self.fingerprints | {
            "settings": asdict(self.settings),
            "stage": asdict(self.stage),
            "iteration": self.chains.iteration,
            "seconds": self.seconds,
        }

    def sampled_groups(self, attrs: dict[str, Any]) -> dict[str, xr.Dataset]:
        """The groups that convergence is judged by."""
        made, cut, count = self.made, self.stage.discarded, len(self.chains)
        exact = attrs.get("exact", ())
        kept = self.trace.read(cut, made.stop)
        sizes = {"chain": count, "draw": max(0, made.stop - cut)}
        found = {
            "posterior": groups.posterior(self.joint, kept, exact, **sizes),
            "sample_stats": groups.sample_stats(self.chains, kept, **sizes),
        }
        early = self.trace.read(made.start, min(cut, made.stop))
        early = {key: early[key] for key in early if key[1] in set(self.trace.early) - self.lost}
        if any(rows.shape[1] for _, rows in early.values()):
            found["warmup_posterior"] = groups.posterior(self.joint, early, exact)
        found["posterior"].attrs = {key: attrs[key] for key in attrs if key != "exact"} | {
            "inference_library": "ppl_mh",
            "seed": str(self.settings.seed),
            "model": self.joint.text,
            "model_latex": json.dumps(self.joint.latex),
            "sampling_time": self.seconds,
            "tuning_steps": self.program.warmup + cut * self.settings.thin,
            "thin": self.settings.thin,
            "incomplete": 0,
        }
        return found | groups.summaries(self.joint, self.chains, made.stop)

    def sampler_state(self) -> xr.Dataset:
        header = self.header() | {"checksum": checksum(self.chains.state)}
        attrs = {"format": FORMAT, "run": json.dumps(header)}
        return xr.Dataset({"state": (("chain", "byte"), self.chains.state)}, attrs=attrs)

    def restore(self, found: dict[str, xr.Dataset]) -> None:
        """Take back the draws that `sampled_groups` gave. Those of warm-up may be gone."""
        made, cut = self.made, self.stage.discarded
        for (group, name), (_, rows) in self.trace.read(cut, made.stop).items():
            values = found.get(group, xr.Dataset()).get(name)
            if values is None or values.shape != rows.shape:
                raise ModelError(f"cannot resume: {name} in {group} is not as the run left it")
            rows[...] = values
        early = self.trace.read(made.start, min(cut, made.stop))
        for name in self.trace.early:
            rows = early["posterior", name][1]
            values = found.get("warmup_posterior", xr.Dataset()).get(name)
            if values is not None and values.shape == rows.shape:
                rows[...] = values
            elif rows.size:
                self.lost.add(name)
