"""A Dask scheduler and two workers on loopback, each a process with a cache of its own."""

import json
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from typer.testing import CliRunner

import ppl_mh as mh
from ppl_mh.cli import app
from ppl_mh.kernels import cache
from ppl_mh.results.inference_data import load
from ppl_mh.run.remote import Workers
from tests.run.runs import OPTIONS, assert_same, python, wait_for

distributed = pytest.importorskip("distributed")
LOOPBACK = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, unbroken):
    folder = tmp_path_factory.mktemp("cluster")
    address = folder / "scheduler.json"
    with ExitStack() as stack:

        def dask(command, name):
            environment = {"PPL_MH_CACHE": str(folder / name), "TMPDIR": str(folder)}
            arguments = *f"{command} {LOOPBACK}".split(), "--scheduler-file", address
            process = stack.enter_context(python("-m", "dask", *arguments, env=environment))
            stack.callback(process.kill)
            return process

        dask("scheduler --port 0", "scheduler")
        workers = {}
        for name in ("first", "second"):
            # They have the kernels, which take long to compile, but no model.
            models = shutil.ignore_patterns("*.py", "update*", "gradient*", "density*", "observe*")
            shutil.copytree(cache.folder(), folder / name / cache.INSTALLATION, ignore=models)
            workers[name] = dask(f"worker --nthreads 1 --no-nanny --name {name}", name)
        wait_for(lambda: address.exists() and address.read_text().rstrip().endswith("}"))
        scheduler = json.loads(address.read_text())["address"]
        client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
        client.wait_for_workers(2, timeout=300)
        yield client, workers, folder


def test_the_command_line(cluster, tmp_path, monkeypatch):
    client, workers, folder = cluster
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.toml").write_text('model = "x ~ Gamma(3, 2)"')
    command = f"sample model.toml --seed 2 -o fit.nc --scheduler {client.scheduler.address}"
    result = CliRunner().invoke(app, command.split())
    assert result.exit_code == 0, result.stderr
    local = mh.load("model.toml").sample(seed=2)
    np.testing.assert_array_equal(load("fit.nc")["posterior"]["x"], local["posterior"]["x"])
    assert any(list((folder / name).glob("*/*.py")) for name in workers)


def test_a_worker_is_killed_in_mid_run(cluster, model, unbroken, monkeypatch, caplog):
    client, workers, folder = cluster
    advance, submit, tasks = Workers.advance, client.submit, []

    def counted(*task, **options):
        tasks.append(submit(*task, **options))
        if len(tasks) == 12:  # others of its chunk are under way
            holder = client.who_has(tasks[:1])[tasks[0].key][0]  # of the program
            workers.pop(client.scheduler_info()["workers"][holder]["name"]).kill()
        return tasks[-1]

    monkeypatch.setattr(client, "submit", counted)
    monkeypatch.setattr(Workers, "advance", lambda w, n, trace: advance(w, min(n, 100), trace))
    assert_same(unbroken, model.sample(120, thin=3, executor=client, **OPTIONS))
    assert len(tasks) > 16
    [survivor] = workers
    assert list((folder / survivor).glob("*/*.py"))
    wait_for(lambda: len(client.nthreads()) == 1)
    assert "go on here" not in caplog.text
