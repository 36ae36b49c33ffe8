"""An expression or event at each draw."""

from typing import Any

import xarray as xr

from ppl_mh.algebra.terms import Array, Term, ordered, walk
from ppl_mh.language.binding import Bound
from ppl_mh.language.joint import Joint, Quantity, Variable
from ppl_mh.language.namespace import Entry
from ppl_mh.results.inference_data import ArviZData
from ppl_mh.run.predictive.posterior import Posterior, at_each_point, whole_if
from ppl_mh.run.predictive.rebinding import rebind


def evaluate(bound: Bound, idata: ArviZData, expression: Any) -> xr.DataArray:
    def compute(bound: Bound, posterior: Posterior) -> xr.Dataset:
        term = _reading_stored(bound, posterior).term(expression)
        dims = _dims(bound.joint, term)
        [values] = posterior.tabulate([Quantity("the expression", tuple(dims), (), term)])
        values = values != 0 if term.boolean else whole_if(term.integer, values)
        coords = bound.joint.coords
        labels = {dim: coords[axis] for dim, axis in dims.values() if axis in coords}
        return posterior.group({" ": (tuple(dim for dim, _ in dims.values()), values)}, labels)

    return at_each_point(bound, idata, compute)[" "].rename(" ".join(str(expression).split()))


def _reading_stored(bound: Bound, posterior: Posterior) -> Bound:
    """A definition whose unknowns were not kept stands for its own draws."""
    joint, kept = bound.joint, posterior.draws.data_vars
    absent = {v.array for v in joint.variables if v.name not in kept}
    stored = [q for q in joint.definitions if q.name in kept and q.term.unknowns & absent]
    if not stored:
        return bound
    bound = rebind(bound, bound.assembly.outline.columns)
    posterior.dims = {v.array: v.dims for v in bound.joint.variables}
    entries = bound.assembly.namespace.entries
    for q in stored:
        array = Array(q.name, tuple(len(i.range) for i in q.indices), q.term.integer)
        posterior.dims[array] = q.dims
        entries[q.name] = Entry(q.indices, array[q.indices], entries[q.name].covered)
    return bound


def _dims(joint: Joint, term: Term) -> dict[Term, tuple[str, str]]:
    """The free indices, each with a dim of its own and that of an axis that it runs over."""
    named: list[Variable | Quantity] = [*joint.variables, *joint.definitions]
    named += [*joint.observed, *joint.constants]
    by_name = {q.name: q for q in named}
    axes = [
        (i, dim, own)
        for t in walk(term)
        if t.op == "element" and (q := by_name.get(t.name))
        for i, dim, own in zip(t.args, q.dims, q.indices, strict=False)
    ]
    axes.sort(key=lambda axis: axis[0] is not axis[2])
    axes += [(i, dim, i) for q in named for i, dim in zip(q.indices, q.dims, strict=True)]
    axes += [(i, i.name, i) for i in ordered(term.indices)]
    dims: dict[Term, tuple[str, str]] = {}
    for i, dim, own in axes:
        if i in term.indices and i not in dims and i.range == own.range:
            dims[i] = (f"{dim}_{i.name}" if (dim, dim) in dims.values() else dim), dim
    return dims
