"""One routine on its own: called on one state, or mapped over a stack of them."""

import ctypes
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np

from ppl_mh.algebra.terms import Array
from ppl_mh.compile.memory import Memory
from ppl_mh.compile.program import RNG, Buffer, Program, Update, View
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import module_text
from ppl_mh.errors import ModelError
from ppl_mh.kernels.cache import load_source
from ppl_mh.kernels.native import call, int64s, kernel
from ppl_mh.kernels.random import streams

CHUNK_WORK = 5e7  # operations between returns to Python, where Ctrl-C is noticed
CHUNK_VALUES = 2**20  # converted to floats at once
_ROUTINE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)


def program_of(f: Routine) -> Program:
    table, failures = tuple(f.memory.table), tuple(f.memory.failures)
    return Program(
        module_text([f]), table, (Update(f.name, 1),), failures=failures, work=int(f.work)
    )


@kernel("float64(int64, int64, int64*, int64, int64)")
def _repeat(routine: int, address: int, strides: Any, width: int, times: int) -> float:
    """Call a routine so many times, moving each entry of its table on by a stride."""
    table = int64s(address)
    for _ in range(times):
        failure = call(routine, table, 0, -1)
        if failure != 0.0:
            return failure
        for k in range(width):
            table[k] += strides[k]
    return 0.0


class Workspace:
    """A program of one routine, with buffers of its own. It serves one thread."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._routine = getattr(load_source(program.source), program.updates[0].name).address
        self._buffers: dict[str, np.ndarray] = {}
        self._places: list[tuple[int, str, int]] = []  # a slot, its buffer, and bytes into that
        self._table = np.zeros(len(program.table), np.int64)
        for slot, entry in enumerate(program.table):
            if isinstance(entry, Buffer):
                self._buffers[entry.name] = np.zeros(entry.shape, entry.dtype)
                entry = View(entry, 0)
            if isinstance(entry, View):
                self._places.append((slot, entry.buffer.name, 8 * entry.offset))
            else:
                self._table[slot] = entry.ctypes.data if isinstance(entry, np.ndarray) else entry
        for slot, name, offset in self._places:
            self._table[slot] = self[name].ctypes.data + offset
        self._function, self._address = _ROUTINE(self._routine), self._table.ctypes.data

    def __getitem__(self, name: str) -> np.ndarray:
        return self._buffers[name]

    def __call__(self) -> float:
        return self._function(self._address, 0, -1)

    def map(self, stacks: Mapping[str, np.ndarray], times: int) -> None:
        """Run once for each row of the stacks, which stand in for the buffers of their names."""
        table, strides = self._table.copy(), np.zeros_like(self._table)
        for slot, name, offset in self._places:
            if (stack := stacks.get(name)) is not None and stack.size:
                assert stack.shape == (times, *self[name].shape) and stack.dtype == self[name].dtype
                assert stack[:1].flags.c_contiguous
                table[slot], strides[slot] = stack.ctypes.data + offset, stack.strides[0]
        if failure := _repeat(self._routine, table.ctypes.data, strides, len(table), times):
            raise ModelError(self.program.failures[int(failure) - 1])


class Batch:
    """What `write` writes, run for each row of the stacks given. It may overwrite those arrays."""

    def __init__(
        self,
        write: Callable[[Routine], None],
        given: Collection[Array],
        results: Iterable[Array],
        seed: np.random.SeedSequence | None = None,
    ) -> None:
        memory, self._results = Memory(), list(results)
        self._names = {a: memory.declare(a, state=True).name for a in (*given, *self._results)}
        write(f := Routine(memory, "each_draw"))
        self._written, self._space = f.scopes[0].writes, Workspace(program_of(f))
        values = sum(array.size for array in given)
        self._chunk = max(1, int(min(CHUNK_WORK / (f.work + 1), CHUNK_VALUES / (values + 1))))
        if seed is not None:
            self._space[RNG][:] = streams(seed, 1)[0]

    def __call__(self, given: Mapping[Array, np.ndarray], n: int) -> dict[Array, np.ndarray]:
        results = {array: np.empty((n, *array.shape)) for array in self._results}
        for start in range(0, n, self._chunk):
            rows = slice(start, start + self._chunk)
            stacks = {
                self._names[a]: np.array(x[rows], float, order="C", copy=a in self._written or None)
                for a, x in given.items()
            }
            stacks |= {self._names[a]: x[rows] for a, x in results.items()}
            self._space.map(stacks, min(self._chunk, n - start))
        return results
