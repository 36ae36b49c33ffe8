"""The `ppl-mh` command."""

import atexit
import gc

from ppl_mh.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    # Imports make millions of objects that live to the end; collecting them costs a fifth of a run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="ppl-mh")
