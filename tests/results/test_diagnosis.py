import json
import tracemalloc

import numpy as np
import pytest
import xarray as xr

from ppl_mh import ModelError, diagnose
from ppl_mh.results.diagnosis import judge
from ppl_mh.results.inference_data import from_groups, to_groups
from ppl_mh.results.screening import plainly_mixed
from tests.results.synthetic import ar1, cauchy_walk, fit, group, marginals_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", r"ignore:\s*ArviZ is undergoing")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def found(idata):
    """The problems by kind, once every rendering of the diagnosis has been seen to work."""
    diagnosis = diagnose(idata)
    assert judge(to_groups(idata)).problems == diagnosis.problems
    assert diagnosis.verdict in str(diagnosis)
    assert "<table" in diagnosis._repr_html_()
    as_json = json.loads(json.dumps(diagnosis.to_dict(), allow_nan=False))
    assert as_json["converged"] == (not diagnosis.problems)
    return {problem.kind: problem for problem in diagnosis.problems}


def test_the_table_is_arviz_with_labels(rng):
    import arviz as az

    x = ar1(rng, 0.3, (4, 1000, 2, 2))
    posterior = group(a=x).assign_coords(a_dim_0=["ST LOUIS", "<b>"])
    diagnosis = diagnose(from_groups({"posterior": posterior.transpose("a_dim_0", "draw", ...)}))
    assert diagnosis.converged
    assert "<b>" not in diagnosis._repr_html_()
    row, one = diagnosis.table.loc["a[<b>, 0]"], x[:, :, 1, 0]
    expected = {
        "mean": one.mean(),
        "sd": one.std(ddof=1),
        "q95": np.quantile(one, 0.95),
        "r_hat": az.rhat(one),
        "mcse": az.mcse(one),
        "ess_bulk": az.ess(one),
        "ess_tail": az.ess(one, method="tail", prob=(0.05, 0.95)),
    }
    assert row[list(expected)].to_dict() == pytest.approx(
        {k: np.asarray(v).item() for k, v in expected.items()}
    )


def test_false_alarms_on_a_thousand_unknowns(rng):
    """Each unknown has an ESS of 2,400 in 4,000 draws."""
    runs = (group(x=ar1(rng, 0.25, (4, 1000, 1000))) for _ in range(41))
    alarms = [not judge({"posterior": run}).converged for run in runs]
    assert np.mean(alarms) < 0.05


@pytest.mark.parametrize("shape", [lambda x: x, np.exp, np.round, lambda x: 1.0 * (x > 1)])
def test_the_quick_check_clears_only_what_arviz_passes(rng, shape):
    """From good to bad in autocorrelation, in one chain's mean, and in one chain's spread."""
    size, last = (4, 1000, 40), np.array([0, 0, 0, 1])[:, None, None]
    slow = np.stack([ar1(rng, phi) for phi in np.linspace(0, 0.92, 40)], axis=2)
    shifted = ar1(rng, 0, size) + last * np.linspace(0, 0.6, 40)
    wide = ar1(rng, 0, size) * (1 + last * np.linspace(0, 1, 40))
    x = shape(np.concatenate([slow, shifted, wide], axis=2))
    table = diagnose(fit(x=x)).table
    passes = ((table.r_hat <= 1.01) & (table.ess_bulk >= 400) & (table.ess_tail >= 400)).values
    cleared = plainly_mixed(np.moveaxis(x, 2, 0))
    assert cleared.sum() > 30 and (~passes).sum() > 15
    assert passes[cleared].all()


def test_slow_mixing_is_only_slow(rng):
    problems = found(fit(fast=ar1(rng, 0), slow=ar1(rng, 0.98)))
    assert {kind: p.names for kind, p in problems.items()} == {"rhat": ("slow",), "ess": ("slow",)}


FAULTS = {
    "ess": lambda rng: ar1(rng, 0.92),
    "rhat": lambda rng: ar1(rng, 0) * [[1], [1], [1], [2]],
    "modes": lambda rng: ar1(rng, 0) + np.array([[0], [0], [0], [9]]),
    "stuck": lambda rng: ar1(rng, 0) * [[1], [1], [1], [0]],
    "burn_in": lambda rng: ar1(rng, 0.2, start=100),
    "nan": lambda rng: np.where(np.arange(1000) == 17, np.nan, ar1(rng, 0)),
    "drift": lambda rng: np.where(np.arange(1000) == 17, np.inf, ar1(rng, 0)),
}


