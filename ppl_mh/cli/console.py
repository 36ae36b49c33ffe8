"""Results go to standard output, and everything else to standard error."""

import json
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from ppl_mh.errors import ConvergenceWarning, ModelError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130


def say(message: object) -> None:
    typer.echo(message, err=True)


def print_result(result: str | dict[str, Any]) -> None:
    if not isinstance(result, str):
        result = json.dumps(
            result, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
        )
    encoding = sys.stdout.encoding or "utf-8"  # a redirected console may lack Greek letters
    typer.echo(result.encode(encoding, "backslashreplace").decode(encoding))


@contextmanager
def messages() -> Iterator[list[Warning | str]]:
    """Send notes, warnings and refusals to standard error; yields the ConvergenceWarnings."""
    doubts: list[Warning | str] = []

    def show(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        say(f"Warning: {message}")
        if issubclass(category, ConvergenceWarning):
            doubts.append(message)

    logger, handler = logging.getLogger("ppl_mh"), logging.StreamHandler()
    handlers, level = logger.handlers, logger.level
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(action="always", category=ConvergenceWarning):
            warnings.showwarning = show
            yield doubts
    except ModelError as error:
        say(f"Error: {error}".replace('new_levels="draw"', "--new-levels draw"))
        raise typer.Exit(BAD_INPUT) from None
    except KeyboardInterrupt:
        say("Interrupted.")
        raise typer.Exit(INTERRUPTED) from None
    finally:
        logger.handlers = handlers
        logger.setLevel(level)
