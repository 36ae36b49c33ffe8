import json
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

from ppl_mh.cli import app
from ppl_mh.cli.intervals import intervals, intervals_text
from ppl_mh.results.inference_data import from_groups, save


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.toml").write_text('logp = "-x^2"')
    return tmp_path


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def save_draws(x):
    posterior = xr.Dataset({"x": (("chain", "draw", "k"), x)})
    save(from_groups({"posterior": posterior}), "fit.nc")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "ppl_mh.cli", "sample", "--help"]
    job = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in job.stderr.splitlines()}
    assert "typer" in loaded and "resume" in job.stdout
    assert not loaded & {"numpy", "sympy", "numba", "pandas", "xarray", "arviz", "scipy"}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("sample model.toml -o nowhere/fit.nc", "cannot write"),
        ("sample model.toml --report nowhere/fit.html", "cannot write"),
        ("sample model.toml -o model.toml", "something else"),
        ("sample model.toml -o fit --report fit", "something else"),
        ("sample model.toml --resume", "needs the -o"),
        ("sample model.toml --draws 0", "draws"),
        ("exact absent.csv", "does not exist"),
        ("exact absent.csv --data other.csv", "goes with a spec"),
        ("diagnose model.toml", "cannot read"),
    ],
)
def test_bad_input(command, cause):
    result = run(f"{command} --json")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_version():
    assert run("--version").stdout.strip() == version("ppl-mh")


def test_an_unfinished_run_is_not_overwritten(folder):
    (folder / "fit.nc.checkpoint").write_text("hours of draws")
    result = run("sample model.toml -o fit.nc")
    assert result.exit_code == 2 and "--resume" in result.stderr
    assert (folder / "fit.nc.checkpoint").read_text() == "hours of draws"


def test_exact_reads_a_matrix(folder):
    (folder / "P.csv").write_text("sun;rain\n0,9;0,1\n0,3;0,7\n")
    [closed] = json.loads(run("exact P.csv --json").stdout)["closed_classes"]
    assert closed["states"] == ["sun", "rain"]
    assert closed["stationary"] == pytest.approx([0.75, 0.25])
    assert "irreducible" in run("exact P.csv").stdout


def test_diagnose_gives_its_verdict_as_the_status():
    x = np.random.default_rng(1).normal(size=(4, 1000, 1))
    for draws, status in (x, 0), (x + np.arange(4)[:, None, None], 3):
        save_draws(draws)
        result = run("diagnose fit.nc --json")
        assert result.exit_code == status
        assert json.loads(result.stdout)["converged"] == (status == 0)


def test_a_summary_of_many_unknowns_is_short():
    save_draws(np.random.default_rng(1).normal(size=(2, 50, 2000)))
    assert 10 < len(run("diagnose fit.nc").stdout.splitlines()) < 50


def test_intervals():
    y = np.arange(101)[None, :, None] + np.arange(100)
    group = xr.Dataset({"y": (("chain", "draw", "i"), y)})
    expected = {"name": "y[99]", "mean": 149, "sd": 850**0.5, "q5": 104, "q95": 194}
    assert list(intervals(group))[-1] == pytest.approx(expected)
    assert len(intervals_text(group).splitlines()) < 40