@pytest.mark.parametrize("kind", FAULTS)
def test_one_fault_among_thousands_is_found(rng, kind):
    x = rng.normal(size=(4, 1000, 2000))
    x[..., 1234] = FAULTS[kind](rng)
    assert found(fit(x=x))[kind].names == ("x[1234]",)


def test_a_large_lattice_is_not_copied(rng):
    s = rng.integers(0, 2, (4, 500, 200, 200), dtype="i1")
    idata = fit(s=s)
    diagnose(fit(x=ar1(rng, 0)))
    tracemalloc.start()
    diagnosis = diagnose(idata)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert diagnosis.converged
    assert peak < s.nbytes / 2


def test_labellings_are_told_from_modes(rng):
    centres = np.array([[-5, 4], [4, -5], [-5, 4], [4, -5]])[:, None]
    noise = ar1(rng, 0.3, (4, 1000, 2))
    assert "different labellings" in found(fit(m=noise + centres))["modes"].message
    assert "different modes" in found(fit(m=noise + centres[..., :1]))["modes"].message


def test_modes_are_named_by_their_parameters_and_not_their_states(rng):
    side = np.array([0, 1, 0, 1])[:, None, None]
    z = (rng.random((4, 1000, 80)) < side * np.linspace(0.5, 0.99, 80)).astype("i1")
    posterior = group(z=z, m=ar1(rng, 0, (4, 1000, 20)) + 9 * side)
    posterior["z"].attrs["may_be_constant"] = 1
    idata = from_groups({"posterior": posterior})
    problems = found(idata)
    assert list(problems) == ["modes", "rhat"]
    assert problems["rhat"].names[0].startswith("m[")
    assert diagnose(idata).table["ess_bulk"].count() == 8


@pytest.mark.parametrize("dtype", [float, "i1", bool])
@pytest.mark.parametrize("values", [[1, 1, 1, 1], [0, 1, 0, 1], [1]])
@pytest.mark.parametrize("may_be_constant", [0, 1])
def test_frozen_chains_never_pass(dtype, values, may_be_constant):
    posterior = group(x=np.repeat(values, 1000).reshape(-1, 1000).astype(dtype))
    posterior["x"].attrs["may_be_constant"] = may_be_constant
    assert found(from_groups({"posterior": posterior}))["stuck"].names == ("x",)


def test_constants_need_an_excuse(rng):
    z = (rng.random((4, 1000, 2)) < [0.5, 1]).astype("i1")
    ours = group({"plan": "..."}, z=z)
    assert found(from_groups({"posterior": ours}))["stuck"].names == ("z[1]",)
    ours["z"].attrs["may_be_constant"] = 1
    assert not found(from_groups({"posterior": ours}))
    z[0, :, 1] = 0
    assert found(from_groups({"posterior": ours}))["stuck"].names == ("z[1]",)


def test_a_foreign_correlation_matrix_passes(rng):
    r, one = np.tanh(ar1(rng, 0)), 1 + 2e-16 * rng.integers(-1, 2, (4, 1000))
    assert not found(fit(corr=np.stack([one, r, r, one], axis=-1).reshape(4, 1000, 2, 2)))
    assert found(fit(r=r, c=one))["stuck"].names == ("c",)


@pytest.mark.parametrize("dtype", [bool, "i1", float])
def test_rare_flips_pass_but_a_frozen_chain_among_them_does_not(rng, dtype):
    flips = rng.random((4, 250, 500)) < np.geomspace(1e-4, 2e-3, 500)
    z = flips.repeat(4, axis=1).astype(dtype)
    assert not found(fit(z=z))
    z[2] = 0
    assert "stuck" in found(fit(z=z))


def test_one_chain(rng):
    assert not found(fit(x=ar1(rng, 0, (1, 2001))))
    assert "rhat" in found(fit(x=ar1(rng, 0, (1, 2000)) + (np.arange(2000) > 1000)))


@pytest.mark.parametrize("length", [1, 2, 3, 4, 5, 9, 21])
@pytest.mark.parametrize("chains", [1, 4])
def test_few_draws_fail(rng, chains, length):
    assert "ess" in found(fit(x=ar1(rng, 0, (chains, length))))


def test_many_short_chains(rng):
    x = ar1(rng, 0, (10_000, 6))
    assert not found(fit(x=x, z=x > 0))
    assert "rhat" in found(fit(x=ar1(rng, 0.9, (10_000, 6))))


