"""A seed fixes a scan's draws, wherever and in whatever pieces it runs."""

import multiprocessing
import signal
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.run import chains, scan
from ppl_mh.run.terminal import ProgressBar
from tests.run.runs import Breaks, assert_same

MODEL = mh.Model(
    "z[i] ~ Bernoulli(p); x ~ StudentT(5, Sum(z[i], i), 1)", {"p": 0.5}, indices={"i": 3}
)


@pytest.fixture(
    scope="module",
    params=[{}, {"exchange": True}, {"exchange": True, "order": "random"}],
    ids=["apart", "exchange", "random"],
)
def run(request):
    def run(seed=1, **options):
        fixed = {"chains": 3, "warmup": 31, "thin": 3, "keep": {"z": "marginals"}, "check": False}
        return MODEL.scan(
            {"p": [0.3, 0.7, 0.5]}, 40, seed=seed, **fixed, **request.param, **options
        )

    return run


@pytest.fixture(scope="module")
def local(run):
    return run(threads=1)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield pool


def test_another_seed_differs(run, local):
    with pytest.raises(AssertionError):
        assert_same(local, run(seed=2))


def test_threads_and_chunks(run, local, monkeypatch):
    monkeypatch.setattr(chains, "WORTH_A_THREAD", 0)
    monkeypatch.setattr(scan, "GROWTH", 2)
    assert_same(local, run(threads=2))


def test_a_pool_of_processes(run, local, processes, caplog):
    assert_same(local, run(executor=processes))
    assert "failed" not in caplog.text


def test_an_executor_that_breaks_loses_nothing(run, local, caplog):
    assert_same(local, run(executor=Breaks(5, 2)))
    assert caplog.text.count("The chains go on here") == 1


def test_an_interruption_keeps_the_draws(run, local, monkeypatch):
    def press(bar, phase, done, total):
        if done == 61:
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(scan, "GROWTH", 1)
    monkeypatch.setattr(ProgressBar, "update", press)
    posterior = run().posterior
    assert posterior.attrs["incomplete"] == 1
    np.testing.assert_array_equal(posterior["x"], local.posterior["x"][:, :10])


def test_a_result_is_fetched_without_a_timeout(run, local, caplog):
    """In Dask, a timeout that cuts a transfer short breaks the next ones."""

    class Fragile(ThreadPoolExecutor):
        def submit(self, *task):
            future = super().submit(*task)
            future.result = partial(Future.result, future, None)
            return future

    with Fragile(1) as pool:
        assert_same(local, run(executor=pool))
    assert "failed" not in caplog.text
