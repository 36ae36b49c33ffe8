"""`sample` and `resume`: from a Recipe to ArviZ data."""

import json
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.errors import ModelError
from ppl_mh.results.diagnosis import judge
from ppl_mh.results.inference_data import ArviZData, from_groups, to_groups
from ppl_mh.run.chains import Chains, Layout
from ppl_mh.run.convergence.improper import improper_ends
from ppl_mh.run.convergence.islands import cut_off
from ppl_mh.run.convergence.scouts import locked, missed
from ppl_mh.run.convergence.stopping import MOST_DRAWS, Stage, next_stage
from ppl_mh.run.groups import data_groups
from ppl_mh.run.memory import check_memory, check_size
from ppl_mh.run.recipe import Recipe
from ppl_mh.run.resuming import fingerprint
from ppl_mh.run.resuming.checkpoint import Checkpoint
from ppl_mh.run.run import Resources, Run
from ppl_mh.run.settings import FIRST_DRAWS, STARTS, STREAMS, Settings, flag, whole
from ppl_mh.run.starts import complete_starts, read_init
from ppl_mh.run.terminal import logger, show_messages, warn


def sample(
    recipe: Recipe,
    *,
    init: Any = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: Any = None,
    resume: bool = False,
    check: bool = True,
    progress: bool | None = None,
    **options: Any,
) -> ArviZData:
    """Run chains for so many draws or, by default, until they have converged."""
    show_messages()
    joint, check, resume = recipe.plan.joint, flag("check", check), flag("resume", resume)
    if resume and checkpoint is None:
        raise ModelError("resume=True needs the checkpoint= of the run to continue")
    resources, settings = Resources.of(threads, executor, progress), Settings.of(joint, **options)
    check_size(joint, settings)
    given = read_init(joint, settings.chains, init)
    parts = (part for v, pinned in given.items() for part in (v.name, *pinned))
    settings = replace(settings, init=fingerprint.digest(parts))
    stage = Stage(settings.draws or FIRST_DRAWS, settings.warmup)

    saver = resources.checkpoint = None if checkpoint is None else Checkpoint(checkpoint, resume)
    if saved := saver and saver.header():
        fingerprint.require_same(saved, recipe.fingerprints, str(checkpoint))
        settings, stage = _as_saved(saved, settings, options.get("seed") is None, str(checkpoint))
    for note in joint.notes:
        logger.info(note)
    starts = complete_starts(joint, settings.chains, settings.seed_for(STARTS), given)

    def begin(stage: Stage, seconds: float) -> Run:
        chosen = recipe.using(stage.clusters)
        program = chosen.build(settings.keep, stage.warmup, stage.target_accept, starts)
        check_memory(settings.chains, 0, {}, Layout(program).size)
        streams = settings.seed_for(STREAMS)
        chains = Chains.start(program, starts, settings.chains, streams, settings.thin)
        prints = recipe.fingerprints | fingerprint.of_program(program)
        return Run(joint, settings, stage, chains, prints, seconds)

    run = begin(stage, saved["seconds"] if saved else 0.0)
    if saver and saved:
        fingerprint.require_same(saved, run.fingerprints, str(checkpoint))
        run.chains.iteration = saved["iteration"]
        saver.load(run.chains.state, run.trace, run.made)
    return _complete(recipe, run, resources, check, None if settings.draws else begin)


def resume(
    recipe: Recipe,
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
    resources, saved = Resources.of(threads, executor, progress), header_of(idata)
    fingerprint.require_same(saved, recipe.fingerprints, "this run")
    settings, stage = Settings(**saved["settings"]), Stage(**saved["stage"])
    program = recipe.using(stage.clusters).compile(settings.keep, stage.warmup, stage.target_accept)
    prints = recipe.fingerprints | fingerprint.of_program(program)
    fingerprint.require_same(saved, prints, "this run")

    groups = to_groups(idata)
    state = groups["sampler_state"]["state"].values
    if fingerprint.checksum(state) != saved["checksum"]:
        raise ModelError("cannot resume: sampler_state is not as the run left it")
    chains = Chains(program, Layout(program).aligned(state), saved["iteration"], settings.thin)
    made = max(0, (chains.iteration - program.warmup) // settings.thin)
    stage = replace(stage, draws=made + draws)
    run = Run(recipe.plan.joint, settings, stage, chains, prints, saved["seconds"])
    run.restore(groups)
    return _complete(recipe, run, resources, check, None)


def header_of(idata: ArviZData) -> dict[str, Any]:
    """What a run stored about itself with its draws."""
    groups = to_groups(idata)
    try:
        saved = dict(json.loads(groups["sampler_state"].attrs["run"]))
    except (KeyError, ValueError):
        raise ModelError("cannot resume: these draws lack the sampler_state of a run") from None
    fingerprint.require_same(saved, {"format": fingerprint.FORMAT}, "this run")
    return saved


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


def probed_attrs(recipe: Recipe, run: Run) -> dict[str, Any]:
    """The recipe's attrs, with the faults that the draws alone cannot show."""
    recipe = recipe.using(run.stage.clusters)
    attrs = recipe.attrs | {"exact": recipe.attrs["exact"] - locked(run)}
    faults = {
        "improper": improper_ends(recipe.plan, run.chains),
        "missed": missed(run) or cut_off(recipe.plan, run.chains),
    }
    return attrs | {kind: json.dumps(found) for kind, found in faults.items() if found}


def thinned(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Ranking one element's draws takes many times their memory, so of a huge run take some."""
    posterior = groups["posterior"]
    if (step := math.ceil(posterior.sizes["draw"] / MOST_DRAWS)) <= 1:
        return groups
    return groups | {"posterior": posterior.isel(draw=slice(None, None, step))}


def _complete(
    recipe: Recipe,
    run: Run,
    resources: Resources,
    check: bool,
    begin: Callable[[Stage, float], Run] | None,
) -> ArviZData:
    """Make the draws and judge them. A run that can `begin` again goes on until it converges."""
    attrs, interruption = recipe.using(run.stage.clusters).attrs, resources.interruption
    verdict, groups = None, None
    from_groups({})  # any slow import comes now, and not after a Ctrl-C
    with closing(resources.bar):
        run.advance(resources)
        try:
            while (check or begin) and not interruption.requested:
                attrs = probed_attrs(recipe, run)
                groups = run.sampled_groups(attrs)
                verdict = judge(thinned(groups))
                if begin is None or "improper" in attrs:
                    break
                stage = next_stage(run.stage, verdict, run.program, run.settings, run.trace, recipe)
                if stage is None:
                    break
                groups = None
                if stage.attempt == run.stage.attempt:
                    run.extend(stage)
                else:
                    run = begin(stage, run.seconds)
                run.advance(resources)
        except KeyboardInterrupt:
            if interruption.requested:  # the second, which may have cut a chunk short
                raise
            interruption.requested = True

    with interruption.deferred():
        groups = (groups or run.sampled_groups(attrs)) | data_groups(run.joint)
        groups["sampler_state"] = run.sampler_state()
    if interruption.requested:
        groups["posterior"].attrs["incomplete"] = 1
        logger.warning(f"Interrupted, with {groups['posterior'].sizes['draw']:,} draws a chain.")
    elif check and verdict:
        if not verdict.converged:
            warn(verdict.verdict)
    elif rejections := int(np.sum(groups["sample_stats"].get("nan_rejections", 0))):
        logger.info(f"The density was NaN at {rejections:,} of the points proposed.")
    return from_groups(groups)
