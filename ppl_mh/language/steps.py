"""The steps that a user can ask for by name."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Step:
    """A step on unknowns given as symbols, elements or text, one by one or in a list."""

    unknowns: tuple[Any, ...]

    def __init__(self, *unknowns: Any) -> None:
        flat = [u for x in unknowns for u in (x if isinstance(x, list | tuple) else [x])]
        object.__setattr__(self, "unknowns", tuple(flat))


class Gibbs(Step):
    """An exact draw from the full conditional; several unknowns are drawn jointly."""


class Slice(Step):
    """Slice sampling (Neal 2003), one element at a time."""


class SwendsenWang(Step):
    """Cluster updates (Swendsen and Wang 1987) of a field whose neighbours prefer to agree."""


class NUTS(Step):
    """The no-U-turn sampler (Hoffman and Gelman 2014) on the unknowns together."""

    target_accept: float | None

    def __init__(self, *unknowns: Any, target_accept: float | None = None) -> None:
        super().__init__(*unknowns)
        object.__setattr__(self, "target_accept", target_accept)


class MH(Step):
    """Metropolis–Hastings; with no proposal, a random walk that adapts during warm-up.

    A proposal is a distribution, a dict of them for a block, an expression that is its own
    inverse or, on a finite space, a matrix.
    """

    proposal: Any

    def __init__(self, unknowns: Any, proposal: Any = None) -> None:
        if isinstance(unknowns, dict) and proposal is None:
            unknowns, proposal = list(unknowns), unknowns
        super().__init__(unknowns)
        object.__setattr__(self, "proposal", proposal)
