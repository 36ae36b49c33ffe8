"""The `ppl-mh` command."""

from ppl_mh.cli.commands import app

__all__ = ["app"]
