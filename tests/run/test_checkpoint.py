import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.compile.program import Buffer, Program
from ppl_mh.run.chains import Chains
from ppl_mh.run.convergence import stopping
from ppl_mh.run.convergence.stopping import Stage
from ppl_mh.run.resuming import checkpoint, fingerprint
from ppl_mh.run.resuming.checkpoint import Checkpoint
from ppl_mh.run.settings import Settings
from ppl_mh.run.trace import Trace
from tests.run.runs import DATA, OPTIONS, assert_same, interrupt_at, mixed, python

RUN = OPTIONS | {"thin": 3}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork or resource limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.checkpoint"


@pytest.fixture
def often(monkeypatch):
    """A save after every 40 iterations, in small pieces."""
    advance = Chains.advance
    monkeypatch.setattr(Chains, "advance", lambda c, n, trace: advance(c, min(n, 40), trace))
    monkeypatch.setattr(Checkpoint, "is_due", lambda *_: True)
    monkeypatch.setattr(checkpoint, "PIECE", 500)


def iteration_in(path):
    return (Checkpoint(path, True).header() or {"iteration": 0})["iteration"]


@pytest.mark.parametrize("iteration", [0, 100, 401])
def test_resuming(model, unbroken, path, iteration, monkeypatch, often):
    interrupt_at(monkeypatch, iteration)
    model.sample(120, checkpoint=path, **RUN)
    assert iteration_in(path) == iteration
    assert_same(unbroken, model.sample(120, checkpoint=path, resume=True, **RUN | {"seed": None}))


def test_a_finished_run_is_read_back_or_made_longer(model, unbroken, path):
    first = model.sample(50, checkpoint=path, resume=True, **RUN)
    assert_same(first, model.sample(50, checkpoint=path, resume=True, **RUN))
    assert_same(unbroken, model.sample(120, checkpoint=path, resume=True, **RUN))


@pytest.mark.parametrize("attempt", [0, 1], ids=["made longer", "started again"])
def test_a_run_with_no_set_length(attempt, path, monkeypatch):
    def fault(kinds, stage, trace):
        return "Too rough." if stage.attempt < attempt else None

    monkeypatch.setattr(stopping, "_tuning_fault", fault)
    m = mh.Model("x ~ Normal(0, 1)")
    options = {"steps": [mh.MH("x", "Normal(x, 0.5)")], "seed": 1, "warmup": 200}
    whole = m.sample(**options)
    interrupt_at(monkeypatch, 1500)  # beyond the first look at the draws
    assert m.sample(checkpoint=path, **options)["posterior"].attrs["incomplete"]
    assert Checkpoint(path, True).header()["stage"]["attempt"] == attempt
    assert_same(whole, m.sample(checkpoint=path, resume=True, **options))


KILLED = """
import os, signal, sys, time
import numpy as np
from ppl_mh.run import run
from ppl_mh.run.resuming import checkpoint
from ppl_mh.run.resuming.checkpoint import Checkpoint
from tests.run.runs import OPTIONS, mixed

model, rng, path = mixed(), np.random.default_rng(0), sys.argv[1]
options = OPTIONS | {"thin": 3, "threads": 1}
model.sample(1, **options)
run.GROWTH, run.FIRST_CHUNK_WORK = 1, 0
save = Checkpoint.save

def announced(*arguments):
    save(*arguments)
    os.write(told, b".")
    if turn % 3 == 0:  # die in the next save, with the state written and the draws not
        checkpoint._new_rows = lambda *_: os.kill(os.getpid(), signal.SIGKILL)

Checkpoint.is_due, Checkpoint.save = lambda *_: True, announced
for turn in range(15):
    heard, told = os.pipe()
    if not (child := os.fork()):
        model.sample(120, checkpoint=path, resume=True, **options)
        os._exit(0)
    os.close(told)
    assert os.read(heard, 1), "the checkpoint could not be continued"
    if turn % 3:
        time.sleep(rng.uniform(0, 0.01))
        os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    print(os.path.exists(path + "-journal"), flush=True)
"""


@posix
def test_kill_9_at_random_moments(model, unbroken, path):
    """The runs do little but save, and this process has another history and hash seed."""
    job = python("-c", KILLED, path, env={"PYTHONHASHSEED": "7"}, stdout=subprocess.PIPE)
    in_mid_save = job.communicate(timeout=300)[0].split()
    assert job.returncode == 0
    assert in_mid_save[0] == "True"
    assert iteration_in(path) >= 15
    assert_same(unbroken, model.sample(120, checkpoint=path, resume=True, **RUN))