def test_awkward_values_pass(rng):
    x = ar1(rng, 0)
    extreme = rng.dirichlet([2e-4, 3e-4, 5e-4], (4, 1000))
    words = rng.choice(["rain", "sun"], (4, 1000))
    idata = fit(a=1e9 + x, b=1e-30 * x, c=1e30 * x, d=x.astype("f4"), p=extreme, w=words)
    assert not found(idata)
    table = diagnose(idata).table
    assert table["mcse"]["b"] * 1e30 == pytest.approx(table["mcse"]["a"])


def test_nothing_to_judge():
    for groups in ({}, {"posterior": xr.Dataset()}, {"posterior": group(x=np.zeros((4, 0)))}):
        assert list(found(from_groups(groups))) == ["empty"]
    with pytest.raises(ModelError, match="expected ArviZ data"):
        diagnose("fit.nc")


def test_sampler_statistics(rng):
    once = np.arange(4000).reshape(4, 1000) == 5
    stats = group(diverging=once, nan_rejections=3 * once)
    problems = found(from_groups({"posterior": group(x=ar1(rng, 0)), "sample_stats": stats}))
    assert "1 of 4,000" in problems["divergences"].message
    assert "NaN at 3 " in problems["nan"].message


DRIFTS = {
    "walk": lambda walk, rng: abs(walk),
    "trend": lambda walk, rng: walk + np.arange(1000),
    "exploding": lambda walk, rng: np.exp(abs(walk)),
    "towards 0": lambda walk, rng: np.exp(-abs(walk)),
    "towards 1": lambda walk, rng: 1 - np.exp(-abs(walk) / 4),
    "widening": lambda walk, rng: ar1(rng, 0) * 1.01 ** np.arange(1000),
    "huge": lambda walk, rng: (50 + ar1(rng, 0.9)) * 10 ** rng.uniform(15, 40, (4, 1)),
    "overflowing": lambda walk, rng: 1.7e308 * rng.uniform(-1, 1, (4, 1000)),
}


@pytest.mark.parametrize("name", DRIFTS)
def test_drift(rng, name):
    """A random walk can pass for slow mixing, so it is caught in most runs, not all."""
    runs = [found(fit(b=DRIFTS[name](ar1(rng, 0).cumsum(axis=1), rng))) for _ in range(20)]
    drifts = [problems["drift"] for problems in runs if "drift" in problems]
    assert all(runs)
    assert len(drifts) >= (10 if name in ("walk", "towards 1") else 18)
    assert drifts[0].names == ("b",)
    assert "may be improper" in drifts[0].message


def test_a_finite_target_is_never_called_improper(rng):
    posterior = group({"finite": 1}, b=ar1(rng, 0) + np.arange(1000))
    assert "improper" not in found(from_groups({"posterior": posterior}))["drift"].message


def test_small_variables_are_not_crowded_out(rng):
    text = str(diagnose(fit(a=ar1(rng, 0.5, (4, 200, 60)), beta=ar1(rng, 0, (4, 200, 3)))))
    assert all(f"beta[{k}]" in text for k in range(3))


def test_proper_targets_do_not_drift(rng):
    assert not found(fit(x=rng.standard_cauchy((4, 1000, 100))))
    for _ in range(20):
        assert "drift" not in found(fit(x=cauchy_walk(rng), far=ar1(rng, 0.98, start=1e4)))


def frequencies(rng, ess, sites=(50, 50)):
    p = rng.uniform(0, 1, sites) ** 4
    ones = rng.binomial(ess // 4, p, (4, *sites)) / (ess // 4)
    return np.stack([1 - ones, ones], axis=-1)


def on_marginals(f):
    return found(from_groups({"posterior": xr.Dataset(), "marginals": marginals_of("s", f)}))


def test_discrete_marginals(rng):
    assert not on_marginals(frequencies(rng, 600))
    assert on_marginals(frequencies(rng, 250)).keys() & {"ess", "rhat"}
    f = frequencies(rng, 4000)
    f[:, 3, 7] = [[0.9, 0.1]] * 3 + [[0.1, 0.9]]
    assert on_marginals(f)["rhat"].names == ("s[3, 7]",)
    assert list(on_marginals(f[:1])) == ["empty"]
    f[0] = f[0].round()
    assert list(on_marginals(f)) == ["stuck"]
    assert list(on_marginals(f[[0, 0, 0]])) == ["stuck"]


@pytest.mark.parametrize(("phi", "passes"), [(0.3, True), (0.95, False)])
def test_continuous_marginals(rng, phi, passes):
    h = group(h=ar1(rng, phi, (4, 1000, 300)))["h"]
    kept = xr.Dataset({"h_mean": h.mean("draw"), "h_variance": h.var("draw")})
    assert (not found(from_groups({"marginals": kept}))) == passes
