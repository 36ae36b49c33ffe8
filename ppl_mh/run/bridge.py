"""log Z of a continuous model by bridge sampling (Meng and Wong 1996).

On the unconstrained scale, a normal law g is fitted to the first half of each chain. With
r = f / (Z g), the mean of r / (1 + r) under g equals that of 1 / (1 + r) under the posterior, which
the second halves give. Both are bounded, so heavy tails do no harm.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from ppl_mh.compile.log_density import LogDensity
from ppl_mh.derive.named import named_steps
from ppl_mh.derive.plan import make_plan, prepare
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.steps import Step
from ppl_mh.results.inference_data import statistic, to_groups
from ppl_mh.run import sampling
from ppl_mh.run.recipe import Recipe
from ppl_mh.run.terminal import warn

CHAINS = 8
MOST_DRAWS, MOST_VALUES = 32_000, 2**24  # in a chain; in all
MOST_DIMENSIONS = 1000
MOST_ERROR = 0.3  # beyond it, the two samples overlap too little for the error to be trusted
FATAL = ("nan", "improper", "drift", "stuck", "modes")


def bridge(
    bound: Bound, steps: Sequence[Step], error: float, seed: int, **options: Any
) -> tuple[float, float]:
    """The estimate and its standard error."""
    from ppl_mh.results.diagnosis import diagnose

    joint = bound.joint
    try:
        density = LogDensity(joint)
    except ModelError as reason:
        raise ModelError(f"log_partition cannot integrate this model: {reason}") from None
    if density.dimension > MOST_DIMENSIONS:
        raise ModelError(
            f"log_partition integrates over at most {MOST_DIMENSIONS:,} continuous dimensions, "
            f"not {density.dimension:,}."
        )
    factors = prepare(joint)
    recipe = Recipe(bound, make_plan(joint, factors, named_steps(factors, bound, steps), False))
    keep = {q.name: "none" for q in joint.definitions}
    keep |= {v.name: "none" if v.discrete else "draws" for v in joint.variables}
    options["check"] = False
    idata = sampling.sample(recipe, chains=CHAINS, seed=seed, keep=keep, **options)
    while True:
        posterior = to_groups(idata)["posterior"]
        if posterior.attrs["incomplete"]:
            raise KeyboardInterrupt
        diagnosis = diagnose(idata)
        if any(problem.kind in FATAL for problem in diagnosis.problems):
            raise ModelError(f"log_partition needs draws of the whole target. {diagnosis.verdict}")
        x = density.unconstrain({name: posterior[name].values for name in posterior.data_vars})
        value, reached = _estimate(density, x, np.random.default_rng([seed, x.shape[1]]))
        if reached <= error or 2 * x.shape[1] > MOST_DRAWS or 2 * x.size > MOST_VALUES:
            break
        idata = sampling.resume(recipe, idata, x.shape[1], **options)
    if not reached < MOST_ERROR:
        raise ModelError(
            "log_partition cannot integrate this model: the target is too far from normal, in "
            f"{density.dimension} dimensions, for bridge sampling."
        )
    if not diagnosis.converged:
        warn(f"log Z rests on doubtful draws. {diagnosis.verdict}")
    return value, reached


def _estimate(density: LogDensity, x: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """From x[chain, draw, coordinate]."""
    from scipy.linalg import solve_triangular
    from scipy.optimize import brentq

    half, d = x.shape[1] // 2, x.shape[2]
    early, late = x[:, :half].reshape(-1, d), x[:, half:].reshape(-1, d)
    mean = early.mean(axis=0)
    root = np.linalg.qr((early - mean) / np.sqrt(len(early)), "r")  # the covariance is RᵀR
    constant = np.log(abs(root.diagonal())).sum() + d / 2 * np.log(2 * np.pi)

    def log_ratio(points: np.ndarray, z: np.ndarray) -> np.ndarray:
        return np.array([density(point) for point in points]) + (z**2).sum(axis=1) / 2 + constant

    z = rng.standard_normal(late.shape)
    proposed = log_ratio(mean + z @ root, z)
    drawn = log_ratio(late, solve_triangular(root, (late - mean).T, trans="T").T)

    def imbalance(log_z: float) -> float:
        return expit(proposed - log_z).mean() - expit(log_z - drawn).mean()

    ends = drawn.min() - 50, drawn.max() + 50
    if not (np.isfinite(ends).all() and imbalance(ends[0]) > 0 > imbalance(ends[1])):
        return np.nan, np.inf
    value = brentq(imbalance, *ends)
    a, b = expit(proposed - value), expit(value - drawn).reshape(1, len(x), -1)
    errors = a.std() / np.sqrt(len(a)), statistic("mcse", b / b.mean())[0] * b.mean()
    return value, np.hypot(*errors) / a.mean()
