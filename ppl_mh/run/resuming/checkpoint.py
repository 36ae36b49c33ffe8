"""A run's progress on disk, in an SQLite file.

Each save is one transaction, which replaces the chains' state and appends the new draws. A crash
or a full disk leaves the last whole one.
"""

import json
import math
import os
import sqlite3
import zlib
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

FIRST_SAVE, INTERVAL = 0.25, 2.0  # seconds of sampling before the first save, and between saves
OVERHEAD = 0.05  # the most time to spend on saving, as a share
PIECE = 2**24  # bytes in one blob
TABLES = (
    "run (header TEXT)",
    "state (crc INTEGER, bytes BLOB)",
    "draws (kind TEXT, name TEXT, first INTEGER, count INTEGER, crc INTEGER, bytes BLOB)",
)


def _pieces(array: np.ndarray) -> Iterator[tuple[int, memoryview]]:
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    pieces = (flat[start : start + PIECE].data for start in range(0, len(flat), PIECE))
    return ((zlib.crc32(piece), piece) for piece in pieces)


def _verified(crc: int, piece: bytes) -> bytes:
    if zlib.crc32(piece) != crc:
        raise ValueError("a checksum does not match")
    return piece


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
        self._last: str | None = None  # the header that was last saved or read
        self._attempt: int | None = None  # whose draws are on disk
        self._saved = 0  # the first draw that was not on disk then
        self._due, self._failing = FIRST_SAVE, False

    def is_due(self, seconds: float) -> bool:
        return seconds >= self._due

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path)) as database:
                yield database
        except sqlite3.OperationalError as error:
            raise ModelError(f"cannot read {self.path} as a checkpoint: {error}") from error
        except (sqlite3.Error, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"{self.path} is damaged, or is not a checkpoint: {error}") from error

    def header(self) -> dict[str, Any] | None:
        """What was last saved, if anything."""
        if not self.path.exists():
            return None
        with self._reading() as database:
            if not database.execute("SELECT name FROM sqlite_master").fetchone():
                return None  # the first save did not finish
            self._last = _header(database)
            return dict(json.loads(self._last or ""))

    def load(self, state: np.ndarray, trace: Trace, draws: range) -> None:
        """Fill the state, and the trace with these draws."""
        with self._reading() as database:
            database.execute("BEGIN")
            if _header(database) != self._last:
                raise sqlite3.OperationalError("another run is writing to it")
            pieces = database.execute("SELECT * FROM state ORDER BY rowid")
            blob = b"".join(_verified(*piece) for piece in pieces)
            state[...] = np.frombuffer(blob, np.uint8).reshape(state.shape)
            missing = sum(rows.nbytes for _, rows in trace.read(draws.start, draws.stop).values())
            blob = b""
            for kind, name, first, count, *piece in database.execute(
                "SELECT * FROM draws ORDER BY rowid"
            ):
                rows = trace.view((kind, name), first, first + count)[1]
                blob += _verified(*piece)
                if len(blob) == rows.nbytes:
                    rows[...] = np.frombuffer(blob, rows.dtype).reshape(rows.shape)
                    missing, blob = missing - rows.nbytes, b""
            if missing:
                raise ValueError("some draws are missing")
            self._attempt = json.loads(self._last or "")["stage"]["attempt"]
        self._saved = draws.stop

    def save(self, header: dict[str, Any], state: np.ndarray, trace: Trace, draws: range) -> None:
        """A failure is reported, and the run goes on: the next save makes up for it."""
        began, text, attempt = perf_counter(), json.dumps(header), header["stage"]["attempt"]
        try:
            with closing(sqlite3.connect(self.path, isolation_level=None)) as database:
                database.execute("BEGIN IMMEDIATE")
                for table in TABLES:
                    database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
                # Draws are added only to those that this attempt of this run left there.
                follows = _header(database) == self._last and attempt == self._attempt
                for name in ["run", "state", *["draws"] * (not follows)]:
                    database.execute(f"DELETE FROM {name}")
                database.execute("INSERT INTO run VALUES (?)", [text])
                database.executemany("INSERT INTO state VALUES (?, ?)", _pieces(state))
                rows = _new_rows(trace, self._saved if follows else draws.start, draws.stop)
                database.executemany("INSERT INTO draws VALUES (?, ?, ?, ?, ?, ?)", rows)
                database.execute("COMMIT")
            self._last, self._attempt, self._saved = text, attempt, draws.stop
            self._failing = False
        except sqlite3.Error as error:
            if not self._failing:
                logger.warning(f"Could not update {self.path} ({error}). The draws are in memory.")
            self._failing = True
        self._due = header["seconds"] + max(INTERVAL, (perf_counter() - began) / OVERHEAD)


def _header(database: sqlite3.Connection) -> str | None:
    return next((text for (text,) in database.execute("SELECT header FROM run").fetchall()), None)


def _new_rows(trace: Trace, start: int, stop: int) -> Iterator[tuple[Any, ...]]:
    for key, (first, rows) in trace.read(start, stop).items():
        step = math.ceil(PIECE / max(1, rows[:, :1].nbytes))
        for k in range(0, rows.shape[1], step):
            part = rows[:, k : k + step]
            yield from ((*key, first + k, part.shape[1], *piece) for piece in _pieces(part))
