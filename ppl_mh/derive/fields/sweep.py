"""A Gibbs sweep by colour classes: sites that are not neighbours are drawn together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ppl_mh.algebra.terms import Term, walk
from ppl_mh.derive.fields.neighbours import Neighbourhood, neighbourhood, pairs
from ppl_mh.derive.fields.running import running_sweep
from ppl_mh.derive.fields.stencil import Stencil, stencil
from ppl_mh.derive.steps import Enumerate, Step
from ppl_mh.kernels.fields import MOST_LEVELS, colour_greedily, colour_in_order

FEW_SITES = 64  # so many are swept in index order
LEAST_CLASS = 8  # sites, on average; smaller classes gain nothing from vectors
MOST_LISTED = 2**22  # sites whose neighbours are all listed, to keep their order
MOST_STAGED = 2**24  # sites × levels of a sum over each site's own data


@dataclass(frozen=True, eq=False)
class ColouredSweep(Enumerate):
    """Draws the interior of a lattice, if there is one, and then each class of the other sites."""

    neighbourhood: Neighbourhood
    stencil: Stencil | None
    classes: tuple[np.ndarray, ...]  # flat positions
    in_order: bool  # whether it has the kernel of index order, as a named step must

    @property
    def order(self) -> np.ndarray:
        """The flat positions of the sites, as a one-site sweep with the same kernel visits them."""
        if (s := self.stencil) is None:
            return np.concatenate(self.classes)
        interior = s.arrange(np.arange(s.inside.size))[s.arrange(s.inside)]
        return np.concatenate([interior, *self.classes])


def sweep_step(step: Step, in_order: bool = False) -> Step:
    """The step itself, unless it enumerates many sites that interact, and there is a quicker way.

    With `in_order`, the way must have the same kernel as a sweep in index order.
    """
    if type(step) is not Enumerate or len(step.variables) > 1 or step.conditional.independent:
        return step
    return _coloured(step, in_order) or running_sweep(step)


def _coloured(step: Enumerate, in_order: bool) -> ColouredSweep | None:
    """None unless each site has a few fixed neighbours."""
    c, levels = step.conditional, len(step.level.range)
    x, indices = c.variable.array, c.site.indices
    if not FEW_SITES < x.size < 2**31 or not 2 <= levels <= MOST_LEVELS or not indices:
        return None
    if (in_order and x.size > MOST_LISTED) or (near := neighbourhood(c)) is None:
        return None
    if x.size * levels > MOST_STAGED and any(t.bound for t in walk(near.local)):
        return None
    lattice = None if near.rows or in_order else stencil(near.local, x, indices, levels)
    rest = np.arange(x.size) if lattice is None else np.flatnonzero(~lattice.inside)
    classes = _colour(near, c.variable.element, rest, in_order)
    if lattice is None and x.size < LEAST_CLASS * len(classes):
        return None
    if lattice is None:
        how = f"its sites fall into {_colours(len(classes))}"
    else:
        how = (
            f"its {x.size - len(rest):,} interior sites have {len(lattice.neighbours)} neighbours "
            f"each and fall into {_colours(lattice.colours)}, "
            f"the {len(rest):,} others into {len(classes)}"
        )
    reason = f"{step.reason}; {how}, and the sites of a colour are drawn together"
    plain = step.variables, step.factors, reason, c, step.level, step.values
    return ColouredSweep(*plain, near, lattice, classes, in_order)


def _colours(n: int) -> str:
    return f"{n} colour{'s' * (n != 1)}"


def _colour(
    near: Neighbourhood, element: Term, sites: np.ndarray, in_order: bool
) -> tuple[np.ndarray, ...]:
    """Split some sorted sites into classes, none of which holds two neighbours."""
    n, edges = len(sites), [np.zeros((2, 0), np.intp)]
    if not n:
        return ()
    for here, there in pairs(near, element.value, element.args, sites):
        ends = np.stack([here, there])
        if n < element.value.size:
            ends = np.searchsorted(sites, ends[:, np.isin(there, sites)])
        edges.append(ends)
    ends = np.concatenate(edges, axis=1)
    graph = sparse.csr_array((np.ones(ends.shape[1], bool), (ends.max(0), ends.min(0))), (n, n))
    colours = np.zeros(n, np.int64)
    starts, earlier = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
    if in_order:
        colour_in_order(starts, earlier, colours, n)
    else:
        colour_greedily(starts, earlier, colours, np.full(n, -1, np.int64), n)
    by_colour = sites[np.argsort(colours, kind="stable")]
    return tuple(np.split(by_colour, np.cumsum(np.bincount(colours))[:-1]))
