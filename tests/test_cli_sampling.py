"""The command line from a spec file to saved draws."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from ppl_mh.cli import app
from ppl_mh.results.inference_data import load

SPEC = """
model = "a[j] ~ Normal(0, 1); y[i] ~ Normal(a[site[i]], 1)"
data = "rows.csv"
sample = { seed = 1 }
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.toml").write_text(SPEC)
    (tmp_path / "rows.csv").write_text("site,y\npond,1\npond,5\nlake,-2\n")
    return tmp_path


def run(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def means(result):
    return {row["name"]: row["mean"] for row in json.loads(result.stdout)["table"]}


def test_sample_then_predict(folder):
    result = run("sample model.toml -o fit.nc --report fit.html --json")
    assert means(result) == pytest.approx({"a[lake]": -1, "a[pond]": 2}, abs=0.05)
    assert {path.name for path in folder.glob("fit*")} == {"fit.nc", "fit.html"}

    (folder / "new.csv").write_text("site\npond\nsea\n")
    assert re.search("sea.*--new-levels draw", run("predict model.toml fit.nc new.csv", 2).stderr)
    result = run("predict model.toml fit.nc new.csv -o new.nc --new-levels draw --json")
    assert list(means(result).values()) == pytest.approx([2, 0], abs=0.1)
    assert (folder / "new.nc").exists()


def test_options_override_the_spec(folder):
    (folder / "other.json").write_text('{"y": [0, 0, 4]}')
    result = run("sample model.toml --data other.json --seed 5 --json")
    assert means(result) == pytest.approx({"a[lake]": 2, "a[pond]": 0}, abs=0.05)
    assert int(json.loads(result.stdout)["seed"]) == 5


def test_too_few_draws_are_saved_with_status_3():
    assert "Not converged" in run("sample model.toml --draws 20 --chains 2 -o fit.nc", 3).stdout
    assert load("fit.nc")["posterior"]["a"].shape == (2, 20, 2)


def test_explain():
    assert "Normal" in run("explain model.toml").stdout
    assert "\\" in run("explain model.toml --latex").stdout
    assert "def " in json.loads(run("explain model.toml --source --json").stdout)["source"]


def test_errors_give_the_line_of_the_file(folder):
    (folder / "bad.toml").write_text('# a\n# b\nmodel = """\nx ~ Normal(0, 1)\ny ~ ~\n"""')
    assert "line 5" in run("explain bad.toml", 2).stderr


def test_exact_reads_a_spec(folder):
    (folder / "coin.toml").write_text('model = "x ~ Bernoulli(0.25)"')
    [closed] = json.loads(run("exact coin.toml --json").stdout)["closed_classes"]
    assert closed["stationary"] == pytest.approx([0.75, 0.25])


def test_the_specs_in_the_manual(folder):
    page = (Path(__file__).parents[1] / "docs" / "spec-files.md").read_text(encoding="utf-8")
    (folder / "plants.csv").write_text("plot,height\na,1.2\na,0.8\nb,2.1\nc,1.5\n")
    specs = re.findall("```toml\n(.*?)```", page, re.S)
    assert specs
    for spec in specs:
        (folder / "page.toml").write_text(spec)
        assert means(run("sample page.toml --seed 1 --json"))


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "ppl-mh[dask]" in run("sample model.toml --scheduler unused", 2).stderr


def test_chains_on_a_cluster_match_local_ones():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **options) as cluster:
        remote = run(f"sample model.toml --json --scheduler {cluster.scheduler_address}")
    assert means(remote) == means(run("sample model.toml --json"))


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_interrupt_and_resume(folder):
    command = "sample model.toml --draws 1000 --thin 50000 --threads 1 -o "
    checkpoint = folder / "fit.nc.checkpoint"
    arguments = [sys.executable, "-m", "ppl_mh.cli", *(command + "fit.nc").split()]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as job:
        while not checkpoint.exists() and job.poll() is None:
            time.sleep(0.01)
        job.send_signal(signal.SIGINT)
    assert job.returncode == 130
    assert load("fit.nc")["posterior"].attrs["incomplete"] == 1

    run(command + "fit.nc --resume")
    run(command + "whole.nc")
    assert not checkpoint.exists()
    np.testing.assert_array_equal(*(load(f)["posterior"]["a"] for f in ("fit.nc", "whole.nc")))
