"""The criteria, and what to tell the user when a run falls short of them."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_RHAT = 1.01
MIN_ESS = 400
MAX_NAMES = 200  # in Problem.names
NAMES_SHOWN = 5  # in Problem.message

ADVICE = {
    "empty": 'Keep the draws of an unknown, or of a definition such as a total, with "keep".',
    "improper": (
        "The target may be improper, so that no draws can stand for it: add a proper prior, or a "
        "bound."
    ),
    "nan": "Look for a log, root or ratio whose argument can leave its range, and state the bound.",
    "drift": (
        "The target may be improper: check that each unknown has a proper prior or is pinned "
        "down by the data. If it is proper, the chains need a far longer run."
    ),
    "modes": (
        "More draws seldom help. If only the labels differ, order them (require mu[0] < mu[1]); "
        "otherwise add a proposal that jumps between the modes, or temper with scan."
    ),
    "stuck": (
        "Try other starts, a smaller proposal, or a step that moves tied unknowns together; "
        "one-at-a-time updates cannot move along a constraint."
    ),
    "burn_in": "Discard them, or sample again with a longer warm-up.",
    "divergences": (
        "The draws may miss a narrow part of the target. Try a longer warm-up, tighter priors "
        "on scales, or another parametrisation."
    ),
    "rhat": "Take more draws; if R-hat stays high, reparametrise or update these unknowns jointly.",
    "ess": "Take more draws.",
}
SLOW_ADVICE = (  # for drift on a finite space, where every target is proper
    "The chains need a far longer run, a step that moves many unknowns together, or tempering "
    "with scan."
)


@dataclass(frozen=True)
class Problem:
    """One reason not to trust the draws. `names` are the elements at fault, worst first."""

    kind: str
    names: tuple[str, ...]
    message: str

    def __str__(self) -> str:
        return self.message


def problem(
    kind: str,
    finding: str,
    names: Sequence[str] = (),
    count: int | None = None,
    advice: str | None = None,
) -> Problem:
    """A finding and its advice. "{names}" in the finding lists the first of `count` names."""
    listed = ", ".join(names[:NAMES_SHOWN])
    if (others := (count or len(names)) - NAMES_SHOWN) > 0:
        listed += f" and {others:,} more"
    message = f"{finding.replace('{names}', listed)}. {advice or ADVICE[kind]}"
    return Problem(kind, tuple(names[:MAX_NAMES]), message)
