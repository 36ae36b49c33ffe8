"""log Z of a finite model by annealed importance sampling (Neal 2001).

Each run starts from the uniform law and follows exp(t U) from t = 0 to 1, a sweep at each t,
collecting the log-weight Σ U Δt. The mean weight is unbiased for Z, however poor the sweeps. In U
each broken constraint costs a finite penalty, so that every state can reach every other; a last
weight, from exp(U) to the true density, corrects that.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.logic import compare, negate, where
from ppl_mh.algebra.numeric import evaluate_batch
from ppl_mh.algebra.sums import total
from ppl_mh.algebra.terms import INFINITY, Array, Assignment, Loop, Term
from ppl_mh.compile.driver import compile_plan
from ppl_mh.derive.hoisting import hoist
from ppl_mh.derive.named import named_steps
from ppl_mh.derive.plan import make_plan
from ppl_mh.derive.sites import level_count
from ppl_mh.derive.steps import Window
from ppl_mh.derive.summands import is_constraint, split
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Factor, Joint, Variable
from ppl_mh.language.steps import Step
from ppl_mh.run.chains import Chains
from ppl_mh.run.enumeration import log_count
from ppl_mh.run.run import Resources
from ppl_mh.run.starts.hazards import surely_finite

RUNS = 32  # in a batch
LEAST_RUNS, MOST_RUNS = 128, 2**16  # with fewer, the spread of the weights is poorly known
STRETCHES = 32  # t rises at a constant rate within each
SPREAD = 0.3  # the variance of the log-weights that the length of a run is chosen to give
MOST_SPREAD = 2.0  # beyond it, a few runs may hold all the weight
MOST_WORK = 1e12  # operations, about
OVERHEAD = 100  # of a sweep, in operations
MOST_ELEMENTS = 2**20
FIRST_PENALTY = 8.0  # it is raised while most runs end with a constraint broken
SEARCH_SWEEPS = 16  # in a stretch; meanwhile the runs grow only so long
PILOTS = 16


def anneal(
    bound: Bound, joint: Joint, steps: Sequence[Step], error: float, seed: int, resources: Resources
) -> tuple[float, float]:
    """The estimate and its standard error. Runs that tuned the schedule take no part in them."""
    for v in joint.variables:
        if level_count(v) == math.inf:
            raise ModelError(
                f"log_partition anneals unknowns with finitely many values, and {v.name} is "
                + ("unbounded. Give it bounds, with Truncated or Range." if v.discrete else "not.")
            )
    if (elements := sum(v.array.size for v in joint.variables)) > MOST_ELEMENTS:
        raise ModelError(
            f"log_partition anneals at most {MOST_ELEMENTS:,} elements, not {elements:,}."
        )
    annealer = _Annealer(bound, joint, steps, seed, resources)
    annealer.tune(error)
    most = max(LEAST_RUNS, min(MOST_RUNS, MOST_WORK / annealer.work))
    weights, wanted = np.empty(0), float(LEAST_RUNS)
    while len(weights) < wanted:
        batches = range(len(weights), int(wanted), RUNS)
        weights = np.r_[weights, *(annealer.run("Annealing", k, batches.stop)[1] for k in batches)]
        value, reached = _estimate(weights, joint)
        if reached <= error:
            break
        wanted = int(min(most, 1.1 * len(weights) * (reached / error) ** 2))
    return value, reached


def _estimate(weights: np.ndarray, joint: Joint) -> tuple[float, float]:
    valid = weights[weights > -np.inf]
    if len(valid) < RUNS / 2:
        raise ModelError(
            f"Annealing found too few values of {_names(joint)} with "
            "a positive density. The constraints are too tight for it, or cannot be met."
        )
    w = np.exp(weights - valid.max())
    value, error = valid.max() + np.log(w.mean()), w.std(ddof=1) / w.mean() / np.sqrt(len(w))
    effective = w.sum() ** 2 / (w @ w)
    if valid.var() > MOST_SPREAD and effective < min(LEAST_RUNS, len(valid) / 5):
        # The heaviest weights may be unseen. Were the log-weights normal, log Z would lie half
        # their variance above their mean, which is itself a lower bound.
        error = math.hypot(error, valid.var() / 2)
    return value, error


def _names(joint: Joint) -> str:
    return ", ".join(v.name for v in joint.variables)


def _scalar(name: str, low: float = -math.inf, high: float = math.inf) -> Variable:
    """A number that is set from outside. With a space in its name, it cannot be the user's."""
    return Variable(Array(f"annealing {name}", (), False, low, high), (), (), "real")


def _softened(factor: Factor, penalty: Term) -> Term:
    term = factor.term
    if is_constraint(factor):
        return -penalty * negate(term.args[0])
    return term if surely_finite(term, {}) else where(compare("<", -INFINITY, term), term, -penalty)


