"""A run's progress on disk, in an SQLite file.

Each save is one transaction, which replaces the chains' state and appends the new draws. A crash
or a full disk leaves the last whole one.
"""

import json
import math
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from ppl_mh.errors import ModelError
from ppl_mh.results.inference_data import check_writable
from ppl_mh.run.terminal import logger
from ppl_mh.run.trace import Trace

INTERVAL = 2.0  # seconds between saves
OVERHEAD = 0.05  # the most time to spend on saving, as a share
PIECE = 2**24  # bytes in one blob
TABLES = (
    "run (header TEXT)",
    "state (bytes BLOB)",
    "draws (kind TEXT, name TEXT, first INTEGER, count INTEGER, bytes BLOB)",
)


def _pieces(array: np.ndarray) -> Iterator[memoryview]:
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return (flat[start : start + PIECE].data for start in range(0, len(flat), PIECE))


class Checkpoint:
    def __init__(self, path: Any, resume: bool) -> None:
        if not isinstance(path, str | os.PathLike):
            raise ModelError(f"checkpoint must be a path, but is {path!r}")
        check_writable(path)
        self.path = Path(path).absolute()
        if self.path.exists() and not resume:
            raise ModelError(
                f"{path} already exists; pass resume=True to continue its run, or delete it"
            )
        self.saved: int | None = None  # the first draw that is not on disk; None if none is
        self.due = 0.0
        self._failing = False

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as database:
                yield database
        except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{self.path} is damaged, or is not a checkpoint: {error}") from error

    def header(self) -> dict[str, Any] | None:
        """What was last saved, if anything."""
        if not self.path.exists():
            return None
        with self._reading() as database:
            if not database.execute("SELECT name FROM sqlite_master").fetchone():
                return None  # the first save did not finish
            return dict(json.loads(database.execute("SELECT header FROM run").fetchone()[0]))

    def load(self, state: np.ndarray, trace: Trace, draws: range) -> None:
        """Fill the state, and the trace with these draws."""
        with self._reading() as database:
            pieces = database.execute("SELECT bytes FROM state ORDER BY rowid")
            blob = b"".join(piece for (piece,) in pieces)
            state[...] = np.frombuffer(blob, np.uint8).reshape(state.shape)
            missing = sum(rows.nbytes for _, rows in trace.read(draws.start, draws.stop).values())
            blob = b""
            for kind, name, first, count, piece in database.execute(
                "SELECT * FROM draws ORDER BY rowid"
            ):
                rows, blob = trace.read(first, first + count)[kind, name][1], blob + piece
                if len(blob) == rows.nbytes:
                    rows[...] = np.frombuffer(blob, rows.dtype).reshape(rows.shape)
                    missing, blob = missing - rows.nbytes, b""
            if missing:
                raise ValueError("some draws are missing")
        self.saved = draws.stop

    def save(self, header: dict[str, Any], state: np.ndarray, trace: Trace, draws: range) -> None:
        """A failure is reported, and the run goes on: the next save makes up for it."""
        began = perf_counter()
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                for table in TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                for name in ["run", "state", *["draws"] * (self.saved is None)]:
                    database.execute(f"DELETE FROM {name}")
                database.execute("INSERT INTO run VALUES (?)", [json.dumps(header)])
                database.executemany("INSERT INTO state VALUES (?)", zip(_pieces(state)))
                rows = _new_rows(
                    trace, draws.start if self.saved is None else self.saved, draws.stop
                )
                database.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?)", rows)
                database.execute("COMMIT")
            self.saved, self._failing = draws.stop, False
        except sqlite3.Error as error:
            if not self._failing:
                logger.warning(f"Could not update {self.path} ({error}). The draws are in memory.")
            self._failing = True
        self.due = perf_counter() + max(INTERVAL, (perf_counter() - began) / OVERHEAD)


def _new_rows(trace: Trace, start: int, stop: int) -> Iterator[tuple[Any, ...]]:
    for key, (first, rows) in trace.read(start, stop).items():
        step = math.ceil(PIECE / max(1, rows[:, :1].nbytes))
        for k in range(0, rows.shape[1], step):
            part = rows[:, k : k + step]
            yield from ((*key, first + k, part.shape[1], piece) for piece in _pieces(part))
