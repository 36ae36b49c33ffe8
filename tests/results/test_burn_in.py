import numpy as np
import pytest

from ppl_mh import diagnose
from ppl_mh.results.burn_in import geweke, settling_points
from ppl_mh.results.inference_data import from_groups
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


@pytest.mark.parametrize("chains", [4, 200])
def test_finite_chain_against_its_total_variation(chains):
    """The lazy Ehrenfest urn with 100 balls, started empty."""
    balls, rng = 100, np.random.default_rng(1)
    k = np.arange(balls + 1)
    P = (np.eye(balls + 1) + np.diag(k[1:], -1) / balls + np.diag(1 - k[:-1] / balls, 1)) / 2
    stationary = np.linalg.matrix_power(P, 10_000)[0]
    x = np.zeros((20, chains, 3000))
    for t in range(1, x.shape[2]):
        now, u = x[..., t - 1], rng.random(x.shape[:2])
        x[..., t] = now - (u < now / (2 * balls)) + (u > 0.5 + now / (2 * balls))
    point = int(np.median(settling_points(x)))
    distance = [
        abs(np.linalg.matrix_power(P, t)[0] - stationary).sum() / 2 for t in (point // 2, point)
    ]
    assert distance[0] > 0.2
    assert distance[1] < (0.25 if chains == 4 else 0.06)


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
