"""The groups `log_likelihood` and `log_prior`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.algebra.arithmetic import add
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.terms import ONE, TRUE, Term, index
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Quantity, Sampled
from ppl_mh.results.inference_data import ArviZData, add_group
from ppl_mh.run.predictive.latent import Units, find_units, gathered, stated
from ppl_mh.run.predictive.posterior import Posterior, at_each_point
from ppl_mh.run.terminal import logger


def log_likelihood(bound: Bound, idata: ArviZData, *, unit: Any = None) -> ArviZData:
    _check_statements(bound, True)

    def compute(bound: Bound, posterior: Posterior) -> xr.Dataset:
        observed, entries, labels = stated(bound, True), {}, dict(bound.joint.coords)
        units = find_units(bound, observed, unit)
        for name, (dims, values, rows) in _pointwise(bound, posterior, observed, units).items():
            if not rows.all():  # ArviZ takes neither NaN nor a constant for an observation
                labels[f"{name}_at"] = _labels(rows, [labels.get(dim) for dim in dims])
                dims, values = (f"{name}_at",), values[:, rows]
            if rows.any():
                entries[name] = dims, values
        if not entries:
            raise ModelError("there is no likelihood: every observation has a gap")
        return posterior.group(entries, labels)

    return add_group(idata, "log_likelihood", at_each_point(bound, idata, compute))


def log_prior(bound: Bound, idata: ArviZData) -> ArviZData:
    _check_statements(bound, False)

    def compute(bound: Bound, posterior: Posterior) -> xr.Dataset:
        found = _pointwise(bound, posterior, stated(bound, False), None)
        return posterior.group({name: e[:2] for name, e in found.items()}, bound.joint.coords)

    return add_group(idata, "log_prior", at_each_point(bound, idata, compute))


def _check_statements(bound: Bound, observed: bool) -> None:
    what, whose = ("likelihood", "the data") if observed else ("prior", "the unknowns")
    raw = [s for s in bound.assembly.outline.program.statements if s.kind in ("logp", "energy")]
    if not any(s.observed == observed for s in bound.joint.sampled):
        why = "a raw density is one term" if raw else f"no `~` statement is about {whose}"
        raise ModelError(
            f"the model has no {what} to split off: {why}. State {whose} with `~`, as in "
            + ("y[i] ~ Normal(mu, sigma)" if observed else "mu ~ Normal(0, 10)")
        )
    for statement in raw:
        logger.info(f"The log-{what} leaves out {statement.origin}.")


def _pointwise(
    bound: Bound, posterior: Posterior, sampled: list[Sampled], units: Units | None
) -> dict[str, tuple[tuple[str, ...], np.ndarray, np.ndarray]]:
    """For each name its dims, its log-densities, and which of them have any row."""
    named: dict[str, list[Sampled]] = {}
    for s in sampled:
        if not (units and s in units.states):
            named.setdefault(s.name, []).append(s)
    quantities, rows = [], []
    for name, statements in named.items():
        if units and all(s in units.places for s in statements):
            at, dims, places = units.indices, units.dims, units.places
        else:
            rank = min(len(s.subscripts) - len(s.event) for s in statements)
            shape = bound.assembly.axes.shape(name, len(statements[0].dims))[:rank]
            at = tuple(index(f" at{k}", n) for k, n in enumerate(shape))
            dims, places = statements[0].dims[:rank], {s: s.subscripts[:rank] for s in statements}
        term = add(*(gathered(s, s.log_density, places[s], at) for s in statements))
        quantities.append(Quantity(name, at, dims, term))
        rows.append(_has_rows(statements, places, at))
    tables = posterior.tabulate(quantities) if quantities else []
    found = {q.name: (q.dims, v, r) for q, v, r in zip(quantities, tables, rows, strict=True)}
    if units and units.states:
        counted = _has_rows(units.states, units.places, units.indices)
        found[units.name] = units.dims, units.summed_out(posterior), counted
    return found


def _has_rows(
    statements: Sequence[Sampled], places: dict[Sampled, tuple[Term, ...]], at: tuple[Term, ...]
) -> np.ndarray:
    rows = add(*(gathered(s, ONE, places[s], at) for s in statements))
    return np.array(True) if rows is TRUE else evaluate(rows, at) > 0


def _labels(rows: np.ndarray, labels: list[np.ndarray | None]) -> np.ndarray:
    places = np.nonzero(np.atleast_1d(rows))
    parts = [p if own is None else own[p] for p, own in zip(places, labels or [None], strict=True)]
    if len(parts) == 1:
        return parts[0]
    return np.array([",".join(map(str, place)) for place in zip(*parts, strict=True)], object)
