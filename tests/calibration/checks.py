"""A product's draws and densities, held against the reference."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import ppl_mh as mh
from ppl_mh.derive.steps import Hamiltonian
from tests.calibration.generator import exact_posterior
from tests.calibration.reference import Batch
from tests.calibration.rules import rules

MOST_ELEMENTS = 30
MOST_PAIRS = 60
SUSPECT, GUILTY = 0.01, 1e-4  # p-values; a right sampler fails once in a million models


class Finding(NamedTuple):
    """The most discrepant feature, with a p-value that allows for how many were tried."""

    p: float
    what: str
    fitted: bool  # whether warm-up chose fitted proposals in place of some NUTS steps


def check_draws(problem, seed):
    """A suspect is tried again, on fresh and larger samples. Returns p-values and rules used."""
    findings = [compare_draws(problem, [seed, 0])]
    if findings[0].p < SUSPECT:
        findings.append(compare_draws(problem, [seed, 1], effort=8))
        assert findings[1].p > GUILTY, f"wrong posterior: {findings[1].what}"
    used = rules_used(problem) | ({"fitted proposals"} if findings[0].fitted else set())
    return {"p": [float(finding.p) for finding in findings], "rules": sorted(used)}


def rules_used(problem):
    return rules(problem.model._plan(_accepted(problem), problem.order))


def compare_draws(problem, seed, effort=1):
    """Start chains at exact posterior draws: a right kernel keeps every expectation as it is.

    So chain means are independent and unbiased however slowly the chains mix. Many chains test the
    steps as they begin, and a few test them as warm-up leaves them. NUTS takes its first step size
    from the start, so with no warm-up its kernel would depend on the state.
    """
    rng, model = np.random.default_rng(seed), problem.model
    case, steps = problem.case, _accepted(problem)
    posterior = exact_posterior(case, 3000 * effort, rng)
    features = Features(case, posterior, rng)
    sites = len(features.places) if problem.order == "random" else 1
    stages, findings = [(600 * effort, 10, 0), (40 * effort, 100, None)], []
    if any(isinstance(step, Hamiltonian) for step in model._plan(steps, problem.order).steps):
        stages = [(60 * effort, 100, None)]
    for chains, draws, warmup in stages:
        starts = _as_named(case, posterior.resample(chains, rng))
        idata = model.sample(
            draws,
            chains=chains,
            warmup=warmup,
            thin=min(sites, 6) + 1,
            init=[{name: x[c] for name, x in starts.items()} for c in range(chains)],
            steps=steps,
            order=problem.order,
            seed=int(rng.integers(2**31)),
            threads=1,
            check=False,
            progress=False,
        )
        batch = _replay(case, idata["posterior"])
        p, what = features.compare(batch, chains)
        if diverged := int(idata["sample_stats"].get("diverging", np.zeros(1)).sum()):
            what += f" ({diverged} divergences)"
        what += ", with no warm-up" if warmup == 0 else ", after warm-up"
        depth = idata["sample_stats"].get("tree_depth", np.ones(1))
        findings.append(Finding(min(1, len(stages) * p), what, bool((depth == 0).mean() > 0.5)))
    return min(findings)


def _accepted(problem):
    """The steps, less any Gibbs step on a conditional that has no known family."""

    def possible(step):
        try:
            problem.model._plan([step], problem.order)
        except mh.ModelError as error:
            if "Gibbs cannot draw" not in str(error):
                raise
            return False
        return True

    return [step for step in problem.steps if not isinstance(step, mh.Gibbs) or possible(step)]


def _free(case):
    """For each unknown of the product: its name, the variable it is part of, and which part."""
    for name, statements in case.statements.items():
        if name in case.data:
            if (gaps := np.isnan(case.data[name])).any():
                yield f"{name}_unobserved", name, gaps
        elif not case.is_defined(name):
            free = np.ones(case.shape(name), bool)
            for subscripts in (s for s, kind, _, _ in statements if kind == "="):
                free[tuple(int(s) if s.isdigit() else slice(None) for s in subscripts)] = False
            yield (name, name, None) if free.all() else (f"{name}_free", name, free)


def _order(case, name, part):
    """The product lists the elements of a part statement by statement."""
    statements, places = case.statements[name], np.argwhere(part)
    first = statements[0][0]
    alone = [
        all(not s.isdigit() or int(s) == p for s, p in zip(first, place, strict=True))
        for place in places
    ]
    return tuple(places[np.argsort(np.logical_not(alone), kind="stable")].T)


def _as_named(case, values):
    return {
        own: values[name] if part is None else values[name][:, *_order(case, name, part)]
        for own, name, part in _free(case)
    }


def _replay(case, posterior):
    """The reference at the product's draws, which must be possible and agree on definitions."""
    drawn = {name: x.values.reshape(-1, *x.shape[2:]) for name, x in posterior.data_vars.items()}
    n, given = posterior.sizes["chain"] * posterior.sizes["draw"], {}
    for own, name, part in _free(case):
        given[name] = drawn[own] if part is None else np.zeros((n, *part.shape))
        if part is not None:
            given[name][:, *_order(case, name, part)] = drawn[own]
    batch = Batch(case, n, given=given)
    impossible = np.flatnonzero(batch.log_density == -np.inf)
    assert not len(impossible), (
        f"{len(impossible)} draws have no density, such as "
        f"{ {name: x[impossible[0]].tolist() for name, x in drawn.items()} }"
    )
    for name in drawn.keys() & batch.values.keys():
        assert np.allclose(drawn[name], batch.values[name]), f"{name} is not as it was defined"
    return batch


