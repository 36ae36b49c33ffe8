import numpy as np
import pytest

import ppl_mh as mh
from ppl_mh import diagnose
from ppl_mh.results.burn_in import geweke, settling_points
from ppl_mh.results.diagnosis import judge
from ppl_mh.results.inference_data import from_groups, to_groups
from tests.results.synthetic import ar1, fit, group


def replicates(phi, length, start=None, count=100, chains=4):
    start = None if start is None else np.reshape(start, (-1, 1))
    x = ar1(np.random.default_rng(0), phi, (chains, length, count), start)
    return np.moveaxis(x, 2, 0)


@pytest.mark.parametrize("start", [100, [100, -100, 100, -100], [100, 0, 0, 0]])
@pytest.mark.parametrize("phi", [0.5, 0.9, 0.98])
def test_ar1_started_far_out(phi, start):
    """The bias after t draws is 100 phi^t standard deviations."""
    points = settling_points(replicates(phi, 3000, start))
    truth = np.log(0.5 / 100) / np.log(phi)
    relaxation = 1 / (1 - phi)  # the wait for a crossing is random, on this scale
    assert abs(np.median(points) - truth) < 1.5 * relaxation
    assert 100 * phi ** points.min() < 5
    assert points.max() < truth + 15 * relaxation


@pytest.mark.parametrize(("chains", "distance"), [(4, 0.25), (200, 0.06)])
def test_a_finite_model_against_its_exact_total_variation(chains, distance):
    """A walk with steps of one, started ten standard deviations out. More chains see more."""
    model, steps = mh.Model("x ~ Binomial(100, 0.5)"), [mh.MH("x", "DiscreteUniform(x - 1, x + 1)")]
    chain = model.exact(steps)
    options = {"warmup": 0, "steps": steps, "init": {"x": 0}, "check": False}
    runs = (model.sample(3000, chains=chains, seed=seed, **options) for seed in range(7))
    point = int(np.median([judge(to_groups(run)).burn_in for run in runs]))
    assert chain.tv_distance(point, 0) < distance
    assert chain.tv_distance(point // 2, 0) > 0.1


def test_a_default_run_discards_more_when_warmup_was_too_short(caplog):
    model, steps = mh.Model("x ~ Binomial(400, 0.5)"), [mh.MH("x", "DiscreteUniform(x - 5, x + 5)")]
    with caplog.at_level("INFO", "ppl_mh"):
        idata = model.sample(warmup=10, steps=steps, init={"x": 0}, seed=1)
    assert "Warm-up was too short" in caplog.text
    discarded = idata["warmup_posterior"].sizes["draw"]
    assert model.exact(steps).tv_distance(discarded, 0) < 0.01
    assert diagnose(idata).converged


@pytest.mark.parametrize("phi", [0, 0.5, 0.9])
@pytest.mark.parametrize("shape", [lambda x: x, np.exp, lambda x: 1.0 * (x > 1.5)])
def test_stationary_chains_need_none(phi, shape):
    assert (settling_points(shape(replicates(phi, 1000, count=500))) > 0).mean() <= 0.004


def test_heavy_tails_need_none():
    assert not settling_points(np.random.default_rng(0).standard_cauchy((1000, 4, 1000))).any()


def test_a_single_wild_first_draw_is_discarded():
    assert (settling_points(replicates(0, 1000, 1000)) >= 1).all()


@pytest.mark.parametrize("warmup", [0, 20, 300])
def test_warmup_is_counted(warmup):
    x = ar1(np.random.default_rng(2), 0.9, (4, 6000), start=1000)
    groups = {"posterior": group(x=x[:, warmup:]), "warmup_posterior": group(x=x[:, :warmup])}
    diagnosis = diagnose(from_groups(groups))
    assert 60 < diagnosis.settled_at < 110  # the bias is 0.5 at draw 72
    assert diagnosis.burn_in == max(0, diagnosis.settled_at - warmup)
    assert diagnosis.converged == (warmup == 300)
    assert diagnose(fit(x=x[:, warmup + diagnosis.burn_in :])).converged


def test_geweke_is_standard_normal_until_a_start_shows():
    z = geweke(replicates(0.7, 2000, count=400))
    assert abs(z.mean()) < 0.2
    assert 0.85 < z.std() < 1.15
    assert (geweke(replicates(0.7, 2000, start=100)) > 5).all()
