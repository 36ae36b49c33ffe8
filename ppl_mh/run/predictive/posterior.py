"""Draws read from ArviZ data, checked against the model, and terms worked out at each."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import xarray as xr

from ppl_mh.algebra.terms import Array, Assignment, Loop, Term
from ppl_mh.compile.mapping import Batch
from ppl_mh.compile.memory import from_zero
from ppl_mh.errors import ModelError
from ppl_mh.language.binding import Bound
from ppl_mh.language.columns import Column
from ppl_mh.language.joint import Joint, Quantity
from ppl_mh.language.labels import listed, positions
from ppl_mh.results.inference_data import ArviZData, to_groups
from ppl_mh.run.grid import Grid
from ppl_mh.run.groups import as_dataset as dataset
from ppl_mh.run.memory import memory_limit
from ppl_mh.run.predictive.rebinding import rebind
from ppl_mh.run.terminal import show_messages

Stacks = dict[Array, np.ndarray]  # the first axis runs over the draws of all chains


class Posterior:
    def __init__(self, joint: Joint, draws: xr.Dataset) -> None:
        self.joint, self.draws = joint, draws
        self.shape = draws.sizes["chain"], draws.sizes["draw"]
        self.n = self.shape[0] * self.shape[1]
        self.dims = {v.array: v.dims for v in joint.variables}

    def __getitem__(self, array: Array) -> np.ndarray:
        """An unknown's draws. Labelled axes are matched by label."""
        name, dims = array.name, self.dims[array]
        stored = self.draws.data_vars.get(name, self.draws.data_vars.get(f"{name}_"))
        if stored is None or not {"chain", "draw"} <= set(stored.dims):
            raise ModelError(
                f"the posterior has no draws of {name}; use draws of this model, "
                f'and sample with keep={{"{name}": "draws"}} if it was left out'
            )
        stored = stored.transpose(
            "chain", "draw", *(dims if {*dims} <= {*stored.dims} else ()), ...
        )
        for dim in dims:
            if dim in self.joint.coords and dim in stored.coords:
                stored = _by_label(stored, dim, self.joint.coords[dim])
        if stored.shape[2:] != array.shape:
            raise ModelError(
                f"{name} has the shape {array.shape} in the model, but {stored.shape[2:]} in the "
                "posterior; use draws of this model and its data"
            )
        values = stored.values.reshape(self.n, *array.shape)
        # Compiled code trusts these limits when it uses an unknown as a subscript.
        free = np.isinf([array.low, array.high]).all()
        if not (free or array.low <= values.min() <= values.max() <= array.high):
            raise ModelError(f"the posterior has draws of {name} that are outside its support")
        return values

    def tabulate(self, quantities: Sequence[Quantity]) -> list[np.ndarray]:
        """Each quantity at each draw."""
        loops = [table_of(q.name, q.indices, q.term) for q in quantities]
        results = [loop.assignments[0].target.value for loop in loops]
        check_room(self.n, results)
        read = frozenset().union(*(q.term.unknowns for q in quantities))
        given = {array: self[array] for array in self.dims if array in read}
        return list(Batch(lambda f: f.run_staged(loops), given, results)(given, self.n).values())

    def group(
        self,
        entries: Mapping[str, tuple[tuple[str, ...], np.ndarray]],
        labels: Mapping[str, object],
    ) -> xr.Dataset:
        """Stacks, with their dims, as a group that has the posterior's chains and draws."""
        split = {
            name: (("chain", "draw", *dims), values.reshape(*self.shape, *values.shape[1:]))
            for name, (dims, values) in entries.items()
        }
        return dataset(split, {**labels, **{d: self.draws[d].values for d in ("chain", "draw")}})


def _by_label(stored: xr.DataArray, dim: str, labels: np.ndarray) -> xr.DataArray:
    place = positions(labels, stored[dim].values)
    if np.any(place < 0):
        raise ModelError(
            f"the posterior of {stored.name} lacks {dim} {listed(labels[place < 0])}; use draws "
            "of this model and its data, and give new rows to predict"
        )
    return stored if np.array_equal(place, range(stored.sizes[dim])) else stored.isel({dim: place})


def table_of(name: str, indices: tuple[Term, ...], term: Term) -> Loop:
    """A loop that fills a new array with a term."""
    array = Array(name, tuple(len(i.range) for i in indices))
    return Loop(indices, (Assignment(array[tuple(map(from_zero, indices))], term),))


def check_room(draws: int, arrays: Iterable[Array]) -> None:
    sizes = {array.name: 8 * draws * array.size for array in arrays}
    if (needed := sum(sizes.values())) > (limit := memory_limit()):
        raise ModelError(
            f"{draws:,} draws of {max(sizes, key=sizes.__getitem__)} need {needed / 1e9:,.1f} GB, "
            f"and the limit is {limit / 1e9:,.1f} GB, half of the memory here. Use fewer draws, "
            "as in idata.sel(draw=slice(None, None, 10))"
        )


def whole_if(integer: bool, values: np.ndarray) -> np.ndarray:
    """Counts as integers, unless one is too large or undefined."""
    fits = integer and -(2**53) < values.min(initial=0) <= values.max(initial=0) < 2**53
    return values.astype(np.int64) if fits else values


def at_each_point(
    bound: Bound, idata: ArviZData, compute: Callable[[Bound, Posterior], xr.Dataset]
) -> xr.Dataset:
    """Compute from the posterior; for a scan, at each point with that point's own numbers."""
    show_messages()
    draws, joint = to_groups(idata).get("posterior", xr.Dataset()), bound.joint
    if not (draws.sizes.get("chain") and draws.sizes.get("draw")):
        raise ModelError("this needs a posterior with at least one chain and one draw")
    numbers = [q.name for q in (*joint.constants, *joint.observed) if not q.indices]
    scanned = [name for name in numbers if name in draws.coords]
    if not scanned:
        return compute(bound, Posterior(joint, draws))
    chosen = [name for name in scanned if name not in draws.dims]
    grid = Grid(joint, {name: np.atleast_1d(draws[name].values) for name in scanned})
    draws, parts = draws.expand_dims(chosen), []
    for point in grid.points:
        columns = {name: Column(np.asarray(value)) for name, value in point.items()}
        here = rebind(bound, bound.assembly.outline.columns | columns)
        parts.append(compute(here, Posterior(here.joint, draws.sel(point, drop=True))))
    return grid.join(parts).squeeze(chosen)
