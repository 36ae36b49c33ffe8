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
from ppl_mh.run.hazards import surely_finite

RUNS = 32  # in a batch
LEAST_RUNS, MOST_RUNS = 128, 2**16  # with fewer, the spread of the weights is poorly known
STRETCHES = 32  # t rises at a constant rate within each
SPREAD = 0.3  # the variance of the log-weights that the length of a run is chosen to give
MOST_SPREAD = 2.0  # beyond it, a few runs hold all the weight
MOST_WORK = 1e12  # operations, about
MOST_ELEMENTS = 2**20
FIRST_PENALTY, MOST_PENALTY = 8.0, 1e12
PILOTS = 40


def anneal(
    bound: Bound, joint: Joint, steps: Sequence[Step], error: float, seed: int, threads: int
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
    annealer = _Annealer(bound, joint, steps, seed, threads)
    annealer.tune(error)
    most = max(LEAST_RUNS, min(MOST_RUNS, MOST_WORK / annealer.work))
    weights, wanted = np.empty(0), float(LEAST_RUNS)
    while len(weights) < wanted:
        weights = np.r_[
            weights, *(annealer.run()[1] for _ in range(len(weights), int(wanted), RUNS))
        ]
        value, reached = _estimate(weights, joint)
        if reached <= error:
            break
        wanted = int(min(most, 1.1 * len(weights) * (reached / error) ** 2))
    return value, reached


def _estimate(weights: np.ndarray, joint: Joint) -> tuple[float, float]:
    valid = weights[weights > -np.inf]
    if len(valid) < RUNS / 2:
        raise ModelError(
            f"Annealing found too few values of {', '.join(v.name for v in joint.variables)} with "
            "a positive density. The constraints are too tight for it, or cannot be met."
        )
    w = np.exp(weights - valid.max())
    value, error = valid.max() + np.log(w.mean()), w.std(ddof=1) / w.mean() / np.sqrt(len(w))
    if valid.var() > MOST_SPREAD:
        # The heaviest weights may be unseen. Were the log-weights normal, log Z would lie half
        # their variance above their mean, which is itself a lower bound.
        normal = np.log(len(valid) / len(w)) + valid.mean() + valid.var() / 2
        error = math.hypot(error, normal - value, valid.var() / np.sqrt(2 * len(valid)))
    return value, error


def _scalar(name: str, low: float = -math.inf, high: float = math.inf) -> Variable:
    """A number that is set from outside. With a space in its name, it cannot be the user's."""
    return Variable(Array(f"annealing {name}", (), False, low, high), (), (), "real")


def _softened(factor: Factor, penalty: Term) -> Term:
    term = factor.term
    if is_constraint(factor):
        return -penalty * negate(term.args[0])
    return term if surely_finite(term, {}) else where(compare("<", -INFINITY, term), term, -penalty)


class _Annealer:
    def __init__(
        self, bound: Bound, joint: Joint, steps: Sequence[Step], seed: int, threads: int
    ) -> None:
        self.joint, self.threads, self.seeds = joint, threads, np.random.SeedSequence(seed)
        self.t, self.rate, self.gain = _scalar("t", 0, 1), _scalar("rate"), _scalar("gain")
        self.cost = _scalar("penalty", FIRST_PENALTY, MOST_PENALTY)
        own = (self.t, self.rate, self.gain, self.cost)
        t, rate, gain, cost = (v.element for v in own)

        soft = [replace(f, term=_softened(f, cost)) for f in hoist(split(joint.factors))]
        U = add(*(total(f.term, *f.indices) for f in soft))
        self.terms = add(*(total(f.term, *f.indices) for f in joint.factors)), U
        factors = split(replace(f, term=t * f.term) for f in soft)
        move = Loop((), (Assignment(gain, gain + rate * U), Assignment(t, t + rate)))
        named = named_steps(factors, bound, steps)
        named = [step for step in named if set(step.variables) <= set(joint.variables)]
        tempered = replace(joint, variables=(*joint.variables, *own))
        plan = make_plan(tempered, factors, [Window(own, (), "", move), *named], False)
        self.program = compile_plan(plan, {v.name: "none" for v in tempered.variables}, 0)
        self.knots = np.linspace(0, 1, STRETCHES + 1)
        self.sweeps, self.penalty = 1, FIRST_PENALTY  # the sweeps are those of each stretch

    @property
    def work(self) -> float:
        """Of one run."""
        return STRETCHES * self.sweeps * (self.program.work + 100)

    def run(self) -> tuple[np.ndarray, np.ndarray]:
        """A batch: the gain in each stretch, and the whole log-weights."""
        starts, streams = self.seeds.spawn(2)
        rng, variables = np.random.default_rng(starts), self.joint.variables
        chains = Chains.start(self.program, {}, RUNS, streams)
        for v in variables:
            digits = rng.integers(int(level_count(v)), size=(RUNS, *v.array.shape))
            chains[v.name][...] = np.array(v.levels)[digits] if v.levels else digits + v.array.low
        chains[self.cost.name][...] = self.penalty
        chains.link(self.threads)
        gains = np.empty((STRETCHES, RUNS))
        for k, rate in enumerate(np.diff(self.knots) / self.sweeps):
            for v, value in ((self.t, self.knots[k]), (self.rate, rate), (self.gain, 0)):
                chains[v.name][...] = value
            for done in range(0, self.sweeps, chunk := 1 + 10**7 // self.program.work):
                chains.advance(min(chunk, self.sweeps - done))  # returns in time for Ctrl-C
            gains[k] = chains[self.gain.name]
        state = {v.array: chains[v.name] for v in (*variables, self.cost)}
        density, U = (evaluate_batch(term, (), state, RUNS) for term in self.terms)
        if not np.isfinite(gains).all() or (density == np.inf).any():
            names = ", ".join(v.name for v in variables)
            raise ModelError(f"The density is infinite at some values of {names}.")
        return gains, log_count(variables) + gains.sum(axis=0) + np.fmax(density - U, -np.inf)

    def tune(self, error: float) -> None:
        """Give each stretch an equal share of the variance, and lengthen the runs to shrink it."""
        aim = min(SPREAD, LEAST_RUNS * error**2 * 4)
        for _ in range(PILOTS):
            gains, weights = self.run()
            shares = gains.std(axis=1)
            even = shares.max() <= 3 * shares.mean()
            if shares.any():
                edges = np.r_[0, (shares + shares.mean() / 20).cumsum()]
                self.knots = np.interp(np.linspace(0, edges[-1], STRETCHES + 1), edges, self.knots)
            broken = np.isinf(weights).mean() > 0.25
            if broken and gains[-1].std() < shares.mean() * 3 and self.penalty < MOST_PENALTY / 2:
                self.penalty *= 2
            room = MOST_WORK / (LEAST_RUNS * self.work)
            growth = min(room, max(2.0 * broken, gains.sum(axis=0).var() / aim))
            if even and growth < 1.3:
                return
            if even:
                self.sweeps = math.ceil(self.sweeps * min(growth, 8))
