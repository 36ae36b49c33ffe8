"""The Program: generated source and the table of numbers and addresses that it reads.

It holds only text and arrays, so it can be sent to another machine.
"""

from dataclasses import dataclass, field

import numpy as np

RNG = "/rng"  # the buffer of the random stream; no unknown can have this name


@dataclass(frozen=True, eq=False)
class Buffer:
    """An array that routines write. State belongs to one chain and is all that the chain is.

    Scratch carries nothing from one call to the next, so the chains of a thread may share it.
    """

    name: str  # unique in the program; an unknown's buffer has the unknown's name
    dtype: str
    shape: tuple[int, ...]
    state: bool
    initial: np.ndarray | float = 0.0


@dataclass(frozen=True)
class View:
    """A buffer from some element on."""

    buffer: Buffer
    offset: int


@dataclass(frozen=True)
class Update:
    """A routine `name(table, iteration, site)`; site -1 moves all its sites in turn.

    It returns 0, or k to stop the run with the message `Program.failures[k - 1]`.
    """

    name: str
    sites: int


@dataclass(frozen=True)
class Statistic:
    """One of `sample_stats`: a float64 that each iteration leaves in a state buffer."""

    buffer: Buffer
    position: int
    dtype: str  # as it is reported


@dataclass(frozen=True, eq=False)
class Program:
    source: str
    # Each entry becomes one int64: a number itself, or the address of constant data, of a
    # buffer or view, or of the routine with that name.
    table: tuple[int | np.ndarray | Buffer | View | str, ...]
    updates: tuple[Update, ...] = ()
    # Whether an iteration moves one site, chosen uniformly, in place of running every update.
    random_order: bool = False
    warmup: int = 0  # iterations 0, ..., warmup - 1 adapt
    # Called as `observe(table, iteration, 0)` before a draw is stored: it computes the kept
    # definitions and, after warm-up, adds to the marginals.
    observe: str | None = None
    draws: dict[str, Buffer] = field(default_factory=dict)
    last: dict[str, Buffer] = field(default_factory=dict)
    # A discrete unknown's counts, with a last axis over its sorted levels; for the rest, the
    # running mean and sum of squared deviations, with a last axis of 2.
    marginals: dict[str, Buffer] = field(default_factory=dict)
    statistics: dict[str, Statistic] = field(default_factory=dict)
    failures: tuple[str, ...] = ()
    work: int = 1  # a rough count of the operations in one iteration
