"""`sample` and `resume`: from a Joint, and a way to compile it, to ArviZ data."""

import json
import sys
import warnings
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ppl_mh.algebra.terms import Array, count
from ppl_mh.compile.program import Program
from ppl_mh.errors import ConvergenceWarning, ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.results.diagnosis import Diagnosis, diagnose
from ppl_mh.results.inference_data import ArviZData, from_groups, to_groups
from ppl_mh.run import fingerprint
from ppl_mh.run.chains import Chains, Layout, view
from ppl_mh.run.checkpoint import Checkpoint
from ppl_mh.run.dispersal import storage_type
from ppl_mh.run.groups import data_groups
from ppl_mh.run.init import read_init
from ppl_mh.run.memory import check_memory
from ppl_mh.run.run import Resources, Run
from ppl_mh.run.settings import (
    LARGEST_COUNT,
    STARTS,
    STREAMS,
    Settings,
    flag,
    keep_modes,
    seed_from,
    thread_count,
    whole,
)
from ppl_mh.run.starts import complete_starts
from ppl_mh.run.stopping import FIRST_DRAWS, Stage, next_stage
from ppl_mh.run.terminal import Interruption, ProgressBar, logger, show_messages

# From what is kept, the warm-up, the target acceptance rate and the starts, to a Program.
Build = Callable[[dict[str, str], int | None, float | None, dict[Array, np.ndarray]], Program]
LEAST_STATE = 512  # bytes in a chain, beside its unknowns


def sample(
    joint: Joint,
    build: Build,
    attrs: dict[str, Any],
    *,
    draws: int | None = None,
    chains: int = 4,
    warmup: int | None = None,
    thin: int = 1,
    seed: Any = None,
    init: Any = None,
    keep: Any = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: Any = None,
    resume: bool = False,
    check: bool = True,
    progress: bool | None = None,
) -> ArviZData:
    """Run chains for so many draws or, by default, until they have converged."""
    show_messages()
    check, resume = flag("check", check), flag("resume", resume)
    if resume and checkpoint is None:
        raise ModelError("resume=True needs the checkpoint= of the run to continue")
    resources = _resources(threads, executor, progress)
    settings = Settings(
        seed=seed_from(seed),
        chains=whole("chains", chains, 1),
        draws=None if draws is None else whole("draws", draws, 1),
        warmup=None if warmup is None else whole("warmup", warmup, 0),
        thin=whole("thin", thin, 1),
        keep=keep_modes(joint, keep),
        init="",
    )
    _check_size(joint, settings)
    given = read_init(joint, settings.chains, init)
    parts = (part for v, pinned in given.items() for part in (v.name, *pinned))
    settings = replace(settings, init=fingerprint.digest(parts))
    stage, prints = (
        Stage(settings.draws or FIRST_DRAWS, settings.warmup),
        fingerprint.of_joint(joint),
    )

    saver = resources.checkpoint = None if checkpoint is None else Checkpoint(checkpoint, resume)
    if saved := saver and saver.header():
        fingerprint.require_same(saved, prints, str(checkpoint))
        settings, stage = _as_saved(saved, settings, seed is None, str(checkpoint))
    for note in joint.notes:
        logger.info(note)
    starts = complete_starts(joint, settings.chains, settings.seed_for(STARTS), given)

    def begin(stage: Stage, seconds: float) -> Run:
        program = build(settings.keep, stage.warmup, stage.target_accept, starts)
        check_memory(settings.chains, 0, {}, Layout(program).size)
        streams = settings.seed_for(STREAMS)
        started = Chains.start(program, starts, settings.chains, streams, settings.thin)
        return Run(
            joint, settings, stage, started, prints | fingerprint.of_program(program), seconds
        )

    run = begin(stage, saved["seconds"] if saved else 0.0)
    if saver and saved:
        fingerprint.require_same(saved, run.fingerprints, str(checkpoint))
        run.chains.iteration = saved["iteration"]
        saver.load(run.chains.state, run.trace, run.made)

    diagnosis = None
    with closing(resources.bar):
        run.advance(resources)
        while settings.draws is None and not resources.interruption.requested:
            try:
                diagnosis = diagnose(from_groups(run.sampled_groups(attrs)))
                following = next_stage(run.stage, diagnosis, run.program, settings, run.trace)
                if following is None:
                    break
                if following.attempt == run.stage.attempt:
                    run.extend(following)
                else:
                    run = begin(following, run.seconds)
                    if saver:
                        saver.saved = None
            except KeyboardInterrupt:
                resources.interruption.requested = True
            else:
                run.advance(resources)
    return _finish(run, attrs, resources, check, diagnosis)


