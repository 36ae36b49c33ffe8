"""The arguments of `sample`, checked."""

import difflib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np

from ppl_mh.algebra.terms import count
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.run.terminal import logger

MODES = ("draws", "marginals", "last", "none")
LARGEST_DEFINITION = 1000  # elements, for its draws to be kept unasked
LARGEST_COUNT = 10**15
FIRST_DRAWS = 1000  # of a run with no set length


@dataclass(frozen=True)
class Settings:
    """All that fixes the draws, beside the model."""

    seed: int
    chains: int
    draws: int | None
    warmup: int | None
    thin: int
    keep: dict[str, str]
    init: str = ""  # a digest

    @classmethod
    def of(
        cls,
        joint: Joint,
        draws: Any = None,
        chains: Any = 4,
        warmup: Any = None,
        thin: Any = 1,
        seed: Any = None,
        keep: Any = None,
    ) -> Self:
        settings = cls(
            seed=seed_from(seed),
            chains=whole("chains", chains, 1),
            draws=None if draws is None else whole("draws", draws, 1),
            warmup=None if warmup is None else whole("warmup", warmup, 0),
            thin=whole("thin", thin, 1),
            keep=keep_modes(joint, keep),
        )
        whole("draws times thin", (settings.draws or FIRST_DRAWS) * settings.thin, 1)
        return settings

    def seed_for(self, purpose: int) -> np.random.SeedSequence:
        return np.random.SeedSequence(self.seed, spawn_key=(purpose,))


STARTS, STREAMS, SWAPS, SCOUTS = range(4)
# What other samplers call the options.
SYNONYMS = {
    "tune": "warmup", "burn_in": "warmup", "burnin": "warmup", "random_seed": "seed",
    "cores": "threads", "initvals": "init", "start": "init", "progressbar": "progress",
    "target_accept": "steps=[mh.NUTS(target_accept=...)]",
}  # fmt: skip


def check_names(call: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            near = [SYNONYMS[name]] if name in SYNONYMS else difflib.get_close_matches(name, known)
            near = [option for option in near if option.split("=")[0] in known]
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(known)}"
            raise ModelError(f"{call} has no option {name}; {hint}")


def whole(name: str, value: Any, least: int, most: float = LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ModelError(f"{name} must be a whole number, at least {least}, but is {value!r}")
    if int(value) > most:
        raise ModelError(f"{name} must be at most {most:,}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{name} must be True or False, but is {value!r}")
    return bool(value)


def seed_from(seed: Any) -> int:
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**63))
    if isinstance(seed, str) and seed.isdecimal() and len(seed) < 150:  # as in the attrs of a run
        seed = int(seed)
    return whole("seed", seed, 0, 2**512)


def thread_count(threads: Any) -> int:
    if threads is not None:
        return whole("threads", threads, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def by_name(argument: str, given: Any, names: Collection[str], what: str) -> dict[str, Any]:
    """A dict whose keys are names or symbols, with names for keys."""
    if not isinstance(given, Mapping):
        raise ModelError(f"{argument} must be a dict with names for keys, but is {given!r:.80}")
    found: dict[str, Any] = {}
    for key, value in given.items():
        name = str(key)
        if name not in names:
            near = difflib.get_close_matches(name, names) or list(names)[:10]
            raise ModelError(f"{argument} names {name}, which is not {what}; try {', '.join(near)}")
        if name in found:
            raise ModelError(f"{argument} names {name} twice")
        found[name] = value
    return found


def keep_modes(joint: Joint, keep: Any) -> dict[str, str]:
    """What is stored of every unknown and definition."""
    names = [v.name for v in joint.variables] + [q.name for q in joint.definitions]
    modes = dict.fromkeys(names, "draws")
    given = by_name("keep", {} if keep is None else keep, modes, "an unknown or a definition")
    for name, mode in given.items():
        if not isinstance(mode, str) or mode not in MODES:
            raise ModelError(f"keep for {name} must be one of {', '.join(MODES)}, but is {mode!r}")
    for definition in joint.definitions:
        name, size = definition.name, count(definition.indices)
        if size > LARGEST_DEFINITION and name not in given:
            modes[name] = "none"
            logger.info(
                f'{name} has {size:,} elements and is not stored; keep={{"{name}": "draws"}} '
                "stores it."
            )
    return modes | given
