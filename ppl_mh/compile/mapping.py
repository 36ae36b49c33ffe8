"""One routine on its own: called on one state, or mapped over a stack of them."""

import ctypes
from collections.abc import Mapping
from typing import Any

import numpy as np

from ppl_mh.compile.program import Buffer, Program, Update, View
from ppl_mh.compile.routine import Routine
from ppl_mh.compile.source import module_text
from ppl_mh.errors import ModelError
from ppl_mh.kernels.cache import load_source
from ppl_mh.kernels.native import call, int64s, kernel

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
