"""A set of chains of one Program, which can be advanced together."""

import itertools
from collections.abc import Callable, Mapping
from threading import Thread
from time import perf_counter
from typing import Self

import numpy as np

from ppl_mh.algebra.terms import Array
from ppl_mh.compile.program import RNG, Buffer, Program, View
from ppl_mh.errors import ModelError
from ppl_mh.kernels.cache import load_source
from ppl_mh.kernels.driver import ABANDONED, drive
from ppl_mh.kernels.random import STREAM_WORDS, streams
from ppl_mh.run.trace import Trace, size_of

CACHE_LINE = 64
WORTH_A_THREAD, WORTH_WATCHING = 3e-4, 5e-3  # seconds of work
COPY_RATE = 1e8  # bytes of state that may be copied, to be put back, for each second of work
POLL_SECONDS = 0.05
# Statistics that count events are summed over the iterations that thinning skips.
COUNTS = ("diverging", "nan_rejections", "reached_max_treedepth", "n_steps")
TALLIES = " tallies"  # a buffer's name that no unknown can have


def _tallied(program: Program) -> list[str]:
    return [name for name in program.statistics if any(count in name for count in COUNTS)]


class Layout:
    """The places of a program's state buffers, or of its scratch, in one row of bytes."""

    def __init__(self, program: Program, state: bool = True) -> None:
        named = [
            Buffer(RNG, "uint64", (STREAM_WORDS,), True),
            Buffer(TALLIES, "float64", (len(_tallied(program)),), True),
            *(entry for entry in program.table if isinstance(entry, Buffer)),
            *(
                b
                for kept in (program.draws, program.last, program.marginals)
                for b in kept.values()
            ),
            *(statistic.buffer for statistic in program.statistics.values()),
        ]
        self.buffers = {buffer.name: buffer for buffer in named if buffer.state == state}
        self.offsets: dict[str, int] = {}
        end = 0
        for name, buffer in self.buffers.items():
            self.offsets[name] = end + -end % (CACHE_LINE if size_of(buffer) >= CACHE_LINE else 8)
            end = self.offsets[name] + size_of(buffer)
        self.size = end + -end % CACHE_LINE + CACHE_LINE  # neighbouring rows share no line

    def zeros(self, rows: int) -> np.ndarray:
        memory = np.zeros(rows * self.size + CACHE_LINE, np.uint8)
        start = -memory.ctypes.data % CACHE_LINE
        return memory[start : start + rows * self.size].reshape(rows, self.size)

    def allocate(self, rows: int) -> np.ndarray:
        memory = self.zeros(rows)
        for name, buffer in self.buffers.items():
            if np.any(buffer.initial):
                self.view(memory, name)[...] = buffer.initial
        return memory

    def aligned(self, memory: np.ndarray) -> np.ndarray:
        """A copy whose rows begin cache lines."""
        copy = self.zeros(len(memory))
        copy[...] = memory
        return copy

    def view(self, memory: np.ndarray, name: str) -> np.ndarray:
        """A buffer, with a first axis over the rows."""
        buffer, offset = self.buffers[name], self.offsets[name]
        place = memory[:, offset : offset + size_of(buffer)]
        return place.view(buffer.dtype).reshape(len(memory), *buffer.shape)


