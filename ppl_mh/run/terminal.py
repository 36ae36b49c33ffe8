"""A run and the person who waits for it: messages, the progress bar and Ctrl-C."""

import logging
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any

from ppl_mh.errors import ConvergenceWarning

logger = logging.getLogger("ppl_mh")
LONG_SECONDS = 1.0


class _Fallback(logging.Handler):
    """Writes to standard error, until the user sets up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers:
            print(self.format(record), file=sys.stderr)


def show_messages() -> None:
    if not logger.hasHandlers():
        logger.addHandler(_Fallback())
        logger.setLevel(logger.level or logging.INFO)


def warn(message: str) -> None:
    """Warn at the user's own line, and every time: a second bad run is as bad as the first."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("ppl_mh."):
        frame = frame.f_back
    module = frame.f_globals.get("__name__", "")
    warnings.warn_explicit(
        message, ConvergenceWarning, frame.f_code.co_filename, frame.f_lineno, module
    )


class Interruption:
    """Ctrl-C, put off until the chains and their draws agree. A second one is not put off."""

    requested = False

    def __call__(self) -> bool:
        return self.requested

    @contextmanager
    def deferred(self) -> Iterator[None]:
        previous = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(previous):
            yield
            return

        def note(*arguments: Any) -> None:
            try:
                previous(*arguments)
            except KeyboardInterrupt:
                if self.requested:
                    raise
                self.requested = True

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, previous)


class ProgressBar:
    """Shown if asked for; by default, on a terminal or in a notebook once a run has proved long."""

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())
        self.wanted = wanted if watched else bool(wanted)
        self.due = perf_counter() + (0 if wanted else LONG_SECONDS)
        self.bar: Any = None

    def update(self, description: str, done: int, total: int) -> None:
        if self.wanted is False or perf_counter() < self.due:
            return
        if self.bar is None:
            self._open(description, done, total)
        self.bar.update(self.task, description=description, completed=done, total=total)

    def _open(self, description: str, done: int, total: int) -> None:
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        self.bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=Console(stderr=True),
            transient=not self.wanted,
            refresh_per_second=4,
            redirect_stdout=False,
        )
        self.task = self.bar.add_task(description, completed=done, total=total)
        self.bar.start()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None
