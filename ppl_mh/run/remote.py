"""Advancing chains on the workers of an executor.

A task takes a state and gives back a later one, so it can be lost or run twice without harm.
"""

import pickle
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from time import perf_counter, sleep
from typing import Any

import numpy as np

from ppl_mh.compile.program import Program
from ppl_mh.errors import ModelError
from ppl_mh.kernels.cache import KERNELS
from ppl_mh.run.chains import Chains, Layout, shares
from ppl_mh.run.terminal import logger
from ppl_mh.run.trace import Rows, Trace, draws_after

MOST_TASKS = 32
POLL_SECONDS = 0.002
PATIENCE = 30  # seconds without a result before the user is told

Packed = tuple[str, np.ndarray, int, int, int, Collection[str]]


class WorkersLost(Exception):
    """The executor can run no more tasks. The chains are as they were before the last one."""


def unpack(
    kernels: str,
    state: np.ndarray,
    iteration: int,
    thin: int,
    n: int,
    early: Collection[str],
    program: Program,
) -> tuple[Chains, Trace]:
    """On a worker: the chains that were sent, and room for the draws of n iterations."""
    if kernels != KERNELS:
        raise RuntimeError("a worker has another version of ppl_mh")
    chains = Chains(program, Layout(program).aligned(state), iteration, thin)
    start, stop = (draws_after(count, program, thin) for count in (iteration, iteration + n))
    return chains, Trace(program, len(state), range(start, stop), early)


def pack(chains: Chains, part: slice, n: int, trace: Trace) -> Packed:
    """The arguments of `unpack`, but for the program."""
    return KERNELS, chains.state[part], chains.iteration, chains.thin, n, trace.early


def _advance(n: int, *packed: Any) -> tuple[np.ndarray, Rows, float]:
    chains, trace = unpack(*packed)
    seconds = chains.advance(n, trace)
    return chains.state, trace.rows, seconds


class Tasks:
    """A `concurrent.futures.Executor` or a Dask `Client`, and the argument that all tasks take."""

    def __init__(self, executor: Any, shared: Any, interrupted: Callable[[], bool]) -> None:
        self.shared, self.interrupted = shared, interrupted
        self.submit, self.patience = executor.submit, PATIENCE
        if hasattr(executor, "scheduler_info"):
            # Dask sends it once. As a task's result, it outlives any worker.
            self.submit = partial(executor.submit, pure=False)
            with suppress(Exception):  # a closed client fails again in `results`, which says so
                self.shared = self.submit(partial(pickle.loads, pickle.dumps(shared)))

    def results(self, tasks: Iterable[Callable[..., Any]]) -> list[Any]:
        """Of all the tasks or, after an interruption, perhaps of none."""
        results: list[Any] = []
        futures, began = [], perf_counter()
        try:
            for task in tasks:
                futures.append(self.submit(task, self.shared))
            while len(results) < len(futures) and not self.interrupted():
                # No timeout here: in Dask, one that cuts a transfer short breaks the next ones.
                if futures[len(results)].done():
                    results.append(futures[len(results)].result())
                elif perf_counter() - began > self.patience:
                    logger.info("Waiting for the executor's workers. Ctrl-C keeps the draws.")
                    self.patience *= 10
                else:
                    sleep(POLL_SECONDS)
        except ModelError:
            raise
        except (Exception, CancelledError) as error:
            if not self.interrupted():  # a terminal's Ctrl-C reaches worker processes too
                raise WorkersLost(f"{type(error).__name__}: {error}") from error
            return []
        finally:
            for future in futures[len(results) :]:
                future.cancel()
        return results if len(results) == len(futures) else []


class Workers:
    """An executor at work on one set of chains."""

    def __init__(self, executor: Any, chains: Chains, interrupted: Callable[[], bool]) -> None:
        self.chains, self.tasks = chains, Tasks(executor, chains.program, interrupted)

    def advance(self, n: int, trace: Trace) -> float:
        """As `Chains.advance`, but an interruption leaves the chains where they were."""
        chains, parts = self.chains, shares(len(self.chains), MOST_TASKS)
        jobs = (partial(_advance, n, *pack(chains, part, n, trace)) for part in parts)
        if not (results := self.tasks.results(jobs)):
            return 0.0
        for part, (state, rows, _) in zip(parts, results, strict=True):
            chains.state[part] = state
            trace.write(rows, part)
        chains.iteration += n
        return max(seconds for _, _, seconds in results)
