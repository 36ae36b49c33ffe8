"""A seed fixes the draws, however the work is cut up."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import sympy as sp

import ppl_mh as mh
from ppl_mh.results.inference_data import from_groups, load, save, to_groups
from ppl_mh.run import chains, remote
from ppl_mh.run.chains import Chains
from tests.run.runs import DATA, OPTIONS, TEXT, Breaks, assert_same, interrupt_at, mixed

RUN = OPTIONS | {"thin": 3}


def test_the_comparison_can_fail(model, unbroken):
    with pytest.raises(AssertionError):
        assert_same(unbroken, model.sample(120, **RUN | {"seed": 6}))


@pytest.mark.parametrize("threads", [1, 2, 3, 9])
def test_threads_and_chunks(model, unbroken, threads, monkeypatch):
    rng, advance = random.Random(threads), Chains.advance
    monkeypatch.setattr(chains, "WORTH_A_THREAD", 0)
    monkeypatch.setattr(
        Chains, "advance", lambda c, n, trace: advance(c, min(n, rng.choice([1, 2, 7, 50])), trace)
    )
    assert_same(unbroken, model.sample(120, threads=threads, **RUN))


def test_a_pool_of_threads(model, unbroken):
    with ThreadPoolExecutor(3) as pool:
        assert_same(unbroken, model.sample(120, executor=pool, **RUN))


def test_a_pool_of_processes(model, unbroken, caplog):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(unbroken, model.sample(120, executor=pool, **RUN))
    assert "failed" not in caplog.text


def test_an_executor_that_breaks_loses_nothing(model, unbroken, caplog):
    assert_same(unbroken, model.sample(120, executor=Breaks(7, 2), **RUN))
    assert "The chains go on here" in caplog.text


def test_a_worker_of_another_version_is_not_used(model, unbroken, caplog, monkeypatch):
    unpack = remote.unpack
    monkeypatch.setattr(remote, "unpack", lambda kernels, *job: unpack("older", *job))
    with ThreadPoolExecutor(1) as pool:
        assert_same(unbroken, model.sample(120, executor=pool, **RUN))
    assert "another version" in caplog.text


def test_resuming_twice_and_through_a_file(model, unbroken, tmp_path):
    first = model.sample(7, **RUN)
    save(model.resume(first, 50, check=False), tmp_path / "fit.nc")
    assert_same(unbroken, mixed().resume(load(tmp_path / "fit.nc"), 63, check=False))
    assert_same(first, model.sample(7, **RUN))  # it was left as it was


@pytest.mark.parametrize("iteration", [1, 100, 401])
def test_resuming_after_an_interruption(model, iteration, monkeypatch):
    whole = model.sample(120, warmup=200, **RUN)
    interrupt_at(monkeypatch, iteration)
    part = model.sample(120, warmup=200, **RUN)
    made = max(0, (iteration - 200) // 3)
    assert part["posterior"].attrs["incomplete"] == 1
    assert part["posterior"].sizes["draw"] == made
    assert_same(whole, model.resume(part, 120 - made, check=False))


r, w = sp.symbols("r w")
NAMED = {
    "sympy": {"steps": [mh.MH(r, mh.LogNormal(sp.log(r), 0.1 + 0.2)), mh.MH(w)]},
    "text and a matrix": {
        "steps": [
            mh.MH({"u": "Normal(u, 2)", "w": "Normal(w, 1)"}),
            mh.MH("z[j]", np.array([[0.2, 0.8], [0.6, 0.4]])),
            mh.NUTS("a", "b", target_accept=0.9),
        ]
    },
    "random order": {"order": "random"},
    "starts": {"init": {"a": 3.0, "b": -3.0}},
}


@pytest.mark.parametrize("case", NAMED)
def test_resume_keeps_the_steps_order_and_starts(model, case, monkeypatch):
    options = OPTIONS | NAMED[case] | {"warmup": 50}
    whole = model.sample(60, **options)
    interrupt_at(monkeypatch, 0)
    assert_same(whole, mixed().resume(model.sample(60, **options), 60, check=False))


def test_resume_refuses_what_is_not_the_same_run(model, unbroken):
    def refused(match, m=model, idata=unbroken, **options):
        with pytest.raises(mh.ModelError, match=f"cannot resume.*{match}"):
            m.resume(idata, 10, **options)

    refused("other data", mixed(DATA | {"x": [-1.0, 0.5, 2.0, 1.0 + 1e-15]}))
    refused("other data", mh.Model(TEXT, DATA, indices={"j": 4}))
    refused("another model", mh.Model(TEXT.replace("0.3", "0.4"), DATA, indices={"j": 3}))
    refused("other steps", steps=[mh.MH("w")])
    refused('order="sweep"', order="random")

    groups = to_groups(unbroken)
    state, posterior = groups["sampler_state"], groups["posterior"]
    for match, change in [
        ("lack the sampler_state", {"sampler_state": posterior}),
        ("sampler_state is not", {"sampler_state": state.isel(chain=[1, 0, 2, 3])}),
        ("in posterior is not", {"posterior": posterior.isel(draw=slice(10, None))}),
    ]:
        refused(match, idata=from_groups(groups | change))


def test_resume_without_the_warm_up(model, unbroken):
    groups = to_groups(model.sample(20, **RUN))
    del groups["warmup_posterior"]
    resumed = to_groups(model.resume(from_groups(groups), 100, check=False))
    assert "warmup_posterior" not in resumed
    assert resumed["posterior"].equals(to_groups(unbroken)["posterior"])
