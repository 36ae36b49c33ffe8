"""The interior of a lattice: the sites whose neighbours lie at the same distances in memory.

Flat position p has the colour p mod m. If m divides none of the distances, no two interior
sites of a colour are neighbours, whatever the stencil and the lengths of the axes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import rewrite, substitute
from ppl_mh.algebra.terms import Array, Term, mentions, number, walk
from ppl_mh.kernels.fields import MOST_SITES, MOST_WEIGHTS, PADDING

MOST_COLOURS = 32
LEAST_SHARE = 0.3  # of the sites; a smaller interior is not worth a pass over them all
SLAB = 2**17  # sites that are swept in every colour while they are in the cache


@dataclass(frozen=True, eq=False)
class Stencil:
    term: Term  # the conditional of an interior site, with `neighbours` standing in
    neighbours: dict[Term, int]  # each one's distance
    inside: np.ndarray  # flat
    colours: int
    levels: int

    @property
    def halo(self) -> int:
        """How many sites of a colour a slab reads beyond each of its ends."""
        return max(map(abs, self.neighbours.values())) // self.colours + 1

    @cached_property
    def shape(self) -> tuple[int, int, int, int]:
        """The sweep's loops: slabs, colours, blocks in a slab, sites in a block."""
        each = math.ceil(self.inside.size / self.colours)
        slabs = math.ceil(each / max(SLAB // self.colours, 16 * self.halo))
        blocks = math.ceil(each / slabs / block_size(self.levels))
        return slabs, self.colours, blocks, PADDING * math.ceil(each / slabs / blocks / PADDING)

    def arrange(self, values: np.ndarray) -> np.ndarray:
        """A value for each site, laid out as the sweep meets them and padded with zeros."""
        slabs, colours, *rest = self.shape
        padded = np.zeros(math.prod(self.shape), values.dtype)
        padded[: values.size].reshape(values.shape)[...] = values
        return np.ascontiguousarray(np.moveaxis(padded.reshape(slabs, *rest, colours), -1, 1))


def block_size(levels: int) -> int:
    return min(MOST_SITES, MOST_WEIGHTS // levels // PADDING * PADDING)


def on_grid(term: Term, indices: tuple[Term, ...]) -> np.ndarray:
    """A data term's values, with a length of 1 on the axes that it does not depend on."""
    values = evaluate(term, tuple(i for i in indices if i in term.indices))
    return values.reshape([len(i.range) if i in term.indices else 1 for i in indices])


def stencil(term: Term, x: Array, indices: tuple[Term, ...], levels: int) -> Stencil | None:
    inside = np.ones(x.shape, bool)

    def usual(t: Term) -> int:
        """The median value, to which the interior is then confined."""
        values = on_grid(t, indices)
        middle = np.partition(values.ravel(), values.size // 2)[values.size // 2]
        np.logical_and(inside, values == middle, out=inside)
        return int(middle)

    def guard(t: Term) -> Term | None:
        if t.bound:
            return t
        return number(usual(t)) if t.op not in ("*", "or") and _marks_an_edge(t, indices) else None

    term = rewrite(term, guard)
    stand_ins: dict[int, Term] = {}
    replacements = {}
    for mention in mentions(term, x):
        steps = [usual(s - i) for s, i in zip(mention.args, indices, strict=True)]
        distance = sum(step * math.prod(x.shape[a + 1 :]) for a, step in enumerate(steps))
        near = Array(f"near{len(stand_ins)}", (), x.integer, x.low, x.high)[()]
        replacements[mention] = stand_ins.setdefault(distance, near)
    fits = (m for m in range(2, MOST_COLOURS + 1) if all(d % m for d in stand_ins))
    if not stand_ins or (colours := next(fits, None)) is None:
        return None
    # The sweep copies whole groups of m sites, so the interior must not reach beyond those.
    flat = inside.ravel()
    flat[: max(0, -min(stand_ins))] = False
    flat[max(0, x.size // colours * colours - max(0, *stand_ins)) :] = False
    if np.count_nonzero(flat) <= LEAST_SHARE * x.size:
        return None
    neighbours = {near: distance for distance, near in sorted(stand_ins.items())}
    return Stencil(substitute(term, replacements), neighbours, flat, colours, levels)


def _marks_an_edge(t: Term, indices: tuple[Term, ...]) -> bool:
    """A condition on position alone that seldom changes, such as i + 1 < L."""
    if not t.boolean or t.unknowns or len(t.indices) != 1:
        return False
    if any(u.op == "element" and u.indices for u in walk(t)):
        return False
    return bool(abs(on_grid(t, indices).mean() - 0.5) >= 1 / 6)
