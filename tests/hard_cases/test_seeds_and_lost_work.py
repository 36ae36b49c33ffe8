"""Seeds and lost work."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.run import sampling
from ppl_mh.run.chains import Chains
from ppl_mh.run.terminal import ProgressBar
from tests.judge import assert_moments, run
from tests.run.runs import assert_same, wait_for

PAIR = mh.Model(logp="-(x^2 - 1.2*x*y + y^2)/(2*0.64)")
GAMMA = mh.Model("x ~ Gamma(20, 2)")


def gibbs(**options):
    return run(PAIR, steps=[mh.Gibbs("x"), mh.Gibbs("y")], **options)["x"]


def workers():
    return [thread for thread in threading.enumerate() if thread.name == "ppl_mh"]


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def test_shared_seed():
    x = gibbs(seed=7, threads=1)
    assert abs(np.corrcoef(x) - np.eye(4)).max() < 0.08
    np.testing.assert_array_equal(x, gibbs(seed=7, threads=4))
    assert not np.isin(x, gibbs(seed=8)).any()
    assert not np.isin(gibbs(seed=None), gibbs(seed=None)).any()


def test_a_seed_does_not_depend_on_what_else_the_process_does():
    state, alone = np.random.get_state()[1].copy(), gibbs(seed=7, check=False)
    assert (np.random.get_state()[1] == state).all()
    np.random.seed(0)
    steps = [mh.Gibbs("x"), mh.Gibbs("y")]
    with ThreadPoolExecutor(3) as pool:
        fits = [pool.submit(PAIR.sample, 5000, seed=s, steps=steps, check=False) for s in (7, 8, 7)]
    for fit in fits[::2]:
        np.testing.assert_array_equal(alone, fit.result()["posterior"]["x"])


@pytest.mark.parametrize("threads", [1, 4])
def test_interrupt(threads, monkeypatch):
    def update(bar, phase, done, goal):
        if done > 200 + 2000 * 1000 and not timer.ident:
            timer.start()

    timer = threading.Timer(0.02, ctrl_c)
    monkeypatch.setattr(ProgressBar, "update", update)
    idata = GAMMA.sample(10**6, thin=1000, seed=1, threads=threads)
    wait_for(lambda: not workers())
    x = idata["posterior"]["x"].values
    assert idata["posterior"].attrs["incomplete"] == 1
    assert 2000 <= x.shape[1] < 10**6
    assert (x > 0).all()
    assert_moments(x, 10, 2.23607)
    assert az.summary(idata).index.tolist() == ["x"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupt_does_not_wait_for_a_chunk_that_takes_hours(monkeypatch):
    advance = Chains.advance

    def endless(chains, n, trace):
        if chains.iteration:
            n = 10**11
            threading.Timer(0.05, ctrl_c).start()
        return advance(chains, n, trace)

    with monkeypatch.context() as patch:
        patch.setattr(Chains, "advance", endless)
        part = GAMMA.sample(1000, thin=10**9, seed=1)
    wait_for(lambda: not workers())
    made = sampling.header_of(part)["iteration"]
    whole = GAMMA.sample(1, warmup=made - 1, seed=1, check=False)
    states = [idata["sampler_state"]["state"].values for idata in (part, whole)]
    np.testing.assert_array_equal(*states)


def test_an_interrupt_during_the_check_keeps_the_draws(monkeypatch):
    whole = GAMMA.sample(1000, seed=1)
    monkeypatch.setattr(sampling, "judge", lambda groups: ctrl_c())
    part = GAMMA.sample(seed=1)
    assert part["posterior"].attrs["incomplete"] == 1
    assert_same(whole, part)


def test_a_second_interrupt_is_not_put_off(monkeypatch):
    monkeypatch.setattr(ProgressBar, "update", lambda *_: (ctrl_c(), ctrl_c()))
    with pytest.raises(KeyboardInterrupt):
        GAMMA.sample(seed=1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_an_interrupt_does_not_wait_for_an_executor(monkeypatch):
    def queue(*task):
        if not timer.ident:
            timer.start()
        return submit(*task)

    busy, timer = threading.Event(), threading.Timer(0.05, ctrl_c)
    with ThreadPoolExecutor(1) as pool:
        submit = pool.submit
        submit(busy.wait, 300)
        monkeypatch.setattr(pool, "submit", queue)
        part = GAMMA.sample(1000, seed=1, executor=pool)
        busy.set()
    assert_same(GAMMA.sample(1000, seed=1), GAMMA.resume(part, 1000))
