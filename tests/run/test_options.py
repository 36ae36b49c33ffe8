"""The options of `sample`, what it returns, and what it says."""

import inspect
import sys
import tracemalloc

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.run import memory, terminal
from ppl_mh.run.chains import Chains
from ppl_mh.run.convergence import stopping
from tests.judge import assert_moments
from tests.run.runs import OPTIONS

NORMAL = mh.Model("x ~ Normal(0, 1)")
SLOW = {"steps": [mh.MH("x", "Normal(x, 0.5)")], "seed": 1}


@pytest.mark.parametrize(
    ("options", "match"),
    [
        ({"chain": 2}, "sample has no option chain; did you mean chains"),
        ({"tune": 100}, "did you mean warmup"),
        ({"target_accept": 0.9}, r"mh\.NUTS"),
        ({"zzz": 1}, "it has draws, chains"),
        ({"draws": 0}, "draws must be a whole number"),
        ({"draws": 10.5}, "draws must"),
        ({"chains": True}, "chains must"),
        ({"warmup": -1}, "warmup must"),
        ({"thin": 10**14}, "draws times thin"),
        ({"seed": -1}, "seed must"),
        ({"threads": 0}, "threads must"),
        ({"check": "no"}, "check must be True or False"),
        ({"order": "any"}, "order must"),
        ({"executor": 4}, "executor must"),
        ({"checkpoint": True}, "checkpoint must be a path"),
        ({"resume": True}, "needs the checkpoint"),
        ({"keep": {"X": "last"}}, "keep names X"),
        ({"keep": {"x": "all"}}, "keep for x must"),
        ({"init": [{"x": 0}]}, "1 entries, but there are 4 chains"),
        ({"init": {"x": [1, 2]}}, "has shape"),
        ({"init": {"x": np.nan}}, "finite"),
        ({"draws": 10**13}, r"need 320,000\.0 GB.*thin.*keep"),
        ({"chains": 10**12}, "Run fewer chains"),
    ],
)
def test_a_bad_option_is_refused_before_any_sampling(options, match, monkeypatch):
    monkeypatch.delattr(Chains, "start")
    with pytest.raises(mh.ModelError, match=match):
        NORMAL.sample(**options)


def test_help_shows_the_options():
    shown = inspect.signature(NORMAL.sample).parameters
    assert shown["chains"].default == 4
    assert all(name in NORMAL.sample.__doc__ for name in shown)
    with pytest.raises(mh.ModelError, match="no option seeds"):
        mh.sample("-x^2", seeds=1)


def test_what_is_given_comes_before_the_spec_even_if_it_is_the_default(tmp_path):
    spec = 'model = "x ~ Normal(0, 1)"\nsample = { draws = 7, chains = 2, seed = 3 }'
    (tmp_path / "model.toml").write_text(spec)
    m = mh.load(tmp_path / "model.toml")
    assert m.sample(check=False)["posterior"]["x"].shape == (2, 7)
    assert m.sample(5, chains=4, check=False)["posterior"]["x"].shape == (4, 5)


def test_thinning_and_keeping_only_choose_among_the_same_draws(model, unbroken):
    full = model.sample(360, **OPTIONS | {"keep": None})["posterior"]
    kept = full.to_dataset() if hasattr(full, "children") else full
    kept = kept.isel(draw=slice(2, None, 3))
    np.testing.assert_array_equal(unbroken["posterior"]["a"], kept["a"])
    np.testing.assert_array_equal(unbroken["last"]["v"], kept["v"][:, -1])
    marginals = unbroken["marginals"]
    np.testing.assert_allclose(marginals["z"].sel(z_level=1), kept["z"].mean("draw"))
    np.testing.assert_allclose(marginals["square_mean"], kept["square"].mean("draw"))
    np.testing.assert_allclose(marginals["square_variance"], kept["square"].var("draw"))


def test_the_stored_seed_repeats_a_run():
    first = NORMAL.sample(5, check=False)["posterior"]
    again = NORMAL.sample(5, seed=first.attrs["seed"], check=False)["posterior"]
    np.testing.assert_array_equal(first["x"], again["x"])


def test_a_default_run_goes_on_until_it_passes():
    idata = NORMAL.sample(**SLOW)
    draws = idata["posterior"].sizes["draw"]
    assert draws > 1000
    assert mh.diagnose(idata).converged
    with pytest.warns(mh.ConvergenceWarning, match="ESS|R-hat") as caught:
        NORMAL.sample(1000, **SLOW)
    assert caught[0].filename == __file__


def test_a_default_run_discards_what_a_short_warm_up_left(caplog):
    with caplog.at_level("INFO", "ppl_mh"):
        idata = NORMAL.sample(warmup=0, init={"x": 40}, **SLOW)
    assert "Warm-up was too short" in caplog.text
    assert idata["posterior"]["x"].max() < 5 < 30 < idata["warmup_posterior"]["x"].max()


def test_a_default_run_stops_short_of_the_memory_limit(monkeypatch):
    for module in (memory, stopping):
        monkeypatch.setattr(module, "memory_limit", lambda: 150_000)
    with pytest.warns(mh.ConvergenceWarning):
        assert NORMAL.sample(**SLOW)["posterior"].sizes["draw"] == 1000


def test_the_check_of_a_huge_run_takes_little_memory():
    NORMAL.sample(seed=1)
    tracemalloc.start()
    x = NORMAL.sample(2 * 10**6, seed=1)["posterior"]["x"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.shape == (4, 2 * 10**6)
    assert peak < 4 * x.nbytes  # ranking them all would take 9 times


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("4:memory:/job/step", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_a_batch_job_has_the_memory_limit_of_its_control_group(line, file, tmp_path):
    for name, text in {
        "proc/self/cgroup": f"1:cpu:/\n{line}\n",
        "sys/fs/cgroup/job/step/memory.max": "max\n",
        f"sys/fs/cgroup/{file}": "4000\n",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory._group_limit(tmp_path) == 4000


def test_many_short_chains_cost_little_beside_their_draws():
    NORMAL.sample(4, warmup=1, check=False)
    tracemalloc.start()
    x = NORMAL.sample(4, chains=10_000, warmup=1, seed=1, check=False)["posterior"]["x"].values
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000 * 3000
    assert len(np.unique(x)) == x.size
    assert_moments(x.T, 0, 1)


@pytest.mark.parametrize(
    ("progress", "watched", "long", "shown"),
    [
        (True, False, False, True),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
        (False, True, True, False),
    ],
)
def test_the_progress_bar(progress, watched, long, shown, capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    monkeypatch.setattr(terminal, "LONG_SECONDS", 0 if long else 1e9)
    NORMAL.sample(800, warmup=199, progress=progress, check=False)
    out, err = capsys.readouterr()
    assert not out
    assert ("999/999" in err) == shown
