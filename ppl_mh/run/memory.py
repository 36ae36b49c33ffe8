"""The limit on memory, checked before anything large is allocated."""

import contextlib
import functools
import math
import os
from pathlib import Path

from ppl_mh.algebra.terms import count
from ppl_mh.errors import ModelError
from ppl_mh.language.joint import Joint
from ppl_mh.run.settings import FIRST_DRAWS, Settings
from ppl_mh.run.starts.dispersal import storage_type

SHARE = 0.5  # of the machine's memory; saving and summarising need the rest
LIBRARIES = 1.5e9  # bytes of address space that they reserve, mostly unused
LEAST_STATE = 512  # bytes in a chain, beside its unknowns


def memory_limit() -> float:
    """The bytes that a run may use for its draws and chains."""
    sizes = [math.inf]
    with contextlib.suppress(AttributeError, ImportError):  # Windows has neither
        import resource

        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) > 0:
            sizes.append(max(addresses - LIBRARIES, addresses / 4))
    return SHARE * min(*sizes, _group_limit())


@functools.cache
def _group_limit(root: Path = Path("/")) -> float:
    """What a container or a batch system allows: the least over our control groups and theirs."""
    limits = [math.inf]
    with contextlib.suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents) if name else ():
                with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                    file = root / "sys/fs/cgroup" / controller / folder / str(name)
                    limits.append(int(file.read_text()))
    return min(limits)


def _gigabytes(size: float) -> str:
    return f"{size / 1e9:,.{1 if size > 1e9 else 2}f} GB"


def check_size(joint: Joint, settings: Settings) -> None:
    """Refuse at once what is sure not to fit; the exact sizes are known only after compiling."""
    sizes = {v.name: v.array.size * storage_type(v).itemsize for v in joint.variables}
    state = LEAST_STATE + sum(sizes.values())
    sizes |= {q.name: count(q.indices) * (1 if q.term.integer else 8) for q in joint.definitions}
    stored = {name: size for name, size in sizes.items() if settings.keep[name] == "draws"}
    check_memory(settings.chains, settings.draws or FIRST_DRAWS, stored, state)


def check_memory(chains: int, draws: int, per_draw: dict[str, int], per_chain: int) -> None:
    limit, state = memory_limit(), chains * per_chain
    room = f"the limit is {_gigabytes(limit)}, half of the memory that is available"
    if state > limit:
        raise ModelError(
            f"{chains:,} chains need {_gigabytes(state)} before any draw is stored, and {room}. "
            "Run fewer chains"
        )
    if (needed := state + chains * draws * sum(per_draw.values())) > limit:
        largest = max(per_draw, key=per_draw.__getitem__)
        raise ModelError(
            f"{chains:,} chains of {draws:,} draws need {_gigabytes(needed)}, and {room}. "
            f'Take fewer draws with a larger thin, or store less with keep={{"{largest}": '
            '"marginals"} (or "last", or "none")'
        )
