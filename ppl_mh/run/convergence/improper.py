"""Unknowns along which the density does not fall off.

At a distance d from a bound, or from the origin, the mass in a decade is proportional to d f.
If that does not shrink far beyond the chains, a conditional is improper, and so is the target.
The draws alone may not show it: overflow ends such a tail, and the chains mix over what is left.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import Array
from ppl_mh.derive.conditional import closure
from ppl_mh.derive.sites import relevant
from ppl_mh.derive.steps import Draw, GaussianBlock, Plan
from ppl_mh.derive.summands import is_constraint
from ppl_mh.language.joint import Factor, Variable
from ppl_mh.run.chains import Chains

NEAR, FAR = 1e6, 1e9  # times as far out as the chains are
FALL = 1e-4  # in the log of the mass, between those two
ROUNDING = 1e-14
ELEMENTS = 8  # of a larger unknown, only the element that is furthest out is tried

Probe = tuple[int, float, np.ndarray]  # an element's position, an end, and two values towards it


def improper_ends(plan: Plan, chains: Chains) -> dict[str, tuple[int, str]]:
    """For each unknown at fault, the position of an element and the end that it is lost at."""
    joint, found = plan.joint, {}
    drawn = {v for s in plan.steps if isinstance(s, Draw | GaussianBlock) for v in s.variables}
    raw = [f for f in joint.factors if f.origin.variable is None and not is_constraint(f)]
    with_prior = {statement.name for statement in joint.sampled}
    state = {v.array: chains[v.name][0] for v in joint.variables}
    for v in joint.variables:
        if v in drawn or v.space not in ("real", "integer") or v.levels or not v.array.size:
            continue
        held = v.name in with_prior and not relevant(raw, v)
        ends = [e for e in closure(v.array) if (not held if math.isinf(e) else not v.discrete)]
        with np.errstate(all="ignore"):
            probes = [probe for end in ends for probe in _probes(v, end, chains[v.name])]
            if not probes:
                continue
            flat = _flat(relevant(plan.factors, v), state, v.array, probes)
        if flat.any():
            position, end, _ = probes[np.argmax(flat)]
            found[v.name] = position, f"{end:g}".replace("inf", "infinity")
    return found


def _probes(variable: Variable, end: float, values: np.ndarray) -> Iterator[Probe]:
    x = values.reshape(len(values), -1).astype(float)
    if math.isinf(end):
        reach = abs(x).min(axis=0)
        points = np.sign(end) * np.outer(np.maximum(1, reach), [NEAR, FAR])
    else:
        gap = abs(x - end).max(axis=0)
        inward = 1 if end == closure(variable.array)[0] else -1
        least = max(4 * math.ulp(end), 1e-100)
        reach, points = -gap, end + inward * np.outer(np.fmax(gap / FAR, least), [FAR / NEAR, 1])
    for k in range(len(reach)) if len(reach) <= ELEMENTS else [int(reach.argmax())]:
        if ((variable.array.low <= points[k]) & (points[k] <= variable.array.high)).all():
            yield k, end, points[k]


def _flat(
    factors: Sequence[Factor], state: dict[Array, np.ndarray], array: Array, probes: list[Probe]
) -> np.ndarray:
    """Whether each probe finds as much mass at its far point as at its near one."""
    n = 2 * len(probes)
    moved = np.tile(state[array].ravel().astype(float), (len(probes), 2, 1))
    for rows, (k, _, points) in zip(moved, probes, strict=True):
        rows[:, k] = points
    read = {a for factor in factors for a in factor.term.unknowns} & state.keys()
    states = {a: np.broadcast_to(state[a], (n, *a.shape)) for a in read}
    states[array] = moved.reshape(n, *array.shape)
    parts = [evaluate_batch(total(f.term, *f.indices), (), states, n) for f in factors]
    terms = np.reshape(parts, (len(parts), len(probes), 2))
    distances = [abs(points - (0 if math.isinf(end) else end)) for _, end, points in probes]
    near, far = (terms.sum(axis=0) + np.log(distances)).T
    return far - near - ROUNDING * abs(terms).sum(axis=(0, 2)) > -FALL
