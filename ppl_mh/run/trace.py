"""Where draws and statistics are stored, by draw number. The draws of warm-up are negative."""

import math
from collections.abc import Collection

import numpy as np

from ppl_mh.compile.program import Buffer, Program

Key = tuple[str, str]  # the ArviZ group, and the name in it
Rows = dict[Key, tuple[int, np.ndarray]]  # the number of the first draw, and [chain, draw, ...]
WARMUP_BYTES = 2**26


def size_of(buffer: Buffer) -> int:
    return math.prod(buffer.shape) * np.dtype(buffer.dtype).itemsize


def bytes_per_draw(program: Program) -> int:
    return sum(map(size_of, program.draws.values())) + 8 * len(program.statistics)


def draws_after(iterations: int, program: Program, thin: int) -> int:
    """The number of the next draw to be made."""
    return (iterations - program.warmup) // thin


def small_enough_for_warmup(program: Program, chains: int, thin: int) -> list[str]:
    """The variables whose warm-up is stored: the smallest, for as long as there is room."""
    names = sorted(program.draws, key=lambda name: size_of(program.draws[name]))
    totals = np.cumsum([size_of(program.draws[name]) for name in names], dtype=float)
    rows = -chains * draws_after(0, program, thin)
    return [name for name, size in zip(names, totals, strict=True) if size * rows <= WARMUP_BYTES]


class Trace:
    """Room for some draws of each chain. Only the variables in `early` have those of warm-up."""

    def __init__(self, program: Program, chains: int, draws: range, early: Collection[str]) -> None:
        self.early = early
        self.rows: Rows = {}
        kinds = {("posterior", name): (b.dtype, b.shape) for name, b in program.draws.items()}
        kinds |= {("sample_stats", name): ("float64", ()) for name in program.statistics}
        records = []
        for (group, name), (dtype, shape) in kinds.items():
            first = draws.start if group == "posterior" and name in early else max(draws.start, 0)
            array = np.zeros((chains, max(draws.stop - first, 0), *shape), dtype)
            self.rows[group, name] = first, array
            size = math.prod(shape) * array.itemsize
            records.append((array.ctypes.data - first * size, array.shape[1] * size, size, first))
        self.records = np.array(records, np.int64)  # as the driver reads them

    def view(self, key: Key, start: int, stop: int) -> tuple[int, np.ndarray]:
        """Draws start, ..., stop - 1, as far as they are stored."""
        first, array = self.rows[key]
        return max(start, first), array[:, max(start - first, 0) : max(stop - first, 0)]

    def read(self, start: int, stop: int) -> Rows:
        return {key: self.view(key, start, stop) for key in self.rows}

    def write(self, rows: Rows, chains: slice = slice(None)) -> None:
        for key, (start, values) in rows.items():
            first, array = self.rows[key]
            array[chains, start - first : start - first + values.shape[1]] = values
