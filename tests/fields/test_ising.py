"""The Ising torus against exact results (Kaufman 1949; Yang 1952), and the reference image."""

import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh.derive.fields import with_clusters
from tests.judge import assert_mean, assert_moments
from tests.reference import check_reference

pytestmark = pytest.mark.filterwarnings("error::ppl_mh.ConvergenceWarning")
TEXT = """
s[i,j] in FiniteSet(-1, 1)
bond = Sum(s[i,j]*(s[(i+1) % L, j] + s[i, (j+1) % L]), i, j)/(2*L^2)
magnetisation = Abs(Sum(s[i,j], i, j))/L^2
"""
LAST = {"keep": {"s": "last"}, "seed": 1}
APART = {"keep": {"s": "marginals"}, "seed": 1, "init": [{"s": 1}, {"s": -1}] * 2}


def torus(L, beta, more="", **data):
    energy, indices = f"-beta*2*L^2*bond{more}", {"i": "L", "j": "L"}
    return mh.Model(TEXT, {"L": L, "beta": beta} | data, energy=energy, indices=indices)


@pytest.mark.parametrize(
    ("L", "mean", "sd"), [(4, 0.781424, 0.2516), (32, 0.713545, 0.04845), (256, 0.703146, 0.007613)]
)
def test_clusters_at_the_transition(L, mean, sd):
    idata = torus(L, 0.44).sample(1000, steps=[mh.SwendsenWang("s")], check=False, **LAST)
    assert_moments(idata.posterior["bond"].values, mean, sd, least_ess=150)


def test_sweeps_in_the_ordered_phase():
    posterior = torus(256, 0.5).sample(init={"s": 1}, **LAST).posterior
    assert_moments(posterior["bond"].values, 0.872782, 0.003326, least_ess=400)
    assert_mean(posterior["magnetisation"].values, 0.91132, least_ess=200)


def test_a_default_run_turns_to_clusters_and_can_be_resumed():
    """Sweeps never turn a cold magnet over, so the chains disagree on every marginal."""
    model = torus(12, 0.9)
    idata = model.sample(**APART)
    assert "Swendsen" in idata.posterior.attrs["plan"]
    longer = model.resume(idata, 2000)
    np.testing.assert_allclose(longer.marginals["s"], 0.5, atol=0.05)


def test_a_default_scan_turns_to_clusters():
    scan = torus(12, 0.9).scan({"beta": [0.2, 0.9]}, **APART)
    np.testing.assert_allclose(scan.marginals["s"], 0.5, atol=0.1)


def test_clusters_are_added_only_where_they_can_help():
    def added(model, steps=None):
        return len(with_clusters(model._plan(steps)).steps) - 1

    h = np.random.default_rng(0).normal(size=(40, 40))
    assert added(torus(40, 0.5)) and added(torus(40, 0.5, " - Sum(s[i,j], i, j)/100"))
    assert not added(torus(40, 0.5), [mh.Gibbs("s")])
    assert not added(torus(40, -0.5))
    assert not added(torus(40, 0.5, " - Sum(h[i,j]*s[i,j], i, j)", h=h))
    assert not added(torus(40, 0.5, " - Sum(s[i,j]*s[j,i]*s[i,(j+1) % L], i, j)"))


def test_the_reference_lattice(problems):
    check_reference(mh.load(problems / "ising/model.toml").sample(seed=1), problems / "ising")


def test_the_reference_image(problems):
    idata = mh.load(problems / "denoise/model.toml").sample(seed=1)
    check_reference(idata, problems / "denoise")
    restored = idata.marginals["s"].mean("chain").idxmax("s_level")
    assert (restored != np.load(problems / "denoise/truth.npy")).mean() < 0.0035
