"""The groups of simulated data: `prior_predictive`, `posterior_predictive` and `predictions`."""

from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.algebra.terms import count
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Quantity
from ppl_mh.results.inference_data import ArviZData, add_group, from_groups, to_groups
from ppl_mh.run.groups import as_dataset as dataset
from ppl_mh.run.groups import data_groups
from ppl_mh.run.predictive.posterior import Posterior, at_each_point
from ppl_mh.run.predictive.rebinding import NewData, without_observations
from ppl_mh.run.predictive.simulation import Simulation
from ppl_mh.run.settings import LARGEST_DEFINITION, seed_from, whole
from ppl_mh.run.terminal import logger

PRIOR, POSTERIOR = 101, 102  # so that one seed gives these and the chains streams of their own


def prior_predictive(
    bound: Bound, idata: ArviZData | None, draws: int, *, seed: Any = None
) -> ArviZData:
    draws, joint = whole("draws", draws, 1), bound.joint
    groups = data_groups(joint) if idata is None else to_groups(idata)
    if bound.assembly.outline.raw:
        raise ModelError("the model has no prior to split off: a raw density is one term")
    blank = without_observations(bound)
    variables, observed = blank.assembly.variables, [q.name for q in joint.observed]
    small = {q.name for q in joint.definitions if count(q.indices) <= LARGEST_DEFINITION}
    quantities = [
        *(
            Quantity(v.name, v.indices, v.dims, v.element)
            for n, v in variables.items()
            if n not in observed
        ),
        *(q for q in blank.joint.definitions if q.name in small),
    ]
    simulation = Simulation(
        blank, observed, quantities, lambda name: np.ones(variables[name].array.shape, bool)
    )
    stream = np.random.SeedSequence(seed_from(seed), spawn_key=(PRIOR,))
    values = simulation.run(lambda name: np.empty(0), draws, stream)
    idata = from_groups(groups) if idata is None else idata
    for group, members in (("prior", quantities), ("prior_predictive", joint.observed)):
        entries = {
            q.name: (("chain", "draw", *q.dims), _like_data(bound, q.name, values)[None])
            for q in members
        }
        if entries:
            add_group(idata, group, dataset(entries, joint.coords))
    return idata


def predict(bound: Bound, idata: ArviZData, data: Any, new_levels: str, seed: Any) -> ArviZData:
    if new_levels not in ("error", "draw"):
        raise ModelError(f'new_levels must be "error" or "draw", not {new_levels!r}')
    if not bound.joint.observed:
        raise ModelError("there is nothing to predict: no `~` statement is about the data")
    streams = np.random.SeedSequence(seed_from(seed), spawn_key=(POSTERIOR,))
    bindings: list[Bound] = []

    def replicates(bound: Bound, posterior: Posterior) -> xr.Dataset:
        variables, observed = bound.assembly.variables, bound.joint.observed
        simulation = Simulation(bound, [q.name for q in observed], (), lambda _: np.array(False))
        values = simulation.run(
            lambda name: posterior[variables[name].array], posterior.n, streams.spawn(1)[0]
        )
        entries = {q.name: (q.dims, _like_data(bound, q.name, values)) for q in observed}
        return posterior.group(entries, bound.joint.coords)

    def predictions(bound: Bound, posterior: Posterior) -> xr.Dataset:
        new = NewData(bound, data, new_levels == "draw")
        bindings.append(new.bound)
        return _at_new_rows(new, posterior, streams.spawn(1)[0])

    if data is None:
        return add_group(idata, "posterior_predictive", at_each_point(bound, idata, replicates))
    add_group(idata, "predictions", at_each_point(bound, idata, predictions))
    constants = data_groups(bindings[0].joint).get("constant_data", xr.Dataset())
    scanned = idata["predictions"].coords.keys() & constants.data_vars.keys()
    return add_group(idata, "predictions_constant_data", constants.drop_vars(scanned))


def _like_data(bound: Bound, name: str, values: dict[str, np.ndarray]) -> np.ndarray:
    """Counts with gaps are floats, and ArviZ 0.23 cannot plot them against integers."""
    return values[name].astype(float, copy=False) if name in bound.assembly.filled else values[name]


def _at_new_rows(new: NewData, posterior: Posterior, seed: np.random.SeedSequence) -> xr.Dataset:
    sources, joint = cache(new.sources), new.bound.joint
    used = set().union(*map(new.reached, new.wanted))
    means = [
        q for q in joint.definitions if q.name in used and new.lengths.keys() & new.axes(q.name)
    ]
    simulation = Simulation(new.bound, new.wanted, means, lambda name: sources(name) < 0)
    drawn = [simulation.names[array] for array in simulation.drawn]
    for s in joint.sampled:
        spanned = new.axes(s.name)[len(s.subscripts) - len(s.event) :]
        if s.name in (*drawn, *new.wanted) and new.new_rows.intersection(spanned):
            raise ModelError(
                f"{s.origin} is one draw over all the rows, so new rows alone say nothing about "
                "it; give the fitted rows, followed by the new ones with gaps for the observations"
            )
    if unknowns := [name for name in drawn if name not in new.observed]:
        counts = (f"{name} ({(sources(name) < 0).sum():,})" for name in unknowns)
        logger.info(f"Drawn from the model, as the fit has no such elements: {', '.join(counts)}.")

    def given(name: str) -> np.ndarray:
        fitted, place = posterior[new.old.variables[name].array], sources(name)
        if np.array_equal(place.ravel(), np.arange(fitted[0].size)):
            return fitted.reshape(-1, *place.shape)
        return fitted.reshape(posterior.n, -1)[:, place]

    values = simulation.run(given, posterior.n, seed)
    dims = {n: new.bound.assembly.axes.dims(n, len(new.axes(n))) for n in values}
    return posterior.group(
        {n: (dims[n], v) for n, v in values.items()}, new.bound.assembly.axes.coords
    )
