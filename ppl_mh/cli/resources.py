"""The files and workers of a run, checked before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ppl_mh.cli.console import say
from ppl_mh.errors import ModelError


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    from ppl_mh.results.inference_data import check_writable

    taken = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in taken:
            raise ModelError(f"cannot write {path}: this command uses it for something else")
        check_writable(path)
        taken.add(path.resolve())


def checkpoint_for(output: Path | None, resume: bool) -> Path | None:
    if output is None:
        if resume:
            raise ModelError("--resume needs the -o FILE of the run to continue")
        return None
    checkpoint = output.with_name(f"{output.name}.checkpoint")
    if checkpoint.exists() and not resume:
        raise ModelError(
            f"{checkpoint} holds an unfinished run; add --resume to continue it, "
            "or delete it to start again"
        )
    if resume and not checkpoint.exists():
        say(f"There is no {checkpoint}, so the run starts from the beginning.")
    return checkpoint


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ModelError('--scheduler needs Dask: pip install "ppl-mh[dask]"') from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
