"""Unknown elements scattered through an array: gaps in data, or those that no definition gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppl_mh.algebra.logic import equal, where, within
from ppl_mh.algebra.terms import Term, data, index, size
from ppl_mh.language.joint import Variable
from ppl_mh.language.namespace import Entry, Namespace
from ppl_mh.language.regions import Region
from ppl_mh.language.syntax import Mistake
from ppl_mh.language.unknowns import Hull


@dataclass(frozen=True)
class Holes:
    """The elements are gathered in a vector, region by region."""

    variable: Variable
    labels: np.ndarray  # where each came from
    entry: Entry  # the vector as seen from the array; it covers only the holes
    places: dict[Region, tuple[Term, tuple[Term, ...]]]  # an index over its holes, and their place


def gather_holes(
    name: str,
    suffix: str,
    masks: dict[Region, np.ndarray],
    hull: Hull,
    namespace: Namespace,
    predictive: bool = False,
) -> Holes:
    if hull.space not in ("real", "integer"):
        raise Mistake(f"a {hull.space} cannot be partly known; give all of {name} or none")
    shape = next(iter(masks.values())).shape
    indices, unused = namespace.axes.indices(name, len(shape)), namespace.unused
    found = [np.flatnonzero(mask) for mask in masks.values()]
    flat = np.concatenate(found)
    coordinates = np.unravel_index(flat, shape) if shape else ()
    array = hull.array(unused(f"{name}_{suffix}"), (len(flat),))
    m = index(unused("m"), len(flat))
    run = suffix != "unobserved" and len(shape) == 1 and len(flat) and np.all(np.diff(flat) == 1)
    if run:  # so that a chain through them is still seen to be one
        start = size(flat[0])
        entry = Entry(
            indices, array[indices[0] - start], within(indices[0], range(flat[0], flat[-1] + 1))
        )
    else:
        slots, gaps = np.zeros(shape, np.int64), np.zeros(shape, np.int8)
        slots.flat[flat], gaps.flat[flat] = np.arange(len(flat)), 1
        slot, gap = data(unused(f"{name}_slot"), slots), data(unused(f"{name}_gap"), gaps)
        entry = Entry(indices, array[slot[indices]], equal(gap[indices], 1))
    columns = [
        data(unused(f"{name}_{i.name}"), c) for i, c in zip(indices, coordinates, strict=True)
    ]
    places, stop = {}, 0
    for region, part in zip(masks, found, strict=True):
        own = index(m.name, stop + len(part), stop)
        places[region] = own, (own + start,) if run else tuple(c[own] for c in columns)
        stop += len(part)
    dim = unused(f"{array.name}_at")
    variable = Variable(array, (m,), (dim,), hull.space, hull.levels, predictive)
    return Holes(variable, _labels(name, coordinates, namespace), entry, places)


def _labels(name: str, coordinates: Sequence[np.ndarray], namespace: Namespace) -> np.ndarray:
    axes = (namespace.axes[name, k] for k in range(len(coordinates)))
    parts = [
        c if axis.labels is None or not axis.by_column else axis.labels[c]
        for axis, c in zip(axes, coordinates, strict=True)
    ]
    if len(parts) < 2:
        return parts[0] if parts else np.zeros(1, np.int64)
    return np.array([",".join(map(str, place)) for place in zip(*parts, strict=True)], object)


def with_gaps(
    name: str, values: np.ndarray, holes: Holes, namespace: Namespace
) -> tuple[Term, Entry]:
    """The data with a harmless value in each gap, and with the unknown there."""
    gaps, array = np.isnan(values), holes.variable.array
    if holes.variable.discrete and np.isfinite(array.low):
        filler = array.low
    else:
        filler = float(np.clip(1, array.low, array.high) if gaps.all() else values[~gaps][0])
    known = namespace.data(name, np.where(gaps, filler, values))[holes.entry.indices]
    return known, Entry(holes.entry.indices, where(holes.entry.covered, holes.entry.term, known))