@posix
@pytest.mark.parametrize("share", [0, 0.9])
def test_a_full_disk(model, unbroken, path, share, often, caplog):
    import resource

    model.sample(120, checkpoint=path, **RUN)
    room, limits = int(share * path.stat().st_size), resource.getrlimit(resource.RLIMIT_FSIZE)
    path.unlink()
    resource.setrlimit(resource.RLIMIT_FSIZE, (room + 1, limits[1]))
    try:
        idata = model.sample(120, checkpoint=path, **RUN)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert_same(unbroken, idata)
    assert caplog.text.count("Could not update") == 1
    assert (iteration_in(path) > 0) == (share > 0)
    assert_same(unbroken, model.sample(120, checkpoint=path, resume=True, **RUN))


def test_a_file_deleted_in_mid_run_is_written_afresh(model, unbroken, path, often, monkeypatch):
    def due(*_):
        if iteration_in(path) > 400 and not deleted:
            deleted.append(path.unlink())
        return True

    deleted = []
    monkeypatch.setattr(Checkpoint, "is_due", due)
    model.sample(120, checkpoint=path, **RUN)
    assert deleted
    assert_same(unbroken, model.sample(120, checkpoint=path, resume=True, **RUN))


def test_refusals_leave_the_file_alone(model, path, monkeypatch):
    model.sample(20, checkpoint=path, **RUN)
    before = path.read_bytes()

    def refused(match, m=model, draws=20, **changes):
        with pytest.raises(mh.ModelError, match=match):
            m.sample(draws, **RUN | {"checkpoint": path, "resume": True} | changes)
        assert path.read_bytes() == before

    refused("already exists", resume=False)
    refused("other data", mixed(DATA | {"y": [0, 1, 1, 1]}))
    refused("another model", mh.Model("x ~ Normal(0, 1)"), keep=None)
    refused("seed=5, not 6", seed=6)
    refused("chains=4, not 2", chains=2)
    refused("draws=20, not 10", draws=10)
    refused("another init", init={"a": 0})
    refused("other steps", steps=[mh.MH("w")])
    monkeypatch.setattr(fingerprint, "KERNELS", "newer")
    refused("another version")
    monkeypatch.setattr(fingerprint, "FORMAT", 2)
    refused("another format", mixed())


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE state SET bytes = zeroblob(length(bytes))",
        "UPDATE draws SET bytes = zeroblob(length(bytes)) WHERE name = 'r'",
        "DELETE FROM draws WHERE name = 'r'",
        "UPDATE run SET header = '{'",
        lambda content: content[: len(content) // 2],
        lambda content: b"x,y\n1,2\n",
    ],
)
def test_a_damaged_file_is_refused(model, path, damage):
    model.sample(20, checkpoint=path, **RUN)
    if callable(damage):
        path.write_bytes(damage(path.read_bytes()))
    else:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(damage)
    with pytest.raises(mh.ModelError, match=r"run\.checkpoint is damaged"):
        model.sample(20, checkpoint=path, resume=True, **RUN)


@pytest.mark.parametrize("place", ["absent/run", "."])
def test_a_path_that_cannot_be_written_is_found_first(model, tmp_path, place, monkeypatch):
    monkeypatch.delattr(Chains, "advance")
    with pytest.raises(mh.ModelError, match="cannot write"):
        model.sample(20, checkpoint=tmp_path / place, **RUN)


def test_format_1_can_be_read(path):
    """Two chains with 8 bytes of state, 1 draw of warm-up and 3 after it, saved in two parts."""
    shutil.copy(Path(__file__).with_name("format-1.checkpoint"), path)
    saved = Checkpoint(path, resume=True)
    header = saved.header()
    fingerprint.require_same(header, {"format": fingerprint.FORMAT}, "the file")
    assert (Settings(**header["settings"]).chains, Stage(**header["stage"]).draws) == (2, 3)

    program = Program("", (), draws={"x": Buffer("x", "float64", (2,), True)}, warmup=1)
    state, trace = np.zeros((2, 8), np.uint8), Trace(program, 2, range(-1, 3), ["x"])
    saved.load(state, trace, range(-1, 3))
    assert state.ravel().tolist() == list(range(16))
    assert trace.rows["posterior", "x"][1].ravel().tolist() == [k / 4 for k in range(16)]
