"""log Z, the log of the sum or integral of the density exactly as it is written."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import logsumexp

from ppl_mh.algebra.terms import count, walk
from ppl_mh.derive.gaps import ignorable
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Joint
from ppl_mh.language.steps import Step
from ppl_mh.run.annealing import anneal
from ppl_mh.run.bridge import bridge
from ppl_mh.run.enumeration import Configurations, log_count, not_enumerable
from ppl_mh.run.run import Resources
from ppl_mh.run.settings import seed_from
from ppl_mh.run.terminal import show_messages, warn

METHODS = ("enumeration", "annealing", "bridge sampling")
MOST_ROWS = 2e9  # terms evaluated over all configurations, for enumeration to be chosen unasked


@dataclass(frozen=True)
class LogPartition:
    value: float
    error: float  # the standard error of `value`
    method: str

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        if not self.error:
            return f"log Z = {self.value:.12g}, by {self.method}"
        digits = min(12, max(0, 1 - math.floor(math.log10(self.error))))
        return f"log Z = {self.value:.{digits}f} ± {self.error:.{digits}f}, by {self.method}"


def log_partition(
    bound: Bound,
    steps: Sequence[Step],
    error: float,
    method: str | None,
    seed: Any,
    threads: int | None,
    progress: bool | None,
) -> LogPartition:
    """An estimate is refined until its standard error is at most `error`."""
    show_messages()
    if isinstance(error, bool) or not isinstance(error, Real) or not 0 < float(error) < math.inf:
        raise ModelError(f"error must be a positive number, but is {error!r}")
    if not (method is None or (isinstance(method, str) and method in METHODS)):
        raise ModelError(f"method must be one of {', '.join(METHODS)}, but is {method!r}")
    joint, seed = _without_gaps(bound.joint), seed_from(seed)
    resources = Resources.of(threads, None, progress)
    method = method or _choose(joint)
    if method == "enumeration":
        return LogPartition(_enumerate(joint), 0.0, method)
    if method == "annealing":
        with closing(resources.bar):
            value, reached = anneal(bound, joint, steps, error, seed, resources)
    else:
        value, reached = bridge(bound, steps, error, seed, threads=threads, progress=progress)
    if reached > error:
        warn(
            f"At its limit of work, {method} has brought the error of log Z down to {reached:.2g}, "
            f"not to {error:.2g}."
        )
    return LogPartition(float(value), float(reached), method)


def _without_gaps(joint: Joint) -> Joint:
    """The density of a gap on which nothing depends integrates to 1."""
    gaps = ignorable(joint)
    own = {id(f) for factors in gaps.values() for f in factors}
    return replace(
        joint,
        variables=tuple(v for v in joint.variables if v not in gaps),
        factors=tuple(f for f in joint.factors if id(f) not in own),
        definitions=(),
    )


def _choose(joint: Joint) -> str:
    if not all(v.discrete for v in joint.variables):
        return "bridge sampling"
    if not_enumerable(joint.variables):
        return "annealing"
    rows = sum(count(f.indices) + sum(count(t.bound) for t in walk(f.term)) for f in joint.factors)
    return "enumeration" if math.exp(log_count(joint.variables)) * rows < MOST_ROWS else "annealing"


def _enumerate(joint: Joint) -> float:
    if reason := not_enumerable(joint.variables):
        raise ModelError(f"Enumeration needs a small finite model, but {reason}.")
    return float(np.logaddexp.reduce([logsumexp(w) for _, w in Configurations(joint).support()]))