class _Annealer:
    """Within a stretch t + unit grows geometrically, which suits potentials of any scale."""

    def __init__(
        self, bound: Bound, joint: Joint, steps: Sequence[Step], seed: int, resources: Resources
    ) -> None:
        self.joint, self.resources, self.seeds = joint, resources, np.random.SeedSequence(seed)
        self.own = {
            "t": _scalar("t", 0, 1),
            "penalty": _scalar("penalty", FIRST_PENALTY, FIRST_PENALTY * 4.0**PILOTS),
            **{name: _scalar(name) for name in ("dt", "factor", "gain")},
        }
        t, penalty, dt, factor, gain = (v.element for v in self.own.values())
        soft = [replace(f, term=_softened(f, penalty)) for f in hoist(split(joint.factors))]
        self.density, self.U = (
            add(*(total(f.term, *f.indices) for f in some)) for some in (joint.factors, soft)
        )
        changes = {gain: gain + dt * self.U, t: t + dt, dt: dt * factor}
        own, factors = tuple(self.own.values()), split(replace(f, term=t * f.term) for f in soft)
        move = Window(own, (), "", Loop((), tuple(Assignment(*pair) for pair in changes.items())))
        named = named_steps(factors, bound, steps)
        named = [step for step in named if set(step.variables) <= set(joint.variables)]
        tempered = replace(joint, variables=(*joint.variables, *own))
        plan = make_plan(tempered, factors, [move, *named], False)
        self.program = compile_plan(plan, {v.name: "none" for v in tempered.variables}, 0)
        self.sweeps = 1  # in each stretch
        self._reset(FIRST_PENALTY)

    @property
    def work(self) -> float:
        """Of one run."""
        return STRETCHES * self.sweeps * (self.program.work + OVERHEAD)

    def _reset(self, penalty: float) -> None:
        self.penalty = penalty
        self.unit = 1 / (1 + self._evaluate(self.U, self._start()).std())
        self.knots = np.linspace(0, np.log1p(1 / self.unit), STRETCHES + 1)  # log(1 + t / unit)

    def _start(self) -> Chains:
        starts, streams = self.seeds.spawn(2)
        rng, chains = np.random.default_rng(starts), Chains.start(self.program, {}, RUNS, streams)
        for v in self.joint.variables:
            digits = rng.integers(int(level_count(v)), size=(RUNS, *v.array.shape))
            chains[v.name][...] = np.array(v.levels)[digits] if v.levels else digits + v.array.low
        self._set(chains, penalty=self.penalty)
        return chains

    def _set(self, chains: Chains, **values: float) -> None:
        for name, value in values.items():
            chains[self.own[name].name][...] = value

    def _evaluate(self, term: Term, chains: Chains) -> np.ndarray:
        state = {v.array: chains[v.name] for v in (*self.joint.variables, self.own["penalty"])}
        return self._checked(np.fmax(evaluate_batch(term, (), state, RUNS), -np.inf))

    def _checked(self, logs: np.ndarray) -> np.ndarray:
        if not (logs < np.inf).all():
            raise ModelError(f"The density is infinite at some values of {_names(self.joint)}.")
        return logs

    def run(self, phase: str, made: int, wanted: int) -> tuple[np.ndarray, np.ndarray]:
        """One more batch of runs: the gain in each stretch, and the whole log-weights."""
        chains, gains = self._start(), np.empty((STRETCHES, RUNS))
        chains.link(self.resources.threads)
        chunk = 1 + 10**7 // self.program.work  # compiled code returns in time for Ctrl-C
        for k, rise in enumerate(np.diff(self.knots) / self.sweeps):
            t = self.unit * np.expm1(self.knots[k])
            self._set(chains, t=t, dt=(t + self.unit) * np.expm1(rise), factor=np.exp(rise), gain=0)
            for done in range(0, self.sweeps, chunk):
                chains.advance(min(chunk, self.sweeps - done))
            gains[k] = self._checked(chains[self.own["gain"].name])
            self.resources.bar.update(
                phase, min(wanted, made + RUNS * (k + 1) // STRETCHES), wanted
            )
        last = self._evaluate(self.density, chains) - self._evaluate(self.U, chains)
        return gains, log_count(self.joint.variables) + gains.sum(axis=0) + last

    def tune(self, error: float) -> None:
        """Give each stretch an equal share of the variance, and lengthen the runs to shrink it."""
        aim = min(SPREAD, 4 * LEAST_RUNS * error**2)
        for _ in range(PILOTS):
            gains, weights = self.run("Tuning the schedule", 0, RUNS)
            valid, room = weights > -np.inf, MOST_WORK / (LEAST_RUNS * self.work)
            if valid.sum() < RUNS / 4:
                self._reset(4 * self.penalty)
                self.sweeps *= 2 if room >= 2 and self.sweeps < SEARCH_SWEEPS else 1
                continue
            shares = gains[:, valid].std(axis=1)
            if shares.any():
                edges = np.r_[0, (shares + shares.mean() / 4).cumsum()]
                self.knots = np.interp(np.linspace(0, edges[-1], STRETCHES + 1), edges, self.knots)
            if (growth := min(room, weights[valid].var() / aim)) < 1.3:
                return
            self.sweeps = math.ceil(self.sweeps * min(growth, 8))