def shares(count: int, parts: int) -> list[slice]:
    """Cut 0, ..., count - 1 into at most so many runs of nearly equal length."""
    parts = min(count, parts)
    edges = [count * k // parts for k in range(parts + 1)]
    return [slice(*ends) for ends in itertools.pairwise(edges)]


class Chains:
    """Chains that have all made `iteration` iterations. Row k of `state` is all that chain k is."""

    def __init__(self, program: Program, state: np.ndarray, iteration: int, thin: int) -> None:
        self.program, self.iteration, self.thin = program, iteration, thin
        self.layout = Layout(program)
        self.state = state  # made by the layout
        self._lanes: list[slice] = []
        self._cost = 1e-9 * program.work * len(state)  # seconds for an iteration of all chains

    @classmethod
    def start(
        cls,
        program: Program,
        starts: Mapping[Array, np.ndarray],
        count: int,
        seed: np.random.SeedSequence,
        thin: int = 1,
    ) -> Self:
        chains = cls(program, Layout(program).allocate(count), 0, thin)
        chains[RNG][...] = streams(seed, count)
        for array, values in starts.items():
            if array.name in chains.layout.buffers:
                chains[array.name][...] = values
        return chains

    def __len__(self) -> int:
        return len(self.state)

    def __getitem__(self, name: str) -> np.ndarray:
        """A state buffer, such as an unknown, as a view that has a first axis over the chains."""
        return self.layout.view(self.state, name)

    def link(self, threads: int = 1, interrupted: Callable[[], bool] | None = None) -> None:
        """Load the compiled code, and give each thread its chains and its scratch."""
        program, tallied = self.program, _tallied(self.program)
        module, scratch = load_source(program.source), Layout(program, state=False)
        self._lanes, self._interrupted = shares(len(self), threads), interrupted
        self._scratch = scratch.allocate(len(self._lanes))
        self._constants = [
            np.require(entry, requirements=["C", "A"]) if isinstance(entry, np.ndarray) else entry
            for entry in program.table
        ]

        # Each entry is (kind, value): a number, an offset in the state, or one in the scratch.
        def place(name: str, position: int = 0) -> tuple[int, int]:
            kind, layout = (1, self.layout) if name in self.layout.offsets else (2, scratch)
            return kind, layout.offsets[name] + 8 * position

        def entry(value: int | np.ndarray | Buffer | View | str) -> tuple[int, int]:
            if isinstance(value, View):
                return place(value.buffer.name, value.offset)
            if isinstance(value, Buffer):
                return place(value.name)
            if isinstance(value, str):
                return 0, getattr(module, value).address
            return 0, value.ctypes.data if isinstance(value, np.ndarray) else value

        stats = {name: place(s.buffer.name, s.position) for name, s in program.statistics.items()}
        entries = [*map(entry, self._constants), place(RNG), place(TALLIES)]
        entries += [*(stats[name] for name in tallied), *map(entry, program.draws.values())]
        entries += [place(TALLIES, tallied.index(n)) if n in tallied else stats[n] for n in stats]
        kinds, values = np.array(entries, np.int64).T
        bases = np.zeros((len(self), 3), np.int64)
        bases[:, 1] = self.state.ctypes.data + self.layout.size * np.arange(len(self))
        for lane, row in zip(self._lanes, self._scratch, strict=True):
            bases[lane, 2] = row.ctypes.data
        self._tables = np.ascontiguousarray(bases[:, kinds] + values)

        updates = [word for u in program.updates for word in (entry(u.name)[1], u.sites)]
        observe = entry(program.observe or 0)[1]
        sites = sum(updates[1::2]) if program.random_order else 0
        header = [len(entries), len(program.table), len(tallied), program.warmup, observe, sites]
        self._schedule = np.array([*header, len(program.updates), 0, *updates], np.int64)
        self._addresses = self._schedule.ctypes.data, self._tables.ctypes.data
        drive(*self._addresses, 0, 0, 0, 0, 1, 0, 0)  # loads the driver

    def advance(self, n: int, trace: Trace | None = None) -> float:
        """Run n iterations, and return the seconds taken. The trace must have room for them.

        An interruption may leave the chains where they were.
        """
        if not self._lanes:
            self.link()
        began, expected = perf_counter(), n * self._cost
        records = (trace.records.ctypes.data, len(trace.records)) if trace else (0, 0)
        job = (self.iteration, self.iteration + n, self.thin, *records)
        watched = expected > max(WORTH_WATCHING, self.state.nbytes / COPY_RATE)
        before = self.layout.aligned(self.state) if watched and self._interrupted else None
        if before is None and (len(self._lanes) == 1 or expected < WORTH_A_THREAD):
            failures = [drive(*self._addresses, 0, len(self), *job)]
        else:
            failures = self._in_threads(job, trace, before is not None)
        if before is not None and not failures:
            self.state, self._lanes = before, []
            return 0.0
        if failure := next(filter(None, failures), 0):
            raise ModelError(self.program.failures[failure - 1])
        self.iteration += n
        seconds = perf_counter() - began
        self._cost = seconds * len(failures) / max(n, 1)
        return seconds

    def _in_threads(self, job: tuple[int, ...], trace: Trace | None, watched: bool) -> list[int]:
        """Each lane's failure, or nothing if they were given up."""
        failures, addresses = [0] * len(self._lanes), self._addresses

        def work(k: int, lane: slice, memory: object) -> None:
            failures[k] = drive(*addresses, lane.start, lane.stop, *job)

        # A thread that is given up ends only with its iteration, so it holds all that it uses.
        memory = dict(vars(self)), trace
        threads = [
            Thread(target=work, args=(k, lane, memory), name="ppl_mh", daemon=True)
            for k, lane in enumerate(self._lanes)
        ]
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    if watched and self._interrupted and self._interrupted():
                        return []
                    thread.join(POLL_SECONDS)
            return failures
        finally:
            if busy := [thread for thread in threads if thread.is_alive()]:
                self._schedule[ABANDONED] = 1
                deadline = perf_counter() + 4 * POLL_SECONDS
                for thread in busy:
                    thread.join(max(0, deadline - perf_counter()))
