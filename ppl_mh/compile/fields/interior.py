"""The interior of a lattice, swept in vectors.

A slab of the field is copied into one plane of levels for each colour, where the neighbours of
consecutive sites are consecutive too. The colours are drawn in turn, and the slab is copied back.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ppl_mh.algebra.logic import compare
from ppl_mh.algebra.sums import substitute
from ppl_mh.algebra.terms import Array, Term, data, index
from ppl_mh.compile.fields.blocks import Block, bind, code_of, constant, scratch, value_of
from ppl_mh.compile.fields.tables import Table, site_data
from ppl_mh.compile.source import Scope
from ppl_mh.derive.fields.stencil import Stencil, on_grid
from ppl_mh.derive.sites import level_of

NAMES = (" slab", " colour", " block", " site")


def sweep_interior(block: Block, stencil: Stencil) -> None:
    _Interior(block, stencil).write()


class _Interior:
    def __init__(self, block: Block, stencil: Stencil) -> None:
        self.block, self.stencil, self.f = block, stencil, block.f
        self.loops = tuple(map(index, NAMES, stencil.shape))
        _, colours, blocks, sites = stencil.shape
        self.width = blocks * sites + 2 * stencil.halo
        self.planes = scratch(self.f, "planes", colours * self.width, "int8")
        # The level of each neighbour of the site in hand.
        self.near = {
            t: Array("near", (sites,), True, 0, block.levels - 1)[self.loops[-1]]
            for t in stencil.neighbours
        }

    def write(self) -> None:
        f, block, stencil = self.f, self.block, self.stencil
        slab, colour, part, q = self.loops
        table = Table.of(block, stencil)
        weight = self._log_weight() if table is None else None
        # Where, for each colour, its own plane and each neighbour's begin.
        moved = np.add.outer(np.arange(stencil.colours), [0, *stencil.neighbours.values()])
        origins = moved % stencil.colours * self.width + moved // stencil.colours + stencil.halo
        work = f.work
        with f.loop(slab):
            self._copy(inward=True)
            with f.loop(colour), f.loop(part):
                n, pointer = self._number("sites", len(q.range)), constant(f, "origins", origins)
                row = f"{f.whole(colour)} * {origins.shape[1]}"
                own, *others = (
                    f.let("origin", f"{pointer}[{row} + {k}] + {f.whole(part)} * {n}")
                    for k in range(origins.shape[1])
                )
                if table is not None:
                    with self._sites(others):
                        kind = None if table.kinds is None else self._read("kinds", table.kinds)
                        table.choose_row(f.whole(q), list(map(f.whole, self.near.values())), kind)
                    table.draw(n)
                elif weight is not None:
                    with f.loops(block.level_loops), self._sites(others):
                        f.line(f"{block.weight(f.whole(q))} = {f.real(weight)}")
                    block.draw(n, 0)
                with f.loop(q):
                    old, new = (
                        f"{self.planes}[{own} + {f.whole(q)}]",
                        f"{block.chosen}[{f.whole(q)}]",
                    )
                    inside = self._read("inside", stencil.inside.view(np.int8))
                    f.line(
                        f"{old} = {f.call('select', f'({inside} != 0) & ({new} >= 0)', new, old)}"
                    )
            self._copy(inward=False)
        f.work = work + stencil.inside.size * (1 if table else 4) * block.levels
        f.wrote(block.variable.array)

    def _number(self, name: str, value: int) -> str:
        return self.f.argument((self.stencil, name), name, value)

    def _read(self, name: str, values: np.ndarray) -> str:
        """Code for this site's entry, of one for each site."""
        arranged = self.stencil.arrange(values)
        return self.f.place(Array(name, arranged.shape, values=arranged)[self.loops])

    def _log_weight(self) -> Term:
        block, stencil, x = self.block, self.stencil, self.block.variable
        term = block.log_weight(stencil.term, *stencil.neighbours)
        at = {t: value_of(x, level) for t, level in self.near.items()}
        for t in site_data(term, block.indices):
            values = np.broadcast_to(on_grid(t, block.indices), x.array.shape)
            at[t] = data("table", stencil.arrange(values))[self.loops]
            if t.boolean:
                at[t] = compare("!=", at[t], 0)
        return substitute(term, at)

    @contextmanager
    def _sites(self, origins: list[str]) -> Iterator[None]:
        with self.f.loop(q := self.loops[-1]):
            for level, origin in zip(self.near.values(), origins, strict=True):
                bind(self.f, level, f"{self.planes}[{origin} + {self.f.whole(q)}]")
            yield

    def _copy(self, inward: bool) -> None:
        """Between the field and the planes, a group of one site of each colour at a time."""
        f, stencil, x = self.f, self.stencil, self.block.variable
        m, groups = stencil.colours, self._number("groups", x.array.size // stencil.colours)
        width, halo = self._number("width", self.width), self._number("halo", stencil.halo)
        zero = f.let("zero", f"{f.whole(self.loops[0])} * ({width} - 2 * {halo}) - {halo}")
        margin = "0" if inward else halo
        span = f"max({zero} + {margin}, 0), min({zero} + {width} - {margin}, {groups})"
        g, name = index(" group", 1), f.local("group")
        with f.block(f"for {name} in range({span})", Scope({g: name})):
            for c in range(m):
                site = f"{f.pointer(x.array)}[{m} * {name} + {c}]"
                level = f"{self.planes}[{c} * {width} + {name} - {zero}]"
                if inward:
                    value = Array("value", (1,), x.array.integer, x.array.low, x.array.high)[g]
                    bind(f, value, site)
                    f.line(f"{level} = {f.whole(level_of(x, value))}")
                else:
                    held = Array("level", (1,), True, 0, self.block.levels - 1)[g]
                    bind(f, held, level)
                    f.line(f"{site} = {code_of(f, value_of(x, held))}")
