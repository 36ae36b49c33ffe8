"""What a run with no set length does after each look at its draws. The clock plays no part."""

from dataclasses import dataclass, replace

import numpy as np

from ppl_mh.compile.program import Program
from ppl_mh.results.diagnosis import Verdict
from ppl_mh.run.memory import memory_limit
from ppl_mh.run.recipe import Recipe
from ppl_mh.run.settings import FIRST_DRAWS, Settings
from ppl_mh.run.terminal import logger
from ppl_mh.run.trace import Trace, bytes_per_draw

MOST_DRAWS = 128_000
MOST_BYTES = 2**30
MOST_WORK = 2e11  # operations, over all chains
TARGET_ACCEPTS = (0.95, 0.99)  # of the second and third attempts
CURABLE = {"rhat", "ess", "burn_in"}
# Slow chains show these too at first. After so many draws, more will not help.
PATIENCE = {"stuck": 4000, "drift": 4000, "modes": 16_000}
SLOW_SWEEPS = 16_000  # so many cost about as much as a whole run with cluster updates


@dataclass(frozen=True)
class Stage:
    """How the chains are tuned, and how far they are to go."""

    draws: int
    warmup: int | None
    target_accept: float | None = None
    attempt: int = 0
    discarded: int = 0  # draws that count as warm-up after all
    clusters: bool = False  # whether fields get cluster updates beside their sweeps


def most_draws(program: Program, settings: Settings) -> float:
    room = min(MOST_BYTES, memory_limit() / 2)  # growing a run copies its draws
    return min(
        MOST_DRAWS,
        room / max(1, settings.chains * bytes_per_draw(program)),
        MOST_WORK / max(1, settings.chains * settings.thin * program.work),
    )


def next_stage(
    stage: Stage,
    diagnosis: Verdict,
    program: Program,
    settings: Settings,
    trace: Trace,
    recipe: Recipe,
) -> Stage | None:
    """None ends the run."""
    kinds = {problem.kind for problem in diagnosis.problems}
    if stage.attempt < len(TARGET_ACCEPTS) and "drift" not in kinds:
        warmup = max(1000, 2 * program.warmup) if settings.warmup is None else settings.warmup
        if warmup and (fault := _tuning_fault(kinds, stage, trace)):
            target = TARGET_ACCEPTS[stage.attempt]
            logger.info(
                f"{fault} Starting again with {warmup:,} warm-up iterations and a target "
                f"acceptance rate of {target}."
            )
            return Stage(FIRST_DRAWS, warmup, target, stage.attempt + 1, 0, stage.clusters)
        if diagnosis.burn_in and program.marginals and settings.warmup is None:
            warmup += 2 * diagnosis.burn_in * settings.thin  # marginals cannot give draws back
            logger.info(f"Warm-up was too short. Starting again with {warmup:,} iterations.")
            return Stage(
                FIRST_DRAWS, warmup, stage.target_accept, stage.attempt + 1, 0, stage.clusters
            )

    hopeless = any(stage.draws >= PATIENCE[kind] for kind in kinds & PATIENCE.keys())
    if not kinds & {*CURABLE, *PATIENCE}:
        return None
    at_limit = 2 * stage.draws > most_draws(program, settings)
    slow = hopeless or at_limit or stage.draws >= SLOW_SWEEPS
    if slow and not stage.clusters and recipe.clustered:
        logger.info("One-site updates mix slowly. Starting again with Swendsen–Wang updates too.")
        return Stage(FIRST_DRAWS, settings.warmup, stage.target_accept, stage.attempt + 1, 0, True)
    if hopeless:
        return None
    if at_limit:
        logger.info(
            f"Stopped at {stage.draws:,} draws, the limit for this model; draws= sets more."
        )
        return None
    discarded = stage.discarded
    if diagnosis.burn_in and not program.marginals:
        discarded = min(discarded + 2 * diagnosis.burn_in, stage.draws)
        logger.info(f"Warm-up was too short, so the first {discarded:,} draws are discarded too.")
    return replace(stage, draws=2 * stage.draws, discarded=discarded)


def _tuning_fault(kinds: set[str], stage: Stage, trace: Trace) -> str | None:
    if "divergences" in kinds:
        return "Some trajectories diverged."
    energy = trace.read(stage.draws // 2, stage.draws).get(("sample_stats", "energy"))
    if energy and kinds & {"stuck", "modes"}:
        # Modes of like height are real. A new attempt could only hide them, by luck.
        with np.errstate(all="ignore"):
            lower, median, upper = np.quantile(energy[1], [0.25, 0.5, 0.75], axis=1)
            if np.ptp(median) > 3 * np.median(upper - lower):
                return "Some chains are stuck where the density is far lower."
    return None
