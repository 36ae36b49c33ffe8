"""Random models, with simulated data, steps to sample them by, and their exact posteriors."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import ppl_mh as mh
from tests.calibration import awkward, continuous, discrete, large
from tests.calibration.draft import Draft
from tests.calibration.reference import Batch, Case

KINDS = continuous.KINDS + discrete.KINDS + awkward.KINDS + large.KINDS
PILOT = 3000
LEAST_EFFICIENCY = 0.025  # of the prior as an importance sampler


@dataclass
class Problem:
    case: Case
    steps: tuple = ()
    order: str = "sweep"

    @cached_property
    def model(self):
        case = self.case
        logp = " + ".join(case.logp) or None
        return mh.Model("\n".join(case.lines), case.data, logp=logp, indices=case.indices)

    def __str__(self):
        """Code that makes the model and samples it."""
        case, data = self.case, {name: x.tolist() for name, x in self.case.data.items()}
        text, logp = "\n".join(case.lines), " + ".join(case.logp) or None
        steps = ", ".join(
            f"mh.{type(s).__name__}({list(s.unknowns)}"
            + (f", {s.proposal!r})" if isinstance(s, mh.MH) else ")")
            for s in self.steps
        )
        return (
            f'm = mh.Model("""\n{text}\n""", {data}, logp={logp!r}, indices={case.indices})\n'
            f"m.sample(steps=[{steps}], order={self.order!r})"
        )


@dataclass
class Posterior:
    """Independent draws from the prior, weighted."""

    values: dict
    weights: np.ndarray

    @property
    def size(self):
        return 1 / (self.weights**2).sum()

    def resample(self, n, rng):
        chosen = rng.choice(len(self.weights), n, p=self.weights)
        return {name: x[chosen] for name, x in self.values.items()}


def generate(seed):
    """The kinds take turns. A draft whose posterior is too far from its prior is written again."""
    rng = np.random.default_rng(seed)
    while True:
        d = Draft(rng)
        KINDS[seed % len(KINDS)](d)
        text = " ".join(d.case.lines + d.case.logp)
        used = set(re.findall(r"\w+", text))
        case = replace(d.case, data={name: x for name, x in d.case.data.items() if name in used})
        try:
            case.data.update(_simulate(d, case))
        except ValueError:  # the prior gave a parameter outside its domain
            continue
        pilot = Batch(case, PILOT, rng)
        if np.isfinite(pilot.log_weight.max()):
            whole = Posterior(pilot.values, _normalised(pilot.log_weight))
            if whole.size > LEAST_EFFICIENCY * PILOT:
                break
    steps = _steps(d, case, whole.values) if d.maybe(0.4) else ()
    return Problem(case, (*d.steps, *steps), "random" if d.maybe(0.15) else "sweep")


def _simulate(d, case):
    prior = Batch(case, 1, d.rng)
    data = {name: prior.values[name][0] for name in d.observed}
    for name in dict.fromkeys(d.may_have_gaps):
        if data[name].size > 2 and d.maybe(0.2):
            data[name].flat[d.rng.choice(data[name].size, 2, replace=False)] = np.nan
    return data


def _normalised(log_weight):
    weights = np.exp(log_weight - log_weight.max())
    return weights / weights.sum()


def exact_posterior(case, size, rng):
    """Importance sampling, until the effective size is reached or a budget is spent.

    Light draws are thinned and the survivors made heavier, which adds no bias (rejection control).
    """
    values, weights, n, floor = [], [], size, None
    for _ in range(12):
        batch = Batch(case, n, rng)
        if floor is None:
            floor = batch.log_weight.max() + np.log(
                _normalised(batch.log_weight)
                @ np.exp(batch.log_weight - batch.log_weight.max())
                / 3
            )
        kept = batch.log_weight - floor > -rng.exponential(size=n)
        values.append({name: x[kept] for name, x in batch.values.items()})
        weights.append(np.maximum(batch.log_weight[kept], floor))
        posterior = Posterior(
            {name: np.concatenate([v[name] for v in values]) for name in batch.values},
            _normalised(np.concatenate(weights)),
        )
        if posterior.size >= size:
            break
        n = 4 * size
    return posterior


def _steps(d, case, values):
    whole = [
        name
        for name, statements in case.statements.items()
        if name not in case.data and all(kind != "=" for _, kind, _, _ in statements)
    ]
    structured = [
        n for n in whole if re.match("Dirichlet|Simplex|.*Wishart|LKJ", case.statements[n][-1][2])
    ]
    integers = [name for name in whole if (values[name] % 1 == 0).all()]
    sets = [name for name in whole if "FiniteSet" in case.statements[name][-1][2]]
    smooth = [name for name in whole if name not in integers + sets]
    if smooth and d.maybe(0.35):
        return (mh.NUTS([name for name in smooth if d.maybe(0.8)] or smooth),)
    steps = [step for step in d.moves if d.maybe()]
    for name in (name for name in whole if d.maybe(0.6)):
        subscripts = case.statements[name][-1][0]
        x = f"{name}[{','.join(subscripts)}]" if subscripts else name
        options = [mh.Gibbs(name)]
        if name not in structured:
            options += [mh.MH(name)] + [mh.Slice(name)] * (name not in sets)
        if name in integers and name not in sets:
            options += [mh.MH(x, f"DiscreteUniform({x} - 1, {x} + 2)")]
            options += [mh.MH(x, f"Poisson({x} + 0.7)")] * int(values[name].min() >= 0)
        elif name in smooth and name not in structured:
            options += [mh.MH(x, d.pick(f"Normal({x}/2, 1)", f"Laplace({x}, 0.3 + Abs({x}))"))]
            if values[name].min() > 0:
                options += [mh.MH(x, d.pick(f"LogNormal(log({x}), 0.6)", f"Gamma(4, 4/{x})"))]
            if d.maybe(0.3):  # a move that is its own inverse needs another beside it
                steps += [mh.MH(x, d.pick(f"0.8/{x}", f"1 - {x}"))]
                options = [mh.Slice(name)]
        steps.append(d.pick(*options))
    single = [name for name in integers if not case.shape(name)]
    if len(single) > 1 and d.maybe():
        steps.append(mh.Gibbs(single[:2]))
    alike = [n for n in smooth if n not in structured and not case.shape(n)]
    if len(alike) > 1 and d.maybe(0.3):
        a, b = alike[:2]
        block = d.pick(None, {a: f"Normal(({a} + {b})/2, 1)", b: f"Normal({b}, 0.3 + Abs({a}))"})
        steps.append(mh.MH([a, b], block))
    return tuple(steps)
