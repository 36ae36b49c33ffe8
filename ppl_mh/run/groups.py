"""Draws, summaries and data as ArviZ groups."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import xarray as xr

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.language.joint import Joint, Quantity, Variable
from ppl_mh.run.chains import Chains
from ppl_mh.run.trace import Rows

Entry = tuple[tuple[str, ...], np.ndarray]


def as_dataset(entries: Mapping[str, Entry], labels: Mapping[str, Any], **sizes: int) -> xr.Dataset:
    """Axes without labels are numbered, if there is one over the chains."""
    for dims, values in entries.values():
        sizes |= dict(zip(dims, values.shape, strict=True))
    coords = {dim: np.arange(size) for dim, size in sizes.items() if "chain" in sizes}
    coords |= {dim: np.asarray(labels[dim]) for dim in sizes if dim in labels}
    # xarray would take a variable with the name of an axis for that axis's labels.
    return xr.Dataset({name + "_" * (name in sizes): e for name, e in entries.items()}, coords)


def _dims(joint: Joint) -> dict[str, tuple[str, ...]]:
    return {v.name: v.dims for v in joint.variables} | {q.name: q.dims for q in joint.definitions}


def _values(quantity: Quantity) -> np.ndarray:
    term, shape = quantity.term, tuple(len(i.range) for i in quantity.indices)
    plain = term.op == "element" and term.args == quantity.indices and term.value.shape == shape
    if plain and term.value.values is not None:
        values = term.value.values.view()
        values.flags.writeable = False  # the model reads the same memory
        return values
    values = evaluate(term, quantity.indices)
    return values.astype(np.int64) if term.integer and np.isfinite(values).all() else values


def data_groups(joint: Joint) -> dict[str, xr.Dataset]:
    groups = {"observed_data": joint.observed, "constant_data": joint.constants}
    return {
        group: as_dataset({q.name: (q.dims, _values(q)) for q in quantities}, joint.coords)
        for group, quantities in groups.items()
        if quantities
    }


def posterior(joint: Joint, rows: Rows, exact: Collection[str], **sizes: int) -> xr.Dataset:
    dims = _dims(joint)
    entries = {
        name: (("chain", "draw", *dims[name]), values)
        for (group, name), (_, values) in rows.items()
        if group == "posterior"
    }
    dataset = as_dataset(entries, joint.coords, **sizes)
    for name in entries.keys() & {*exact, *(q.name for q in joint.definitions)}:
        dataset.variables[name].attrs["may_be_constant"] = 1
    return dataset


def sample_stats(chains: Chains, rows: Rows, **sizes: int) -> xr.Dataset:
    entries: dict[str, Entry] = {
        name: (("chain", "draw"), rows["sample_stats", name][1].astype(statistic.dtype))
        for name, statistic in chains.program.statistics.items()
    }
    return as_dataset(entries, {}, **sizes)


def _levels(variable: Variable, count: int) -> np.ndarray | None:
    """The levels of an unknown, if it has this many."""
    array = variable.array
    if variable.levels is not None:
        return np.sort(variable.levels)
    if variable.discrete and array.high - array.low + 1 == count:
        return int(array.low) + np.arange(count)
    return None


def summaries(joint: Joint, chains: Chains, draws: int) -> dict[str, xr.Dataset]:
    """The groups `marginals` and `last`, after so many draws."""
    dims = {name: ("chain", *own) for name, own in _dims(joint).items()}
    variables, labels = {v.name: v for v in joint.variables}, dict(joint.coords)
    marginals: dict[str, Entry] = {}
    for name, buffer in chains.program.marginals.items() if draws > 0 else ():
        sums = chains[buffer.name]
        levels = _levels(variables[name], sums.shape[-1]) if name in variables else None
        if levels is None:
            marginals[f"{name}_mean"] = dims[name], sums[..., 0].copy()
            marginals[f"{name}_variance"] = dims[name], sums[..., 1] / draws
        else:
            labels[f"{name}_level"] = levels
            marginals[name] = (*dims[name], f"{name}_level"), sums / draws
    last = {name: (dims[name], chains[b.name].copy()) for name, b in chains.program.last.items()}
    groups = {"marginals": marginals, "last": last}
    return {name: as_dataset(entries, labels) for name, entries in groups.items() if entries}