class Features:
    """Bounded functions of a state: ranks of its elements and log-density, and their products."""

    def __init__(self, case, posterior, rng):
        self.places = [
            (name, place)
            for _, name, part in _free(case)
            for place in np.ndindex(case.shape(name))
            if part is None or part[place]
        ]
        self.places = [
            self.places[k] for k in sorted(rng.permutation(len(self.places))[:MOST_ELEMENTS])
        ]
        names = [f"{name}{list(place) or ''}" for name, place in self.places] + ["the log-density"]
        pairs = list(itertools.combinations(range(len(self.places)), 2))
        pairs = [pairs[k] for k in rng.permutation(len(pairs))[:MOST_PAIRS]]
        self.pairs = np.array(pairs + [(k, k) for k in range(len(names))]).T
        self.names = names + [f"{names[a]} × {names[b]}" for a, b in self.pairs.T]

        weights = posterior.weights
        columns = self._columns(Batch(case, len(weights), given=posterior.values))
        self.knots = [np.sort(x[rng.choice(len(x), 255, p=weights)]) for x in columns]
        features = self._of(columns)
        self.mean, self.size = features @ weights, posterior.size
        self.variance = (features - self.mean[:, None]) ** 2 @ weights**2

    def _columns(self, batch):
        columns = [batch.values[name][:, *place] for name, place in self.places]
        columns = np.clip([*columns, batch.log_density.round(6)], -1e38, 1e38)
        return np.float32(columns)  # so that rounding breaks no tie

    def _of(self, columns):
        ranks = np.array(
            [
                (k.searchsorted(x, "left") + k.searchsorted(x, "right")) / len(k) - 1
                for k, x in zip(self.knots, columns, strict=True)
            ]
        )
        return np.concatenate([ranks, ranks[self.pairs[0]] * ranks[self.pairs[1]]])

    def compare(self, batch, chains):
        columns = self._columns(batch)
        for name, x, knots in zip(self.names, columns, self.knots, strict=False):
            stuck = not np.ptp(x.reshape(chains, -1), axis=1).any() and knots[25] < knots[-25]
            assert not stuck, f"{name} never moves"
        features = self._of(columns)
        means = features.reshape(len(features), chains, -1).mean(2)
        # A rare value may be absent from one sample, whose own variance would then be too small.
        ours = np.maximum(self.variance, features.var(1) / self.size)
        variance = ours + means.var(1, ddof=1) / chains
        z = (means.mean(1) - self.mean) / np.sqrt(variance + 1e-12)
        worst = np.abs(z).argmax()
        # Welch's degrees of freedom, the reference's own variance being as good as known.
        freedom = (chains - 1) / max(1 - ours[worst] / (variance[worst] + 1e-12), 0.01) ** 2
        p = 2 * stats.t.sf(abs(z[worst]), freedom) * len(z)
        return p, f"{self.names[worst]} is {z[worst]:+.1f} standard errors out"


def check_density(problem, seed):
    """Check the value, with constants and Jacobian, and the gradient. False if there is none."""
    rng, case = np.random.default_rng(seed), problem.case
    if any(part is not None for _, _, part in _free(case)):
        return False
    try:
        density = problem.model.log_density()
    except mh.ModelError as error:
        if "log_density needs" not in str(error):
            raise
        return False
    prior = Batch(case, 2000, rng)
    for draw in np.argsort(-prior.log_weight)[[0, 10, 40]]:
        state = {name: x[draw] for name, x in prior.values.items()}
        x = density.unconstrain(state)
        value, gradient = density.value_and_gradient(x)
        h = 1e-6 * np.eye(len(x))
        above, below = (_coordinates(case, density.constrain(x + d)) for d in (h, -h))
        jacobian = np.linalg.slogdet((above - below) / 2e-6)[1]
        expected = _summed_out(case, density.constrain(x), prior.values)
        if expected is not None:
            assert math.isclose(value, expected + jacobian, rel_tol=1e-6, abs_tol=1e-4), (
                f"the log-density is {value}, not {expected} + {jacobian}, at {x.tolist()}"
            )
        slopes = [
            (density.value_and_gradient(x + d)[0] - density.value_and_gradient(x - d)[0]) / 2e-6
            for d in h
        ]
        assert np.allclose(gradient, slopes, 1e-4, 1e-5 + 1e-8 * abs(value)), (
            f"the gradient in {density.names} is {gradient}, not {np.array(slopes)}, at {x}"
        )
    return True


def _coordinates(case, values):
    """The elements that a density is with respect to: those that do not follow from the others."""
    columns = []
    for name, x in values.items():
        law = case.statements[name][-1][2]
        if law.startswith(("Dirichlet", "Simplex")):
            x = x[..., :-1]
        elif law.startswith(("Wishart", "InverseWishart", "LKJ")):
            x = x[..., *np.tril_indices(x.shape[-1], -law.startswith("LKJ"))]
        columns.append(x.reshape(len(x), -1))
    return np.concatenate(columns, 1)


def _summed_out(case, state, seen):
    """The log-density summed over the discrete unknowns, or None if they have too many states."""
    names = [name for name, _, _ in _free(case) if name not in state]
    levels = []
    for name in names:
        values = np.unique(seen[name])
        if "FiniteSet" not in case.statements[name][-1][2]:
            values = np.arange(values[0], values[-1] + 1)
        levels += [values] * math.prod(case.shape(name))
    if (n := math.prod(map(len, levels))) > 20_000:
        return None
    grid = iter(np.meshgrid(*levels))
    given = {name: np.broadcast_to(x, (n, *np.shape(x))) for name, x in state.items()}
    for name in names:
        columns = [next(grid).ravel() for _ in np.ndindex(case.shape(name))]
        given[name] = np.stack(columns, 1).reshape(n, *case.shape(name))
    return special.logsumexp(Batch(case, n, given=given).log_density)
