"""ArviZ, of either line, takes our output as it is."""

from pathlib import Path

import arviz as az
import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_mh as mh
from ppl_mh.results.inference_data import from_groups, to_groups

MODELS = Path(__file__).parents[2] / "models"
LEGACY = az.__version__.startswith("0.")


@pytest.fixture(autouse=True)
def figures():
    matplotlib.use("agg")
    yield
    plt.close("all")


def completed(model):
    idata = model.sample(500, seed=1, check=False)
    for call in (model.log_likelihood, model.log_prior):
        call(idata)
    return model.predict(model.prior_predictive(idata, 100, seed=1), seed=1)


@pytest.fixture(scope="module")
def orchards():
    model = mh.load(MODELS / "orchards.toml")
    new = {"orchard": ["New"], "girth": [30], "pruned": [1]}
    return model.predict(completed(model), new, new_levels="draw")


@pytest.fixture(scope="module")
def newts():
    return completed(mh.load(MODELS / "newts.toml"))


@pytest.fixture(params=["orchards", "newts"])
def fit(request):
    return request.getfixturevalue(request.param)


def elpd(idata):
    loo = az.loo(idata, pointwise=True)
    assert loo.pareto_k.max() < 0.7
    return loo.elpd_loo if LEGACY else loo.elpd


def drawn():
    figure = plt.gcf()
    figure.canvas.draw()
    assert any(ax.lines or ax.collections for ax in figure.axes)
    return {text.get_text() for text in figure.findobj(matplotlib.text.Text)}


def test_summary_trace_and_forest(orchards):
    assert "level[Old Quarry]" in az.summary(orchards, var_names="level").index
    az.plot_trace(orchards, var_names=["mean", "spread"])
    assert "spread" in drawn()
    az.plot_forest(orchards, var_names=["level"], combined=True)
    assert any("Old Quarry" in text for text in drawn())


def test_netcdf_round_trip(fit, tmp_path):
    fit.to_netcdf(tmp_path / "fit.nc")
    before, after = to_groups(fit), to_groups(az.from_netcdf(tmp_path / "fit.nc"))
    assert before.keys() == after.keys() >= {"log_prior", "prior", "posterior_predictive"}
    for name, group in before.items():
        xr.testing.assert_equal(group, after[name])


def test_the_posterior_predictive_plot(fit):
    if LEGACY:
        az.plot_ppc(fit, num_pp_samples=10)
    else:
        az.plot_ppc_dist(fit, num_samples=10)
    assert drawn() & {"crop", "seen"}


def test_the_energy_plot(newts):
    az.plot_energy(newts)
    assert any("marginal" in text.lower() for text in drawn())


def test_prior_sensitivity(orchards):
    top = ["mean", "spread", "per_cm", "pruning", "sigma"]
    if LEGACY:
        found = az.psens(orchards, component="likelihood", var_names=["per_cm"])
        prior = az.psens(orchards, component="prior", component_var_names=top, var_names=["per_cm"])
    else:
        found, prior = az.psense_summary(orchards, var_names=["per_cm"], prior_var_names=top).loc[
            "per_cm", ["likelihood", "prior"]
        ]
    assert float(prior) < 0.05 < float(found)


def test_compare_prefers_the_model_that_made_the_data(orchards):
    text = "m ~ Normal(40, 20); s ~ HalfNormal(10); crop[i] ~ Normal(m, s)"
    flat = mh.Model(text, MODELS / "orchards.csv")
    fits = {"flat": flat.log_likelihood(flat.sample(500, seed=1)), "orchards": orchards}
    assert list(az.compare(fits).index) == ["orchards", "flat"]


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_loo_of_an_occupancy_model_agrees_with_refitting(newts):
    """The three parameters are few enough to leave out each pond exactly, on a grid."""
    ponds = pd.read_csv(MODELS / "newts.csv")
    visits = ponds.filter(like="visit")
    seen, missed = visits.sum(axis=1).values, (1 - visits).sum(axis=1).values
    spans = np.linspace(-1, 7, 33), np.linspace(-12, 1, 33), np.linspace(0.25, 0.7, 19)
    a, b, p = (x.reshape(-1, 1) for x in np.meshgrid(*spans))
    psi = 1 / (1 + np.exp(-a - b * ponds.shade.values))
    each = psi * p**seen * (1 - p) ** missed + (1 - psi) * (seen == 0)
    weight = each.prod(1, keepdims=True) * np.exp(-(a**2 + b**2) / 18)
    exact = np.log(weight.sum() / (weight / each).sum(0)).sum()
    assert elpd(newts) == pytest.approx(exact, abs=0.5)

    groups = {name: group for name, group in to_groups(newts).items() if name == "posterior"}
    flattered = mh.load(MODELS / "newts.toml").log_likelihood(from_groups(groups), unit=())
    loo = az.loo(flattered)
    assert (loo.elpd_loo if LEGACY else loo.elpd) > exact + 20