def resume(
    joint: Joint,
    build: Build,
    attrs: dict[str, Any],
    idata: ArviZData,
    draws: int,
    *,
    threads: int | None = None,
    executor: Any = None,
    check: bool = True,
    progress: bool | None = None,
) -> ArviZData:
    """The same chains with so many more draws, as a new object."""
    show_messages()
    draws, check = whole("draws", draws, 1), flag("check", check)
    resources, groups = _resources(threads, executor, progress), to_groups(idata)
    try:
        saved = json.loads(groups["sampler_state"].attrs["run"])
        state = np.ascontiguousarray(groups["sampler_state"]["state"].values, np.uint8)
    except (KeyError, ValueError):
        raise ModelError("cannot resume: these draws lack the sampler_state of a run") from None
    prints = fingerprint.of_joint(joint)
    fingerprint.require_same(saved, prints, "this run")
    settings, stage = Settings(**saved["settings"]), Stage(**saved["stage"])
    values = {
        v.array: view(state, *saved["unknowns"][v.name], v.array.shape).copy()
        for v in joint.variables
        if v.name in saved["unknowns"]
    }
    program = build(settings.keep, stage.warmup, stage.target_accept, values)
    prints |= fingerprint.of_program(program)
    fingerprint.require_same(saved, prints, "this run")

    chains = Chains(program, state.copy(), saved["iteration"], settings.thin)
    made = max(0, (chains.iteration - program.warmup) // settings.thin)
    run = Run(joint, settings, replace(stage, draws=made + draws), chains, prints, saved["seconds"])
    run.restore(groups)
    with closing(resources.bar):
        run.advance(resources)
    return _finish(run, attrs, resources, check, None)


def _resources(threads: Any, executor: Any, progress: Any) -> Resources:
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise ModelError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, but is {executor!r}"
        )
    bar = ProgressBar(None if progress is None else flag("progress", progress))
    return Resources(thread_count(threads), executor, None, bar, Interruption())


def _check_size(joint: Joint, settings: Settings) -> None:
    """Refuse at once what is sure not to fit; the exact sizes are known only after compiling."""
    draws = settings.draws or FIRST_DRAWS
    if draws * settings.thin > LARGEST_COUNT:
        raise ModelError(f"draws times thin must be at most {LARGEST_COUNT:,}")
    sizes = {v.name: v.array.size * storage_type(v).itemsize for v in joint.variables}
    state = LEAST_STATE + sum(sizes.values())
    sizes |= {q.name: count(q.indices) * (1 if q.term.integer else 8) for q in joint.definitions}
    stored = {name: size for name, size in sizes.items() if settings.keep[name] == "draws"}
    check_memory(settings.chains, draws, stored, state)


def _as_saved(
    saved: dict[str, Any], asked: Settings, any_seed: bool, source: str
) -> tuple[Settings, Stage]:
    """The settings and stage of a checkpoint, which may be asked for more draws than at first."""
    settings, stage = Settings(**saved["settings"]), Stage(**saved["stage"])
    if settings.draws and asked.draws and asked.draws > settings.draws:
        settings, stage = replace(settings, draws=asked.draws), replace(stage, draws=asked.draws)
    for name, value in asdict(replace(asked, seed=settings.seed) if any_seed else asked).items():
        if value != (before := getattr(settings, name)):
            what = "another init" if name == "init" else f"{name}={before}, not {value}"
            raise ModelError(f"cannot resume: {source} was made with {what}")
    return settings, stage


def _finish(
    run: Run, attrs: dict[str, Any], resources: Resources, check: bool, diagnosis: Diagnosis | None
) -> ArviZData:
    groups = run.sampled_groups(attrs) | data_groups(run.joint)
    groups["sampler_state"] = run.sampler_state()
    if resources.interruption.requested:
        groups["posterior"].attrs["incomplete"] = 1
        logger.warning(f"Interrupted, with {groups['posterior'].sizes['draw']:,} draws a chain.")
        return from_groups(groups)
    idata = from_groups(groups)
    if check:
        try:
            diagnosis = diagnosis or diagnose(idata)
        except KeyboardInterrupt:
            logger.warning("Interrupted: the draws are complete, but were not checked.")
            return idata
        if not diagnosis.converged:
            _warn(diagnosis.verdict)
    elif rejections := int(np.sum(groups["sample_stats"].get("nan_rejections", 0))):
        logger.info(f"The density was NaN at {rejections:,} of the points proposed.")
    return idata


def _warn(message: str) -> None:
    """Warn at the user's own line, and every time: a second bad run is as bad as the first."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ppl_mh."):
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    warnings.warn_explicit(
        message, ConvergenceWarning, frame.f_code.co_filename, frame.f_lineno, module
    )
