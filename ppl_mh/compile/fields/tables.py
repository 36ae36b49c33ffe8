"""A table of thresholds, where an interior site's conditional takes few forms."""

from typing import Self

import numpy as np

from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.numeric import evaluate
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Assignment, Loop, Term, count, data, index, walk
from ppl_mh.compile.fields.blocks import Block, constant, scratch, value_of
from ppl_mh.derive.fields.stencil import Stencil, on_grid
from ppl_mh.kernels.fields import FEW_ROWS, row_width, tabulate

MOST_ENTRIES = 2**18
SITES_PER_ENTRY = 8  # for a table that depends on other unknowns, and so is made for each sweep
GLANCE = 4096  # values that are looked at before all of some data is sorted


def site_data(term: Term, indices: tuple[Term, ...]) -> list[Term]:
    """The largest parts of a term that are data and depend on the site alone."""
    found: dict[Term, None] = {}

    def into(t: Term) -> bool:
        if t.indices and not t.unknowns and t.indices <= set(indices):
            found[t] = None
        return t not in found and not t.indices.isdisjoint(indices)

    list(walk(term, into=into))
    return list(found)


def exchangeable(term: Term, neighbours: list[Term]) -> list[list[Term]]:
    """Groups within which the term is symmetric. With two levels, it needs only their counts."""
    groups: list[list[Term]] = []
    for t in neighbours:
        alike = (g for g in groups if substitute(term, {t: g[0], g[0]: t}) is term)
        if (group := next(alike, None)) is None:
            groups.append([t])
        else:
            group.append(t)
    return groups


class Table:
    """A site's row is its entry of `kinds`, which codes its own data, plus Σ stride · level."""

    def __init__(
        self,
        block: Block,
        term: Term,
        keys: list[Term],
        strides: list[int],
        kinds: np.ndarray | None,
    ) -> None:
        self.block, self.strides, self.kinds = block, strides, kinds
        f, axes = block.f, (*keys, block.level)
        rows, self.width = max(count(keys), FEW_ROWS), row_width(block.levels)
        self.few = block.binary and rows == FEW_ROWS
        self.rows = scratch(f, "rows", block.size, "int8" if self.few else "int32")
        if term.unknowns:
            table = Array("table", tuple(len(i.range) for i in axes))
            f.run_staged([Loop(axes, (Assignment(table[axes], term),))])
            self.pointers = f.pointer(table), scratch(f, "thresholds", rows * self.width, "int16")
            used = f.argument((table, "rows"), "n_rows", count(keys))
            f.line(f.call("tabulate", *self.pointers, used, *self._sizes()), 20 * table.size)
        else:
            values, thresholds = evaluate(term, axes), np.zeros(rows * self.width, np.int16)
            tabulate(values, thresholds, count(keys), block.levels, self.width)
            self.pointers = constant(f, "table", values), constant(f, "thresholds", thresholds)

    @classmethod
    def of(cls, block: Block, stencil: Stencil) -> Self | None:
        x, term, neighbours = block.variable, block.by_level(stencil.term), list(stencil.neighbours)
        groups = exchangeable(term, neighbours) if block.binary else [[t] for t in neighbours]
        others = term.unknowns - {t.value for t in neighbours}
        most = min(MOST_ENTRIES, x.array.size // SITES_PER_ENTRY) if others else MOST_ENTRIES
        keys: list[Term] = []  # the last moves fastest
        strides: dict[Term, int] = {}
        at, kinds = {}, None
        for group in groups:
            strides |= dict.fromkeys(group, count(keys))
            keys.insert(0, key := index(f" key{len(keys)}", len(group) * (block.levels - 1) + 1))
            for n, t in enumerate(group):
                at[t] = value_of(x, compare("<", n, key) if block.binary else key)
        if count(keys) * block.levels > most or any(t.bound for t in walk(term)):
            return None
        for t in site_data(term, block.indices):
            values, room = on_grid(t, block.indices), most // block.levels // count(keys)
            if len(np.unique(values.flat[:GLANCE])) > min(room, GLANCE // 2):
                return None
            if len(distinct := np.unique(values)) > room:
                return None
            ranks = np.searchsorted(distinct, values).astype(np.int32) * np.int32(count(keys))
            kinds = np.broadcast_to(ranks if kinds is None else kinds + ranks, x.array.shape)
            keys.insert(0, key := index(f" key{len(keys)}", len(distinct)))
            value = data("distinct", distinct)[key]
            at[t] = compare("!=", value, 0) if t.boolean else value
        return cls(block, substitute(term, at), keys, [strides[t] for t in neighbours], kinds)

    def choose_row(self, site: str, levels: list[str], kind: str | None) -> None:
        parts = [a if n == 1 else f"{n} * {a}" for n, a in zip(self.strides, levels, strict=True)]
        self.block.f.line(f"{self.rows}[{site}] = {' + '.join([*parts, kind] if kind else parts)}")

    def draw(self, n: str) -> None:
        f, block = self.block.f, self.block
        arguments = block.rng, self.rows, block.chosen, n, *self.pointers
        if self.few:
            f.line(f.call("draw_few_rows", *arguments))
        else:
            f.line(f.call("draw_rows", *arguments, *self._sizes()))

    def _sizes(self) -> tuple[str, str]:
        f, level = self.block.f, self.block.level
        levels = f.argument((level, "levels"), "levels", self.block.levels)
        return levels, f.argument((level, "width"), "row_width", self.width)
